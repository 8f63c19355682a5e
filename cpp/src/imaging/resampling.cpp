#include "quadface/resampling.hpp"

#include <algorithm>
#include <cmath>

#include "imaging/resampler.hpp"
#include "imaging/validation.hpp"
#include "quadface/limits.hpp"
#include "simd/values.hpp"
#include "support/parallel.hpp"

namespace quadface {
namespace {

template <std::ptrdiff_t ChannelCount>
void warp_to_rgb(const BatchView& image, const SimilarityTransform& transform, Shape size,
                 std::uint8_t* out) {
    static constexpr std::uint8_t black[3] = {};
    constexpr int fraction_bits = 11, one = 1 << fraction_bits;
    const auto height = static_cast<std::ptrdiff_t>(image.shape.height),
               width = static_cast<std::ptrdiff_t>(image.shape.width) / ChannelCount;
    const auto* pixels = static_cast<const std::uint8_t*>(image.data);
    const std::ptrdiff_t row_stride = image.row_stride;
    const auto get_pixel = [=](std::ptrdiff_t y, std::ptrdiff_t x) {
        return y >= 0 && y < height && x >= 0 && x < width
                   ? pixels + y * row_stride + x * ChannelCount
                   : black;
    };
    // Positions have 24 fractional bits.
    const auto to_fixed_point = [](double value) { return std::llround(value * 0x1p24); };
    const long long step_x = to_fixed_point(transform.step_x),
                    step_y = to_fixed_point(transform.step_y);
    for (std::size_t row = 0; row < size.height; ++row) {
        long long x = to_fixed_point(transform.origin_x -
                                     static_cast<double>(row) * transform.step_y),
                  y = to_fixed_point(transform.origin_y +
                                     static_cast<double>(row) * transform.step_x);
        for (std::size_t column = 0; column < size.width;
             ++column, x += step_x, y += step_y, out += 3) {
            const auto left = static_cast<std::ptrdiff_t>(x >> 24),
                       top = static_cast<std::ptrdiff_t>(y >> 24);
            const auto dx = static_cast<int>(x >> (24 - fraction_bits) & (one - 1)),
                       dy = static_cast<int>(y >> (24 - fraction_bits) & (one - 1));
            const std::uint8_t *a = get_pixel(top, left), *b = get_pixel(top, left + 1),
                               *c = get_pixel(top + 1, left), *d = get_pixel(top + 1, left + 1);
            for (std::ptrdiff_t i = 0; i < ChannelCount; ++i) {
                const int upper = a[i] * one + dx * (b[i] - a[i]),
                          lower = c[i] * one + dx * (d[i] - c[i]);
                out[i] = static_cast<std::uint8_t>(
                    (upper * one + dy * (lower - upper) + one * one / 2) >> 2 * fraction_bits);
            }
            if constexpr (ChannelCount == 1) out[1] = out[2] = out[0];
        }
    }
}

}  // namespace

void resize(const BatchView& images, const Window& window, Shape size, Output out,
            const Execution& execution) {
    require_images(images);
    limits::require_image_shape(size);
    Resampler::require_within_limits(images.shape, size);
    const auto is_valid_interval = [](double begin, double end) {
        return -1e9 < begin && begin < end && end < 1e9;
    };
    require(is_valid_interval(window.top, window.bottom) &&
                is_valid_interval(window.left, window.right),
            "the window must be finite and not empty");
    const auto cost = 0.5 * static_cast<double>(images.shape.area() + size.area());
    parallel_for(images.count, cost, execution, [&](std::size_t begin, std::size_t end) {
        Resampler resampler(images.shape, window, size);
        for (std::size_t i = begin; i < end; ++i)
            simd::get_kernels().convert(resampler.apply(images, i), DataType::float32, size.area(),
                                        out.at(i * size.area()), out.dtype);
    });
}

void warp(const BatchView& images, const SimilarityTransform& transform, Shape size,
          std::uint8_t* out, const Execution& execution) {
    require_byte_images(images);
    limits::require_image_shape(size);
    const auto last_x = static_cast<double>(images.shape.width - 1),
               last_y = static_cast<double>(images.shape.height - 1);
    const double step = std::hypot(transform.step_x, transform.step_y);
    require(std::isfinite(transform.origin_x + transform.origin_y) &&
                step * step * static_cast<double>(size.area()) <= 64.0 * limits::max_pixels,
            "the part of the image to warp must be finite and near the image's own size");
    const int samples = std::max(1, static_cast<int>(std::ceil(step - 1e-9)));
    const auto sample = [&](std::size_t image, double row, double column) {
        const double x = std::clamp(
            transform.origin_x + column * transform.step_x - row * transform.step_y, 0.0, last_x);
        const double y = std::clamp(
            transform.origin_y + column * transform.step_y + row * transform.step_x, 0.0, last_y);
        const auto left = static_cast<std::ptrdiff_t>(x), top = static_cast<std::ptrdiff_t>(y);
        const double dx = x - static_cast<double>(left), dy = y - static_cast<double>(top);
        const auto* upper =
            static_cast<const std::uint8_t*>(images.row(image, static_cast<std::size_t>(top))) +
            left;
        const auto* lower = y < last_y ? upper + images.row_stride : upper;
        const int right = x < last_x;
        return (1 - dy) * (upper[0] + dx * (upper[right] - upper[0])) +
               dy * (lower[0] + dx * (lower[right] - lower[0]));
    };
    std::vector<double> offsets;
    for (int i = 0; i < samples; ++i) offsets.push_back((i + 0.5) / samples - 0.5);
    parallel_for(images.count * size.height,
                 4.0 * samples * samples * static_cast<double>(size.width), execution,
                 [&](std::size_t begin, std::size_t end) {
                     for (std::size_t line = begin; line < end; ++line) {
                         const std::size_t image = line / size.height;
                         const auto y = static_cast<double>(line % size.height);
                         for (std::size_t x = 0; x < size.width; ++x) {
                             double sum = 0;
                             for (const double dy : offsets)
                                 for (const double dx : offsets)
                                     sum += sample(image, y + dy, static_cast<double>(x) + dx);
                             out[line * size.width + x] =
                                 static_cast<std::uint8_t>(sum / samples / samples + 0.5);
                         }
                     }
                 });
}

void warp_rgb(const BatchView& image, std::size_t channel_count,
              const SimilarityTransform& transform, Shape size, std::uint8_t* out) {
    require(image.dtype == DataType::uint8 && image.count == 1 &&
                (channel_count == 1 || channel_count == 3),
            "image must be one uint8 image of 1 or 3 channels");
    limits::require_image_shape({image.shape.height, image.shape.width / channel_count});
    limits::require_image_shape(size);
    const double extent = std::abs(transform.origin_x) + std::abs(transform.origin_y) +
                          (std::abs(transform.step_x) + std::abs(transform.step_y)) *
                              static_cast<double>(size.height + size.width);
    require(extent < 1e9, "transform must be finite and map the output to within 1e9 pixels");
    (channel_count == 1 ? warp_to_rgb<1> : warp_to_rgb<3>)(image, transform, size, out);
}

}  // namespace quadface
