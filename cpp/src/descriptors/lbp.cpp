#include "quadface/lbp.hpp"

#include <algorithm>

#include "descriptors/histograms.hpp"
#include "descriptors/lbp_plan.hpp"
#include "imaging/validation.hpp"
#include "support/buffer.hpp"
#include "support/parallel.hpp"

namespace quadface {
namespace {

// Codes are computed in bands of rows that fit in the L1 cache.
std::size_t get_band_row_count(const LbpPlan& plan, Shape shape) {
    constexpr std::size_t band_pixels = 4608;
    const std::size_t rows =
        std::max(band_pixels / (shape.width + 2 * plan.margin), 8 * plan.margin);
    return divide_up(shape.height, divide_up(shape.height, rows));
}

double estimate_coding_nanoseconds(const LbpPlan& plan, std::size_t pixels) {
    return 0.03 * static_cast<double>(pixels * plan.neighbours.size());
}

// One thread's scratch memory.
class BandCoder {
public:
    BandCoder(const LbpPlan& plan, const BatchView& images)
        : ring_(plan.ring()),
          images_(images),
          rows_(get_band_row_count(plan, images.shape)),
          scratch_(simd::get_lbp_scratch_bytes(rows_, images.shape.width, plan.margin)) {}

    // `image_codes` is the buffer for the entire image.
    void compute_codes(std::size_t image, std::size_t band, Output image_codes) const {
        const auto [height, width] = images_.shape;
        const std::size_t top = band * rows_;
        const simd::Band source{
            images_.row(image, 0),        images_.dtype, images_.row_stride, height, width, top,
            std::min(rows_, height - top)};
        simd::get_kernels().compute_lbp_band(ring_, source, scratch_.data(),
                                             image_codes.at(top * width), image_codes.dtype);
    }

private:
    simd::Ring ring_;
    const BatchView& images_;
    std::size_t rows_;
    Buffer<std::byte> scratch_;
};

}  // namespace

Sampling parse_sampling(std::string_view name) {
    require(name == "square" || name == "circle", "sampling must be 'square' or 'circle'");
    return name == "square" ? Sampling::square : Sampling::circle;
}

Mapping parse_mapping(std::string_view name) {
    if (name == "none") return Mapping::none;
    if (name == "u2") return Mapping::u2;
    if (name == "ri") return Mapping::ri;
    require(name == "riu2", "mapping must be 'none', 'u2', 'ri' or 'riu2'");
    return Mapping::riu2;
}

Lbp::Lbp(int points, double radius, Sampling sampling, Mapping mapping)
    : plan_(std::make_shared<LbpPlan>(points, radius, sampling, mapping)) {}

std::size_t Lbp::bins() const { return plan_->bins; }

DataType Lbp::code_dtype() const {
    return bins() <= 256 ? DataType::uint8 : bins() <= 65536 ? DataType::uint16 : DataType::uint32;
}

std::span<const std::uint32_t> Lbp::smallest_rotations() const { return plan_->smallest_rotations; }

void Lbp::codes(const BatchView& images, Output out, const Execution& execution) const {
    require_images(images);
    require(out.dtype == code_dtype(), "codes must be written to the type that code_dtype() names");
    const std::size_t rows = get_band_row_count(*plan_, images.shape),
                      bands = divide_up(images.shape.height, rows);
    parallel_for(images.count * bands,
                 estimate_coding_nanoseconds(*plan_, rows * images.shape.width), execution,
                 [&](std::size_t begin, std::size_t end) {
                     const BandCoder coder(*plan_, images);
                     for (std::size_t i = begin; i < end; ++i)
                         coder.compute_codes(i / bands, i % bands,
                                             {out.at(i / bands * images.shape.area()), out.dtype});
                 });
}

void Lbp::histograms(const BatchView& images, const Regions& regions, Output out,
                     const Execution& execution) const {
    require_images(images);
    require_same_shape(images.shape, regions);
    const RegionCounter counter(regions, bins());
    const std::size_t pixels = images.shape.area();
    const std::size_t bands =
        divide_up(images.shape.height, get_band_row_count(*plan_, images.shape));
    parallel_for(images.count, estimate_coding_nanoseconds(*plan_, pixels) + counter.nanoseconds(),
                 execution, [&](std::size_t begin, std::size_t end) {
                     const BandCoder coder(*plan_, images);
                     const Buffer<std::byte> codes(pixels * get_item_size(code_dtype()) +
                                                   simd::cell_row_padding);
                     const Buffer<std::uint32_t> scratch(counter.scratch_size());
                     for (std::size_t i = begin; i < end; ++i) {
                         for (std::size_t band = 0; band < bands; ++band)
                             coder.compute_codes(i, band, {codes.data(), code_dtype()});
                         counter.count({codes.data(), code_dtype(), 1, images.shape},
                                       scratch.data(),
                                       {out.at(i * regions.size() * bins()), out.dtype});
                     }
                 });
}

}  // namespace quadface
