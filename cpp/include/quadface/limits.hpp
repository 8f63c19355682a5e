// Maximum sizes. A call that exceeds one throws before it allocates.
#pragma once

#include <cstddef>

#include "quadface/batch_view.hpp"

namespace quadface::limits {

inline constexpr std::size_t max_pixels = std::size_t{1} << 28;  // in one image
inline constexpr std::size_t max_bins = std::size_t{1} << 24;    // in one region's histogram
inline constexpr std::size_t max_regions = std::size_t{1} << 20;
inline constexpr std::size_t max_result_bytes = std::size_t{1} << 33;
inline constexpr int max_points = 32;
inline constexpr int max_radius = 256;

// Throws std::invalid_argument if `bytes` exceeds max_result_bytes. It is a double so that the
// caller's product cannot overflow.
void require_result_fits(double bytes);
// Throws std::invalid_argument if `shape` is empty or exceeds max_pixels.
void require_image_shape(Shape shape);

}  // namespace quadface::limits
