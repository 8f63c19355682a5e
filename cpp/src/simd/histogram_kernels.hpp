// Counting codes, and the running sums of an integral histogram.
#pragma once

#include "simd/value_kernels.hpp"

namespace quadface::simd::QUADFACE_TARGET {

template <class Function>
void visit_code_type(DataType dtype, Function function) {
    if (dtype == DataType::uint8) function(std::uint8_t{});
    else if (dtype == DataType::uint16) function(std::uint16_t{});
    else function(std::uint32_t{});
}

template <class T>
const T* get_row(const Patch& patch, std::size_t y) {
    return reinterpret_cast<const T*>(static_cast<const std::byte*>(patch.codes) +
                                      static_cast<std::ptrdiff_t>(y) * patch.row_stride);
}

// Adjacent codes are often equal, and increments of one bin form a dependency chain. Several copies
// of the histogram break the chain.
template <std::size_t Copies, std::size_t Stride, class T>
void count_into(const Patch patch, std::uint32_t* __restrict counts) {
    for (std::size_t y = 0; y < patch.height; ++y) {
        const T* __restrict row = get_row<T>(patch, y);
        std::size_t x = 0;
        for (; x + 8 <= patch.width; x += 8)
            for (std::size_t i = 0; i < 8; ++i) ++counts[i % Copies * Stride + row[x + i]];
        for (; x < patch.width; ++x) ++counts[row[x]];
    }
}

template <std::size_t Stride>
void count_in_copies(const Patch& patch, std::size_t bins, std::uint32_t* counts) {
    alignas(64) std::uint32_t copies[4 * Stride] = {};
    count_into<4, Stride, std::uint8_t>(patch, copies);
    for (std::size_t bin = 0; bin < bins; ++bin)
        counts[bin] += copies[bin] + copies[Stride + bin] + copies[2 * Stride + bin] +
                       copies[3 * Stride + bin];
}

inline void count_patch(const Patch& patch, std::size_t bins, std::uint32_t* counts) {
    if (patch.dtype == DataType::uint8 && bins <= 256 && patch.height * patch.width >= 4 * bins)
        return bins <= 64 ? count_in_copies<64>(patch, bins, counts)
                          : count_in_copies<256>(patch, bins, counts);
    visit_code_type(patch.dtype, [&]<class T>(T) { count_into<1, 0, T>(patch, counts); });
}

// Counts the uint8 codes of adjacent cells in one pass: column x counts from column_offsets[x].
// Consecutive increments are an eighth of a row apart, so they rarely depend on each other.
// Meanwhile the `size` counts after these are prefetched, because the output is larger than the
// image.
inline void count_cell_row(const Patch& patch, const std::uint16_t* __restrict column_offsets,
                           std::size_t size, std::uint32_t* __restrict counts) {
    const std::size_t width = patch.width, step = width / 8;
    // A multiple of the vector size needs no remainder loop.
    const std::size_t padded_width =
        (width + cell_row_padding - 1) / cell_row_padding * cell_row_padding;
    const std::size_t bytes = size * sizeof *counts, bytes_per_row = bytes / patch.height;
    for (std::size_t y = 0, prefetched = 0; y < patch.height; ++y) {
        for (; prefetched < (y + 1) * bytes_per_row; prefetched += 64)
            prefetch(counts, bytes + prefetched);
        const auto* row = get_row<std::uint8_t>(patch, y);
        alignas(64) std::uint16_t indices[max_cell_row_width];
        for (std::size_t x = 0; x < padded_width; ++x)
            indices[x] = static_cast<std::uint16_t>(column_offsets[x] + row[x]);
        for (const std::uint16_t* at = indices; at < indices + step; ++at) {
            QUADFACE_UNROLL
            for (std::size_t i = 0; i < 8; ++i) ++counts[at[i * step]];
        }
        for (std::size_t x = 8 * step; x < width; ++x) ++counts[indices[x]];
    }
}

// Calls `step` for each vector of bins. The last vector overlaps the previous one, so `step` must
// be idempotent.
template <class Step>
void for_each_bin_vector(std::size_t bins, Step step) {
    constexpr std::size_t lanes = Vector<std::uint32_t>::size;
    if (bins < lanes) {
        for (std::size_t bin = 0; bin < bins; ++bin)
            step([bin](const std::uint32_t* at) { return at[bin]; },
                 [bin](std::uint32_t* at, std::uint32_t sum) { at[bin] = sum; });
        return;
    }
    for (std::size_t next = 0; next < bins; next += lanes) {
        const std::size_t bin = min_of(next, bins - lanes);
        step([bin](const std::uint32_t* at) { return load(at + bin); },
             [bin](std::uint32_t* at, Vector<std::uint32_t> sums) { store(at + bin, sums); });
    }
}

// Fills one line of corners from the band of codes above it and the previous line.
inline void integrate_band(const Patch& band, const std::uint32_t* column_to_corner,
                           std::size_t corners, std::size_t bins, std::uint32_t* line) {
    const std::size_t size = corners * bins;
    std::memset(line, 0, size * sizeof *line);
    visit_code_type(band.dtype, [=]<class T>(T) {
        for (std::size_t y = 0; y < band.height; ++y) {
            const T* row = get_row<T>(band, y);
            for (std::size_t x = 0; x < band.width; ++x)
                ++line[column_to_corner[x] * bins + row[x]];
        }
    });
    for (std::size_t corner = 1; corner < corners; ++corner) {
        std::uint32_t* __restrict here = line + corner * bins;
        const std::uint32_t* __restrict left = here - bins;
        for (std::size_t bin = 0; bin < bins; ++bin) here[bin] += left[bin];
    }
    const std::uint32_t* above = line - size;
    for (std::size_t i = 0; i < size; ++i) line[i] += above[i];
}

inline void read_region(const std::uint32_t* table, std::size_t corners_per_row, std::size_t bins,
                        const Rectangle* boxes, std::size_t box_count, std::uint32_t* counts) {
    const auto corner = [=](std::size_t y, std::size_t x) {
        return table + (y * corners_per_row + x) * bins;
    };
    for_each_bin_vector(bins, [=](auto read, auto write) {
        const auto sum_rectangle = [&](const Rectangle& box) {
            return read(corner(box.bottom, box.right)) - read(corner(box.bottom, box.left)) -
                   read(corner(box.top, box.right)) + read(corner(box.top, box.left));
        };
        auto sum = sum_rectangle(boxes[0]);
        for (std::size_t i = 1; i < box_count; ++i) sum += sum_rectangle(boxes[i]);
        write(counts, sum);
    });
}

}  // namespace quadface::simd::QUADFACE_TARGET
