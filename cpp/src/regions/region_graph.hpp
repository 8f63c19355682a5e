// Best-first merging on the graph of blocks that share an edge.
#pragma once

#include <vector>

#include "quadface/regions.hpp"

namespace quadface {

// A rectangle, with the minimum and maximum of the map inside it.
struct Block {
    Rectangle box;
    double low, high;
};

// Merges the adjacent regions whose union has the smallest high - low, while that is at most
// `threshold`. Ties go to the first pair of adjacent blocks. `blocks` tile `shape`. Returns, for
// each block, the first block of its region.
std::vector<std::size_t> merge_blocks(std::vector<Block> blocks, Shape shape, double threshold);

}  // namespace quadface
