// From bit patterns to codes.
//
// A pattern is uniform if its ones form a single run. For n ones starting at bit s, riu2 is n and
// u2 is 1 + (n - 1) P + (P - s) mod P; no ones is 0, and the other patterns take the last codes.
// ri numbers the smallest rotations in rising order.
#pragma once

#include <bit>

#include "simd/value_kernels.hpp"

namespace quadface::simd::QUADFACE_TARGET {

// Uses the exponent of a float, because SIMD has no bit scan.
inline std::int32_t find_single_bit_index(std::uint32_t bit) {
    return (cast_bits<std::int32_t>(static_cast<float>(static_cast<std::int32_t>(bit))) >> 23 &
            255) -
           127;
}

template <bool KeepsRotation>
void map_uniform(std::int32_t points, std::uint32_t* patterns, std::size_t size) {
    const std::uint32_t all_ones = ~0u >> (32 - points);
    const std::int32_t full = KeepsRotation ? points * (points - 1) + 1 : points;
    for (std::size_t i = 0; i < size; ++i) {
        const std::uint32_t pattern = patterns[i],
                            rotated = (pattern << 1 | pattern >> (points - 1)) & all_ones;
        const std::uint32_t starts = pattern & ~rotated;
        const std::int32_t start = find_single_bit_index(starts),
                           gap = find_single_bit_index(rotated & ~pattern) - start;
        const std::int32_t ones = gap < 0 ? gap + points : gap;
        std::int32_t code =
            KeepsRotation ? 1 + ones * points - (start == 0 ? points : start) : ones;
        code = starts & (starts - 1) ? full + 1 : code;
        code = pattern == all_ones ? full : code;
        patterns[i] = pattern == 0 ? 0 : static_cast<std::uint32_t>(code);
    }
}

// A pattern is moved to the top of its word and followed by a copy of itself, so that a shift
// rotates it. The bits below the pattern are the least significant, so they cannot change a
// minimum.
inline void minimize_rotations(int points, std::uint32_t* patterns, std::size_t size) {
    using Patterns = Vector<std::uint32_t>;
    constexpr std::size_t unroll = 4;
    const int spare_bits = 32 - points;
    for (std::size_t i = 0; i < size; i += unroll * Patterns::size) {
        Patterns rotated[unroll], smallest[unroll];
        QUADFACE_UNROLL
        for (std::size_t u = 0; u < unroll; ++u)
            smallest[u] = rotated[u] = load(patterns + i + u * Patterns::size) << spare_bits;
        for (int remaining = points; remaining > 0; remaining -= spare_bits) {
            QUADFACE_UNROLL
            for (Patterns& word : rotated) word |= word >> points;
            for (int shift = min_of(remaining, spare_bits); shift > 0; --shift) {
                QUADFACE_UNROLL
                for (std::size_t u = 0; u < unroll; ++u)
                    smallest[u] = min(smallest[u], rotated[u] += rotated[u]);
            }
        }
        QUADFACE_UNROLL
        for (std::size_t u = 0; u < unroll; ++u)
            store(patterns + i + u * Patterns::size, smallest[u] >> spare_bits);
    }
}

// One independent load per pattern and no branch, so that the cache misses overlap.
inline void map_rotations(const Ring& ring, std::uint32_t* patterns, std::size_t size) {
    minimize_rotations(static_cast<int>(ring.points), patterns, size);
    const RotationRank* ranks = ring.rotation_ranks;
    for (std::size_t i = 0; i < size; ++i) {
        const RotationRank rank = ranks[patterns[i] / 32];
        patterns[i] =
            rank.first_code +
            static_cast<std::uint32_t>(std::popcount(rank.mask << (31 - patterns[i] % 32))) - 1;
    }
}

inline void map_patterns(const Ring& ring, std::uint32_t* patterns, std::size_t size) {
    const auto points = static_cast<std::int32_t>(ring.points);
    if (ring.mapping == Mapping::u2) map_uniform<true>(points, patterns, size);
    if (ring.mapping == Mapping::riu2) map_uniform<false>(points, patterns, size);
    if (ring.mapping == Mapping::ri) map_rotations(ring, patterns, size);
}

}  // namespace quadface::simd::QUADFACE_TARGET
