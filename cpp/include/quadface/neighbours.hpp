// The arguments and results common to the nearest-neighbour indexes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace quadface {

// k entries per probe, nearest first. Equal distances are ordered by index.
struct Neighbours {
    std::size_t k = 0;
    std::vector<double> distances;
    std::vector<std::int64_t> indices;
};

// Stored rows of a probe's own group, such as images of the same subject, are excluded.
struct Groups {
    std::span<const std::int64_t> probe_groups = {};
    std::span<const std::int64_t> gallery_groups = {};

    bool excludes(std::size_t probe, std::size_t row) const {
        return !probe_groups.empty() && probe_groups[probe] == gallery_groups[row];
    }
};

}  // namespace quadface
