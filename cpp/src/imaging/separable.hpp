// Separable filters on one float image. A filter holds scratch memory, so each thread needs its
// own.
#pragma once

#include <span>
#include <vector>

#include "quadface/batch_view.hpp"
#include "support/buffer.hpp"

namespace quadface {

// Kernels may read and write this many floats past the end of a row or an image.
inline constexpr std::size_t float_padding = 64;

// A float buffer with that padding, zeroed so that unused lanes hold no slow denormals.
Buffer<float> allocate_float_plane(std::size_t size);

// Normalized taps within three standard deviations.
std::vector<float> compute_gaussian_taps(float sigma);

class SeparableFilter {
public:
    SeparableFilter(Shape shape, std::vector<float> taps);

    // Both are distinct buffers from allocate_float_plane(shape.area()).
    void apply(const float* image, float* out) const;

private:
    Shape shape_;
    std::vector<float> taps_;
    Buffer<float> row_filtered_, row_;
};

}  // namespace quadface
