#include "quadface/multiscale_lbp.hpp"

#include <algorithm>

#include "descriptors/dense_cell_histograms.hpp"
#include "imaging/validation.hpp"
#include "simd/byte_panel.hpp"
#include "support/parallel.hpp"

namespace quadface {
namespace {

// u2 numbers a run of n ones from bit s as 1 + 8 (n - 1) + (-s mod 8), and mirroring maps bit p
// to 4 - p. The other bins are symmetric.
std::size_t mirror_uniform_bin(std::size_t bin) {
    if (bin == 0 || bin > 56) return bin;
    const std::size_t length_index = (bin - 1) / 8, rotation = (bin - 1) % 8;
    return 1 + 8 * length_index + (length_index + 12 - rotation) % 8;
}

}  // namespace

MultiScaleLbpExtractor::MultiScaleLbpExtractor(MultiScaleLbpConfig config)
    : plan_(std::make_shared<MultiScaleLbpPlan>(std::move(config))) {}

const MultiScaleLbpConfig& MultiScaleLbpExtractor::get_config() const { return plan_->config; }

std::size_t MultiScaleLbpExtractor::get_descriptor_size() const { return plan_->descriptor_size; }

std::array<std::size_t, 4> MultiScaleLbpExtractor::get_grid_shape(std::size_t grid_index) const {
    require(grid_index < plan_->grids.size(), "grid_index must be below ", plan_->grids.size());
    const GridPlan& grid = plan_->grids[grid_index];
    return {grid.cells_per_side, grid.cells_per_side, grid.channel_count, simd::unit_bins};
}

std::vector<std::size_t> MultiScaleLbpExtractor::compute_mirror_permutation() const {
    std::vector<std::size_t> permutation(plan_->descriptor_size);
    for (const GridPlan& grid : plan_->grids)
        for (std::size_t row = 0; row < grid.cells_per_side; ++row)
            for (std::size_t column = 0; column < grid.cells_per_side; ++column) {
                const std::size_t target = grid.get_cell_offset(row, column),
                                  source =
                                      grid.get_cell_offset(row, grid.cells_per_side - 1 - column);
                for (std::size_t byte = 0; byte < grid.cell_bytes; ++byte) {
                    const std::size_t bin = byte % simd::unit_bins;
                    permutation[target + byte] = source + byte - bin + mirror_uniform_bin(bin);
                }
            }
    return permutation;
}

void MultiScaleLbpExtractor::compute_descriptors(const BatchView& images,
                                                 std::span<const std::uint8_t> reference,
                                                 std::uint8_t* out, Shift* shifts,
                                                 const Execution& execution) const {
    require_byte_images(images);
    const MultiScaleLbpPlan& plan = *plan_;
    require(reference.empty() || reference.size() == plan.grids.front().tile_bytes,
            "reference has ", reference.size(), " bytes; expected ", plan.grids.front().tile_bytes);
    const int margin = plan.config.margin_units;
    const std::vector<Shift> candidates = enumerate_shifts(margin, 2 * margin - 1);
    const auto compute_range = [&](std::size_t begin, std::size_t end) {
        const auto scratch = plan.scratch_cache.acquire(plan);
        DenseCellHistograms& cells = *scratch;
        BytePanel panel(reference.empty() ? 0 : candidates.size(), reference.size());
        std::vector<float> similarity(panel.lanes());
        for (std::size_t i = begin; i < end; ++i) {
            cells.compute(images, i, !reference.empty());
            Shift shift{0, 0};
            if (!reference.empty()) {
                const std::uint8_t* row = reference.data();
                panel.fill([&](std::size_t candidate, std::uint8_t* target) {
                    cells.copy_tile(0, 0, candidates[candidate], target);
                });
                panel.multiply({&row, 1}, 0, 1, similarity.data());
                similarity[0] *= plan.config.zero_shift_bias;
                shift = candidates[static_cast<std::size_t>(
                    std::max_element(similarity.data(), similarity.data() + candidates.size()) -
                    similarity.data())];
            }
            if (shifts) shifts[i] = shift;
            cells.copy_descriptor(shift, out + i * plan.descriptor_size);
        }
    };
    parallel_for(images.count, estimate_extraction_nanoseconds(images), execution, compute_range);
}

}  // namespace quadface
