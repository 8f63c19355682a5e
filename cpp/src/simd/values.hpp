// Reads a BatchView of any data type.
#pragma once

#include <algorithm>

#include "quadface/batch_view.hpp"
#include "simd/kernels.hpp"

namespace quadface {

inline simd::ValueStatistics merge_statistics(const simd::ValueStatistics& a,
                                              const simd::ValueStatistics& b) {
    return {std::min(a.low, b.low), std::max(a.high, b.high),
            std::min(a.min_positive, b.min_positive), a.finite && b.finite,
            a.integral && b.integral};
}

inline simd::ValueStatistics compute_value_statistics(const BatchView& batch, std::size_t item) {
    const auto kernel = simd::get_kernels().compute_value_statistics;
    if (batch.is_contiguous()) return kernel(batch.row(item, 0), batch.dtype, batch.shape.area());
    simd::ValueStatistics statistics = kernel(batch.row(item, 0), batch.dtype, batch.shape.width);
    for (std::size_t y = 1; y < batch.shape.height; ++y)
        statistics = merge_statistics(statistics,
                                      kernel(batch.row(item, y), batch.dtype, batch.shape.width));
    return statistics;
}

// Copies one item into contiguous memory of another type.
inline void read_item(const BatchView& batch, std::size_t item, Output out) {
    const auto convert = simd::get_kernels().convert;
    if (batch.is_contiguous())
        return convert(batch.row(item, 0), batch.dtype, batch.shape.area(), out.data, out.dtype);
    for (std::size_t y = 0; y < batch.shape.height; ++y)
        convert(batch.row(item, y), batch.dtype, batch.shape.width, out.at(y * batch.shape.width),
                out.dtype);
}

}  // namespace quadface
