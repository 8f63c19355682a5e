// The cell histograms of one face at every lattice position, so that a shifted grid is a copy.
// Each cell is pooled on first use, because most positions are never read.
#pragma once

#include <optional>
#include <vector>

#include "descriptors/multiscale_lbp_plan.hpp"
#include "imaging/resampler.hpp"
#include "imaging/separable.hpp"
#include "support/buffer.hpp"

namespace quadface {

inline double estimate_extraction_nanoseconds(const BatchView& images) {
    return 100e3 + 0.3 * static_cast<double>(images.shape.area());
}

// Holds scratch memory: each thread needs its own instance.
class DenseCellHistograms {
public:
    explicit DenseCellHistograms(const MultiScaleLbpPlan& plan);

    // Without `allows_shifts` the margin is not counted, so only a zero shift may be copied.
    void compute(const BatchView& images, std::size_t item, bool allows_shifts = true);
    // Approximates the cells of the face that `descriptor` describes: each lattice position takes
    // the nearest stored cell. The bytes are borrowed until the next face is loaded.
    void load_descriptor(const std::uint8_t* descriptor);
    // `is_mirrored` selects the cells of the horizontally mirrored face.
    void copy_tile(std::size_t grid_index, std::size_t tile, Shift shift, std::uint8_t* out,
                   bool is_mirrored = false) const;
    void copy_descriptor(Shift shift, std::uint8_t* out) const;

private:
    void count_channel(std::size_t channel, const float* image, std::size_t skipped_units);
    void reset_cells(const std::uint8_t* descriptor);
    const std::uint8_t* get_cell(std::size_t grid_index, std::size_t y, std::size_t x,
                                 bool is_mirrored) const;

    const MultiScaleLbpPlan& plan_;
    std::size_t unit_stride_;             // bytes of one unit's counts, over all channels
    std::optional<Resampler> resampler_;  // for the shape of the last image
    Buffer<float> intensity_, logarithm_, band_pass_, scratch_;
    SeparableFilter inner_gaussian_, outer_gaussian_;
    std::vector<SeparableFilter> box_filters_;
    Buffer<std::uint16_t> pixels_;
    Buffer<std::uint8_t> codes_, counts_;
    const std::uint8_t* descriptor_ = nullptr;  // replaces counts_ if it is not null
    // For each grid, the face's lattice and then the mirrored face's.
    std::vector<Buffer<std::uint8_t>> cells_;
    mutable std::vector<std::uint8_t> is_computed_;
};

}  // namespace quadface
