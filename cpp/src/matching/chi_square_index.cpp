#include "quadface/chi_square_index.hpp"

#include "matching/search.hpp"
#include "matching/top_k.hpp"
#include "support/fork_safe_shared_mutex.hpp"
#include "support/parallel.hpp"
#include "support/require.hpp"

namespace quadface {

struct ChiSquareIndex::State {
    State(Shape shape, std::span<const double> weights) : metric(shape, weights) {}

    const Metric metric;
    std::vector<StoredRow> rows;
    Precision precision = metric.precision();
    Sketch sketch;
    ForkSafeSharedMutex mutex;
};

ChiSquareIndex::ChiSquareIndex(Shape shape, std::span<const double> weights)
    : state_(std::make_unique<State>(shape, weights)) {}
ChiSquareIndex::ChiSquareIndex(ChiSquareIndex&&) noexcept = default;
ChiSquareIndex& ChiSquareIndex::operator=(ChiSquareIndex&&) noexcept = default;
ChiSquareIndex::~ChiSquareIndex() = default;

Shape ChiSquareIndex::shape() const { return state_->metric.shape(); }

std::size_t ChiSquareIndex::size() const {
    const auto lock = state_->mutex.lock_shared();
    return state_->rows.size();
}

std::size_t ChiSquareIndex::bytes() const {
    const auto lock = state_->mutex.lock_shared();
    std::size_t total = state_->sketch.bytes();
    for (const StoredRow& row : state_->rows) total += row.bytes();
    return total;
}

DataType ChiSquareIndex::dtype() const {
    const auto lock = state_->mutex.lock_shared();
    DataType widest_dtype = DataType::uint8;
    for (const StoredRow& row : state_->rows)
        widest_dtype = std::max(widest_dtype, row.narrowest_dtype());
    return widest_dtype;
}

void ChiSquareIndex::add(const BatchView& histograms, const Execution& execution) {
    State& state = *state_;
    state.metric.require_matching(histograms, "histograms");
    std::vector<StoredRow> added(histograms.count);
    parallel_for(added.size(), 100 + 0.5 * static_cast<double>(state.metric.bins()), execution,
                 [&](std::size_t begin, std::size_t end) {
                     for (std::size_t i = begin; i < end; ++i) added[i] = StoredRow(histograms, i);
                 });

    const auto lock = state.mutex.lock_exclusive();
    Precision precision = state.precision;
    for (const StoredRow& row : added) precision = std::max(precision, row.precision());
    const std::size_t previous_count = state.rows.size();
    state.rows.insert(state.rows.end(), std::make_move_iterator(added.begin()),
                      std::make_move_iterator(added.end()));
    try {
        if (precision == Precision::counts)
            state.sketch.update(state.metric, state.rows, execution);
    } catch (...) {
        state.rows.resize(previous_count);
        throw;
    }
    state.precision = precision;
}

void ChiSquareIndex::copy_rows(std::size_t count, Output out) const {
    const auto lock = state_->mutex.lock_shared();
    require(count <= state_->rows.size(), "the index has fewer than ", count, " rows");
    const std::size_t bins = state_->metric.bins();
    for (std::size_t i = 0; i < count; ++i)
        state_->rows[i].read(0, bins, {out.at(i * bins), out.dtype});
}

Neighbours ChiSquareIndex::search(const BatchView& probes, std::size_t k, const Groups& groups,
                                  const Execution& execution) const {
    State& state = *state_;
    state.metric.require_matching(probes, "histograms");

    const Precision probe_precision = select_precision(probes, "histograms", execution);

    const auto lock = state.mutex.lock_shared();
    k = validate_search(probes.count, state.rows.size(), k, groups);
    return find_neighbours({state.metric, state.rows, state.sketch, probes,
                            std::max(state.precision, probe_precision), k, groups},
                           execution);
}

}  // namespace quadface
