// Counts codes in regions: directly, or through an integral histogram on the regions' own lattice
// if their overlap makes that faster.
#pragma once

#include <cstdint>
#include <optional>

#include "descriptors/lattice.hpp"
#include "quadface/regions.hpp"

namespace quadface {

class RegionCounter {
public:
    RegionCounter(const Regions& regions, std::size_t bins);

    double nanoseconds() const { return nanoseconds_; }
    std::size_t scratch_size() const;
    // Writes regions x bins counts for the first item of `codes`, whose buffer extends by
    // simd::cell_row_padding bytes.
    void count(const BatchView& codes, std::uint32_t* scratch, Output out) const;

private:
    // Adjacent narrow cells, such as a row of a grid. Counting each alone would spend most of its
    // instructions on short loops.
    struct CellRow {
        std::size_t first_region, region_count;
        Rectangle box;
        std::vector<std::uint16_t> column_offsets;
    };

    void find_cell_rows();
    void count_directly(const BatchView& codes, std::uint32_t* counts) const;

    const Regions& regions_;
    std::size_t bins_;
    double nanoseconds_ = 0;
    std::vector<CellRow> cell_rows_;
    std::optional<Lattice> lattice_;
    std::optional<Regions> located_;
};

void require_same_shape(Shape images, const Regions& regions);

// The buffer to count in: `out` itself if it is int32, otherwise `scratch`.
std::uint32_t* select_count_buffer(Output out, std::uint32_t* scratch);
// Converts the result of select_count_buffer to `out`. Throws if a count does not fit.
void store_counts(const std::uint32_t* counts, std::size_t size, Output out);

}  // namespace quadface
