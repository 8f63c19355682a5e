#include "imaging/separable.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "simd/kernels.hpp"

namespace quadface {

Buffer<float> allocate_float_plane(std::size_t size) {
    Buffer<float> plane(size + float_padding);
    std::fill_n(plane.data(), size + float_padding, 0.0f);
    return plane;
}

std::vector<float> compute_gaussian_taps(float sigma) {
    const auto radius = static_cast<int>(std::ceil(3 * sigma));
    std::vector<double> curve;
    for (int x = -radius; x <= radius; ++x)
        curve.push_back(std::exp(-0.5 * x * x / (double{sigma} * sigma)));
    const double total = std::accumulate(curve.begin(), curve.end(), 0.0);
    std::vector<float> taps;
    for (const double height : curve) taps.push_back(static_cast<float>(height / total));
    return taps;
}

SeparableFilter::SeparableFilter(Shape shape, std::vector<float> taps)
    : shape_(shape),
      taps_(std::move(taps)),
      row_filtered_(allocate_float_plane((shape.height + taps_.size()) * shape.width)),
      row_(allocate_float_plane(2 * (shape.width + taps_.size() + float_padding))) {}

void SeparableFilter::apply(const float* image, float* out) const {
    const auto compute_weighted_sum = simd::get_kernels().compute_weighted_sum;
    const auto [height, width] = shape_;
    const std::size_t radius = taps_.size() / 2;
    // Each row is padded one iteration before it is filtered, to avoid store-forwarding stalls.
    const auto get_padded_row = [&](std::size_t y) {
        return row_.data() + y % 2 * (shape_.width + taps_.size() + float_padding);
    };
    for (std::size_t y = 0; y <= height; ++y) {
        if (y < height) {
            const float* row = image + y * width;
            std::fill_n(std::copy_n(row, width, std::fill_n(get_padded_row(y), radius, row[0])),
                        radius, row[width - 1]);
        }
        if (y > 0)
            compute_weighted_sum(get_padded_row(y - 1), 1, taps_.data(), taps_.size(), width,
                                 &row_filtered_[(radius + y - 1) * width]);
    }
    for (std::size_t y = 0; y < radius; ++y) {
        std::copy_n(&row_filtered_[radius * width], width, &row_filtered_[y * width]);
        std::copy_n(&row_filtered_[(radius + height - 1) * width], width,
                    &row_filtered_[(radius + height + y) * width]);
    }
    compute_weighted_sum(row_filtered_.data(), width, taps_.data(), taps_.size(), height * width,
                         out);
}

}  // namespace quadface
