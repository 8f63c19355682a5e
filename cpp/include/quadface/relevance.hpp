// Per-pixel class separability: the square root of the one-way ANOVA F statistic, which for two
// classes equals the magnitude of the pooled t statistic.
#pragma once

#include <cstdint>
#include <span>

#include "quadface/batch_view.hpp"
#include "quadface/execution.hpp"

namespace quadface {

enum class Contrast {
    size,
    signed_t,  // for two classes; positive where class 0 is brighter
};

// Writes height x width values. A constant pixel scores 0. One that varies only between classes
// gets the maximum finite magnitude in the map, or 1. Each class in [0, classes) needs an image.
void relevance_map(const BatchView& images, std::span<const std::int64_t> class_indices,
                   std::size_t classes, Contrast contrast, double* out,
                   const Execution& execution = {});

}  // namespace quadface
