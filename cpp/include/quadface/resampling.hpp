// Resampling in floating point. Edge pixels repeat; integer outputs are rounded and clamped.
#pragma once

#include <cstdint>

#include "quadface/batch_view.hpp"
#include "quadface/execution.hpp"

namespace quadface {

// The source rectangle, in pixel edges. It may be fractional and extend outside the image.
struct Window {
    double top, left, bottom, right;
};

inline Window get_full_window(Shape shape) {
    return {0, 0, static_cast<double>(shape.height), static_cast<double>(shape.width)};
}

// Averages areas when shrinking and interpolates linearly when enlarging. Writes count x size.
void resize(const BatchView& images, const Window& window, Shape size, Output out,
            const Execution& execution = {});

// Output pixel (x, y) samples the input at
// (origin_x + x step_x - y step_y, origin_y + x step_y + y step_x), in pixel centres.
struct SimilarityTransform {
    double origin_x, origin_y, step_x, step_y;
};

// Supersamples each output pixel so that no input pixel is skipped. Writes count x size.
void warp(const BatchView& images, const SimilarityTransform& transform, Shape size,
          std::uint8_t* out, const Execution& execution = {});

// Warps one uint8 image with one bilinear sample per output pixel; the outside is black. A row of
// `image` holds width x channel_count values, of 1 (grey) or 3 (RGB) channels. Writes size x 3.
void warp_rgb(const BatchView& image, std::size_t channel_count,
              const SimilarityTransform& transform, Shape size, std::uint8_t* out);

}  // namespace quadface
