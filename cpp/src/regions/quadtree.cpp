// Scale the map to [0, 1]. Split a block in four when max - min >= threshold and both sides are
// at least 2 min_size; odd sides give the smaller half to the top or left.
#include "quadface/quadtree.hpp"

#include <algorithm>
#include <numeric>

#include "quadface/limits.hpp"
#include "regions/region_graph.hpp"
#include "simd/values.hpp"
#include "support/require.hpp"

namespace quadface {
namespace {

struct Splitter {
    const BatchView& map;
    const QuadtreeOptions& options;
    double low, range;
    std::vector<Block> leaves = {};

    void split(const Rectangle& box) {
        BatchView part = map;
        part.data = static_cast<const double*>(map.row(0, box.top)) + box.left;
        part.shape = {box.bottom - box.top, box.right - box.left};
        const simd::ValueStatistics values = compute_value_statistics(part, 0);
        const Block block{box, (values.low - low) / range, (values.high - low) / range};
        if (std::min(part.shape.height, part.shape.width) / 2 < options.min_size ||
            block.high - block.low < options.threshold) {
            require(leaves.size() < limits::max_regions, "the quadtree has over ",
                    limits::max_regions, " blocks, the limit: raise min_size or the threshold");
            return leaves.push_back(block);
        }
        const std::size_t y = box.top + part.shape.height / 2, x = box.left + part.shape.width / 2;
        split({box.top, box.left, y, x});
        split({box.top, x, y, box.right});
        split({y, box.left, box.bottom, x});
        split({y, x, box.bottom, box.right});
    }
};

}  // namespace

Regions quadtree(std::span<const double> relevance, Shape shape, const QuadtreeOptions& options) {
    limits::require_image_shape(shape);
    require(relevance.size() == shape.area(), "relevance must have shape ", shape);
    require(options.threshold >= 0 && options.threshold <= 1,
            "threshold must be between 0 and 1, not ", options.threshold);
    require(options.min_size > 0, "min_size must be at least 1");
    const BatchView map(relevance.data(), 1, shape);
    const simd::ValueStatistics values = compute_value_statistics(map, 0);
    require(values.finite, "relevance must not contain NaN or infinity");
    require(values.low >= 0,
            "relevance must not be negative: take the absolute value of a signed map");
    if (values.low == values.high) return Regions::grid(shape, 1, 1);

    Splitter splitter{map, options, values.low, values.high - values.low};
    splitter.split({0, 0, shape.height, shape.width});
    const std::vector<Block>& leaves = splitter.leaves;

    std::vector<std::size_t> order(leaves.size());
    std::iota(order.begin(), order.end(), std::size_t{0});
    const std::vector<std::size_t> first =
        options.merge ? merge_blocks(leaves, shape, options.threshold) : order;
    std::stable_sort(order.begin(), order.end(),
                     [&](std::size_t a, std::size_t b) { return first[a] < first[b]; });

    std::vector<Rectangle> rectangles;
    std::vector<std::size_t> region_indices;
    std::size_t regions = 0;
    for (const std::size_t leaf : order) {
        regions += first[leaf] == leaf;
        rectangles.push_back(leaves[leaf].box);
        region_indices.push_back(regions - 1);
    }
    return {shape, std::move(rectangles), region_indices};
}

}  // namespace quadface
