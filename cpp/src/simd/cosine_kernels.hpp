// The kernels of CosineIndex.
#pragma once

#include "simd/value_kernels.hpp"

namespace quadface::simd::QUADFACE_TARGET {

// Sums term(i) in 8 lanes at every vector width, so rounding is identical on every instruction set.
template <class Term>
double sum_terms(std::size_t size, Term term) {
    double lanes[8] = {}, total = 0;
    std::size_t i = 0;
    for (; i + 8 <= size; i += 8)
        for (std::size_t lane = 0; lane < 8; ++lane) lanes[lane] += term(i + lane);
    for (; i < size; ++i) total += term(i);
    for (const double lane : lanes) total += lane;
    return total;
}

inline double compute_dot_product(const float* a, const float* b, std::size_t size) {
    return sum_terms(size, [=](std::size_t i) { return double{a[i]} * b[i]; });
}

// Rounds gain * values to codes and returns the sum of the squared rounding errors.
inline double quantize_values(const float* __restrict values, std::size_t size, double gain,
                              std::int8_t* __restrict codes) {
    const auto round_to_integer = [](double value) { return value + 0x1.8p52 - 0x1.8p52; };
    for (std::size_t i = 0; i < size; ++i)
        codes[i] =
            static_cast<std::int8_t>(static_cast<std::int32_t>(round_to_integer(gain * values[i])));
    return sum_terms(size, [=](std::size_t i) {
        const double error = gain * values[i] - round_to_integer(gain * values[i]);
        return error * error;
    });
}

template <std::size_t GroupCount>
Floats bound_row_groups(const CosineRows& rows, const CosineProbe& probe, std::size_t first_row,
                        float* bounds) {
    constexpr std::size_t parts = cosine_group_rows / Words::size, vectors = GroupCount * parts;
    const std::size_t group_bytes = cosine_group_rows * rows.dimension;
    const std::uint8_t* codes = rows.codes + first_row * rows.dimension;
    Words sums[vectors];
    QUADFACE_UNROLL
    for (std::size_t v = 0; v < vectors; ++v) sums[v] = Words(-probe.offset);
    for (std::size_t i = 0; i < rows.dimension; i += 4) {
        std::int32_t packed_codes;
        std::memcpy(&packed_codes, probe.codes + i, 4);
        QUADFACE_UNROLL
        for (std::size_t v = 0; v < vectors; ++v) {
            const std::uint8_t* line = codes + v / parts * group_bytes + i * cosine_group_rows;
            if (v % parts == 0) prefetch(line, 2 * GroupCount * group_bytes);
            sums[v] = add_signed_byte_products(sums[v], load(line + v % parts * Bytes::size),
                                               Words(packed_codes));
        }
    }
    Floats max_bound(-1);
    QUADFACE_UNROLL
    for (std::size_t v = 0; v < vectors; ++v) {
        const std::size_t row = first_row + v * Words::size;
        const Floats bound =
            batch_cast<float>(sums[v]) * load(rows.scales + row) * Floats(probe.scale) +
            load(rows.errors + row) * Floats(probe.max_norm) + Floats(probe.error);
        store(bounds + row, bound);
        max_bound = max(max_bound, bound);
    }
    return max_bound;
}

inline float compute_cosine_bounds(const CosineRows& rows, const CosineProbe& probe,
                                   float* bounds) {
    // Four accumulators hide the latency of the multiply-add.
    constexpr std::size_t step = 4 * Words::size;
    Floats max_bound(-1);
    std::size_t row = 0;
    for (; row + step <= rows.count; row += step)
        max_bound =
            max(max_bound, bound_row_groups<step / cosine_group_rows>(rows, probe, row, bounds));
    for (; row < rows.count; row += cosine_group_rows)
        max_bound = max(max_bound, bound_row_groups<1>(rows, probe, row, bounds));
    float lanes[Floats::size];
    store(lanes, max_bound);
    for (const float lane : lanes) lanes[0] = max_of(lanes[0], lane);
    return lanes[0];
}

}  // namespace quadface::simd::QUADFACE_TARGET
