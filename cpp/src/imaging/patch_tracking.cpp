#include "quadface/patch_tracking.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "support/require.hpp"

namespace quadface {
namespace {

constexpr std::size_t max_taps = 4;
constexpr int weight_bits = 8;
// These two keep every sum within 32 bits.
constexpr std::size_t max_patch_area = 128 * 128;
constexpr std::size_t max_region_area = 256 * 256;

struct Tap {
    std::size_t index;
    int weight;
};

// Returns max_taps taps for each output line. Their weights sum to 2^weight_bits.
std::vector<Tap> compute_taps(std::size_t length, double begin, double end, std::size_t count) {
    const double step = (end - begin) / static_cast<double>(count), span = std::max(1.0, step);
    const bool is_sparse = span > max_taps - 1;
    std::vector<Tap> taps;
    taps.reserve(count * max_taps);
    for (std::size_t line = 0; line < count; ++line) {
        const double from = begin + (static_cast<double>(line) + 0.5) * step - span / 2;
        int previous_total = 0;
        for (double tap = 0; tap < max_taps; ++tap) {
            const double pixel =
                is_sparse ? from + (tap + 0.5) * span / max_taps : std::floor(from) + tap;
            const double covered = is_sparse ? (tap + 1) / max_taps : (pixel + 1 - from) / span;
            const auto total = static_cast<int>(std::min(covered, 1.0) * (1 << weight_bits) + 0.5);
            const double index = std::clamp(pixel, 0.0, static_cast<double>(length - 1));
            taps.push_back({static_cast<std::size_t>(index), total - previous_total});
            previous_total = total;
        }
    }
    return taps;
}

template <std::size_t ChannelCount>
void sample_rows(const BatchView& image, const std::vector<Tap>& rows,
                 const std::vector<Tap>& columns, std::uint8_t* out) {
    constexpr int shift = 2 * weight_bits + 2;
    std::vector<int> sums(columns.size() / max_taps);
    for (std::size_t first = 0; first < rows.size(); first += max_taps) {
        std::ranges::fill(sums, 1 << (shift - 1));
        for (std::size_t i = first; i < first + max_taps; ++i) {
            const int row_weight = rows[i].weight;
            if (row_weight == 0) continue;
            const auto* row = static_cast<const std::uint8_t*>(image.row(0, rows[i].index));
            const Tap* tap = columns.data();
            for (int& sum : sums) {
                int row_sum = 0;
                for (std::size_t j = 0; j < max_taps; ++j, ++tap) {
                    const std::uint8_t* pixel = row + tap->index * ChannelCount;
                    row_sum += tap->weight *
                               (pixel[0] + 2 * pixel[ChannelCount / 2] + pixel[ChannelCount - 1]);
                }
                sum += row_weight * row_sum;
            }
        }
        for (const int sum : sums) *out++ = static_cast<std::uint8_t>(sum >> shift);
    }
}

void require_one_byte_image(const BatchView& image, const char* name) {
    require(image.dtype == DataType::uint8 && image.count == 1 && image.shape.area() > 0, name,
            " must be one uint8 image that is not empty");
}

// Returns the pixels in rows of `stride` values, padded with zeros.
std::vector<std::int16_t> widen_pixels(const BatchView& image, std::size_t stride) {
    std::vector<std::int16_t> pixels(image.shape.height * stride);
    for (std::size_t y = 0; y < image.shape.height; ++y)
        std::copy_n(static_cast<const std::uint8_t*>(image.row(0, y)), image.shape.width,
                    &pixels[y * stride]);
    return pixels;
}

// Summed-area tables of an image's values and of their squares.
class WindowMoments {
public:
    explicit WindowMoments(const BatchView& image)
        : stride_(image.shape.width + 1), table_(stride_ * (image.shape.height + 1)) {
        for (std::size_t y = 0; y < image.shape.height; ++y) {
            const auto* row = static_cast<const std::uint8_t*>(image.row(0, y));
            std::uint32_t sum = 0, square_sum = 0;
            for (std::size_t x = 0; x < image.shape.width; ++x) {
                sum += row[x];
                square_sum += std::uint32_t{row[x]} * row[x];
                const Sums above = table_[y * stride_ + x + 1];
                table_[(y + 1) * stride_ + x + 1] = {above.first + sum, above.second + square_sum};
            }
        }
    }

