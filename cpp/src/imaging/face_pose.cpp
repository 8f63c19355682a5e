#include "quadface/face_pose.hpp"

#include <algorithm>
#include <cmath>

#include "support/require.hpp"

namespace quadface {
namespace {

constexpr double curvature = 0.66;
constexpr double nose_height = 0.3, nose_sigma_x = 0.22, nose_sigma_y = 0.3;
// A larger parallax would fold the surface over itself.
constexpr double max_parallax = 0.5;

using LandmarkVector = std::array<Complex, model_landmarks.size()>;

double compute_gaussian(double offset, double sigma) {
    return std::exp(-(offset / sigma) * (offset / sigma) / 2);
}

double compute_depth(Complex point) {
    return compute_cylinder_depth(point.real()) +
           compute_nose_depth(point.real()) * compute_nose_falloff(point.imag());
}

Complex clip_parallax(Complex parallax) {
    return parallax / std::max(1.0, std::abs(parallax) / max_parallax);
}

// Subtracts from `values` their projection on `basis`, and returns its coefficient.
Complex remove_projection(LandmarkVector& values, const LandmarkVector& basis) {
    Complex product = 0;
    double norm = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
        product += std::conj(basis[i]) * values[i];
        norm += std::norm(basis[i]);
    }
    for (std::size_t i = 0; i < values.size(); ++i) values[i] -= product / norm * basis[i];
    return product / norm;
}

}  // namespace

double compute_cylinder_depth(double x) { return curvature * (0.25 - x * x); }

double compute_nose_depth(double x) { return nose_height * compute_gaussian(x, nose_sigma_x); }

double compute_nose_falloff(double y) {
    return compute_gaussian(y - model_landmarks[2].imag(), nose_sigma_y);
}

Complex FacePose::project_point(Complex model_point) const {
    return origin + axis * (model_point + parallax * compute_depth(model_point));
}

FacePose fit_pose(std::span<const Complex> landmarks) {
    require(landmarks.size() == 2 || landmarks.size() == model_landmarks.size(), "there are ",
            landmarks.size(), " landmarks; expected 2 or 5");
    if (landmarks.size() == 2)
        return {(landmarks[0] + landmarks[1]) / 2.0, landmarks[1] - landmarks[0], 0};

    // Gram-Schmidt on the design matrix [1, p, depth(p)], then back substitution.
    LandmarkVector ones, points = model_landmarks, depths, targets;
    ones.fill(1);
    std::ranges::transform(points, depths.begin(), compute_depth);
    std::ranges::copy(landmarks, targets.begin());
    const Complex mean_point = remove_projection(points, ones),
                  mean_depth = remove_projection(depths, ones),
                  mean_target = remove_projection(targets, ones),
                  depth_slope = remove_projection(depths, points),
                  target_slope = remove_projection(targets, points),
                  offset = remove_projection(targets, depths),
                  axis = target_slope - offset * depth_slope;
    return {mean_target - axis * mean_point - offset * mean_depth, axis,
            axis == 0.0 ? 0 : clip_parallax(offset / axis)};
}

}  // namespace quadface
