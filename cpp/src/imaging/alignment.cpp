#include "quadface/alignment.hpp"

#include <algorithm>
#include <cmath>

#include "imaging/validation.hpp"
#include "quadface/face_sampler.hpp"
#include "quadface/lighting.hpp"
#include "quadface/resampling.hpp"

namespace quadface {
namespace {

constexpr double min_eye_distance = 2;
// The head frame's extent, in eye distances from the midpoint of the eyes.
constexpr double head_half_width = 0.95, head_top = -1.0, head_bottom = 1.4;

// Formats points only if a message needs them.
struct PointList {
    std::span<const Complex> points;
};

std::ostream& operator<<(std::ostream& stream, const PointList& list) {
    const char* separator = "[";
    for (const Complex& point : list.points) {
        stream << separator << '(' << point.real() << ", " << point.imag() << ')';
        separator = ", ";
    }
    return stream << ']';
}

bool is_inside(Complex point, Shape shape, double low_margin, double high_margin) {
    return point.real() >= -low_margin && point.imag() >= -low_margin &&
           point.real() <= static_cast<double>(shape.width) + high_margin &&
           point.imag() <= static_cast<double>(shape.height) + high_margin;
}

// Returns the eyes from left to right.
std::array<Complex, 2> validate_eyes(std::span<const Complex> landmarks, Shape shape) {
    const PointList shown{landmarks.first(2)};
    std::array eyes{landmarks[0], landmarks[1]};
    require(is_inside(eyes[0], shape, 0.5, 0) && is_inside(eyes[1], shape, 0.5, 0), "the eyes ",
            shown, " lie outside the image, which is ", shape.width, " wide and ", shape.height,
            " high: give each as (x, y) in pixels");
    if (eyes[1].real() < eyes[0].real()) std::swap(eyes[0], eyes[1]);
    const Complex axis = eyes[1] - eyes[0];
    require(std::abs(axis) >= min_eye_distance, "the eyes ", shown, " are under ", min_eye_distance,
            " pixels apart: give them in pixels, not fractions");
    require(std::abs(axis.imag()) <= 2 * axis.real(), "the eyes ", shown,
            " are one above the other, so the face's orientation is ambiguous: give each as "
            "(x, y), on an upright photo");
    return eyes;
}

void crop_paper_frame(const BatchView& image, std::span<const Complex> landmarks, Shape size,
                      std::uint8_t* out) {
    const auto [left, right] = validate_eyes(landmarks, image.shape);
    const auto height = static_cast<double>(size.height), width = static_cast<double>(size.width);
    const Complex step = (right - left) / (width / 2),
                  origin = left - step * Complex(width / 4, height / 4);
    warp(image, {origin.real(), origin.imag(), step.real(), step.imag()}, size, out);
}

void crop_head_frame(const BatchView& image, std::span<const Complex> landmarks, Shape size,
                     std::uint8_t* out) {
    const Shape shape = image.shape;
    const FacePose pose =
        landmarks.size() == 2 ? fit_pose(validate_eyes(landmarks, shape)) : fit_pose(landmarks);
    const double eye_distance = std::abs(pose.axis);
    require(eye_distance >= min_eye_distance &&
                eye_distance <= 2 * static_cast<double>(std::max(shape.height, shape.width)) &&
                is_inside(pose.origin, shape, eye_distance, eye_distance),
            "the landmarks ", PointList{landmarks}, " are not those of a face in an image that is ",
            shape.width, " wide and ", shape.height, " high: give each as (x, y) in pixels");
    sample_face_patch(image, pose, {size, head_half_width, head_top, head_bottom}, out);
}

}  // namespace

Frame parse_frame(std::string_view name) {
    require(name == "paper" || name == "head", "frame must be 'paper' or 'head'");
    return name == "paper" ? Frame::paper : Frame::head;
}

void align_face(const BatchView& image, std::span<const Complex> landmarks, Shape size, Frame frame,
                std::uint8_t* out) {
    require_byte_images(image);
    limits::require_image_shape(size);
    require(image.count == 1, "there must be one image, not ", image.count);
    require(landmarks.size() == 2 || landmarks.size() == model_landmarks.size(), "there are ",
            landmarks.size(), " landmarks; expected 2 or 5");
    std::vector<std::uint8_t> crop(size.area());
    (frame == Frame::paper ? crop_paper_frame : crop_head_frame)(image, landmarks, size,
                                                                 crop.data());
    equalize({crop.data(), 1, size}, out);
}

}  // namespace quadface