    // Returns the window's sum, and its variance times the square of its area.
    std::pair<double, double> compute_moments(std::size_t top, std::size_t left, Shape size) const {
        const Sums* upper = &table_[top * stride_ + left];
        const Sums* lower = upper + size.height * stride_;
        const auto sum_window = [&](std::uint32_t Sums::* field) -> double {
            return lower[size.width].*field - lower[0].*field - upper[size.width].*field +
                   upper[0].*field;
        };
        const double sum = sum_window(&Sums::first);
        return {sum, static_cast<double>(size.area()) * sum_window(&Sums::second) - sum * sum};
    }

private:
    using Sums = std::pair<std::uint32_t, std::uint32_t>;
    std::size_t stride_;
    std::vector<Sums> table_;
};

// Returns the vertex of the parabola through three equally spaced values, relative to the second.
double interpolate_peak(double before, double peak, double after) {
    const double curvature = 2 * peak - before - after;
    return curvature > 0 ? (after - before) / (2 * curvature) : 0;
}

}  // namespace

void sample_gray(const BatchView& image, std::size_t channel_count, const Window& window,
                 Shape size, std::uint8_t* out) {
    require_one_byte_image(image, "image");
    require((channel_count == 1 || channel_count == 3) && image.shape.width % channel_count == 0,
            "image must have 1 or 3 channels, not ", channel_count);
    limits::require_image_shape(size);
    require(window.bottom > window.top && window.right > window.left &&
                std::isfinite(window.bottom - window.top + window.right - window.left),
            "window must be finite and have a positive height and width");
    const auto rows = compute_taps(image.shape.height, window.top, window.bottom, size.height);
    const auto columns =
        compute_taps(image.shape.width / channel_count, window.left, window.right, size.width);
    (channel_count == 1 ? sample_rows<1> : sample_rows<3>)(image, rows, columns, out);
}

PatchMatch match_patch(const BatchView& region, const BatchView& patch) {
    require_one_byte_image(region, "region");
    require_one_byte_image(patch, "patch");
    require(patch.shape.height <= region.shape.height && patch.shape.width <= region.shape.width,
            "patch of shape ", patch.shape, " must fit in region of shape ", region.shape);
    require(patch.shape.area() <= max_patch_area && region.shape.area() <= max_region_area,
            "patch and region may have at most ", max_patch_area, " and ", max_region_area,
            " pixels");
    // With the patch padded to the region's stride, each position is one long dot product.
    const std::size_t stride = region.shape.width;
    const auto region_pixels = widen_pixels(region, stride);
    const auto patch_pixels = widen_pixels(patch, stride);
    const std::size_t length = (patch.shape.height - 1) * stride + patch.shape.width;
    const WindowMoments moments(region);
    const auto [patch_sum, patch_variance] =
        WindowMoments(patch).compute_moments(0, 0, patch.shape);

    const std::size_t height = region.shape.height - patch.shape.height + 1,
                      width = stride - patch.shape.width + 1;
    std::vector<double> correlations(height * width);
    std::size_t best = height / 2 * width + width / 2;
    for (std::size_t y = 0; y < height; ++y)
        for (std::size_t x = 0; x < width; ++x) {
            const std::int16_t* window = &region_pixels[y * stride + x];
            std::int32_t product = 0;
            for (std::size_t i = 0; i < length; ++i) product += window[i] * patch_pixels[i];
            const auto [sum, variance] = moments.compute_moments(y, x, patch.shape);
            if (variance * patch_variance > 0)
                correlations[y * width + x] =
                    (static_cast<double>(patch.shape.area()) * product - sum * patch_sum) /
                    std::sqrt(variance * patch_variance);
        }
    for (std::size_t i = 0; i < correlations.size(); ++i)
        if (correlations[i] > correlations[best]) best = i;

    const double* peak = &correlations[best];
    const std::size_t x = best % width, y = best / width;
    PatchMatch match{static_cast<double>(x), static_cast<double>(y), *peak};
    if (x > 0 && x + 1 < width) match.x += interpolate_peak(*(peak - 1), *peak, peak[1]);
    if (y > 0 && y + 1 < height) match.y += interpolate_peak(*(peak - width), *peak, peak[width]);
    return match;
}

}  // namespace quadface
