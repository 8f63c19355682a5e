#include "quadface/regions.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "quadface/limits.hpp"
#include "support/require.hpp"

namespace quadface {
namespace {

// Sweeps downwards, keeping the rectangles last seen in each span of columns.
bool has_overlap(std::span<const Rectangle> region) {
    if (region.size() == 1) return false;
    std::vector<Rectangle> by_top(region.begin(), region.end());
    std::sort(by_top.begin(), by_top.end(),
              [](const Rectangle& a, const Rectangle& b) { return a.top < b.top; });
    std::map<std::size_t, Rectangle> by_right;
    for (const Rectangle& next : by_top) {
        auto above = by_right.upper_bound(next.left);
        for (; above != by_right.end() && above->second.left < next.right;
             above = by_right.erase(above))
            if (above->second.bottom > next.top) return true;
        by_right.emplace(next.right, next);
    }
    return false;
}

// Each run of pixels in a row extends the rectangle above it if they have the same columns.
void trace_mask(const BatchView& masks, std::size_t item, std::vector<Rectangle>& rectangles) {
    std::vector<std::size_t> above, current;
    for (std::size_t y = 0; y < masks.shape.height; ++y) {
        const auto* row = static_cast<const std::uint8_t*>(masks.row(item, y));
        const auto* end = row + masks.shape.width;
        auto candidate = above.begin();
        for (const auto* run = row;
             (run = std::find_if(run, end, [](auto inside) { return inside; })) != end;) {
            const auto left = static_cast<std::size_t>(run - row);
            run = std::find(run, end, std::uint8_t{0});
            const auto right = static_cast<std::size_t>(run - row);
            while (candidate != above.end() && rectangles[*candidate].left < left) ++candidate;
            if (candidate != above.end() && rectangles[*candidate].left == left &&
                rectangles[*candidate].right == right) {
                rectangles[*candidate].bottom = y + 1;
                current.push_back(*candidate);
            } else {
                current.push_back(rectangles.size());
                rectangles.push_back({y, left, y + 1, right});
            }
        }
        above.swap(current);
        current.clear();
    }
}

void require_region_count(std::size_t count) {
    require(count <= limits::max_regions, count, " regions exceed the limit of ",
            limits::max_regions);
}

}  // namespace

Regions::Regions(Shape shape, std::vector<Rectangle> rectangles,
                 std::span<const std::size_t> region_indices)
    : shape_(shape), rectangles_(std::move(rectangles)) {
    limits::require_image_shape(shape);
    require(!rectangles_.empty(), "there must be at least one region");
    require(region_indices.size() == rectangles_.size(),
            "region_indices must have one entry per rectangle");
    for (std::size_t i = 0; i < region_indices.size(); ++i) {
        const Rectangle& box = rectangles_[i];
        require(box.top < box.bottom && box.bottom <= shape.height && box.left < box.right &&
                    box.right <= shape.width,
                "rectangle ", i, " is empty or leaves the image of shape ", shape);
        if (region_indices[i] == starts_.size()) starts_.push_back(i);
        require(i > 0 ? region_indices[i] == starts_.size() - 1 : region_indices[i] == 0,
                "region indices must ascend from 0 without gaps");
    }
    require_region_count(starts_.size());
    starts_.push_back(region_indices.size());
    for (std::size_t region = 0; region < size(); ++region)
        require(!has_overlap((*this)[region]), "the rectangles of region ", region, " overlap");
}

Regions Regions::from_table(Shape shape, std::span<const std::int64_t> table) {
    require(table.size() % table_columns == 0, "rectangles must have ", table_columns, " columns");
    std::vector<Rectangle> rectangles;
    std::vector<std::size_t> region_indices;
    for (; !table.empty(); table = table.subspan(table_columns)) {
        const auto cell = [&](std::size_t column) {
            return static_cast<std::size_t>(table[column]);
        };
        region_indices.push_back(cell(0));
        rectangles.push_back({cell(1), cell(2), cell(3), cell(4)});
    }
    return {shape, std::move(rectangles), region_indices};
}

Regions Regions::grid(Shape shape, std::size_t rows, std::size_t cols) {
    limits::require_image_shape(shape);
    require(rows > 0 && cols > 0, "a grid needs at least one row and one column");
    require(rows <= shape.height && cols <= shape.width, "a grid of ", Shape{rows, cols},
            " has more cells than an image of shape ", shape, " has pixels: use fewer");
    require_region_count(rows * cols);
    std::vector<Rectangle> cells;
    for (std::size_t y = 0; y < rows; ++y)
        for (std::size_t x = 0; x < cols; ++x)
            cells.push_back({y * shape.height / rows, x * shape.width / cols,
                             (y + 1) * shape.height / rows, (x + 1) * shape.width / cols});
    std::vector<std::size_t> region_indices(cells.size());
    std::iota(region_indices.begin(), region_indices.end(), std::size_t{0});
    return {shape, std::move(cells), region_indices};
}

Regions Regions::from_masks(const BatchView& masks) {
    require(masks.dtype == DataType::uint8, "masks must be uint8");
    limits::require_image_shape(masks.shape);
    require_region_count(masks.count);
    std::vector<Rectangle> rectangles;
    std::vector<std::size_t> region_indices;
    for (std::size_t i = 0; i < masks.count; ++i) {
        trace_mask(masks, i, rectangles);
        require(rectangles.size() > region_indices.size(), "mask ", i,
                " is empty: every region needs a pixel");
        region_indices.resize(rectangles.size(), i);
    }
    return {masks.shape, std::move(rectangles), region_indices};
}

std::size_t Regions::area(std::size_t region) const {
    std::size_t total = 0;
    for (const Rectangle& box : (*this)[region]) total += box.area();
    return total;
}

std::vector<double> Regions::mean(std::span<const double> map) const {
    require(map.size() == shape_.area(), "the map must have the regions' shape ", shape_);
    std::vector<double> means(size());
    for (std::size_t region = 0; region < size(); ++region) {
        for (const Rectangle& box : (*this)[region])
            for (std::size_t y = box.top; y < box.bottom; ++y) {
                const double* row = map.data() + y * shape_.width;
                means[region] += std::accumulate(row + box.left, row + box.right, 0.0);
            }
        means[region] /= static_cast<double>(area(region));
    }
    return means;
}

}  // namespace quadface
