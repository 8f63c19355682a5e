#include "descriptors/lbp_plan.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "quadface/limits.hpp"
#include "support/require.hpp"

namespace quadface {
namespace {

constexpr int max_non_uniform_points = 24;

simd::Neighbour make_square_neighbour(int point, int radius) {
    constexpr int rows[] = {0, -1, -1, -1, 0, 1, 1, 1}, cols[] = {1, 1, 0, -1, -1, -1, 0, 1};
    return {rows[point] * radius, cols[point] * radius, {simd::unit_weight, 0, 0, 0}};
}

// Offsets are rounded to multiples of 2^-24, so that mirrored points get exactly mirrored weights.
simd::Neighbour make_circle_neighbour(int point, int points, double radius) {
    const auto snap = [](double offset) {
        return std::ldexp(std::round(std::ldexp(offset, 24)), -24);
    };
    const auto quantize_weight = [](double fraction) {
        return static_cast<std::int16_t>(std::lround(fraction * simd::unit_weight));
    };
    const double angle = 2 * std::numbers::pi * point / points;
    const double y = snap(-radius * std::sin(angle)), x = snap(radius * std::cos(angle));
    const double dy = y - std::floor(y), dx = x - std::floor(x);
    return {static_cast<int>(std::floor(y)),
            static_cast<int>(std::floor(x)),
            {quantize_weight((1 - dy) * (1 - dx)), quantize_weight((1 - dy) * dx),
             quantize_weight(dy * (1 - dx)), quantize_weight(dy * dx)}};
}

// In ascending order (the Fredricksen-Kessler-Maiorana algorithm).
std::vector<std::uint32_t> enumerate_necklaces(int points) {
    std::vector<std::uint32_t> necklaces{0};
    const std::uint32_t all_ones = (1u << points) - 1;
    for (std::uint32_t word = 0; word != all_ones;) {
        int period = points;
        for (; word & 1; word >>= 1) --period;
        word = (word | 1) << (points - period);
        for (int filled = period; filled < points; filled *= 2) word |= word >> filled;
        if (points % period == 0) necklaces.push_back(word);
    }
    return necklaces;
}

}  // namespace

LbpPlan::LbpPlan(int points, double radius, Sampling sampling, Mapping code_mapping)
    : mapping(code_mapping) {
    require(points >= 1 && points <= limits::max_points, "points must be between 1 and ",
            limits::max_points, ", not ", points);
    require(radius >= 0.01 && radius <= limits::max_radius, "radius must be between 0.01 and ",
            limits::max_radius, ", not ", radius);
    const bool square = sampling == Sampling::square;
    require(!square || (points == 8 && radius == std::floor(radius)),
            "square sampling has 8 points and an integer radius: use sampling='circle' for others");
    require(points <= max_non_uniform_points || mapping == Mapping::u2 || mapping == Mapping::riu2,
            points, " points give too many bins under this mapping: use at most ",
            max_non_uniform_points, " points, or the mapping 'u2' or 'riu2'");

    margin = static_cast<std::size_t>(std::ceil(radius));
    for (int point = 0; point < points; ++point)
        neighbours.push_back(square ? make_square_neighbour(point, static_cast<int>(radius))
                                    : make_circle_neighbour(point, points, radius));

    const std::size_t size = neighbours.size();
    switch (mapping) {
        case Mapping::none: bins = std::size_t{1} << size; break;
        case Mapping::u2: bins = size * (size - 1) + 3; break;
        case Mapping::riu2: bins = size + 2; break;
        case Mapping::ri:
            smallest_rotations = enumerate_necklaces(points);
            bins = smallest_rotations.size();
            rotation_ranks.resize(smallest_rotations.back() / 32 + 1);
            for (std::uint32_t code = 0; code < bins; ++code) {
                simd::RotationRank& rank = rotation_ranks[smallest_rotations[code] / 32];
                if (rank.mask == 0) rank.first_code = code;
                rank.mask |= 1u << smallest_rotations[code] % 32;
            }
    }

    if (points > 8) return;
    std::vector<std::uint32_t> codes(256);
    std::iota(codes.begin(), codes.end(), 0u);
    simd::get_kernels().map_patterns(ring(), codes.data(), std::size_t{1} << size);
    for (const std::uint32_t code : codes) byte_table.push_back(static_cast<std::uint8_t>(code));
}

simd::Ring LbpPlan::ring() const {
    return {neighbours.data(), neighbours.size(), margin,
            mapping,           byte_table.data(), rotation_ranks.data()};
}

}  // namespace quadface
