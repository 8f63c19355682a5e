// The precomputed state of an Lbp: neighbour offsets and weights, and mapping tables.
#pragma once

#include <vector>

#include "quadface/lbp.hpp"
#include "simd/kernels.hpp"

namespace quadface {

struct LbpPlan {
    LbpPlan(int points, double radius, Sampling sampling, Mapping mapping);

    Mapping mapping;
    std::size_t bins = 0;
    std::size_t margin = 0;  // the radius, rounded up to pixels
    std::vector<simd::Neighbour> neighbours;
    std::vector<std::uint8_t> byte_table;  // pattern -> code, up to 8 points
    // For Mapping::ri.
    std::vector<std::uint32_t> smallest_rotations;
    std::vector<simd::RotationRank> rotation_ranks;

    simd::Ring ring() const;
};

}  // namespace quadface
