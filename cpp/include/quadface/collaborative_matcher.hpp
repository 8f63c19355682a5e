// Collaborative representation classification (CRC; Zhang, Yang and Feng, 2011) with shifts.
//
// For each tile and shift of the probe, b = (K + ridge I)^-1 k, where K is the Gram matrix of the
// templates' tiles and k holds their dot products with the probe's. A class scores the sum of its
// coefficients, weighted by its effective sample size, minus residual_weight * (1 - k.b). Each
// class takes its best shift, from which each tile may shift locally by max_tile_shift.
// Each tile's minimum residual 1 - k.b over all shifts is subtracted from its residuals. That
// minimum is the same for every class, so it measures probe quality, not identity.
//
// Version 2 adds a regression on elastic similarities, a mirrored probe, per-probe weights and an
// early stop; see matching/elastic_representation.hpp.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "quadface/multiscale_lbp.hpp"

namespace quadface {

// One CRC matcher on one cell grid.
struct MatcherConfig {
    std::size_t grid_index;
    int max_shift, max_tile_shift;  // in units, per axis
    float ridge, residual_weight;
    float weight;  // of this matcher's score in the total
};

// The parameters that version 2 adds. Its matchers are the fine and the coarse one, in that order.
struct ElasticConfig {
    // Larger galleries use a shortlist.
    std::size_t max_full_size = 1024;
    // Larger selections omit the per-tile regression, whose cost is quadratic in their size.
    std::size_t max_tile_regression_size = 512;
    // The weight of the regression on elastic similarities.
    float elastic_weight = 1;
    // The coarse grid's fraction of the elastic similarity.
    float elastic_coarse_fraction = 0.15f;
    // Subtracted from a fine similarity per unit of L1 shift.
    float elastic_shift_penalty = 0.002f;
    // Subtracted from a tile's scores per unit of L1 shift, times 1 - lighting agreement.
    float tile_shift_penalty = 0.03f;
    // Added to residuals that are divisors.
    float residual_floor = 0.02f;
    // Lighting agreement falls from 1 to 0 as the ratio of the coarse residual to the fine one
    // rises from min_lighting_ratio to max_lighting_ratio.
    float min_lighting_ratio = 0.3f;
    float max_lighting_ratio = 0.46f;
    // The mirrored probe's weight falls from mirror_weight to 0 as the ratio of its coarse residual
    // to the probe's rises from 1 to max_mirror_ratio.
    float mirror_weight = 0.7f;
    float max_mirror_ratio = 1.3f;
    // The shift search stops early if the best class leads the second by this score.
    float decisive_margin = 0.05f;
    // A lead of this score also omits the per-tile regression.
    float max_tile_regression_margin = 0.1f;
    // At this lighting agreement or more, the search covers only the coarse shifts of
    // guided_class_count leading classes.
    float min_guided_agreement = 0.5f;
    std::size_t guided_class_count = 4;
};

// Every value that affects a score, other than those that `version` fixes.
struct CollaborativeConfig {
    std::vector<MatcherConfig> matchers;
    // In a larger gallery, each probe is regressed on this many templates, selected by dot product
    // on the first grid.
    std::size_t shortlist_size = 128;
    int version = 1;
    int max_l1_shift = 5;  // omits the corners of a 7 x 7 search, which then fills 48 SIMD lanes
    double class_size_exponent = -0.75;  // a multiple of 0.25 in [-1, 0]
    int shortlist_max_l1_shift = 2;
    // The fraction of the shortlist reserved for the best templates of distinct classes.
    double shortlist_class_fraction = 0.5;
    ElasticConfig elastic = {};  // unused by version 1

    // Names are those of the fields. Throws std::invalid_argument for a missing or unknown one.
    static CollaborativeConfig parse(const Parameters& parameters);
};

struct TemplateSet {
    // Borrowed: the bytes must outlive the matcher and stay unchanged.
    std::vector<const std::uint8_t*> descriptors;
    std::vector<std::int64_t> class_indices;  // each in [0, class_count)
    std::size_t class_count;
};

// Immutable and thread-safe. The constructor validates the templates and, if they need no
// shortlist, factorizes their Gram matrices. Results do not depend on the order of the templates.
class CollaborativeMatcher {
public:
    CollaborativeMatcher(MultiScaleLbpExtractor extractor, CollaborativeConfig config,
                         TemplateSet templates);

    // Writes count x top class indices and scores, best first. Classes outside the shortlist follow
    // in the order of their shortlist similarity, with the lowest score in the shortlist.
    void identify(const BatchView& probes, std::size_t top, std::int64_t* class_indices,
                  double* scores, const Execution& execution = {}) const;

    // The same for probes of which only the descriptors exist, stored consecutively. Shifts by less
    // than a cell are unavailable, so scores only approximate those of the images.
    void identify_descriptors(std::span<const std::uint8_t> descriptors, std::size_t top,
                              std::int64_t* class_indices, double* scores,
                              const Execution& execution = {}) const;

    // `claims` holds equally many class indices per probe. Writes one score per claim: that of
    // identify for a class in the shortlist, otherwise its score once added to the shortlist.
    void verify(const BatchView& probes, std::span<const std::int64_t> claims, double* scores,
                const Execution& execution = {}) const;

private:
    struct State;
    std::shared_ptr<const State> state_;
};

}  // namespace quadface
