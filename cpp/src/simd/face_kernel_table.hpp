// The kernels of the multi-scale LBP extractor and the collaborative matcher. face_target.cpp
// fills the table once per instruction set.
#pragma once

#include "simd/kernels.hpp"

namespace quadface::simd {

inline constexpr std::size_t unit_pixels = 4;
inline constexpr std::size_t unit_bins = 64;
// The 59 uniform codes, rounded up to 4. Later bins are zero, and products skip them.
inline constexpr std::size_t used_bins = 60;
inline constexpr std::size_t panel_lanes = 16;
// Bytes are at most 127, and the products in one block must sum to less than 2^15.
inline constexpr std::size_t byte_block_size = 128;

struct ByteProduct {
    const std::uint8_t* panel;  // groups of panel_lanes vectors, interleaved every four bytes
    std::size_t lanes;          // each row of the output is padded to a multiple of panel_lanes
    std::size_t bytes;
    const std::uint8_t* const* rows;
    std::size_t row_count, offset;
    float scale;
    std::size_t out_stride;
};

// The first `bytes` counts of each of side x side units.
struct CellCounts {
    const std::uint8_t* counts;
    std::size_t row_stride, unit_stride, side, bytes;
};

struct FaceKernels {
    void (*dither_and_log_transform)(const float* pixels, const float* dither, std::size_t size,
                                     float black_level, float* levels, float* logarithms);
    void (*subtract_with_offset)(float* minuend, const float* subtrahend, std::size_t size);
    void (*count_units)(const std::uint8_t* codes, std::size_t units, std::size_t skipped_units,
                        std::size_t unit_stride, std::uint8_t* counts);
    // Sums the cell's units, saturating at 255, and maps each sum through the 256-entry `table`.
    void (*pool_cell)(const CellCounts& cell, const std::uint8_t* table, std::uint8_t* out);
    void (*multiply_bytes)(const ByteProduct& product, float* out);
    // In place, row i of `columns` becomes the sum of weights[i][j] * row j over j <= i in
    // ascending order of i, or over j >= i in descending order if `is_backward`.
    void (*substitute)(const float* weights, std::size_t size, bool is_backward, float* columns,
                       std::size_t lanes);
    void (*add_row_maxima)(const float* rows, std::size_t size, const std::size_t* row_indices,
                           std::size_t count, float* sums);
};

inline const FaceKernels& get_face_kernels() { return *get_kernels().face; }

}  // namespace quadface::simd
