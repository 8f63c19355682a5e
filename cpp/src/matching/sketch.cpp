#include "matching/sketch.hpp"

#include <cmath>
#include <limits>

#include "support/huge_pages.hpp"
#include "support/parallel.hpp"

namespace quadface {
namespace {

constexpr std::size_t min_row_count = 256;  // below this, the tables cost more than they save
constexpr std::size_t sample_row_count = 128;
constexpr std::size_t requantization_growth_factor = 4;
// A larger value saturates the sums of four bins; a smaller one increases the rounding error.
constexpr double units_per_typical_bin = 10, units_per_typical_bin_with_fractions = 7;
constexpr double rounding_allowance = 1 + 1e-4;
constexpr std::size_t levels = simd::sketch_levels;

}  // namespace

std::uint32_t Sketch::Tables::get_max_bound(double distance) const {
    constexpr double max_bound = std::numeric_limits<std::uint32_t>::max();
    return static_cast<std::uint32_t>(
        std::min(max_bound, distance * units_per_distance * rounding_allowance));
}

double Sketch::Tables::get_min_distance(std::uint32_t bound) const {
    return bound / (units_per_distance * rounding_allowance);
}

// Chi-square approximates a squared Euclidean distance between square roots, so the intervals are
// uniform in the square root.
void Sketch::compute_edges(const Metric& metric, std::span<const StoredRow> rows) {
    bins_ = metric.padded_bins();
    row_count_at_quantization_ = rows.size();
    std::vector<float> row(bins_), roots(bins_), counts(bins_);
    for (std::size_t i = 0; i < sample_row_count; ++i) {
        rows[i * rows.size() / sample_row_count].read(0, metric.bins(), row.data());
        for (std::size_t bin = 0; bin < bins_; ++bin) {
            roots[bin] += std::sqrt(row[bin]) / sample_row_count;
            counts[bin] += row[bin] / sample_row_count;
        }
    }
    edges_.resize(bins_ * (levels + 1));
    edges_by_level_.resize(bins_ * levels);
    for (std::size_t bin = 0; bin < bins_; ++bin) {
        const float deviation = std::sqrt(std::max(0.0f, counts[bin] - roots[bin] * roots[bin]));
        const float first = std::max(0.0f, roots[bin] - 2.2f * deviation);
        const float step = (roots[bin] + 2.8f * deviation - first) / levels;
        float* edges = &edges_[bin * (levels + 1)];
        for (std::size_t level = 1; level < levels; ++level) {
            const float root = first + step * static_cast<float>(level);
            const auto count =
                static_cast<float>(static_cast<std::int32_t>(std::min(root * root, 0x1p23f)));
            edges_by_level_[level * bins_ + bin] = edges[level] =
                std::max(edges[level - 1] + 1, count);
        }
        edges[levels] = 2 * simd::max_exact_count;
    }
}

void Sketch::append_blocks(const Metric& metric, std::span<const StoredRow> rows,
                           const Execution& execution) {
    const std::size_t block_count = rows.size() / block_rows, block_bytes = block_rows * bins_ / 2;
    if (block_count == 0) return;
    Buffer<std::uint8_t> codes(block_count * block_bytes);
    request_huge_pages(codes.data(), block_count * block_bytes);
    parallel_for(block_count, 0.5 * static_cast<double>(block_rows * bins_), execution,
                 [&](std::size_t begin, std::size_t end) {
                     constexpr std::size_t step = simd::sketch_encode_bins;
                     const Buffer<float> counts(block_rows * step);
                     for (std::size_t block = begin; block < end; ++block) {
                         for (std::size_t bin = 0; bin < bins_; bin += step) {
                             const std::size_t size = std::min(step, metric.bins() - bin),
                                               padded = std::min(step, bins_ - bin);
                             for (std::size_t row = 0; row < block_rows; ++row) {
                                 rows[block * block_rows + row].read(bin, size,
                                                                     &counts[row * step]);
                                 std::fill_n(&counts[row * step] + size, padded - size, 0.0f);
                             }
                             simd::get_kernels().encode_sketch(
                                 counts.data(), padded, &edges_by_level_[bin], bins_,
                                 &codes[block * block_bytes + bin / 2 * block_rows]);
                         }
                     }
                 });
    allocations_.push_back(std::move(codes));
    // One resize, so that a failed allocation leaves no partial list of blocks.
    blocks_.resize(blocks_.size() + block_count);
    for (std::size_t block = 0; block < block_count; ++block)
        blocks_[blocks_.size() - block_count + block] = &allocations_.back()[block * block_bytes];
}

void Sketch::update(const Metric& metric, std::span<const StoredRow> rows,
                    const Execution& execution) {
    if (rows.size() < min_row_count) return;
    if (rows.size() >= requantization_growth_factor * row_count_at_quantization_) {
        Sketch rebuilt;
        rebuilt.compute_edges(metric, rows);
        rebuilt.append_blocks(metric, rows, execution);
        *this = std::move(rebuilt);
        return;
    }
    append_blocks(metric, rows.subspan(this->rows()), execution);
}

Sketch::Tables Sketch::build_tables(const Metric& metric, const float* probe,
                                    double typical_distance, bool has_fractions) const {
    const double mean_term =
        std::max(typical_distance / metric.scale() / static_cast<double>(bins_), 1e-12);
    const auto units = static_cast<float>(
        (has_fractions ? units_per_typical_bin_with_fractions : units_per_typical_bin) / mean_term);
    Tables tables{Buffer<std::uint8_t>(bins_ * levels),
                  Buffer<std::uint8_t>(has_fractions ? bins_ * levels : 0), units / metric.scale()};
    simd::get_kernels().build_sketch_tables(probe, metric.weights<float>(), edges_.data(), bins_,
                                            units, tables.entries.data(), tables.fractions.data());
    return tables;
}

bool Sketch::compute_bounds(const Tables& tables, std::size_t block, std::uint32_t max_bound,
                            std::uint32_t* bounds) const {
    return simd::get_kernels().scan_sketch(blocks_[block], tables.entries.data(),
                                           tables.fractions.data(), bins_, max_bound, bounds);
}

}  // namespace quadface
