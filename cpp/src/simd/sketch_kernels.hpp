// The kernels of Sketch. For each pair of bins, a block holds one byte for each of its 64 rows: the
// even bin's interval in the low four bits and the odd bin's in the high four.
#pragma once

#include "simd/value_kernels.hpp"

namespace quadface::simd::QUADFACE_TARGET {

// `counts` is sketch_rows rows, sketch_encode_bins apart.
inline void encode_sketch(const float* counts, std::size_t bins, const float* edges,
                          std::size_t level_stride, std::uint8_t* codes) {
    for (std::size_t bin = 0; bin < bins; bin += Floats::size) {
        Floats edge[sketch_levels];
        for (std::size_t level = 1; level < sketch_levels; ++level)
            edge[level] = load(edges + level * level_stride + bin);
        std::int32_t levels[sketch_rows][Floats::size];
        for (std::size_t row = 0; row < sketch_rows; ++row) {
            const Floats count = load(counts + row * sketch_encode_bins + bin);
            Words level_index(0);
            for (std::size_t level = 1; level < sketch_levels; ++level)
                level_index =
                    incr_if(level_index, batch_bool_cast<std::int32_t>(count >= edge[level]));
            store(levels[row], level_index);
        }
        for (std::size_t i = 0; i < Floats::size; i += 2)
            for (std::size_t row = 0; row < sketch_rows; ++row)
                codes[(bin + i) / 2 * sketch_rows + row] =
                    static_cast<std::uint8_t>(levels[row][i] | levels[row][i + 1] << 4);
    }
}

// Within an interval, a bin's term is minimal at the count nearest to the probe's. `fractions` is
// null, or receives the next sketch_fraction_bits of each entry.
inline void build_sketch_tables(const float* probe, const float* weights, const float* edges,
                                std::size_t bins, float units, std::uint8_t* tables,
                                std::uint8_t* fractions) {
    constexpr std::size_t entry_count = chi_square_step * sketch_levels;
    constexpr std::int32_t one = 1 << sketch_fraction_bits;
    units *= one;
    for (std::size_t first = 0; first < bins; first += chi_square_step) {
        std::int32_t entries[entry_count];
        for (std::size_t i = 0; i < chi_square_step; ++i) {
            const std::size_t bin = first + i;
            const Floats x(probe[bin]), scale(weights ? units * weights[bin] : units);
            for (std::size_t level = 0; level < sketch_levels; level += Floats::size) {
                const float* edge = edges + bin * (sketch_levels + 1) + level;
                const Floats y = min(max(x, load(edge)), load(edge + 1) - Floats(1));
                const Floats term = divide((x - y) * (x - y), max(x + y, Floats(0x1p-58f))) * scale;
                store(entries + i * sketch_levels + level,
                      batch_cast<std::int32_t>(min(term, Floats(255 * one))));
            }
        }
        std::uint8_t* __restrict out = tables + first * sketch_levels;
        for (std::size_t i = 0; i < entry_count; ++i)
            out[i] = static_cast<std::uint8_t>(entries[i] >> sketch_fraction_bits);
        if (!fractions) continue;
        out = fractions + first * sketch_levels;
        for (std::size_t i = 0; i < entry_count; ++i)
            out[i] = static_cast<std::uint8_t>(entries[i] & (one - 1));
    }
}

template <bool HasFractions>
bool sum_sketch_tables(const std::uint8_t* codes, const std::uint8_t* tables,
                       const std::uint8_t* fractions, std::size_t bins, std::uint32_t max_bound,
                       std::uint32_t* bounds) {
    using Halves = Vector<std::uint16_t>;
    constexpr std::size_t parts = sketch_rows / Bytes::size;
    constexpr std::size_t bins_before_overflow = 512, bytes_ahead = 2048;
    static_assert(chi_square_step << sketch_fraction_bits <= 256,
                  "a step's fractions fit in a byte");
    std::uint32_t even[sketch_rows / 2] = {}, odd[sketch_rows / 2] = {};
    for (std::size_t first = 0; first < bins; first += bins_before_overflow) {
        // `both` sums pairs of rows as 16-bit words; subtracting the odd rows gives the even ones.
        Halves both[parts], high[parts];
        Bytes fraction_sums[parts];
        QUADFACE_UNROLL
        for (std::size_t part = 0; part < parts; ++part) {
            both[part] = high[part] = Halves(0);
            fraction_sums[part] = Bytes(0);
        }
        for (std::size_t bin = first; bin < min_of(bins, first + bins_before_overflow); bin += 4) {
            const std::uint8_t* at = codes + bin / 2 * sketch_rows;
            prefetch(at, bytes_ahead);
            prefetch(at, bytes_ahead + sketch_rows);
            QUADFACE_UNROLL
            for (std::size_t part = 0; part < parts; ++part) {
                Bytes terms(0);
                QUADFACE_UNROLL
                for (std::size_t i = 0; i < 4; ++i) {
                    const Bytes packed = load(at + i / 2 * sketch_rows + part * Bytes::size),
                                levels = i % 2 ? extract_high_nibbles(packed) : packed & Bytes(15);
                    const std::size_t offset = bin * sketch_levels + i * sketch_levels;
                    const Bytes term = look_up_16(tables + offset, levels);
                    terms = i == 0 ? term : sadd(terms, term);
                    if constexpr (HasFractions)
                        fraction_sums[part] += look_up_16(fractions + offset, levels);
                }
                const Halves sums = bitwise_cast<std::uint16_t>(terms);
                both[part] += sums;
                high[part] += sums >> 8;
            }
            if (!HasFractions || (bin + 4) % chi_square_step != 0) continue;
            QUADFACE_UNROLL
            for (std::size_t part = 0; part < parts; ++part) {
                const Halves carries =
                    bitwise_cast<std::uint16_t>(fraction_sums[part] >> sketch_fraction_bits);
                both[part] += carries;
                high[part] += carries >> 8;
                fraction_sums[part] = Bytes(0);
            }
        }
        std::uint16_t even_sums[sketch_rows / 2], odd_sums[sketch_rows / 2];
        QUADFACE_UNROLL
        for (std::size_t part = 0; part < parts; ++part) {
            store(even_sums + part * Halves::size, both[part] - (high[part] << 8));
            store(odd_sums + part * Halves::size, high[part]);
        }
        std::uint32_t lowest = ~0u;
        for (std::size_t i = 0; i < sketch_rows / 2; ++i)
            lowest = min_of(lowest, min_of(even[i] += even_sums[i], odd[i] += odd_sums[i]));
        if (lowest > max_bound) return false;
    }
    for (std::size_t i = 0; i < sketch_rows / 2; ++i) {
        bounds[2 * i] = even[i];
        bounds[2 * i + 1] = odd[i];
    }
    return true;
}

inline bool scan_sketch(const std::uint8_t* codes, const std::uint8_t* tables,
                        const std::uint8_t* fractions, std::size_t bins, std::uint32_t max_bound,
                        std::uint32_t* bounds) {
    return (fractions ? sum_sketch_tables<true> : sum_sketch_tables<false>)(codes, tables,
                                                                            fractions, bins,
                                                                            max_bound, bounds);
}

}  // namespace quadface::simd::QUADFACE_TARGET
