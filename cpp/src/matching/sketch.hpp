// Four bits per bin that give a lower bound on chi-square at memory bandwidth.
//
// Each bin's counts are quantized to 16 intervals. For one probe, the minimum term of a bin is then
// a table indexed by interval, which a byte shuffle looks up for many rows at once. The tables
// round down and their sums saturate, so a bound never exceeds the distance.
//
// Rounding costs about 5% of a bound. That matters for a probe unlike the gallery, whose distances
// differ little, so an optional second table holds the entries' fractions.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "matching/stored_row.hpp"

namespace quadface {

class Sketch {
public:
    static constexpr std::size_t block_rows = simd::sketch_rows;

    // One probe's tables. Bounds are integer multiples of 1 / units_per_distance.
    struct Tables {
        Buffer<std::uint8_t> entries, fractions;
        double units_per_distance = 0;

        // A row whose bound exceeds the result is farther than `distance`.
        std::uint32_t get_max_bound(double distance) const;
        // No row with this bound is nearer than the result.
        double get_min_distance(std::uint32_t bound) const;
    };

    // Encodes every complete block of `rows`, which hold counts and extend those of the previous
    // call. If this throws, the sketch is unchanged.
    void update(const Metric& metric, std::span<const StoredRow> rows, const Execution& execution);

    std::size_t rows() const { return blocks_.size() * block_rows; }
    std::size_t bytes() const {
        return rows() * bins_ / 2 + (edges_.size() + edges_by_level_.size()) * sizeof(float);
    }

    // `typical_distance` estimates this probe's distances and sets the resolution of the tables.
    Tables build_tables(const Metric& metric, const float* probe, double typical_distance,
                        bool has_fractions) const;
    // Writes block_rows bounds, or returns false as soon as all of them exceed `max_bound`.
    bool compute_bounds(const Tables& tables, std::size_t block, std::uint32_t max_bound,
                        std::uint32_t* bounds) const;

private:
    void compute_edges(const Metric& metric, std::span<const StoredRow> rows);
    void append_blocks(const Metric& metric, std::span<const StoredRow> rows,
                       const Execution& execution);

    std::size_t bins_ = 0, row_count_at_quantization_ = 0;
    std::vector<float>
        edges_;  // for each bin, the first count of each interval and one past the last
    std::vector<float> edges_by_level_;
    std::vector<Buffer<std::uint8_t>> allocations_;
    std::vector<const std::uint8_t*> blocks_;
};

}  // namespace quadface
