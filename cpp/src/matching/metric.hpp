// The code common to pairwise chi-square and the index, so that their distances are bit-identical.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "quadface/batch_view.hpp"
#include "quadface/execution.hpp"
#include "simd/kernels.hpp"
#include "support/buffer.hpp"

namespace quadface {

// The least costly arithmetic that is accurate for a set of values. Each level includes the
// previous.
enum class Precision {
    counts,   // integers that float represents exactly
    single,   // floats in [2^-30, 2^30]
    doubles,  // in [2^-200, 2^200]
    extreme,  // a product of three values could overflow or underflow
};

// Throws std::invalid_argument, naming the argument, for NaN, infinity or a negative value.
Precision select_precision(const simd::ValueStatistics& values, DataType dtype, const char* name);
Precision select_precision(const BatchView& histograms, const char* name,
                           const Execution& execution);

// The shape and weights of histograms. Rows are zero-padded to a multiple of chi_square_step.
class Metric {
public:
    Metric(Shape shape, std::span<const double> weights);

    Shape shape() const { return shape_; }
    std::size_t bins() const { return shape_.area(); }
    std::size_t padded_bins() const { return round_up(bins(), simd::chi_square_step); }
    Precision precision() const { return precision_; }
    void require_matching(const BatchView& histograms, const char* name) const;

    // One weight per bin, divided by scale() so that none exceeds 1. Null if unweighted.
    template <class T>
    const T* weights() const {
        if constexpr (std::is_same_v<T, float>) return single_weights_.data();
        else return double_weights_.data();
    }
    double scale() const { return scale_; }

private:
    Shape shape_;
    Precision precision_ = Precision::counts;
    double scale_ = 1;
    Buffer<float> single_weights_;
    Buffer<double> double_weights_;
};

// Converts bins [begin, begin + size) of one histogram.
inline void read_bins(const BatchView& batch, std::size_t item, std::size_t begin, std::size_t size,
                      Output out) {
    const auto* first =
        static_cast<const std::byte*>(batch.row(item, 0)) + begin * get_item_size(batch.dtype);
    simd::get_kernels().convert(first, batch.dtype, size, out.data, out.dtype);
}

// A block of probes converted to T, scored against `group` gallery rows at a time. The rows are
// converted one segment at a time, which stays in the L1 cache for all the probes.
template <class T>
class ProbeBlock {
public:
    static constexpr std::size_t group = simd::chi_square_rows;

    ProbeBlock(const Metric& metric, Precision precision, const BatchView& probes,
               std::size_t first, std::size_t count)
        : metric_(metric),
          share_divisions_(precision != Precision::extreme),
          probes_(count * metric.padded_bins()),
          segments_(group * simd::chi_square_segment) {
        for (std::size_t i = 0; i < count; ++i) {
            T* row = probes_.data() + i * metric.padded_bins();
            read_bins(probes, first + i, 0, metric.bins(), row);
            std::fill(row + metric.bins(), row + metric.padded_bins(), T{0});
        }
    }

    const T* probe(std::size_t index) const {
        return probes_.data() + index * metric_.padded_bins();
    }

    // Writes out[(probe - begin) * group + row] for `rows` <= group gallery rows, which
    // read(row, first_bin, size, T*) supplies.
    template <class Read>
    void score(std::size_t begin, std::size_t end, std::size_t rows, const Read& read,
               double* out) const {
        const T* weights = metric_.weights<T>();
        std::fill_n(out, (end - begin) * group, 0.0);
        for (std::size_t bin = 0; bin < metric_.bins(); bin += simd::chi_square_segment) {
            const std::size_t size = std::min(simd::chi_square_segment, metric_.bins() - bin);
            const std::size_t padded = round_up(size, simd::chi_square_step);
            for (std::size_t row = 0; row < rows; ++row) {
                T* segment = segments_.data() + row * simd::chi_square_segment;
                read(row, bin, size, segment);
                std::fill(segment + size, segment + padded, T{0});
            }
            const simd::ChiSquareTile<T> tile{probe(begin) + bin,
                                              end - begin,
                                              metric_.padded_bins(),
                                              segments_.data(),
                                              rows,
                                              weights ? weights + bin : nullptr,
                                              padded,
                                              share_divisions_};
            if constexpr (std::is_same_v<T, float>)
                simd::get_kernels().add_chi_square_float(tile, out);
            else simd::get_kernels().add_chi_square_double(tile, out);
        }
        for (std::size_t i = 0; i < (end - begin) * group; ++i) out[i] *= metric_.scale();
    }

private:
    const Metric& metric_;
    bool share_divisions_;
    Buffer<T> probes_, segments_;
};

// The number of probes per pass over the gallery: as many as fit in the L2 cache.
inline std::size_t get_probes_per_block(const Metric& metric) {
    return std::clamp<std::size_t>((std::size_t{1} << 17) / metric.padded_bins(), 8, 64);
}

inline double estimate_nanoseconds_per_pair(const Metric& metric) {
    return 3 + 0.04 * static_cast<double>(metric.padded_bins());
}

}  // namespace quadface
