// A generic face surface under weak perspective: the geometry shared by detection and cropping.
//
// Points are complex numbers x + iy. In model coordinates the eyes are at -0.5 and 0.5, and y grows
// downwards. A model point p appears in the image at
//
//     origin + axis * (p + parallax * depth(p)),
//
// so `axis` holds scale and roll, and `parallax` holds yaw (real) and pitch (imaginary).
#pragma once

#include <array>
#include <complex>
#include <span>

namespace quadface {

using Complex = std::complex<double>;

// The eyes, the nose tip and the mouth corners.
inline constexpr std::array<Complex, 5> model_landmarks{
    {{-0.5, 0}, {0.5, 0}, {0, 0.53}, {-0.416, 0.99}, {0.416, 0.99}}};

// The surface is a parabolic cylinder with a Gaussian nose, so its height towards the camera is
// separable: depth(x + iy) = compute_cylinder_depth(x) + compute_nose_depth(x) *
// compute_nose_falloff(y).
double compute_cylinder_depth(double x);
double compute_nose_depth(double x);
double compute_nose_falloff(double y);

struct FacePose {
    Complex origin, axis, parallax;

    Complex project_point(Complex model_point) const;
};

// The least-squares pose for the first 2 or all 5 of model_landmarks. Two give no parallax.
FacePose fit_pose(std::span<const Complex> landmarks);

}  // namespace quadface
