#include "matching/search.hpp"

#include <array>

#include <mutex>
#include <utility>

#include "matching/top_k.hpp"
#include "support/parallel.hpp"

namespace quadface {
namespace {

constexpr std::size_t row_group_size = simd::chi_square_rows;
constexpr double nanoseconds_per_task = 20e6;

// The tables' fractions are added if more than one in max_rows_per_survivor rows of a window
// survive. The start of a scan is ignored, because its threshold is still loose.
constexpr std::size_t window_rows = 1024, max_rows_per_survivor = 10, warm_up_divisor = 16;

// One probe's state in a scan of the sketch.
//
// Only a row with one of the k lowest bounds so far is scored at once, which keeps the threshold
// near its final value. Other survivors are deferred, and the final threshold prunes most of them.
struct ProbePruning {
    double typical_distance;
    Sketch::Tables tables;
    TopKHeap lowest_bounds;
    std::vector<TopKHeap::Entry> deferred_rows = {};
    std::size_t window_row_count = 0, window_survivor_count = 0;
};

// Searches one partition of the gallery for one block of probes.
template <class T>
class Scan {
public:
    // `pruning_thresholds` holds, for each probe, an upper bound on its k-th distance.
    Scan(const Search& search, std::size_t first, std::vector<double> pruning_thresholds)
        : search_(search),
          first_(first),
          count_(pruning_thresholds.size()),
          pruning_thresholds_(std::move(pruning_thresholds)),
          block_(search.metric, search.precision, search.probes, first, count_),
          scores_(count_ * row_group_size),
          heaps_(count_, TopKHeap(search.k)) {}

    std::vector<TopKHeap>& run(std::size_t begin, std::size_t end) {
        if constexpr (std::is_same_v<T, float>) {
            const std::size_t sketched = std::min(end, search_.sketch.rows());
            if (begin < sketched && simd::get_kernels().has_byte_shuffle) {
                prune(begin, sketched);
                begin = sketched;
            }
        }
        score_all_rows(begin, end);
        return heaps_;
    }

private:
    void score_all_rows(std::size_t begin, std::size_t end) {
        for (std::size_t row = begin; row < end; row += row_group_size) {
            const std::array<std::size_t, row_group_size> rows{row, row + 1, row + 2, row + 3};
            score_and_push(0, count_, {rows.data(), std::min(row_group_size, end - row)});
        }
    }

    bool is_candidate(std::size_t probe, std::size_t row) const {
        return !search_.groups.excludes(first_ + probe, row);
    }

    void score(std::size_t begin, std::size_t end, std::span<const std::size_t> rows) {
        const auto read = [&](std::size_t i, std::size_t bin, std::size_t size, T* to) {
            search_.rows[rows[i]].read(bin, size, to);
        };
        block_.score(begin, end, rows.size(), read, scores_.data());
    }

    void score_and_push(std::size_t begin, std::size_t end, std::span<const std::size_t> rows) {
        score(begin, end, rows);
        for (std::size_t probe = begin; probe < end; ++probe)
            for (std::size_t i = 0; i < rows.size(); ++i)
                if (is_candidate(probe, rows[i]))
                    heaps_[probe].push({scores_[(probe - begin) * row_group_size + i], rows[i]});
    }

    void prune(std::size_t begin, std::size_t end) {
        const std::array<std::size_t, 2> sample{begin, end - 1};
        score(0, count_, sample);
        std::vector<ProbePruning> probes;
        for (std::size_t probe = 0; probe < count_; ++probe) {
            const double distance =
                (scores_[probe * row_group_size] + scores_[probe * row_group_size + 1]) / 2;
            probes.push_back({distance, build_tables(probe, distance, false), TopKHeap(search_.k)});
        }
        for (std::size_t row = begin; row < end;) {
            std::size_t survivor_count = 0;
            for (std::size_t probe = 0; probe < count_; ++probe) {
                const std::size_t count = prune_block(probe, probes[probe], row);
                if (row - begin >= (end - begin) / warm_up_divisor)
                    adapt_tables(probe, probes[probe], count);
                survivor_count += count;
            }
            row += Sketch::block_rows;
            // A pair scored alone costs twice as much as in a block, so pruning is suspended for 8
            // blocks when it excludes less than half of the pairs.
            if (count_ >= row_group_size && 2 * survivor_count > count_ * Sketch::block_rows) {
                const std::size_t resume = std::min(end, row + 8 * Sketch::block_rows);
                score_all_rows(std::exchange(row, resume), resume);
            }
        }
        for (std::size_t probe = 0; probe < count_; ++probe) {
            std::vector<TopKHeap::Entry>& rows = probes[probe].deferred_rows;
            std::erase_if(rows,
                          [&](const auto& entry) { return entry.first > get_threshold(probe); });
            std::sort(rows.begin(), rows.end());
            for (const auto& [bound, row] : rows)
                if (bound <= get_threshold(probe)) score_and_push(probe, probe + 1, {&row, 1});
        }
    }

