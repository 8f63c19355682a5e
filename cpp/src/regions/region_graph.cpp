#include "regions/region_graph.hpp"

#include <algorithm>
#include <numeric>
#include <queue>
#include <tuple>

namespace quadface {
namespace {

// (range of the union when last evaluated, first block, second block)
using Edge = std::tuple<double, std::size_t, std::size_t>;

std::vector<Edge> find_adjacent_pairs(const std::vector<Block>& blocks, Shape shape) {
    std::vector<std::uint32_t> block_indices(shape.area());
    for (std::size_t i = 0; i < blocks.size(); ++i) {
        const Rectangle& box = blocks[i].box;
        for (std::size_t y = box.top; y < box.bottom; ++y)
            std::fill_n(&block_indices[y * shape.width + box.left], box.right - box.left,
                        static_cast<std::uint32_t>(i));
    }
    std::vector<Edge> edges;
    for (std::size_t i = 0; i < blocks.size(); ++i) {
        const Rectangle& box = blocks[i].box;
        const auto add_edge = [&](std::size_t y, std::size_t x) -> const Rectangle& {
            const std::size_t other = block_indices[y * shape.width + x];
            edges.emplace_back(0.0, std::min(i, other), std::max(i, other));
            return blocks[other].box;
        };
        if (box.right < shape.width)
            for (std::size_t y = box.top; y < box.bottom;) y = add_edge(y, box.right).bottom;
        if (box.bottom < shape.height)
            for (std::size_t x = box.left; x < box.right;) x = add_edge(box.bottom, x).right;
    }
    return edges;
}

}  // namespace

std::vector<std::size_t> merge_blocks(std::vector<Block> blocks, Shape shape, double threshold) {
    std::vector<std::size_t> parent(blocks.size());
    std::iota(parent.begin(), parent.end(), std::size_t{0});
    const auto find_root = [&](std::size_t block) {
        while (parent[block] != block) block = parent[block] = parent[parent[block]];
        return block;
    };

    // The range of a union never decreases, so a stale key is a lower bound and is updated when
    // popped.
    std::priority_queue<Edge, std::vector<Edge>, std::greater<>> queue(
        std::greater<>{}, find_adjacent_pairs(blocks, shape));
    while (!queue.empty()) {
        const auto [key, first, second] = queue.top();
        queue.pop();
        const std::size_t a = find_root(first), b = find_root(second);
        const double low = std::min(blocks[a].low, blocks[b].low),
                     high = std::max(blocks[a].high, blocks[b].high);
        if (a == b || high - low > threshold) continue;
        if (high - low > key) {
            queue.emplace(high - low, first, second);
            continue;
        }
        const std::size_t root = std::min(a, b);
        parent[std::max(a, b)] = root;
        blocks[root].low = low;
        blocks[root].high = high;
    }
    for (std::size_t i = 0; i < parent.size(); ++i) parent[i] = find_root(i);
    return parent;
}

}  // namespace quadface
