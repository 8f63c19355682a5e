// Multi-scale LBP descriptors, which tolerate any crop size, uneven lighting and small shifts.
//
// A crop is resized to face_units x face_units units of 4 x 4 pixels, plus a margin within which
// the cell grids can shift. For each channel, a cell yields 64 bytes:
// quantization_scale * sqrt(count / area) for the 59 uniform patterns, then zeros.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "quadface/batch_view.hpp"
#include "quadface/execution.hpp"
#include "quadface/parameters.hpp"

namespace quadface {

// Square LBP on the smoothed image, or on the difference of Gaussians of its logarithm.
struct Channel {
    bool band_pass;
    int radius;
    std::size_t smoothing;  // side of the box filter, in pixels
};

// Square cells over the first `channel_count` channels. The cells are grouped into
// tiles_per_side x tiles_per_side tiles, which are stored consecutively, each in row-major order.
struct CellGrid {
    std::size_t channel_count;
    std::size_t cell_size, stride;  // in units
    std::size_t tiles_per_side;

    std::size_t get_tile_count() const { return tiles_per_side * tiles_per_side; }
};

// Every value that affects a descriptor, other than those that `version` fixes.
struct MultiScaleLbpConfig {
    std::vector<Channel> channels;
    std::vector<CellGrid> grids;  // the first has one tile; it serves registration and shortlists
    int version = 1;
    std::size_t face_units = 24;
    std::size_t unit_pixels = 4;  // the kernels implement only 4
    int margin_units = 3;
    float quantization_scale = 120;  // the L2 norm of one cell's bytes in one channel
    float inner_sigma = 1, outer_sigma = 2;
    float black_level = 1.5f;  // added before the logarithm, to bound the noise of dark pixels
    // Multiplies the similarity at zero shift, so that noise does not shift aligned crops.
    float zero_shift_bias = 1.006f;

    // Names are those of the fields. Throws std::invalid_argument for a missing or unknown one.
    static MultiScaleLbpConfig parse(const Parameters& parameters);
};

struct Shift {
    int dy, dx;  // in units
};

struct MultiScaleLbpPlan;

// Immutable and thread-safe. Images are uint8.
class MultiScaleLbpExtractor {
public:
    explicit MultiScaleLbpExtractor(MultiScaleLbpConfig config);

    const MultiScaleLbpConfig& get_config() const;
    const MultiScaleLbpPlan& get_plan() const { return *plan_; }
    // In bytes.
    std::size_t get_descriptor_size() const;
    // Rows, columns, channels and bins of one grid's cells.
    std::array<std::size_t, 4> get_grid_shape(std::size_t grid_index) const;
    // descriptor[permutation[i]] is byte i of the horizontally mirrored face's descriptor.
    std::vector<std::size_t> compute_mirror_permutation() const;

    // Writes count x get_descriptor_size() bytes: the grids in order. Given a `reference` of the
    // first grid's size, each descriptor is taken at the shift that maximizes the dot product with
    // it. `shifts` is null or receives one shift per image.
    void compute_descriptors(const BatchView& images, std::span<const std::uint8_t> reference,
                             std::uint8_t* out, Shift* shifts,
                             const Execution& execution = {}) const;

private:
    std::shared_ptr<const MultiScaleLbpPlan> plan_;
};

}  // namespace quadface
