#include "imaging/validation.hpp"

#include "simd/values.hpp"

namespace quadface {

void require_byte_images(const BatchView& images) {
    require_images(images);
    require(images.dtype == DataType::uint8, "pixels must be uint8");
}

void require_images(const BatchView& images) {
    limits::require_image_shape(images.shape);
    if (images.dtype == DataType::uint8 || images.dtype == DataType::uint16) return;
    require(images.dtype == DataType::float32 || images.dtype == DataType::float64,
            "pixels must be uint8, uint16, float32 or float64");
    // Half the type's range, so that the difference of two pixels is finite too.
    const double largest = images.dtype == DataType::float32 ? 1e38 : 1e307;
    for (std::size_t i = 0; i < images.count; ++i) {
        const simd::ValueStatistics values = compute_value_statistics(images, i);
        require(values.finite, "images must not contain NaN or infinity, but image ", i, " does");
        require(values.low >= -largest && values.high <= largest, "images must stay within +-",
                largest);
    }
}

}  // namespace quadface
