#include "descriptors/lattice.hpp"

#include <algorithm>

#include "simd/kernels.hpp"
#include "support/require.hpp"

namespace quadface {
namespace {

std::vector<std::size_t> list_multiples(std::size_t length, std::size_t cell) {
    std::vector<std::size_t> lines;
    for (std::size_t line = 0; line < length; line += std::min(cell, length)) lines.push_back(line);
    lines.push_back(length);
    return lines;
}

std::vector<std::size_t> collect_edges(const Regions& regions, std::size_t length,
                                       std::size_t Rectangle::* begin_edge,
                                       std::size_t Rectangle::* end_edge) {
    std::vector<char> used(length + 1);
    used.front() = used.back() = true;
    for (const Rectangle& box : regions.rectangles())
        used[box.*begin_edge] = used[box.*end_edge] = true;
    std::vector<std::size_t> lines;
    for (std::size_t line = 0; line <= length; ++line)
        if (used[line]) lines.push_back(line);
    return lines;
}

std::size_t find_line_index(const std::vector<std::size_t>& lines, std::size_t position) {
    const auto line = std::lower_bound(lines.begin(), lines.end(), position);
    require(
        *line == position, "a region has an edge at ", position,
        ", which is not on the integral histogram's lattice: use a cell that divides every edge");
    return static_cast<std::size_t>(line - lines.begin());
}

}  // namespace

Lattice::Lattice(Shape shape, std::size_t cell)
    : rows_(list_multiples(shape.height, cell)), cols_(list_multiples(shape.width, cell)) {
    assign_columns();
}

Lattice::Lattice(const Regions& regions)
    : rows_(collect_edges(regions, regions.shape().height, &Rectangle::top, &Rectangle::bottom)),
      cols_(collect_edges(regions, regions.shape().width, &Rectangle::left, &Rectangle::right)) {
    assign_columns();
}

void Lattice::assign_columns() {
    for (std::size_t line = 1; line < cols_.size(); ++line)
        column_to_corner_.resize(cols_[line], static_cast<std::uint32_t>(line));
}

void Lattice::integrate(const BatchView& codes, std::size_t item, std::size_t bins,
                        std::uint32_t* table) const {
    const std::size_t line_size = cols_.size() * bins;
    std::fill_n(table, line_size, 0u);
    for (std::size_t line = 1; line < rows_.size(); ++line) {
        const simd::Patch band{codes.row(item, rows_[line - 1]), codes.dtype, codes.row_stride,
                               rows_[line] - rows_[line - 1], codes.shape.width};
        simd::get_kernels().integrate_band(band, column_to_corner_.data(), cols_.size(), bins,
                                           table + line * line_size);
    }
}

Regions Lattice::locate(const Regions& regions) const {
    std::vector<Rectangle> located;
    std::vector<std::size_t> region_indices;
    for (std::size_t region = 0; region < regions.size(); ++region)
        for (const Rectangle& box : regions[region]) {
            located.push_back({find_line_index(rows_, box.top), find_line_index(cols_, box.left),
                               find_line_index(rows_, box.bottom),
                               find_line_index(cols_, box.right)});
            region_indices.push_back(region);
        }
    return {{rows_.size() - 1, cols_.size() - 1}, std::move(located), region_indices};
}

void read_integral(const std::uint32_t* table, const Regions& located, std::size_t bins,
                   std::uint32_t* counts) {
    const auto read_region = simd::get_kernels().read_region;
    for (std::size_t region = 0; region < located.size(); ++region)
        read_region(table, located.shape().width + 1, bins, located[region].data(),
                    located[region].size(), counts + region * bins);
}

}  // namespace quadface
