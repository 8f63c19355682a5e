// Version 2 of the matcher: the weighted mean of three ridge regressions.
//
// - Elastic: one regression on whole-face similarities, for which each template takes its own best
//   global shift and tile shifts. It tolerates pose and gains the most from a large gallery.
// - Per tile: version 1's fine matcher at the nearest template's global shift, with each tile
//   weighted by the inverse of its residual, so that shadowed and occluded tiles count less.
// - Coarse: version 1's coarse matcher on a checkerboard of shifts. Half its channels vary with
// lighting, so its weight is
//   multiplied by the lighting agreement, which compares its residual with the fine grid's.
//
// The search starts with the tile shifts around the best coarse shift. Unless one class then leads
// by decisive_margin, it adds the leading classes' coarse shifts, or every shift if the lighting
// makes those unreliable. It then also adds the elastic and coarse scores of the mirrored probe, if
// that resembles the templates about as much as the probe does. A lead of
// max_tile_regression_margin omits the per-tile regression too.
//
// Finally the scores are offset to a mean of 1 / class_count. Their mean otherwise depends on the
// probe's camera and quality, which would make an impostor's best score unpredictable.
#pragma once

#include "matching/representation.hpp"

namespace quadface {

class ElasticRepresentation : public Representation {
public:
    ElasticRepresentation(const MultiScaleLbpPlan& plan, const CollaborativeConfig& config,
                          const TemplateSet& templates, std::vector<std::size_t> selection);

    std::vector<float> compute_scores(const DenseCellHistograms& probe) const override;

private:
    // For each global shift, the indices of its tile shifts.
    using Neighbourhoods = std::vector<std::vector<std::size_t>>;
    struct Grid {
        const MatcherConfig& matcher;
        const GridPlan& plan;
        std::vector<Shift> shifts;
        std::vector<BytePanel> panels = {};  // one per tile
        std::vector<Regression> regressions = {};
        float mean_squared_norm = 0;
    };
    class Similarities;
    struct CoarseResult;

    Grid make_grid(const MatcherConfig& matcher) const;
    static Grid remove_odd_shifts(Grid grid);
    Neighbourhoods select_neighbourhood(Shift coarse_shift) const;
    Neighbourhoods select_leading_neighbourhoods(const std::vector<float>& totals,
                                                 const CoarseResult& coarse,
                                                 Shift first_shift) const;
    void factorize_grid(Grid& grid, bool has_regressions, float elastic_fraction,
                        float* elastic_gram);
    std::vector<float> regress(const Regression& regression, const float* similarities,
                               std::size_t count, float* explained) const;
    CoarseResult match_coarse(const Similarities& similarities) const;
    std::vector<float> match_elastic(const std::vector<float>& fine,
                                     const std::vector<float>& coarse) const;
    std::vector<float> match_tiles(const Similarities& similarities,
                                   const std::vector<std::size_t>& neighbourhood,
                                   float shift_penalty) const;
    float compute_residual(const Grid& grid, const std::vector<float>& similarities) const;
    float add_mirrored_scores(const DenseCellHistograms& probe, float coarse_residual,
                              float lighting_agreement, std::vector<float>& totals) const;

    std::size_t gallery_class_count_;
    std::size_t stride_;  // floats per row of similarities
    Grid fine_, coarse_;
    Neighbourhoods fine_neighbourhoods_, coarse_neighbourhoods_;
    std::optional<Regression> elastic_;
};

}  // namespace quadface
