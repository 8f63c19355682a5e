// A validated MultiScaleLbpConfig with its grid geometry and precomputed tables.
#pragma once

#include <vector>

#include "quadface/lbp.hpp"
#include "quadface/multiscale_lbp.hpp"
#include "support/scratch_cache.hpp"

namespace quadface {

class DenseCellHistograms;

struct GridPlan : CellGrid {
    std::size_t cells_per_side, cells_per_tile_side;
    std::size_t cell_bytes, tile_bytes;
    std::size_t offset;                    // of the first tile within a descriptor
    std::vector<std::uint8_t> sqrt_table;  // from a count to its descriptor byte

    std::size_t get_tile_offset(std::size_t tile) const { return offset + tile * tile_bytes; }
    std::size_t get_cell_offset(std::size_t row, std::size_t column) const {
        const std::size_t side = cells_per_tile_side;
        return get_tile_offset(row / side * tiles_per_side + column / side) +
               (row % side * side + column % side) * cell_bytes;
    }
};

struct MultiScaleLbpPlan {
    explicit MultiScaleLbpPlan(MultiScaleLbpConfig extractor_config);
    ~MultiScaleLbpPlan();

    MultiScaleLbpConfig config;
    std::size_t lattice_units = 0;  // per side, including both margins
    Shape frame;                    // the same in pixels
    std::size_t descriptor_size = 0;
    std::vector<Lbp> operators;  // one per channel
    std::vector<GridPlan> grids;
    std::vector<float> dither;
    // Allocating and zeroing the scratch memory costs as much as one extraction.
    ScratchCache<DenseCellHistograms> scratch_cache;
};

// Shifts with |dy|, |dx| <= max_shift and |dy| + |dx| <= max_l1_distance. Zero comes first.
std::vector<Shift> enumerate_shifts(int max_shift, int max_l1_distance);

}  // namespace quadface
