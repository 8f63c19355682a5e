#include "matching/top_k.hpp"

#include "support/require.hpp"

namespace quadface {

std::size_t validate_search(std::size_t probe_count, std::size_t row_count, std::size_t k,
                            const Groups& groups) {
    require(k >= 1, "k must be at least 1");
    require(row_count > 0, "the index is empty: add rows before searching");
    require((groups.probe_groups.empty() && groups.gallery_groups.empty()) ||
                (groups.probe_groups.size() == probe_count &&
                 groups.gallery_groups.size() == row_count),
            "groups must be given for each of the ", probe_count, " probes and ", row_count,
            " stored rows");
    k = std::min(k, row_count);
    limits::require_result_fits(32 * static_cast<double>(k) * static_cast<double>(probe_count));
    return k;
}

Neighbours collect_neighbours(std::vector<TopKHeap> heaps, std::size_t k) {
    Neighbours result{k, {}, {}};
    for (TopKHeap& heap : heaps) {
        std::vector<TopKHeap::Entry>& entries = heap.entries();
        require(entries.size() == k, "excluding a probe's own group leaves ", entries.size(),
                " rows, fewer than the ", k, " neighbours requested");
        std::sort_heap(entries.begin(), entries.end());
        for (const auto& [distance, index] : entries) {
            result.distances.push_back(distance);
            result.indices.push_back(static_cast<std::int64_t>(index));
        }
    }
    return result;
}

}  // namespace quadface
