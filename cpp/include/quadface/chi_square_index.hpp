// Exact nearest neighbours by weighted chi-square, without the distance matrix.
// Counts take about one byte per bin, plus four bits for a lower bound that prunes most rows.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "quadface/batch_view.hpp"
#include "quadface/execution.hpp"
#include "quadface/neighbours.hpp"

namespace quadface {

// Thread-safe: add and search may run concurrently.
class ChiSquareIndex {
public:
    // `shape` is regions x bins; `weights` is empty or has one entry per region.
    explicit ChiSquareIndex(Shape shape, std::span<const double> weights = {});
    ChiSquareIndex(ChiSquareIndex&&) noexcept;
    ChiSquareIndex& operator=(ChiSquareIndex&&) noexcept;
    ~ChiSquareIndex();

    Shape shape() const;
    std::size_t size() const;
    std::size_t bytes() const;
    // The narrowest type that holds every stored value.
    DataType dtype() const;

    // If this throws, the index is unchanged.
    void add(const BatchView& histograms, const Execution& execution = {});
    // Writes the first `count` rows.
    void copy_rows(std::size_t count, Output out) const;

    // k is clamped to size(). Throws std::invalid_argument if `groups` leaves a probe fewer rows.
    Neighbours search(const BatchView& probes, std::size_t k, const Groups& groups = {},
                      const Execution& execution = {}) const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace quadface
