#include "quadface/limits.hpp"

#include <cmath>

#include "support/require.hpp"

namespace quadface {

void limits::require_result_fits(double bytes) {
    require(bytes <= static_cast<double>(max_result_bytes), "the result would take ",
            std::ceil(bytes / (1 << 30)), " GiB, which exceeds the limit of ",
            max_result_bytes >> 30, " GiB per call: use smaller batches, or fewer regions or bins");
}

void limits::require_image_shape(Shape shape) {
    require(shape.height > 0 && shape.width > 0, "an image of shape ", shape, " has no pixels");
    require(shape.height <= limits::max_pixels / shape.width, "an image of shape ", shape,
            " exceeds the limit of ", limits::max_pixels, " pixels: resize it first");
}

}  // namespace quadface
