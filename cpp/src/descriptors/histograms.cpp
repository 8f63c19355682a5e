#include "descriptors/histograms.hpp"

#include <algorithm>

#include "simd/kernels.hpp"
#include "support/require.hpp"

namespace quadface {
namespace {

constexpr double nanoseconds_per_pixel = 0.35;
constexpr double nanoseconds_per_bin = 0.1;
constexpr std::size_t max_table_size = std::size_t{1} << 24;
constexpr std::size_t min_cells_per_row = 4, max_bins_per_cell_row = 1 << 13;

// count_patch is as fast on a wide cell, or on a large one whose rows fill its unrolled loop.
bool is_narrow_cell(const Rectangle& cell, std::size_t bins) {
    const std::size_t width = cell.right - cell.left;
    return width <= 32 && (width % 8 != 0 || cell.area() < 4 * bins);
}

simd::Patch make_patch(const BatchView& codes, const Rectangle& box) {
    return {static_cast<const std::byte*>(codes.row(0, box.top)) +
                box.left * get_item_size(codes.dtype),
            codes.dtype, codes.row_stride, box.bottom - box.top, box.right - box.left};
}

}  // namespace

RegionCounter::RegionCounter(const Regions& regions, std::size_t bins)
    : regions_(regions), bins_(bins) {
    std::size_t covered = 0;
    for (const Rectangle& box : regions.rectangles()) covered += box.area();
    nanoseconds_ = nanoseconds_per_pixel * static_cast<double>(covered) +
                   nanoseconds_per_bin * static_cast<double>(regions.size() * bins);
    if (covered <= regions.shape().area()) {
        if (bins <= 256) find_cell_rows();
        return;
    }

    Lattice lattice(regions);
    const double integral_nanoseconds =
        nanoseconds_per_pixel * static_cast<double>(regions.shape().area()) +
        nanoseconds_per_bin *
            static_cast<double>((2 * lattice.corners() + 2 * regions.rectangles().size()) * bins);
    if (integral_nanoseconds >= nanoseconds_ || lattice.corners() * bins > max_table_size) return;
    nanoseconds_ = integral_nanoseconds;
    located_ = lattice.locate(regions);
    lattice_ = std::move(lattice);
}

void RegionCounter::find_cell_rows() {
    for (std::size_t first = 0, end = 0; first < regions_.size();
         first = std::max(end, first + 1)) {
        Rectangle box = regions_[first][0];
        box.right = box.left;
        bool has_narrow_cell = false;
        for (end = first; end < regions_.size() && regions_[end].size() == 1; ++end) {
            const Rectangle& cell = regions_[end][0];
            if (cell.top != box.top || cell.bottom != box.bottom || cell.left != box.right ||
                cell.right - box.left > simd::max_cell_row_width ||
                (end + 1 - first) * bins_ > max_bins_per_cell_row)
                break;
            box.right = cell.right;
            has_narrow_cell = has_narrow_cell || is_narrow_cell(cell, bins_);
        }
        if (!has_narrow_cell || end - first < min_cells_per_row) continue;
        std::vector<std::uint16_t> offsets(box.right - box.left + simd::cell_row_padding);
        for (std::size_t region = first; region < end; ++region) {
            const Rectangle& cell = regions_[region][0];
            std::fill_n(&offsets[cell.left - box.left], cell.right - cell.left,
                        static_cast<std::uint16_t>((region - first) * bins_));
        }
        cell_rows_.push_back({first, end - first, box, std::move(offsets)});
    }
}

void RegionCounter::count_directly(const BatchView& codes, std::uint32_t* counts) const {
    const simd::Kernels& kernels = simd::get_kernels();
    std::size_t region = 0;
    const auto count_regions_until = [&](std::size_t end) {
        std::fill(counts + region * bins_, counts + end * bins_, 0u);
        for (; region < end; ++region)
            for (const Rectangle& box : regions_[region])
                kernels.count_patch(make_patch(codes, box), bins_, counts + region * bins_);
    };
    for (const CellRow& row : cell_rows_) {
        count_regions_until(row.first_region);
        std::fill_n(counts + region * bins_, row.region_count * bins_, 0u);
        kernels.count_cell_row(make_patch(codes, row.box), row.column_offsets.data(),
                               row.region_count * bins_, counts + region * bins_);
        region += row.region_count;
    }
    count_regions_until(regions_.size());
}

std::size_t RegionCounter::scratch_size() const {
    return (regions_.size() + (lattice_ ? lattice_->corners() : 0)) * bins_;
}

void RegionCounter::count(const BatchView& codes, std::uint32_t* scratch, Output out) const {
    const std::size_t size = regions_.size() * bins_;
    std::uint32_t* counts = select_count_buffer(out, scratch);
    if (lattice_) {
        lattice_->integrate(codes, 0, bins_, scratch + size);
        read_integral(scratch + size, *located_, bins_, counts);
    } else {
        count_directly(codes, counts);
    }
    store_counts(counts, size, out);
}

void require_same_shape(Shape images, const Regions& regions) {
    require(images == regions.shape(), "the images have shape ", images,
            " but the regions are for shape ", regions.shape(), "; both are (height, width)");
}

std::uint32_t* select_count_buffer(Output out, std::uint32_t* scratch) {
    return out.dtype == DataType::int32 ? static_cast<std::uint32_t*>(out.data) : scratch;
}

void store_counts(const std::uint32_t* counts, std::size_t size, Output out) {
    if (out.dtype == DataType::int32) return;
    require(out.dtype == DataType::uint8 || out.dtype == DataType::uint16,
            "counts are int32, uint16 or uint8");
    const auto max_count = static_cast<std::size_t>(
        simd::get_kernels().compute_value_statistics(counts, DataType::uint32, size).high);
    const std::size_t bits = 8 * get_item_size(out.dtype);
    require(max_count >> bits == 0, "a count of ", max_count, " does not fit in uint", bits,
            ": use a wider dtype");
    simd::get_kernels().convert(counts, DataType::uint32, size, out.data, out.dtype);
}

}  // namespace quadface
