// The sampling geometry and code mapping of an LBP operator.
#pragma once

namespace quadface {

// square: the 8 points of a 3x3 ring at an integer radius. circle: bilinear interpolation.
enum class Sampling { square, circle };

// none: the bit pattern. u2: uniform patterns. ri: rotation-invariant. riu2: both.
enum class Mapping { none, u2, ri, riu2 };

}  // namespace quadface
