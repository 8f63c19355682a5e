// Compiled once per instruction set, like target.cpp.
#include "simd/face_kernels.hpp"

namespace quadface::simd::QUADFACE_TARGET {

extern const FaceKernels face_table;
constinit const FaceKernels face_table{
    .dither_and_log_transform = dither_and_log_transform,
    .subtract_with_offset = subtract_with_offset,
    .count_units = count_units,
    .pool_cell = pool_cell,
    .multiply_bytes = multiply_bytes,
    .substitute = substitute,
    .add_row_maxima = add_row_maxima,
};

}  // namespace quadface::simd::QUADFACE_TARGET
