#include "quadface/lighting.hpp"

#include <algorithm>
#include <array>

#include "imaging/separable.hpp"
#include "imaging/validation.hpp"
#include "simd/values.hpp"
#include "support/parallel.hpp"

namespace quadface {
namespace {

// The minimum level maps to 0, and each other level to its cumulative fraction of the other pixels.
void equalize_in_place(std::uint8_t* pixels, Shape shape) {
    std::array<std::uint32_t, 256> counts{};
    std::array<std::uint8_t, 256> table{};
    const simd::Patch image{pixels, DataType::uint8, static_cast<std::ptrdiff_t>(shape.width),
                            shape.height, shape.width};
    simd::get_kernels().count_patch(image, counts.size(), counts.data());
    std::size_t level = 0;
    while (counts[level] == 0) ++level;
    const std::size_t remaining_count = shape.area() - counts[level];
    if (remaining_count == 0) return;
    for (std::uint64_t cumulative_count = 0; ++level < counts.size();)
        table[level] = static_cast<std::uint8_t>(
            ((cumulative_count += counts[level]) * 255 + remaining_count / 2) / remaining_count);
    simd::get_kernels().look_up(table.data(), pixels, shape.area());
}

// Gamma and the difference of Gaussians, in overlapping bands of rows that stay in the cache.
class BandPassFilter {
public:
    BandPassFilter(Shape shape, const TanTriggsOptions& options)
        : gamma_(options.gamma),
          margin_(compute_gaussian_taps(options.outer_sigma).size() / 2),
          band_{std::min(shape.height, std::max(16 * margin_, (1 << 17) / shape.width)),
                shape.width},
          inner_(band_, compute_gaussian_taps(options.inner_sigma)),
          outer_(band_, compute_gaussian_taps(options.outer_sigma)),
          pixels_(allocate_float_plane(band_.area())),
          inner_blurred_(allocate_float_plane(band_.area())),
          outer_blurred_(allocate_float_plane(band_.area())) {}

    void apply(const BatchView& images, std::size_t item, float max_value, float* out) const {
        const auto [height, width] = images.shape;
        BatchView band = images;
        band.shape = band_;
        for (std::size_t begin = 0, end = 0; begin < height; begin = end) {
            // Rows within margin_ of a band's edge are valid only if it is the image's edge.
            const std::size_t top =
                std::min(std::max(begin, margin_) - margin_, height - band_.height);
            end = top + band_.height == height ? height : top + band_.height - margin_;
            band.data = images.row(item, top);
            read_item(band, 0, pixels_.data());
            simd::get_kernels().apply_gamma(pixels_.data(), band_.area(), max_value, gamma_);
            inner_.apply(pixels_.data(), inner_blurred_.data());
            outer_.apply(pixels_.data(), outer_blurred_.data());
            const std::size_t offset = (begin - top) * width;
            simd::get_kernels().subtract_blurred(&inner_blurred_[offset], &outer_blurred_[offset],
                                                 (end - begin) * width, out + begin * width);
        }
    }

private:
    float gamma_;
    std::size_t margin_;
    Shape band_;
    SeparableFilter inner_, outer_;
    Buffer<float> pixels_, inner_blurred_, outer_blurred_;
};

}  // namespace

void equalize(const BatchView& images, std::uint8_t* out, const Execution& execution) {
    require_byte_images(images);
    const std::size_t pixels = images.shape.area();
    parallel_for(images.count, 1000 + 0.3 * static_cast<double>(pixels), execution,
                 [&](std::size_t begin, std::size_t end) {
                     for (std::size_t i = begin; i < end; ++i) {
                         read_item(images, i, out + i * pixels);
                         equalize_in_place(out + i * pixels, images.shape);
                     }
                 });
}

void tan_triggs(const BatchView& images, const TanTriggsOptions& options, float* out,
                const Execution& execution) {
    require_images(images);
    require(options.gamma > 0 && options.gamma <= 1, "gamma must be above 0 and at most 1");
    require(options.alpha >= 0.01f && options.alpha <= 1, "alpha must be between 0.01 and 1");
    require(options.tau >= 0.01f && options.tau <= 1e6f, "tau must be between 0.01 and 1e6");
    require(options.inner_sigma > 0 && options.inner_sigma < options.outer_sigma &&
                options.outer_sigma <= 256,
            "sigmas must be (inner, outer) with 0 < inner < outer <= 256");
    const std::size_t pixels = images.shape.area();
    parallel_for(images.count, 3.0 * static_cast<double>(pixels), execution,
                 [&](std::size_t begin, std::size_t end) {
                     const BandPassFilter filter(images.shape, options);
                     const Buffer<float> differences(pixels);
                     for (std::size_t i = begin; i < end; ++i) {
                         const simd::ValueStatistics values = compute_value_statistics(images, i);
                         require(values.low >= 0 && values.high <= 1e30,
                                 "images must be between 0 and 1e30 for Tan-Triggs");
                         filter.apply(images, i, static_cast<float>(std::max(values.high, 1e-30)),
                                      differences.data());
                         simd::get_kernels().equalize_contrast(differences.data(), pixels,
                                                               options.alpha, options.tau,
                                                               out + i * pixels);
                     }
                 });
}

}  // namespace quadface
