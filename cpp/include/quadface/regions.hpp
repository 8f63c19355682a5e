// A region is a union of rectangles, and regions may overlap one another.
// This type represents grids, quadtrees, strips, pyramids and masks.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "quadface/batch_view.hpp"

namespace quadface {

class Regions {
public:
    // Rectangle i belongs to region region_indices[i]. The indices ascend from 0 without gaps, and
    // the rectangles of one region do not overlap.
    Regions(Shape shape, std::vector<Rectangle> rectangles,
            std::span<const std::size_t> region_indices);

    // `table` has one row of table_columns values per rectangle: region, top, left, bottom, right.
    static constexpr std::size_t table_columns = 5;
    static Regions from_table(Shape shape, std::span<const std::int64_t> table);
    // Row by row. Cell i of n along a side of length s starts at floor(i s / n).
    static Regions grid(Shape shape, std::size_t rows, std::size_t cols);
    // One region per uint8 mask, of its non-zero pixels.
    static Regions from_masks(const BatchView& masks);

    Shape shape() const { return shape_; }
    std::size_t size() const { return starts_.size() - 1; }
    std::span<const Rectangle> rectangles() const { return rectangles_; }
    std::span<const Rectangle> operator[](std::size_t region) const {
        return rectangles().subspan(starts_[region], starts_[region + 1] - starts_[region]);
    }
    std::size_t area(std::size_t region) const;

    // The mean over each region of a row-major map of shape().
    std::vector<double> mean(std::span<const double> map) const;

private:
    Shape shape_;
    std::vector<Rectangle> rectangles_;
    std::vector<std::size_t> starts_;
};

}  // namespace quadface
