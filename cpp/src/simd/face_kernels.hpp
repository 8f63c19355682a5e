// The kernels declared in face_kernel_table.hpp.
#pragma once

#include "simd/face_kernel_table.hpp"
#include "simd/lighting_kernels.hpp"

namespace quadface::simd::QUADFACE_TARGET {

// Adds `dither` to grey levels, then scales the levels and their logarithms for conversion to
// uint16.
inline void dither_and_log_transform(const float* pixels, const float* dither, std::size_t size,
                                     float black_level, float* __restrict levels,
                                     float* __restrict logarithms) {
    for (std::size_t i = 0; i < size; ++i) {
        const float level = pixels[i] + dither[i];
        levels[i] = 250 * level;
        logarithms[i] = 24000 * compute_log2(level + black_level);
    }
}

inline void subtract_with_offset(float* __restrict minuend, const float* subtrahend,
                                 std::size_t size) {
    for (std::size_t i = 0; i < size; ++i) minuend[i] = minuend[i] - subtrahend[i] + 32768;
}

// Counts a square image of codes into its units, whose histograms are `unit_stride` apart.
// It omits `skipped_units` at each of the four sides.
inline void count_units(const std::uint8_t* __restrict codes, std::size_t units,
                        std::size_t skipped_units, std::size_t unit_stride,
                        std::uint8_t* __restrict counts) {
    const std::size_t width = units * unit_pixels, margin = skipped_units * unit_pixels;
    // Consecutive increments go to different units, so they do not depend on each other.
    for (std::size_t y = margin; y < width - margin; ++y)
        for (std::size_t x = 0; x < unit_pixels; x += 2) {
            const std::uint8_t* code = codes + y * width + margin + x;
            std::uint8_t* histogram =
                counts + (y / unit_pixels * units + skipped_units) * unit_stride;
            for (std::size_t unit = skipped_units; unit < units - skipped_units;
                 ++unit, code += unit_pixels, histogram += unit_stride) {
                ++histogram[code[0]];
                ++histogram[code[1]];
            }
        }
}

inline void store_table_entries(const std::uint8_t* table, Bytes counts, std::uint8_t* out) {
    if constexpr (!has_byte_shuffle) {
        store(out, counts);
        for (std::size_t i = 0; i < Bytes::size; ++i) out[i] = table[out[i]];
    } else if (Bytes::size < 64 && xsimd::all(min(counts, Bytes(63)) == counts)) {
        // Most counts are small, and need a quarter of the shuffles.
        Bytes entries = look_up_16(table, counts & Bytes(15));
        QUADFACE_UNROLL
        for (std::uint8_t part = 1; part < 4; ++part)
            entries = select(extract_high_nibbles(counts) == Bytes(part),
                             look_up_16(table + 16 * part, counts & Bytes(15)), entries);
        store(out, entries);
    } else {
        store(out, look_up_256(table, counts));
    }
}

// A Side of 0 stands for cell.side. The others unroll the loops.
template <std::size_t Side>
void pool_cell_of_side(const CellCounts cell, const std::uint8_t* table, std::uint8_t* out) {
    constexpr std::size_t vectors = unit_bins / Bytes::size;
    const std::size_t side = Side ? Side : cell.side;
    for (std::size_t first = 0; first < cell.bytes; first += unit_bins) {
        Bytes sums[vectors];
        QUADFACE_UNROLL
        for (Bytes& sum : sums) sum = Bytes(0);
        for (std::size_t y = 0; y < side; ++y)
            for (std::size_t x = 0; x < side; ++x) {
                const std::uint8_t* unit =
                    cell.counts + y * cell.row_stride + x * cell.unit_stride + first;
                QUADFACE_UNROLL
                for (std::size_t v = 0; v < vectors; ++v)
                    sums[v] = sadd(sums[v], load(unit + v * Bytes::size));
            }
        QUADFACE_UNROLL
        for (std::size_t v = 0; v < vectors; ++v)
            store_table_entries(table, sums[v], out + first + v * Bytes::size);
    }
}

inline void pool_cell(const CellCounts& cell, const std::uint8_t* table, std::uint8_t* out) {
    switch (cell.side) {
        case 2: return pool_cell_of_side<2>(cell, table, out);
        case 4: return pool_cell_of_side<4>(cell, table, out);
        case 6: return pool_cell_of_side<6>(cell, table, out);
        default: return pool_cell_of_side<0>(cell, table, out);
    }
}

template <std::size_t Vectors, std::size_t Rows>
void multiply_block(const ByteProduct& product, std::size_t lane, std::size_t first_row,
                    float* out) {
    const std::uint8_t *rows[Rows], *columns[Vectors];
    Words sums[Rows][Vectors], partial[Rows][Vectors];
    QUADFACE_UNROLL
    for (std::size_t v = 0; v < Vectors; ++v) {
        const std::size_t at = lane + v * Words::size;
        columns[v] =
            product.panel + at / panel_lanes * panel_lanes * product.bytes + at % panel_lanes * 4;
    }
    QUADFACE_UNROLL
    for (std::size_t r = 0; r < Rows; ++r) {
        rows[r] = product.rows[min_of(first_row + r, product.row_count - 1)] + product.offset;
        QUADFACE_UNROLL
        for (std::size_t v = 0; v < Vectors; ++v) sums[r][v] = partial[r][v] = Words(0);
    }
    for (std::size_t block = 0; block < product.bytes; block += byte_block_size) {
        // Rows are not contiguous, so the hardware prefetcher cannot predict them.
        if (lane == 0 && first_row + 2 * Rows <= product.row_count) QUADFACE_UNROLL
        for (std::size_t r = 0; r < Rows; ++r)
            for (std::size_t line = 0; line < byte_block_size; line += 64)
                prefetch(product.rows[first_row + Rows + r], product.offset + block + line);
        for (std::size_t first = block; first < block + byte_block_size; first += unit_bins)
            for (std::size_t i = first; i < first + used_bins; i += 4) {
                Bytes column[Vectors];
                QUADFACE_UNROLL
                for (std::size_t v = 0; v < Vectors; ++v)
                    column[v] = load(columns[v] + i * panel_lanes);
                QUADFACE_UNROLL
                for (std::size_t r = 0; r < Rows; ++r) {
                    std::int32_t packed_bytes;
                    std::memcpy(&packed_bytes, rows[r] + i, 4);
                    QUADFACE_UNROLL
                    for (std::size_t v = 0; v < Vectors; ++v)
                        partial[r][v] =
                            add_byte_products(partial[r][v], column[v], Words(packed_bytes));
                }
            }
        QUADFACE_UNROLL
        for (std::size_t r = 0; r < Rows; ++r) QUADFACE_UNROLL
        for (std::size_t v = 0; v < Vectors; ++v) carry_byte_products(partial[r][v], sums[r][v]);
    }
    QUADFACE_UNROLL
    for (std::size_t r = 0; r < Rows; ++r) QUADFACE_UNROLL
    for (std::size_t v = 0; v < Vectors; ++v)
        store(out + min_of(first_row + r, product.row_count - 1) * product.out_stride + lane +
                  v * Words::size,
              batch_cast<float>(sums[r][v] + partial[r][v]) * Floats(product.scale));
}

template <std::size_t Vectors>
void multiply_lanes(const ByteProduct& product, std::size_t lane, float* out) {
    // The largest block whose accumulators fit in registers.
    constexpr std::size_t rows = Words::size == 16 || Vectors == 1 ? 8 : 4;
    for (; lane + Vectors * Words::size <= product.lanes; lane += Vectors * Words::size)
        for (std::size_t row = 0; row < product.row_count; row += rows) {
            const std::size_t remaining = product.row_count - row;
            // Searches have 9, 13 or 45 shifts, and a pass for one row costs most of a full pass.
            if (remaining == rows + 1) multiply_block<Vectors, rows + 1>(product, lane, row++, out);
            else if (remaining == 1) multiply_block<Vectors, 1>(product, lane, row, out);
            else multiply_block<Vectors, rows>(product, lane, row, out);
        }
    if constexpr (Vectors > 1) multiply_lanes<Vectors - 1>(product, lane, out);
}

inline void multiply_bytes(const ByteProduct& product, float* out) {
    ByteProduct used = product;
    used.lanes = (product.lanes + Words::size - 1) / Words::size * Words::size;
    multiply_lanes<Words::size == 16 ? 3 : 2>(used, 0, out);
    const std::size_t end = (used.lanes + panel_lanes - 1) / panel_lanes * panel_lanes;
    for (std::size_t row = 0; row < product.row_count; ++row)
        for (std::size_t lane = used.lanes; lane < end; lane += Floats::size)
            store(out + row * product.out_stride + lane, Floats(0.0f));
}

// Solves unknowns [first, first + Rows). Each sums its terms in the order of solution, so the
// result does not depend on the block size. Step is 1 for forward and -1 for back substitution.
template <std::ptrdiff_t Step, std::ptrdiff_t Rows, std::size_t Vectors>
void substitute_block(const float* weights, std::ptrdiff_t size, std::ptrdiff_t first,
                      float* columns, std::ptrdiff_t lanes) {
    const float* const block_weights = weights + Step * first * size;
    Floats sums[Rows][Vectors];
    QUADFACE_UNROLL
    for (auto& row_sums : sums) QUADFACE_UNROLL
    for (Floats& sum : row_sums) sum = Floats(0.0f);
    const auto add_terms = [&](std::ptrdiff_t first_row, std::ptrdiff_t end_row, std::ptrdiff_t j) {
        Floats known[Vectors];
        QUADFACE_UNROLL
        for (std::size_t v = 0; v < Vectors; ++v)
            known[v] = load(columns + Step * j * lanes + v * Floats::size);
        QUADFACE_UNROLL
        for (std::ptrdiff_t r = first_row; r < end_row; ++r) QUADFACE_UNROLL
        for (std::size_t v = 0; v < Vectors; ++v)
            sums[r][v] += Floats(block_weights[Step * (r * size + j)]) * known[v];
    };
    for (std::ptrdiff_t j = 0; j < first; ++j) add_terms(0, Rows, j);
    QUADFACE_UNROLL
    for (std::ptrdiff_t r = 0; r < Rows; ++r) {
        add_terms(r, r + 1, first + r);
        QUADFACE_UNROLL
        for (std::size_t v = 0; v < Vectors; ++v)
            store(columns + Step * (first + r) * lanes + v * Floats::size, sums[r][v]);
        add_terms(r + 1, Rows, first + r);
    }
}

template <std::ptrdiff_t Step, std::size_t Vectors>
void substitute_lanes(const float* weights, std::ptrdiff_t size, float* columns,
                      std::ptrdiff_t lanes, std::ptrdiff_t lane) {
    constexpr std::ptrdiff_t rows = Floats::size == 16 ? 8 : 4, width = Vectors * Floats::size;
    for (; lane + width <= lanes; lane += width) {
        std::ptrdiff_t first = 0;
        for (; first + rows <= size; first += rows)
            substitute_block<Step, rows, Vectors>(weights, size, first, columns + lane, lanes);
        for (; first < size; ++first)
            substitute_block<Step, 1, Vectors>(weights, size, first, columns + lane, lanes);
    }
    if constexpr (Vectors > 1)
        substitute_lanes<Step, Vectors - 1>(weights, size, columns, lanes, lane);
}

inline void substitute(const float* weights, std::size_t size, bool is_backward, float* columns,
                       std::size_t lanes) {
    constexpr std::size_t vectors = Floats::size == 16 ? 3 : 2;
    const auto n = static_cast<std::ptrdiff_t>(size), stride = static_cast<std::ptrdiff_t>(lanes);
    if (is_backward)
        substitute_lanes<-1, vectors>(weights + n * n - 1, n, columns + (n - 1) * stride, stride,
                                      0);
    else substitute_lanes<1, vectors>(weights, n, columns, stride, 0);
}

// sums[i] += max over j < count of rows[row_indices[j] * size + i].
inline void add_row_maxima(const float* rows, std::size_t size, const std::size_t* row_indices,
                           std::size_t count, float* sums) {
    std::size_t i = 0;
    for (; i + Floats::size <= size; i += Floats::size) {
        Floats maximum = load(rows + row_indices[0] * size + i);
        for (std::size_t row = 1; row < count; ++row)
            maximum = max(maximum, load(rows + row_indices[row] * size + i));
        store(sums + i, load(sums + i) + maximum);
    }
    for (; i < size; ++i) {
        float maximum = rows[row_indices[0] * size + i];
        for (std::size_t row = 1; row < count; ++row)
            maximum = max_of(maximum, rows[row_indices[row] * size + i]);
        sums[i] += maximum;
    }
}

}  // namespace quadface::simd::QUADFACE_TARGET
