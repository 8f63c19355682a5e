#include "matching/metric.hpp"

#include <cmath>

#include "simd/values.hpp"
#include "support/parallel.hpp"
#include "support/require.hpp"

namespace quadface {

Precision select_precision(const simd::ValueStatistics& values, DataType dtype, const char* name) {
    require(values.finite, name, " must not contain NaN or infinity");
    require(values.low >= 0, name, " must not be negative, but one value is ", values.low);
    require(values.high <= 1e150, name, " must not exceed 1e150");
    const auto is_in_range = [&](double low, double high) {
        return values.min_positive >= low && values.high <= high;
    };
    if (values.integral && values.high <= simd::max_exact_count) return Precision::counts;
    if (dtype == DataType::float32 && is_in_range(0x1p-30, 0x1p30)) return Precision::single;
    return is_in_range(0x1p-200, 0x1p200) ? Precision::doubles : Precision::extreme;
}

Precision select_precision(const BatchView& histograms, const char* name,
                           const Execution& execution) {
    std::vector<Precision> precisions(histograms.count + 1, Precision::counts);
    parallel_for(histograms.count, 0.1 * static_cast<double>(histograms.shape.area()), execution,
                 [&](std::size_t begin, std::size_t end) {
                     for (std::size_t i = begin; i < end; ++i)
                         precisions[i] = select_precision(compute_value_statistics(histograms, i),
                                                          histograms.dtype, name);
                 });
    return *std::max_element(precisions.begin(), precisions.end());
}

Metric::Metric(Shape shape, std::span<const double> weights) : shape_(shape) {
    require(shape.area() > 0, "histograms need at least one bin");
    if (weights.empty()) return;
    require(weights.size() == shape.height, "weights has ", weights.size(), " entries for ",
            shape.height, " regions");
    const simd::ValueStatistics values =
        compute_value_statistics({weights.data(), 1, {1, weights.size()}}, 0);
    select_precision(values, DataType::float64, "weights");
    require(values.high > 0, "weights are all zero, so every distance would be zero");

    // A power of two, so that scaling is exact.
    scale_ = std::ldexp(1.0, std::ilogb(values.high) + 1);
    if (values.min_positive < 0x1p-30 * scale_) precision_ = Precision::extreme;
    single_weights_ = Buffer<float>(padded_bins());
    double_weights_ = Buffer<double>(padded_bins());
    for (std::size_t region = 0; region < shape.height; ++region)
        std::fill_n(&double_weights_[region * shape.width], shape.width, weights[region] / scale_);
    std::fill_n(double_weights_.data() + bins(), padded_bins() - bins(), 0.0);
    simd::get_kernels().convert(double_weights_.data(), DataType::float64, padded_bins(),
                                single_weights_.data(), DataType::float32);
}

void Metric::require_matching(const BatchView& histograms, const char* name) const {
    require(histograms.shape == shape_, name, " has (regions, bins) ", histograms.shape, " where ",
            shape_, " is expected");
    require(histograms.is_contiguous(), name, " must have no gaps between regions");
}

}  // namespace quadface
