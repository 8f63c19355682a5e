// Validation of image batches. Both functions throw std::invalid_argument.
#pragma once

#include "quadface/batch_view.hpp"
#include "support/require.hpp"

namespace quadface {

// Requires a supported pixel type, a shape within limits::max_pixels, and finite values.
void require_images(const BatchView& images);
// Also requires uint8 pixels.
void require_byte_images(const BatchView& images);

}  // namespace quadface
