// The k nearest stored rows of each probe.
#pragma once

#include "matching/sketch.hpp"
#include "quadface/chi_square_index.hpp"

namespace quadface {

struct Search {
    const Metric& metric;
    std::span<const StoredRow> rows;
    const Sketch& sketch;
    const BatchView& probes;
    Precision precision;
    std::size_t k;
    Groups groups;
};

Neighbours find_neighbours(const Search& search, const Execution& execution);

}  // namespace quadface
