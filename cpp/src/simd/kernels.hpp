// The kernel table. target.cpp fills it once per instruction set; instruction_set.cpp selects one.
// Arguments are plain data, so that no library code is compiled for a wider set than its caller's.
#pragma once

#include <cstddef>
#include <cstdint>

#include "quadface/batch_view.hpp"
#include "quadface/lbp_options.hpp"

namespace quadface::simd {

struct ValueStatistics {
    double low, high, min_positive;  // min_positive may be a lower bound
    bool finite, integral;
};

inline constexpr std::int16_t unit_weight = 1 << 14;

// For 32 consecutive patterns: a bit for each that is its own smallest rotation, and the code of
// the first of those.
struct RotationRank {
    std::uint32_t mask, first_code;
};

// A point on the ring: the top left of the 2x2 pixels around it, and their weights row by row.
struct Neighbour {
    int row, col;
    std::int16_t weights[4];
};

// A non-owning view of an LbpPlan.
struct Ring {
    const Neighbour* neighbours;
    std::size_t points, margin;
    Mapping mapping;
    const std::uint8_t* byte_table;
    const RotationRank* rotation_ranks;
};

// Rows [top, top + rows) of an image.
struct Band {
    const void* image;
    DataType dtype;
    std::ptrdiff_t row_stride;
    std::size_t height, width, top, rows;
};

inline constexpr std::size_t lbp_padding = 512;  // elements that may be read past a padded band

// Memory for two planes of 8-byte elements.
constexpr std::size_t get_lbp_scratch_bytes(std::size_t rows, std::size_t width,
                                            std::size_t margin) {
    return 16 * ((rows + 2 * margin + 1) * (width + 2 * margin) + lbp_padding + 64);
}

struct Patch {
    const void* codes;
    DataType dtype;
    std::ptrdiff_t row_stride;
    std::size_t height, width;
};

// count_cell_row may read this many codes and offsets past the end of a row.
inline constexpr std::size_t cell_row_padding = 32;
inline constexpr std::size_t max_cell_row_width = 1024;

inline constexpr double max_exact_count = 0x1p24;
inline constexpr std::size_t chi_square_step = 32;
inline constexpr std::size_t chi_square_segment = 1024;
inline constexpr std::size_t chi_square_rows = 4;

// One segment of bins. Pointers are cache-line-aligned; `bins` is a multiple of chi_square_step.
template <class T>
struct ChiSquareTile {
    const T* probes;
    std::size_t probe_count, probe_stride;
    const T* rows;  // chi_square_segment apart
    std::size_t row_count;
    const T* weights;  // or null
    std::size_t bins;
    bool share_divisions;
};

inline constexpr std::size_t sketch_rows = 64;
inline constexpr std::size_t sketch_levels = 16;
inline constexpr int sketch_fraction_bits = 3;
inline constexpr std::size_t sketch_encode_bins = 128;

inline constexpr std::size_t cosine_group_rows = 16;

// `count` is a multiple of cosine_group_rows and `dimension` of 4. The codes of each group of rows
// are interleaved every four bytes.
struct CosineRows {
    const std::uint8_t* codes;
    const float *scales, *errors;
    std::size_t count, dimension;
};

// A row's bound is (codes . row codes - offset) * scale * row scale + max_norm * row error + error.
struct CosineProbe {
    const std::int8_t* codes;
    std::int32_t offset;
    float scale, max_norm, error;
};

struct FaceKernels;

struct Kernels {
    const char* name;
    bool has_byte_shuffle;

    ValueStatistics (*compute_value_statistics)(const void* values, DataType dtype,
                                                std::size_t size);
    void (*convert)(const void* from, DataType source_dtype, std::size_t size, void* to,
                    DataType target_dtype);
    void (*look_up)(const std::uint8_t* table, std::uint8_t* values, std::size_t size);
    void (*add_deviations)(const double* values, const double* origin, std::size_t size,
                           double* sums, double* squares);

    void (*compute_lbp_band)(const Ring& ring, const Band& band, std::byte* scratch, void* codes,
                             DataType dtype);
    // `patterns` has memory for a multiple of 64 values.
    void (*map_patterns)(const Ring& ring, std::uint32_t* patterns, std::size_t size);

    void (*count_patch)(const Patch& patch, std::size_t bins, std::uint32_t* counts);
    void (*count_cell_row)(const Patch& patch, const std::uint16_t* column_offsets,
                           std::size_t size, std::uint32_t* counts);
    void (*integrate_band)(const Patch& band, const std::uint32_t* column_to_corner,
                           std::size_t corners, std::size_t bins, std::uint32_t* line);
    void (*read_region)(const std::uint32_t* table, std::size_t corners_per_row, std::size_t bins,
                        const Rectangle* boxes, std::size_t box_count, std::uint32_t* counts);

    void (*add_chi_square_float)(const ChiSquareTile<float>& tile, double* sums);
    void (*add_chi_square_double)(const ChiSquareTile<double>& tile, double* sums);

    void (*encode_sketch)(const float* counts, std::size_t bins, const float* edges,
                          std::size_t level_stride, std::uint8_t* codes);
    void (*build_sketch_tables)(const float* probe, const float* weights, const float* edges,
                                std::size_t bins, float units, std::uint8_t* tables,
                                std::uint8_t* fractions);
    bool (*scan_sketch)(const std::uint8_t* codes, const std::uint8_t* tables,
                        const std::uint8_t* fractions, std::size_t bins, std::uint32_t max_bound,
                        std::uint32_t* bounds);

    double (*compute_dot_product)(const float* a, const float* b, std::size_t size);
    double (*quantize_values)(const float* values, std::size_t size, double gain,
                              std::int8_t* codes);
    float (*compute_cosine_bounds)(const CosineRows& rows, const CosineProbe& probe, float* bounds);

    void (*compute_weighted_sum)(const float* first, std::size_t step, const float* weights,
                                 std::size_t taps, std::size_t size, float* out);
    void (*transpose)(const float* from, std::size_t rows, std::size_t cols, float* to);
    void (*apply_gamma)(float* pixels, std::size_t size, float max_value, float gamma);
    void (*subtract_blurred)(const float* inner, const float* outer, std::size_t size, float* out);
    void (*equalize_contrast)(const float* differences, std::size_t size, float alpha, float tau,
                              float* out);

    const FaceKernels* face;
};

const Kernels& get_kernels();

}  // namespace quadface::simd
