// Recognizes images that show nothing, such as blank frames and a covered lens.
//
// The detail of an image is the RMS of its 16 x 16 block means after subtracting a quadratic
// surface. An image is featureless if its pixel noise alone would give about that much detail.
#pragma once

#include "quadface/batch_view.hpp"
#include "quadface/execution.hpp"

namespace quadface {

// Images are uint8. Writes, for each, 1 if it is flat apart from a gradient and sensor noise.
void find_featureless(const BatchView& images, std::uint8_t* out, const Execution& execution = {});

}  // namespace quadface
