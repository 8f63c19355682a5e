// Quadtree decomposition of a relevance map: regions are small where the map varies.
#pragma once

#include <span>

#include "quadface/regions.hpp"

namespace quadface {

struct QuadtreeOptions {
    double threshold = 0.75;  // on the map scaled to [0, 1]
    std::size_t min_size = 8;
    bool merge = false;
};

// `relevance` is row-major and non-negative. Regions are in depth-first order: top left, top right,
// bottom left, bottom right. A merged region has the position of its first block.
Regions quadtree(std::span<const double> relevance, Shape shape,
                 const QuadtreeOptions& options = {});

}  // namespace quadface
