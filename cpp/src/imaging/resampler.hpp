// Area resampling of images of one shape. It holds scratch memory, so each thread needs its own.
#pragma once

#include <vector>

#include "quadface/resampling.hpp"
#include "support/buffer.hpp"

namespace quadface {

class Resampler {
public:
    // Call it first: the constructor's tables grow with both shapes.
    static void require_within_limits(Shape source, Shape target);
    Resampler(Shape source, const Window& window, Shape target);

    Shape get_source_shape() const { return source_; }
    // Returns the target's pixels, which are valid until the next call.
    const float* apply(const BatchView& images, std::size_t item);

private:
    // Each output line is the mean of the input over a span at least one pixel long.
    // At exactly one pixel, that mean is linear interpolation.
    struct Axis {
        struct Line {
            std::size_t first, tap_count, first_weight;
        };
        std::vector<Line> lines;
        std::vector<float> weights;
        std::size_t max_tap_count = 0;

        Axis(std::size_t length, double begin, double end, std::size_t line_count);
        // read(first, count) supplies adjacent input lines of `width` floats.
        template <class Read>
        void apply(const Read& read, std::size_t width, float* out) const;
    };

    Shape source_, target_;
    Axis vertical_, horizontal_;
    // Only this many source rows are held as floats, which bounds the memory for a large image.
    std::size_t row_capacity_;
    Buffer<float> source_rows_, row_major_, transposed_;
};

}  // namespace quadface
