// Following an image patch between video frames. The cost of both functions depends on the size of
// the patch and not on that of the frame.
#pragma once

#include <cstdint>

#include "quadface/batch_view.hpp"
#include "quadface/resampling.hpp"

namespace quadface {

// Resamples a window of one uint8 image to grey. A row of `image` holds width x channel_count
// values, of 1 or 3 channels; grey is (first + 2 second + third) / 4, so RGB and BGR agree. An
// output pixel is the mean of its area, or of 4 evenly spaced samples along an axis on which that
// area exceeds 3 pixels. Edge pixels repeat. Writes `size` values.
void sample_gray(const BatchView& image, std::size_t channel_count, const Window& window,
                 Shape size, std::uint8_t* out);

struct PatchMatch {
    // The position of the patch's top left corner in the region, interpolated between pixels.
    double x, y;
    // From -1 to 1; 0 if the patch or the region is constant.
    double correlation;
};

// Returns the position of greatest zero-mean normalized cross-correlation; the central position
// wins a tie. Each argument is one uint8 image.
PatchMatch match_patch(const BatchView& region, const BatchView& patch);

}  // namespace quadface
