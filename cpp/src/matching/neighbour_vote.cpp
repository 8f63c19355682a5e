#include "quadface/neighbour_vote.hpp"

#include <algorithm>
#include <unordered_map>

#include "support/require.hpp"

namespace quadface {
namespace {

// Bounds the memory of one search's results.
constexpr std::size_t max_neighbours_per_batch = std::size_t{1} << 20;
// A search that finds too few classes is repeated with this many times the neighbours.
constexpr std::size_t search_growth_factor = 16;

struct ClassTally {
    std::int64_t class_index;
    double min_distance;
    std::size_t vote_count;
};

// Returns false if the neighbours of `probe` have fewer than `top` classes.
bool rank_neighbours(const NeighbourVote& vote, const Neighbours& neighbours, std::size_t probe,
                     std::size_t top, std::int64_t* ranked_classes, double* scores) {
    std::vector<ClassTally> tallies;
    std::unordered_map<std::int64_t, std::size_t> tally_index_by_class;
    for (std::size_t rank = 0;
         rank < neighbours.k && (rank < vote.neighbour_count || tallies.size() < top); ++rank) {
        const std::size_t entry = probe * neighbours.k + rank;
        const std::int64_t class_index =
            vote.class_indices[static_cast<std::size_t>(neighbours.indices[entry])];
        const auto [found, is_new] = tally_index_by_class.try_emplace(class_index, tallies.size());
        if (is_new) tallies.push_back({class_index, neighbours.distances[entry], 0});
        tallies[found->second].vote_count += rank < vote.neighbour_count;
    }
    if (tallies.size() < top) return false;
    std::ranges::stable_sort(tallies, std::greater(), &ClassTally::vote_count);
    for (std::size_t i = 0; i < top; ++i) {
        ranked_classes[i] = tallies[i].class_index;
        scores[i] = vote.neighbour_count == 1 ? -tallies[i].min_distance
                                              : static_cast<double>(tallies[i].vote_count) /
                                                    static_cast<double>(vote.neighbour_count);
    }
    return true;
}

}  // namespace

void NeighbourVote::rank_classes(const BatchView& histograms, std::size_t top, const Groups& groups,
                                 std::int64_t* ranked_classes, double* scores,
                                 const Execution& execution) const {
    const std::size_t row_count = class_indices.size();
    require(row_count == index.size(), "class_indices must have one entry per stored row");
    require(neighbour_count >= 1 && neighbour_count <= row_count,
            "n_neighbors must be between 1 and ", row_count, ", not ", neighbour_count);
    require(top >= 1 && top <= row_count, "top must be between 1 and the number of classes");
    const bool has_groups = !groups.probe_groups.empty();
    require(!has_groups || (top == 1 && groups.probe_groups.size() == histograms.count),
            "groups need top = 1 and one entry per probe");

    std::size_t k = std::max(neighbour_count, top == 1 ? 1 : search_growth_factor * top);
    for (std::size_t first = 0; first < histograms.count;) {
        k = std::min(k, row_count);
        BatchView batch = histograms;
        batch.data = histograms.row(first, 0);
        batch.count = std::min(histograms.count - first, 1 + max_neighbours_per_batch / k);
        const Groups batch_groups{
            has_groups ? groups.probe_groups.subspan(first, batch.count) : groups.probe_groups,
            groups.gallery_groups};
        const Neighbours neighbours = index.search(batch, k, batch_groups, execution);
        require(index.size() == row_count, "rows were added to the index during the search");
        for (std::size_t probe = 0; probe < batch.count; ++probe, ++first) {
            if (rank_neighbours(*this, neighbours, probe, top, ranked_classes + first * top,
                                scores + first * top))
                continue;
            require(k < row_count, "top must be between 1 and the number of classes");
            k *= search_growth_factor;
            break;
        }
    }
}

}  // namespace quadface
