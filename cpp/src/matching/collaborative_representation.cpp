#include "matching/collaborative_representation.hpp"

#include <algorithm>
#include <limits>

namespace quadface {

CollaborativeRepresentation::CollaborativeRepresentation(const MultiScaleLbpPlan& plan,
                                                         const CollaborativeConfig& config,
                                                         const TemplateSet& templates,
                                                         std::vector<std::size_t> selection)
    : Representation(plan, config, templates, std::move(selection)) {
    const std::size_t row_count = descriptors_.size();
    for (const MatcherConfig& matcher : config.matchers) {
        const GridPlan& grid = plan.grids[matcher.grid_index];
        BytePanel panel(row_count, grid.tile_bytes);
        const Buffer<float> gram = allocate_float_plane(row_count * panel.lanes());
        for (std::size_t tile = 0; tile < grid.get_tile_count(); ++tile) {
            compute_gram_matrix(grid, tile, panel, gram.data());
            tiles_.push_back(factorize(gram.data(), panel.lanes(), matcher.ridge));
        }
    }
}

std::vector<float> CollaborativeRepresentation::compute_scores(
    const DenseCellHistograms& probe) const {
    std::vector<float> totals(classes_.size());
    const Regression* tiles = tiles_.data();
    for (const MatcherConfig& matcher : config_.matchers) {
        add_scores(matcher, tiles, probe, totals);
        tiles += plan_.grids[matcher.grid_index].get_tile_count();
    }
    return totals;
}

void CollaborativeRepresentation::add_scores(const MatcherConfig& matcher, const Regression* tiles,
                                             const DenseCellHistograms& probe,
                                             std::vector<float>& totals) const {
    const GridPlan& grid = plan_.grids[matcher.grid_index];
    const std::vector<Shift> shifts = enumerate_shifts(matcher.max_shift, config_.max_l1_shift);
    const auto local_shifts = list_local_shifts(shifts, matcher);
    const std::size_t class_count = classes_.size(), tile_count = grid.get_tile_count();
    BytePanel panel(shifts.size(), grid.tile_bytes);
    const std::size_t lanes = panel.lanes();
    const Buffer<float> coefficients(descriptors_.size() * lanes);
    std::vector<float> explained(lanes), scores_by_class(class_count * lanes),
        scores_by_shift(class_count * lanes), sums(local_shifts.size() * class_count);
    float min_residual = 0;

    for (std::size_t tile = 0; tile < tile_count; ++tile) {
        panel.fill([&](std::size_t i, std::uint8_t* target) {
            probe.copy_tile(matcher.grid_index, tile, shifts[i], target);
        });
        panel.multiply(descriptors_, grid.get_tile_offset(tile), compute_unit_scale(plan_, grid),
                       coefficients.data());
        tiles[tile].ridge.solve(coefficients.data(), lanes, explained.data());
        min_residual += 1 - *std::max_element(explained.data(), explained.data() + shifts.size());

        for (std::size_t index = 0; index < class_count; ++index) {
            float* scores = &scores_by_class[index * lanes];
            const float weight = tiles[tile].class_size_weights[index];
            for (std::size_t lane = 0; lane < lanes; ++lane)
                scores[lane] = matcher.residual_weight * (explained[lane] - 1);
            for (const std::size_t row : rows_by_class_[index])
                for (std::size_t lane = 0; lane < lanes; ++lane)
                    scores[lane] += weight * coefficients[row * lanes + lane];
        }
        simd::get_kernels().transpose(scores_by_class.data(), class_count, lanes,
                                      scores_by_shift.data());
        for (std::size_t centre = 0; centre < local_shifts.size(); ++centre)
            simd::get_face_kernels().add_row_maxima(
                scores_by_shift.data(), class_count, local_shifts[centre].data(),
                local_shifts[centre].size(), &sums[centre * class_count]);
    }

    for (std::size_t index = 0; index < class_count; ++index) {
        float max_sum = -std::numeric_limits<float>::infinity();
        for (std::size_t centre = 0; centre < local_shifts.size(); ++centre)
            max_sum = std::max(max_sum, sums[centre * class_count + index]);
        totals[index] += matcher.weight * (max_sum + matcher.residual_weight * min_residual) /
                         static_cast<float>(tile_count);
    }
}

}  // namespace quadface
