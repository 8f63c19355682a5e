// Samples a rectangle of the face surface from an image, without aliasing.
#pragma once

#include <cstdint>

#include "quadface/batch_view.hpp"
#include "quadface/face_pose.hpp"

namespace quadface {

// The pixel centres of an image of `size` that covers this rectangle of model coordinates.
struct FaceGrid {
    Shape size;
    double half_width, top, bottom;
};

// `image` is one uint8 image. Writes grid.size values, sampled at the grid's own resolution.
void sample_face_patch(const BatchView& image, const FacePose& pose, const FaceGrid& grid,
                       std::uint8_t* out);

}  // namespace quadface
