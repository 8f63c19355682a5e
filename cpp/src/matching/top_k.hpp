// Top-k selection and its argument validation, for the nearest-neighbour indexes.
#pragma once

#include <algorithm>
#include <limits>
#include <utility>

#include "quadface/neighbours.hpp"

namespace quadface {

// A max-heap of the k smallest (distance, index) pairs.
class TopKHeap {
public:
    using Entry = std::pair<double, std::size_t>;

    explicit TopKHeap(std::size_t k) : k_(k) {}

    double get_pruning_threshold() const {
        return heap_.size() < k_ ? std::numeric_limits<double>::infinity() : heap_.front().first;
    }
    std::vector<Entry>& entries() { return heap_; }

    void push(const Entry& entry) {
        if (heap_.size() == k_) {
            if (entry >= heap_.front()) return;
            std::pop_heap(heap_.begin(), heap_.end());
            heap_.pop_back();
        }
        heap_.push_back(entry);
        std::push_heap(heap_.begin(), heap_.end());
    }

private:
    std::size_t k_;
    std::vector<Entry> heap_;
};

// Validates the arguments of a search and returns k clamped to row_count.
std::size_t validate_search(std::size_t probe_count, std::size_t row_count, std::size_t k,
                            const Groups& groups);
// Sorts one heap per probe. Throws std::invalid_argument if one has fewer than k entries.
Neighbours collect_neighbours(std::vector<TopKHeap> heaps, std::size_t k);

}  // namespace quadface
