#include "quadface/face_sampler.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "imaging/validation.hpp"
#include "quadface/resampling.hpp"

namespace quadface {
namespace {

// The half-width of the region, in eye distances. It covers every frame at every roll angle.
constexpr double region_radius = 2.2;
constexpr Complex region_centre{0, 0.3};

// Returns the first index and the length of a non-empty interval within [0, side).
std::pair<std::size_t, std::size_t> clip_interval(double centre, double radius, std::size_t side) {
    const auto clip = [=](double position) {
        return static_cast<std::size_t>(std::clamp(position, 0.0, static_cast<double>(side - 1)));
    };
    return {clip(centre - radius), clip(centre + radius) - clip(centre - radius) + 1};
}

double get_pixel_centre(double begin, double end, std::size_t index, std::size_t count) {
    return begin + (end - begin) * (static_cast<double>(index) + 0.5) / static_cast<double>(count);
}

// NaN becomes 0.
float clip_position(float position, float last) {
    return position > 0 ? std::min(position, last) : 0;
}

// A copy of the region around a face, area-averaged to at most `eye_distance` pixels between the
// eyes. Points outside the region or the image take the value of the nearest edge pixel.
class FaceSampler {
public:
    // `image` is one uint8 image.
    FaceSampler(const BatchView& image, const FacePose& pose, double eye_distance);

    // Writes grid.size bilinearly interpolated values.
    void sample_grid(const FacePose& pose, const FaceGrid& grid, std::uint8_t* out) const;

private:
    Shape size_;
    Complex corner_;
    double x_scale_, y_scale_;
    std::vector<std::uint8_t> pixels_;
};

FaceSampler::FaceSampler(const BatchView& image, const FacePose& pose, double eye_distance) {
    require_byte_images(image);
    const double pose_scale = std::abs(pose.axis);
    require(image.count == 1, "there must be one image, not ", image.count);
    require(std::abs(pose.origin) + pose_scale < 1e9 && pose_scale > 0 && eye_distance > 1e-9,
            "the pose must be finite, and its axis and eye_distance must not be zero");
    const Complex centre = pose.origin + pose.axis * region_centre;
    const double radius = region_radius * pose_scale,
                 scale = std::min(1.0, eye_distance / pose_scale);
    const auto [top, height] = clip_interval(centre.imag(), radius, image.shape.height);
    const auto [left, width] = clip_interval(centre.real(), radius, image.shape.width);
    const auto scale_side = [=](std::size_t side) {
        return static_cast<std::size_t>(std::ceil(static_cast<double>(side) * scale));
    };
    size_ = {scale_side(height), scale_side(width)};
    corner_ = {static_cast<double>(left) - 0.5, static_cast<double>(top) - 0.5};
    x_scale_ = static_cast<double>(size_.width) / static_cast<double>(width);
    y_scale_ = static_cast<double>(size_.height) / static_cast<double>(height);

    BatchView region = image;
    region.data = static_cast<const std::uint8_t*>(image.row(0, top)) + left;
    region.shape = {height, width};
    // Points on the last row and column have second neighbours, of weight zero, in the padding.
    pixels_.resize(size_.area() + size_.width + 1);
    resize(region, get_full_window(region.shape), size_, pixels_.data());
}

void FaceSampler::sample_grid(const FacePose& pose, const FaceGrid& grid, std::uint8_t* out) const {
    // Maps an offset in the image to one in the copied region.
    const auto scale = [&](Complex offset) {
        return std::complex<float>(Complex(offset.real() * x_scale_, offset.imag() * y_scale_));
    };
    // FacePose::project_point, split into terms of the column and of the row.
    const auto [height, width] = grid.size;
    std::vector<std::complex<float>> column_offsets(width), nose_offsets(width);
    for (std::size_t column = 0; column < width; ++column) {
        const double x = get_pixel_centre(-grid.half_width, grid.half_width, column, width);
        column_offsets[column] = scale(pose.axis * (x + pose.parallax * compute_cylinder_depth(x)));
        nose_offsets[column] = scale(pose.axis * pose.parallax * compute_nose_depth(x));
    }
    const auto last_x = static_cast<float>(size_.width - 1),
               last_y = static_cast<float>(size_.height - 1);
    for (std::size_t row = 0; row < height; ++row) {
        const double model_y = get_pixel_centre(grid.top, grid.bottom, row, height);
        const auto nose_falloff = static_cast<float>(compute_nose_falloff(model_y));
        const std::complex<float> row_origin =
            scale(pose.origin - corner_ + pose.axis * Complex(0, model_y)) -
            std::complex(0.5f, 0.5f);
        for (std::size_t column = 0; column < width; ++column) {
            const auto point =
                row_origin + column_offsets[column] + nose_falloff * nose_offsets[column];
            const float x = clip_position(point.real(), last_x),
                        y = clip_position(point.imag(), last_y);
            // A float may round a side above 2^24 up, so the indices are clipped too.
            const std::size_t left =
                                  std::min(static_cast<std::size_t>(static_cast<std::int32_t>(x)),
                                           size_.width - 1),
                              top = std::min(static_cast<std::size_t>(static_cast<std::int32_t>(y)),
                                             size_.height - 1);
            const float dx = x - static_cast<float>(static_cast<std::int32_t>(left)),
                        dy = y - static_cast<float>(static_cast<std::int32_t>(top));
            const auto interpolate_row = [=](const std::uint8_t* pair) {
                return pair[0] * (1 - dx) + pair[1] * dx;
            };
            const std::uint8_t* corner = &pixels_[top * size_.width + left];
            const float upper = interpolate_row(corner);
            *out++ = static_cast<std::uint8_t>(
                upper + dy * (interpolate_row(corner + size_.width) - upper) + 0.5f);
        }
    }
}

}  // namespace

void sample_face_patch(const BatchView& image, const FacePose& pose, const FaceGrid& grid,
                       std::uint8_t* out) {
    limits::require_image_shape(grid.size);
    FaceSampler(image, pose, static_cast<double>(grid.size.width) / (2 * grid.half_width))
        .sample_grid(pose, grid, out);
}

}  // namespace quadface
