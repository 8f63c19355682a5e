#include "matching/ridge.hpp"

#include <algorithm>
#include <cmath>

#include "simd/face_kernel_table.hpp"

namespace quadface {

Ridge::Ridge(float* gram, std::size_t size, std::size_t stride, float ridge)
    : size_(size), weights_(size * size) {
    const auto compute_weighted_sum = simd::get_kernels().compute_weighted_sum;
    for (std::size_t i = 0; i < size; ++i) {
        float *row = gram + i * stride, *weights = &weights_[i * size];
        for (std::size_t j = 0; j < i; ++j) weights[j] = -gram[j * stride + i];
        weights[i] = 1;
        const std::size_t aligned = i / simd::panel_lanes * simd::panel_lanes;
        // The kernel also reads columns left of the diagonal, so they must be finite.
        std::fill(row + aligned, row + i, 0.0f);
        compute_weighted_sum(gram + aligned, stride, weights, i + 1, stride - aligned,
                             row + aligned);
        // In exact arithmetic row[i] is not negative; duplicates bring it within rounding of 0.
        const float scale = 1 / std::sqrt(std::max(row[i], 0.0f) + ridge);
        std::fill(row + aligned, row + i + 1, 0.0f);
        std::fill(row + size, row + stride, 0.0f);
        for (std::size_t j = 0; j <= i; ++j) weights[j] *= scale;
        for (std::size_t j = i + 1; j < size; ++j) weights[j] = -(row[j] *= scale) * scale;
    }
}

void Ridge::substitute_forward(float* columns, std::size_t lanes, float* explained) const {
    simd::get_face_kernels().substitute(weights_.data(), size_, false, columns, lanes);
    std::fill_n(explained, lanes, 0.0f);
    for (const float* row = columns; row < columns + size_ * lanes; row += lanes)
        for (std::size_t lane = 0; lane < lanes; ++lane) explained[lane] += row[lane] * row[lane];
}

void Ridge::solve_blocked(float* columns, std::size_t lanes, float* explained) const {
    substitute_forward(columns, lanes, explained);
    simd::get_face_kernels().substitute(weights_.data(), size_, true, columns, lanes);
}

void Ridge::solve(float* columns, std::size_t lanes, float* explained) const {
    const auto compute_weighted_sum = simd::get_kernels().compute_weighted_sum;
    substitute_forward(columns, lanes, explained);
    for (std::size_t i = size_; i-- > 0;)
        compute_weighted_sum(columns + i * lanes, lanes, &weights_[i * size_ + i], size_ - i, lanes,
                             columns + i * lanes);
}

}  // namespace quadface
