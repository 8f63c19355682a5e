// The two steps of any separable filter.
#pragma once

#include "simd/value_kernels.hpp"

namespace quadface::simd::QUADFACE_TARGET {

template <std::size_t Vectors>
void accumulate_taps(const float* first, std::size_t step, const float* weights, std::size_t taps,
                     float* out) {
    Floats sums[Vectors];
    QUADFACE_UNROLL
    for (std::size_t v = 0; v < Vectors; ++v)
        sums[v] = Floats(weights[0]) * load(first + v * Floats::size);
    for (std::size_t tap = 1; tap < taps; ++tap) QUADFACE_UNROLL
    for (std::size_t v = 0; v < Vectors; ++v)
        sums[v] += Floats(weights[tap]) * load(first + tap * step + v * Floats::size);
    QUADFACE_UNROLL
    for (std::size_t v = 0; v < Vectors; ++v) store(out + v * Floats::size, sums[v]);
}

// out[i] = sum over t of weights[t] first[t step + i]. `size` is rounded up to a vector multiple.
inline void compute_weighted_sum(const float* first, std::size_t step, const float* weights,
                                 std::size_t taps, std::size_t size, float* out) {
    std::size_t i = 0;
    for (; i + 3 * Floats::size < size; i += 4 * Floats::size)
        accumulate_taps<4>(first + i, step, weights, taps, out + i);
    if (i + 2 * Floats::size < size) accumulate_taps<3>(first + i, step, weights, taps, out + i);
    else if (i + Floats::size < size) accumulate_taps<2>(first + i, step, weights, taps, out + i);
    else if (i < size) accumulate_taps<1>(first + i, step, weights, taps, out + i);
}

inline void transpose(const float* from, std::size_t rows, std::size_t cols, float* to) {
    constexpr std::size_t side = Floats::size;
    if (rows < side || cols < side) {
        for (std::size_t y = 0; y < rows; ++y)
            for (std::size_t x = 0; x < cols; ++x) to[x * rows + y] = from[y * cols + x];
        return;
    }
    // The last squares overlap the ones before them.
    for (std::size_t next_y = 0; next_y < rows; next_y += side)
        for (std::size_t next_x = 0; next_x < cols; next_x += side) {
            const std::size_t y = min_of(next_y, rows - side), x = min_of(next_x, cols - side);
            Floats square[side];
            QUADFACE_UNROLL
            for (std::size_t i = 0; i < side; ++i) square[i] = load(from + (y + i) * cols + x);
            transpose_square(square);
            QUADFACE_UNROLL
            for (std::size_t i = 0; i < side; ++i) store(to + (x + i) * rows + y, square[i]);
        }
}

}  // namespace quadface::simd::QUADFACE_TARGET
