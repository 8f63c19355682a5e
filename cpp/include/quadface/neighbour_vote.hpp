// The k-nearest-neighbour rule on a ChiSquareIndex.
//
// With one neighbour, a class scores minus the distance to its nearest row. With several, it scores
// its fraction of their votes. Classes with equal scores are ordered by their nearest row.
#pragma once

#include "quadface/chi_square_index.hpp"

namespace quadface {

struct NeighbourVote {
    const ChiSquareIndex& index;
    std::span<const std::int64_t> class_indices;  // one per row of `index`
    std::size_t neighbour_count;

    // Writes count x top class indices and scores, best first. Throws std::invalid_argument if
    // there are fewer than `top` classes.
    void rank_classes(const BatchView& histograms, std::size_t top, const Groups& groups,
                      std::int64_t* ranked_classes, double* scores,
                      const Execution& execution = {}) const;
};

}  // namespace quadface