    double get_threshold(std::size_t probe) const {
        return std::min(pruning_thresholds_[probe], heaps_[probe].get_pruning_threshold());
    }

    Sketch::Tables build_tables(std::size_t probe, double typical_distance,
                                bool has_fractions) const {
        return search_.sketch.build_tables(search_.metric, block_.probe(probe), typical_distance,
                                           has_fractions);
    }

    void adapt_tables(std::size_t probe, ProbePruning& state, std::size_t survivor_count) const {
        state.window_survivor_count += survivor_count;
        if ((state.window_row_count += Sketch::block_rows) % window_rows != 0) return;
        if (std::exchange(state.window_survivor_count, 0) <= window_rows / max_rows_per_survivor ||
            state.tables.fractions.data())
            return;
        state.tables = build_tables(probe, state.typical_distance, true);
        state.lowest_bounds = TopKHeap(search_.k);
    }

    // Scores or defers the rows that the sketch does not prune. Returns their count.
    std::size_t prune_block(std::size_t probe, ProbePruning& state, std::size_t first_row) {
        const std::uint32_t max_bound = state.tables.get_max_bound(get_threshold(probe));
        std::array<std::uint32_t, Sketch::block_rows> bounds;
        if (!search_.sketch.compute_bounds(state.tables, first_row / Sketch::block_rows, max_bound,
                                           bounds.data()))
            return 0;
        std::array<TopKHeap::Entry, Sketch::block_rows> rows;
        std::size_t count = 0;
        for (std::size_t i = 0; i < bounds.size(); ++i)
            if (bounds[i] <= max_bound && is_candidate(probe, first_row + i))
                rows[count++] = {state.tables.get_min_distance(bounds[i]), first_row + i};
        std::sort(rows.data(), rows.data() + count);
        std::size_t i = 0;
        for (; i < count && rows[i].first <= get_threshold(probe); ++i) {
            if (rows[i].first >= state.lowest_bounds.get_pruning_threshold()) {
                state.deferred_rows.push_back(rows[i]);
                continue;
            }
            state.lowest_bounds.push(rows[i]);
            score_and_push(probe, probe + 1, {&rows[i].second, 1});
        }
        return i;
    }

    const Search& search_;
    std::size_t first_, count_;
    std::vector<double> pruning_thresholds_;
    ProbeBlock<T> block_;
    std::vector<double> scores_;
    std::vector<TopKHeap> heaps_;
};

template <class T>
std::vector<TopKHeap> scan_all(const Search& search, const Execution& execution) {
    const std::size_t probes = search.probes.count, rows = search.rows.size();
    const std::size_t probes_per_block = std::min(probes, get_probes_per_block(search.metric)),
                      blocks = divide_up(probes, probes_per_block);
    // Each partition rebuilds the probes' tables, so use only as many as threads and cancellation
    // need.
    const double row_cost = estimate_nanoseconds_per_pair(search.metric) *
                            static_cast<double>(probes_per_block) / (search.sketch.rows() ? 4 : 1);
    const double block_cost = row_cost * static_cast<double>(rows);
    const std::size_t min_partition_count =
        std::max(1 + static_cast<std::size_t>(block_cost / nanoseconds_per_task),
                 block_cost > 200e3 ? execution.threads / blocks : 1);
    const std::size_t rows_per_partition =
                          round_up(divide_up(rows, min_partition_count), Sketch::block_rows),
                      partition_count = divide_up(rows, rows_per_partition);

    std::vector<TopKHeap> best(probes, TopKHeap(search.k));
    std::mutex merge_mutex;
    parallel_for(
        blocks * partition_count, row_cost * static_cast<double>(rows_per_partition), execution,
        [&](std::size_t begin, std::size_t end) {
            for (std::size_t task = begin; task < end; ++task) {
                const std::size_t first = task / partition_count * probes_per_block,
                                  row = task % partition_count * rows_per_partition;
                std::vector<double> pruning_thresholds(std::min(probes_per_block, probes - first));
                std::unique_lock lock(merge_mutex);
                for (std::size_t i = 0; i < pruning_thresholds.size(); ++i)
                    pruning_thresholds[i] = best[first + i].get_pruning_threshold();
                lock.unlock();
                Scan<T> scan(search, first, std::move(pruning_thresholds));
                std::vector<TopKHeap>& heaps =
                    scan.run(row, std::min(rows, row + rows_per_partition));
                lock.lock();
                for (std::size_t i = 0; i < heaps.size(); ++i)
                    for (const TopKHeap::Entry& entry : heaps[i].entries())
                        best[first + i].push(entry);
            }
        });
    return best;
}

}  // namespace

Neighbours find_neighbours(const Search& search, const Execution& execution) {
    if (search.probes.count == 0) return {search.k, {}, {}};
    return collect_neighbours(search.precision <= Precision::single
                                  ? scan_all<float>(search, execution)
                                  : scan_all<double>(search, execution),
                              search.k);
}

}  // namespace quadface
