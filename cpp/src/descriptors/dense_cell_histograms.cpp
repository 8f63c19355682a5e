#include "descriptors/dense_cell_histograms.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "simd/face_kernel_table.hpp"

namespace quadface {
namespace {

// mirror_uniform_bin on one histogram: it reverses and rotates each group of 8 rotations.
void mirror_histogram(std::uint8_t* bins) {
    static_assert(std::endian::native == std::endian::little);
    for (int length_index = 0; length_index < 7; ++length_index) {
        std::uint64_t group;
        std::memcpy(&group, bins + 1 + 8 * length_index, 8);
        group = (group & 0x00ff00ff00ff00ff) << 8 | (group >> 8 & 0x00ff00ff00ff00ff);
        group = (group & 0x0000ffff0000ffff) << 16 | (group >> 16 & 0x0000ffff0000ffff);
        group = std::rotr(std::rotr(group, 32), 8 * (3 - length_index));
        std::memcpy(bins + 1 + 8 * length_index, &group, 8);
    }
}

}  // namespace

DenseCellHistograms::DenseCellHistograms(const MultiScaleLbpPlan& plan)
    : plan_(plan),
      unit_stride_(plan.config.channels.size() * simd::unit_bins),
      intensity_(allocate_float_plane(plan.frame.area())),
      logarithm_(allocate_float_plane(plan.frame.area())),
      band_pass_(allocate_float_plane(plan.frame.area())),
      scratch_(allocate_float_plane(plan.frame.area())),
      inner_gaussian_(plan.frame, compute_gaussian_taps(plan.config.inner_sigma)),
      outer_gaussian_(plan.frame, compute_gaussian_taps(plan.config.outer_sigma)),
      pixels_(plan.frame.area()),
      codes_(plan.frame.area()),
      counts_(plan.lattice_units * plan.lattice_units * unit_stride_),
      is_computed_(2 * plan.grids.size() * plan.lattice_units * plan.lattice_units) {
    for (const Channel& channel : plan.config.channels)
        box_filters_.emplace_back(
            plan.frame,
            std::vector<float>(channel.smoothing, 1 / static_cast<float>(channel.smoothing)));
    for (const GridPlan& grid : plan.grids)
        cells_.emplace_back(2 * plan.lattice_units * plan.lattice_units * grid.cell_bytes);
}

void DenseCellHistograms::compute(const BatchView& images, std::size_t item, bool allows_shifts) {
    const simd::FaceKernels& kernels = simd::get_face_kernels();
    const MultiScaleLbpConfig& config = plan_.config;
    if (!resampler_ || resampler_->get_source_shape() != images.shape) {
        Resampler::require_within_limits(images.shape, plan_.frame);
        const auto height = static_cast<double>(images.shape.height),
                   width = static_cast<double>(images.shape.width);
        const double margin = config.margin_units / static_cast<double>(config.face_units);
        const Window window{-margin * height, -margin * width, (1 + margin) * height,
                            (1 + margin) * width};
        resampler_.emplace(images.shape, window, plan_.frame);
    }
    kernels.dither_and_log_transform(resampler_->apply(images, item), plan_.dither.data(),
                                     plan_.frame.area(), config.black_level, intensity_.data(),
                                     logarithm_.data());
    inner_gaussian_.apply(logarithm_.data(), band_pass_.data());
    outer_gaussian_.apply(logarithm_.data(), scratch_.data());
    kernels.subtract_with_offset(band_pass_.data(), scratch_.data(), plan_.frame.area());

    std::fill_n(counts_.data(), plan_.lattice_units * plan_.lattice_units * unit_stride_,
                std::uint8_t{0});
    for (std::size_t channel = 0; channel < config.channels.size(); ++channel)
        count_channel(channel,
                      config.channels[channel].band_pass ? band_pass_.data() : intensity_.data(),
                      allows_shifts ? 0 : static_cast<std::size_t>(config.margin_units));
    reset_cells(nullptr);
}

void DenseCellHistograms::count_channel(std::size_t channel, const float* image,
                                        std::size_t skipped_units) {
    if (plan_.config.channels[channel].smoothing > 1) {
        box_filters_[channel].apply(image, scratch_.data());
        image = scratch_.data();
    }
    const auto radius = static_cast<std::size_t>(plan_.config.channels[channel].radius);
    const std::size_t top = std::max(skipped_units * simd::unit_pixels, radius) - radius,
                      offset = top * plan_.frame.width;
    const Shape band{plan_.frame.height - 2 * top, plan_.frame.width};
    simd::get_kernels().convert(image + offset, DataType::float32, band.area(), pixels_.data(),
                                DataType::uint16);
    plan_.operators[channel].codes({pixels_.data(), 1, band}, &codes_[offset]);
    simd::get_face_kernels().count_units(codes_.data(), plan_.lattice_units, skipped_units,
                                         unit_stride_, &counts_[channel * simd::unit_bins]);
}

void DenseCellHistograms::load_descriptor(const std::uint8_t* descriptor) {
    reset_cells(descriptor);
}

void DenseCellHistograms::reset_cells(const std::uint8_t* descriptor) {
    descriptor_ = descriptor;
    std::fill(is_computed_.begin(), is_computed_.end(), std::uint8_t{0});
}

const std::uint8_t* DenseCellHistograms::get_cell(std::size_t grid_index, std::size_t y,
                                                  std::size_t x, bool is_mirrored) const {
    const GridPlan& grid = plan_.grids[grid_index];
    const std::size_t units = plan_.lattice_units;
    if (descriptor_ && !is_mirrored) {
        const auto margin = static_cast<std::size_t>(plan_.config.margin_units);
        const auto find_nearest_cell = [&](std::size_t position) {
            return std::min(
                (std::max(position, margin) - margin + (grid.stride - 1) / 2) / grid.stride,
                grid.cells_per_side - 1);
        };
        return descriptor_ + grid.get_cell_offset(find_nearest_cell(y), find_nearest_cell(x));
    }
    const std::size_t index = ((is_mirrored ? units : 0) + y) * units + x;
    std::uint8_t* cell = &cells_[grid_index][index * grid.cell_bytes];
    if (std::exchange(is_computed_[2 * grid_index * units * units + index], std::uint8_t{1}))
        return cell;
    if (is_mirrored) {
        std::copy_n(get_cell(grid_index, y, units - grid.cell_size - x, false), grid.cell_bytes,
                    cell);
        for (std::size_t bin = 0; bin < grid.cell_bytes; bin += simd::unit_bins)
            mirror_histogram(cell + bin);
    } else {
        simd::get_face_kernels().pool_cell({&counts_[index * unit_stride_], units * unit_stride_,
                                            unit_stride_, grid.cell_size, grid.cell_bytes},
                                           grid.sqrt_table.data(), cell);
    }
    return cell;
}

void DenseCellHistograms::copy_tile(std::size_t grid_index, std::size_t tile, Shift shift,
                                    std::uint8_t* out, bool is_mirrored) const {
    const GridPlan& grid = plan_.grids[grid_index];
    const std::size_t side = grid.cells_per_tile_side;
    const std::size_t top = tile / grid.tiles_per_side * side * grid.stride +
                            static_cast<std::size_t>(plan_.config.margin_units + shift.dy);
    const std::size_t left = tile % grid.tiles_per_side * side * grid.stride +
                             static_cast<std::size_t>(plan_.config.margin_units + shift.dx);
    for (std::size_t y = 0; y < side; ++y)
        for (std::size_t x = 0; x < side; ++x)
            out = std::copy_n(
                get_cell(grid_index, top + y * grid.stride, left + x * grid.stride, is_mirrored),
                grid.cell_bytes, out);
}

void DenseCellHistograms::copy_descriptor(Shift shift, std::uint8_t* out) const {
    for (std::size_t grid_index = 0; grid_index < plan_.grids.size(); ++grid_index) {
        const GridPlan& grid = plan_.grids[grid_index];
        for (std::size_t tile = 0; tile < grid.get_tile_count(); ++tile)
            copy_tile(grid_index, tile, shift, out + grid.get_tile_offset(tile));
    }
}

}  // namespace quadface
