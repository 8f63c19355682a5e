#include "quadface/chi_square.hpp"

#include "matching/metric.hpp"
#include "support/parallel.hpp"

namespace quadface {
namespace {

constexpr std::size_t columns_per_task = 1024;

template <class T>
void compute_all_pairs(const Metric& metric, Precision precision, const BatchView& a,
                       const BatchView& b, bool symmetric, double* out,
                       const Execution& execution) {
    constexpr std::size_t group = ProbeBlock<T>::group;
    const std::size_t height = std::min(a.count, get_probes_per_block(metric)),
                      tasks_per_row = divide_up(b.count, columns_per_task);
    const auto fill_tile = [&](std::size_t top, std::size_t left) {
        const std::size_t rows = std::min(height, a.count - top),
                          right = std::min(b.count, left + columns_per_task);
        if (symmetric) left = std::max(left, top);
        if (left >= right) return;
        const ProbeBlock<T> block(metric, precision, a, top, rows);
        std::vector<double> scores(rows * group);
        for (std::size_t x = left; x < right; x += group) {
            const std::size_t columns = std::min(group, right - x);
            const auto read = [&](std::size_t row, std::size_t bin, std::size_t size, T* to) {
                read_bins(b, x + row, bin, size, to);
            };
            block.score(0, rows, columns, read, scores.data());
            for (std::size_t i = 0; i < rows; ++i)
                for (std::size_t j = 0; j < columns; ++j) {
                    out[(top + i) * b.count + x + j] = scores[i * group + j];
                    if (symmetric && x + j >= top + rows)
                        out[(x + j) * b.count + top + i] = scores[i * group + j];
                }
        }
    };
    parallel_for(divide_up(a.count, height) * tasks_per_row,
                 estimate_nanoseconds_per_pair(metric) *
                     static_cast<double>(height * std::min(b.count, columns_per_task)),
                 execution, [&](std::size_t begin, std::size_t end) {
                     for (std::size_t task = begin; task < end; ++task)
                         fill_tile(task / tasks_per_row * height,
                                   task % tasks_per_row * columns_per_task);
                 });
}

}  // namespace

void chi_square(const BatchView& a, const BatchView& b, std::span<const double> weights,
                double* out, const Execution& execution) {
    const Metric metric(a.shape, weights);
    metric.require_matching(a, "a");
    metric.require_matching(b, "b");
    const bool symmetric = a.data == b.data && a.count == b.count && a.dtype == b.dtype &&
                           a.item_stride == b.item_stride;
    Precision precision = std::max(metric.precision(), select_precision(a, "a", execution));
    if (!symmetric) precision = std::max(precision, select_precision(b, "b", execution));
    if (a.count == 0) return;
    if (precision <= Precision::single)
        compute_all_pairs<float>(metric, precision, a, b, symmetric, out, execution);
    else compute_all_pairs<double>(metric, precision, a, b, symmetric, out, execution);
}

}  // namespace quadface
