// Compiled once per instruction set. Every symbol is in that set's own namespace, so the linker
// cannot resolve a call to a copy that uses unsupported instructions.
#include "simd/chi_square_kernels.hpp"
#include "simd/cosine_kernels.hpp"
#include "simd/filter_kernels.hpp"
#include "simd/histogram_kernels.hpp"
#include "simd/lbp_kernels.hpp"
#include "simd/lighting_kernels.hpp"
#include "simd/sketch_kernels.hpp"

namespace quadface::simd::QUADFACE_TARGET {

extern const FaceKernels face_table;
extern const Kernels table;
constinit const Kernels table{
    .name = QUADFACE_TARGET_NAME,
    .has_byte_shuffle = has_byte_shuffle,
    .compute_value_statistics = compute_value_statistics,
    .convert = convert,
    .look_up = look_up,
    .add_deviations = add_deviations,
    .compute_lbp_band = compute_lbp_band,
    .map_patterns = map_patterns,
    .count_patch = count_patch,
    .count_cell_row = count_cell_row,
    .integrate_band = integrate_band,
    .read_region = read_region,
    .add_chi_square_float = chi_square<float>,
    .add_chi_square_double = chi_square<double>,
    .encode_sketch = encode_sketch,
    .build_sketch_tables = build_sketch_tables,
    .scan_sketch = scan_sketch,
    .compute_dot_product = compute_dot_product,
    .quantize_values = quantize_values,
    .compute_cosine_bounds = compute_cosine_bounds,
    .compute_weighted_sum = compute_weighted_sum,
    .transpose = transpose,
    .apply_gamma = apply_gamma,
    .subtract_blurred = subtract_blurred,
    .equalize_contrast = equalize_contrast,
    .face = &face_table,
};

}  // namespace quadface::simd::QUADFACE_TARGET
