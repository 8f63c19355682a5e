// Exact nearest neighbours by cosine similarity.
//
// A search scans an 8-bit copy of the rows, a quarter of their size. Each row stores the norm of
// its quantization error, so the Cauchy-Schwarz inequality gives an upper bound on its similarity.
// Only rows whose bound reaches the k-th best are scored, in double precision.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "quadface/execution.hpp"
#include "quadface/neighbours.hpp"

namespace quadface {

// Immutable and thread-safe. Copies and appended indexes share their complete blocks of rows.
class CosineIndex {
public:
    explicit CosineIndex(std::size_t dimension);

    std::size_t dimension() const { return dimension_; }
    std::size_t size() const { return size_; }
    std::size_t bytes() const;
    // The row as it was appended.
    std::span<const float> get_row(std::size_t index) const;

    // A new index that also has the row-major `vectors`, which must be finite and non-zero.
    [[nodiscard]] CosineIndex append(std::span<const float> vectors,
                                     const Execution& execution = {}) const;

    // The distances are negated cosine similarities. k is clamped to size().
    Neighbours search(std::span<const float> probes, std::size_t k, const Groups& groups = {},
                      const Execution& execution = {}) const;

private:
    struct Block;

    std::size_t dimension_, rows_per_block_, size_ = 0;
    std::vector<std::shared_ptr<const Block>> blocks_;
};

}  // namespace quadface
