// Crops a face to a fixed frame, from its landmarks.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "quadface/batch_view.hpp"
#include "quadface/face_pose.hpp"

namespace quadface {

// Models store these names, so a frame's geometry must never change.
// paper: the eyes are a quarter of the height from the top, and of the width from each side.
// head: from the forehead to the chin, with 5 landmarks compensating for yaw and pitch.
enum class Frame { paper, head };

// Throws std::invalid_argument for an unknown name.
Frame parse_frame(std::string_view name);

// `image` is one uint8 image. `landmarks` are the eyes, in either order, or the 5 points of
// model_landmarks. Writes `size` equalized pixels. Throws std::invalid_argument if the landmarks
// cannot be those of a face in the image.
void align_face(const BatchView& image, std::span<const Complex> landmarks, Shape size, Frame frame,
                std::uint8_t* out);

}  // namespace quadface
