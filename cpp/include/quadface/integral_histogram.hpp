// Cumulative counts at the corners of a lattice: a rectangle on it costs four reads per bin.
#pragma once

#include <cstdint>
#include <memory>

#include "quadface/batch_view.hpp"
#include "quadface/execution.hpp"
#include "quadface/regions.hpp"

namespace quadface {

class Lattice;

class IntegralHistogram {
public:
    // `codes` are uint8, uint16 or uint32, each below `bins`. The lattice has a line at every
    // multiple of `cell` and at the far edges.
    IntegralHistogram(const BatchView& codes, std::size_t bins, std::size_t cell = 1,
                      const Execution& execution = {});

    std::size_t count() const { return count_; }
    std::size_t bins() const { return bins_; }

    // Writes count x regions x bins counts, as Lbp::histograms does.
    void histograms(const Regions& regions, Output out, const Execution& execution = {}) const;

private:
    std::size_t count_, bins_;
    std::shared_ptr<const Lattice> lattice_;
    std::shared_ptr<std::uint32_t[]> tables_;
};

}  // namespace quadface
