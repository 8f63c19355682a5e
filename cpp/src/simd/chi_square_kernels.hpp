// w (x - y)^2 / (x + y), summed over one segment of bins.
//
// Two fractions use one division: a/b + c/d = (a d + c b) / (b d). Partial sums occupy 64 bytes of
// lanes at every vector width, so rounding is identical on every instruction set.
#pragma once

#include "simd/value_kernels.hpp"

namespace quadface::simd::QUADFACE_TARGET {

template <class T>
struct ChiSquare {
    using V = Vector<T>;
    static constexpr std::size_t lanes = 64 / sizeof(T), parts = lanes / V::size;
    // Replaces x = 0 in the denominator: it avoids 0 / 0 and is too small to change x + y.
    static constexpr T denominator_floor = sizeof(T) == 4 ? T{0x1p-58f} : static_cast<T>(0x1p-300);
    static constexpr T min_denominator = std::numeric_limits<T>::denorm_min();

    static double reduce_sums(const V* sums) {
        T lane[lanes];
        for (std::size_t part = 0; part < parts; ++part) store(lane + part * V::size, sums[part]);
        if constexpr (lanes == 16)
            for (std::size_t i = 0; i < 8; ++i) lane[i] += lane[i + 8];
        for (std::size_t i = 0; i < 4; ++i) lane[i] += lane[i + 4];
        return (double{lane[0]} + lane[2]) + (double{lane[1]} + lane[3]);
    }

    template <std::size_t Rows, bool Weighted, bool Shared>
    static void add(const T* probe, const T* rows, const T* weights, std::size_t bins,
                    double* out) {
        V sums[Rows][parts];
        for (auto& row : sums)
            for (V& sum : row) sum = V(0);
        for (std::size_t bin = 0; bin < bins; bin += 2 * lanes)
            for (std::size_t part = 0; part < parts; ++part) {
                const std::size_t i = bin + part * V::size, j = i + lanes;
                const V xi = load(probe + i), xj = load(probe + j),
                        floor(Shared ? denominator_floor : min_denominator);
                const V safe_xi = max(xi, floor), safe_xj = max(xj, floor);
                for (std::size_t row = 0; row < Rows; ++row) {
                    const V yi = load(rows + row * chi_square_segment + i),
                            yj = load(rows + row * chi_square_segment + j);
                    const V di = xi - yi, dj = xj - yj, si = safe_xi + yi, sj = safe_xj + yj;
                    const V wi = Weighted ? di * load(weights + i) : di,
                            wj = Weighted ? dj * load(weights + j) : dj;
                    sums[row][part] += Shared ? divide(wi * di * sj + wj * dj * si, si * sj)
                                              : divide(di, si) * wi + divide(dj, sj) * wj;
                }
            }
        for (std::size_t row = 0; row < Rows; ++row) out[row] += reduce_sums(sums[row]);
    }

    template <bool Weighted, bool Shared>
    static void add_tile(const ChiSquareTile<T>& tile, double* out) {
        constexpr std::size_t rows_per_pass = chi_square_rows / parts;
        for (std::size_t probe = 0; probe < tile.probe_count; ++probe, out += chi_square_rows) {
            const T* x = tile.probes + probe * tile.probe_stride;
            std::size_t row = 0;
            for (; row + rows_per_pass <= tile.row_count; row += rows_per_pass)
                add<rows_per_pass, Weighted, Shared>(x, tile.rows + row * chi_square_segment,
                                                     tile.weights, tile.bins, out + row);
            for (; row < tile.row_count; ++row)
                add<1, Weighted, Shared>(x, tile.rows + row * chi_square_segment, tile.weights,
                                         tile.bins, out + row);
        }
    }
};

// Adds to sums[probe * chi_square_rows + row].
template <class T>
void chi_square(const ChiSquareTile<T>& tile, double* sums) {
    using Kernel = ChiSquare<T>;
    if (tile.share_divisions)
        return tile.weights ? Kernel::template add_tile<true, true>(tile, sums)
                            : Kernel::template add_tile<false, true>(tile, sums);
    return tile.weights ? Kernel::template add_tile<true, false>(tile, sums)
                        : Kernel::template add_tile<false, false>(tile, sums);
}

}  // namespace quadface::simd::QUADFACE_TARGET
