// A bit is 1 where sum of w (neighbour - centre) >= 0, over the 2x2 pixels around a ring point.
//
// A band of rows is padded with its edge pixels and processed as one row, in which each neighbour
// has a fixed offset. Codes in the padding are discarded afterwards, so there is no border case and
// no remainder loop.
#pragma once

#include "simd/mapping_kernels.hpp"

namespace quadface::simd::QUADFACE_TARGET {

inline constexpr std::size_t lbp_unroll = 4;

struct PaddedBand {
    std::size_t stride, size, first_centre, centres;

    PaddedBand(const Ring& ring, const Band& band)
        : stride(band.width + 2 * ring.margin),
          size((band.rows + 2 * ring.margin) * stride),
          first_centre(ring.margin * stride + ring.margin),
          centres((band.rows - 1) * stride + band.width) {}

    std::ptrdiff_t offset(const Neighbour& point) const {
        return point.row * static_cast<std::ptrdiff_t>(stride) + point.col;
    }
};

// Faster than memcpy on the short rows of a face.
inline void copy_bytes(const void* source, std::size_t size, void* target) {
    const auto* from = static_cast<const std::uint8_t*>(source);
    auto* to = static_cast<std::uint8_t*>(target);
    if (size < Bytes::size) return void(std::memcpy(to, from, size));
    for (std::size_t i = 0; i + Bytes::size < size; i += Bytes::size) store(to + i, load(from + i));
    store(to + size - Bytes::size, load(from + size - Bytes::size));
}

template <class T>
void pad_band(const Ring& ring, const Band& band, const PaddedBand& padded, T* out) {
    const std::size_t margin = ring.margin, width = band.width;
    for (std::size_t y = band.top; y < band.top + band.rows + 2 * margin;
         ++y, out += padded.stride) {
        const auto source =
            static_cast<std::ptrdiff_t>(min_of(max_of(y, margin) - margin, band.height - 1));
        const auto* row = reinterpret_cast<const T*>(static_cast<const std::byte*>(band.image) +
                                                     source * band.row_stride);
        // Vector stores overrun the margin; the following writes overwrite the excess.
        for (std::size_t x = 0; x < margin; x += Vector<T>::size) store(out + x, Vector<T>(row[0]));
        copy_bytes(row, width * sizeof(T), out + margin);
        for (std::size_t x = 0; x < margin; x += Vector<T>::size)
            store(out + margin + width + x, Vector<T>(row[width - 1]));
    }
    std::memset(out, 0, (padded.stride + lbp_padding) * sizeof(T));
}

inline bool is_pixel_aligned(const Neighbour& point) {
    return (point.weights[1] | point.weights[2] | point.weights[3]) == 0;
}

// test(point) gives a function from (where, centres) to the lanes in which that point's bit is 1.
template <class T, class Pattern, class Test>
void collect_bits(const Ring& ring, const PaddedBand& padded, const T* pixels, Pattern* patterns,
                  Test test) {
    constexpr std::size_t lanes = Vector<T>::size;
    for (std::size_t i = 0; i < padded.centres; i += lbp_unroll * lanes) {
        const T* at = pixels + padded.first_centre + i;
        Vector<T> centres[lbp_unroll];
        Vector<Pattern> bits[lbp_unroll];
        QUADFACE_UNROLL
        for (std::size_t u = 0; u < lbp_unroll; ++u) {
            centres[u] = load(at + u * lanes);
            bits[u] = Vector<Pattern>(0);
        }
        for (std::size_t point = ring.points; point-- > 0;) {
            const T* corner = at + padded.offset(ring.neighbours[point]);
            test(ring.neighbours[point], [&](auto is_set) {
                QUADFACE_UNROLL
                for (std::size_t u = 0; u < lbp_unroll; ++u)
                    bits[u] =
                        incr_if(bits[u] + bits[u],
                                batch_bool_cast<Pattern>(is_set(corner + u * lanes, centres[u])));
            });
        }
        QUADFACE_UNROLL
        for (std::size_t u = 0; u < lbp_unroll; ++u) store(patterns + i + u * lanes, bits[u]);
    }
}

template <class T, class Pattern>
void compare_pixels(const Ring& ring, const PaddedBand& padded, const T* pixels,
                    Pattern* patterns) {
    collect_bits(ring, padded, pixels, patterns, [](const Neighbour&, auto apply) {
        apply([](const T* corner, Vector<T> centre) {
            return is_greater_equal(load(corner), centre);
        });
    });
}

// Packs each pixel in the high half of a word and its right neighbour in the low half, both offset
// to the signed range. One pairwise multiply-add then weights a row of the 2x2 exactly.
template <class T>
void pack_pixel_pairs(const T* __restrict pixels, std::size_t size,
                      std::int32_t* __restrict pairs) {
    for (std::size_t i = 0; i < size; ++i)
        pairs[i] = static_cast<std::int32_t>((std::uint32_t{pixels[i]} << 16 | pixels[i + 1]) ^
                                             0x80008000u);
}

inline void interpolate_pairs(const Ring& ring, const PaddedBand& padded, const std::int32_t* pairs,
                              std::int32_t* patterns) {
    const std::size_t stride = padded.stride;
    collect_bits(ring, padded, pairs, patterns, [stride](const Neighbour& point, auto apply) {
        if (is_pixel_aligned(point))
            return apply([](const std::int32_t* corner, Words centre) {
                return (load(corner) | Words(0xffff)) > (centre & Words(~0xffff));
            });
        const std::int16_t* w = point.weights;
        const Words upper(w[0] << 16 | w[1]), lower(w[2] << 16 | w[3]),
            total((w[0] + w[1] + w[2] + w[3]) << 16);
        apply([&](const std::int32_t* corner, Words centre) {
            return multiply_add_pairs(load(corner), upper) +
                       multiply_add_pairs(load(corner + stride), lower) >=
                   multiply_add_pairs(centre, total);
        });
    });
}

template <class T>
void interpolate_floats(const Ring& ring, const PaddedBand& padded, const T* pixels,
                        SignedOfSize<T>* patterns) {
    const std::size_t stride = padded.stride;
    collect_bits(ring, padded, pixels, patterns, [stride](const Neighbour& point, auto apply) {
        if (is_pixel_aligned(point))
            return apply([](const T* corner, Vector<T> centre) { return load(corner) >= centre; });
        const auto weight = [&](int tap) {
            return Vector<T>(static_cast<T>(point.weights[tap]) / unit_weight);
        };
        const Vector<T> w0 = weight(0), w1 = weight(1), w2 = weight(2), w3 = weight(3);
        // Diagonals are added first, so that rounding is invariant to rotation and mirroring.
        apply([&](const T* corner, Vector<T> centre) {
            return (w0 * (load(corner) - centre) + w3 * (load(corner + stride + 1) - centre)) +
                       (w1 * (load(corner + 1) - centre) + w2 * (load(corner + stride) - centre)) >=
                   Vector<T>(0);
        });
    });
}

// The circle of 8 points at radius 1, on bytes. A diagonal point has equal weights on its two side
// pixels and 2^13 on its corner, so its test reduces to floor(side * sides / 2^13) + corner >= 0 on
// differences, which is exact in 16-bit lanes.
inline bool is_unit_circle(const Ring& ring) {
    return ring.points == 8 && ring.margin == 1 &&
           ring.neighbours[1].weights[1] == unit_weight / 2 && is_pixel_aligned(ring.neighbours[0]);
}

inline void compute_unit_circle_patterns(const Ring& ring, const PaddedBand& padded,
                                         const std::uint8_t* __restrict pixels,
                                         std::uint8_t* __restrict patterns) {
    using Halves = Vector<std::int16_t>;
    const int side_weight = ring.neighbours[1].weights[0];
    const std::size_t stride = padded.stride, size = padded.centres;
    for (std::size_t i = 0; i < size; i += Bytes::size) {
        const std::uint8_t* at = pixels + i;
        // Lane n of columns[y][x] is the pixel at (y, 2 n + x): no shuffle is needed to widen
        // bytes.
        Halves columns[3][4];
        QUADFACE_UNROLL
        for (std::size_t y = 0; y < 3; ++y) {
            QUADFACE_UNROLL
            for (std::size_t x = 0; x < 4; x += 2) {
                const auto pairs = bitwise_cast<std::uint16_t>(load(at + y * stride + x));
                columns[y][x] = bitwise_cast<std::int16_t>(pairs) & Halves(255);
                columns[y][x + 1] = bitwise_cast<std::int16_t>(pairs >> 8);
            }
        }
        // A comparison gives -1 for a clear bit, so these sums are subtracted from all ones.
        Halves clear_bits[2];
        QUADFACE_UNROLL
        for (std::size_t x = 0; x < 2; ++x) {
            const Halves centre = columns[1][x + 1], east = columns[1][x + 2] - centre,
                         north = columns[0][x + 1] - centre, west = columns[1][x] - centre,
                         south = columns[2][x + 1] - centre;
            const auto test_diagonal = [&](Halves sides, Halves corner) {
                return xsimd::bitwise_cast(scale_by_weight(sides, side_weight) + corner < centre);
            };
            Halves bits = test_diagonal(south + east, columns[2][x + 2]);
            bits = (bits << 2) + test_diagonal(west + south, columns[2][x]);
            bits = (bits << 2) + test_diagonal(north + west, columns[0][x]);
            clear_bits[x] = (bits << 2) + test_diagonal(east + north, columns[0][x + 2]);
        }
        const Bytes diagonals =
            bitwise_cast<std::uint8_t>(Halves(0x5555) + clear_bits[0] + (clear_bits[1] << 8));
        const Bytes centres = load(at + stride + 1);
        const auto test_side = [&](std::size_t offset, std::uint8_t bit) {
            return xsimd::bitwise_cast(is_greater_equal(load(at + offset), centres)) & Bytes(bit);
        };
        store(patterns + i, (diagonals + diagonals) | test_side(stride + 2, 1) | test_side(1, 4) |
                                test_side(stride, 16) | test_side(2 * stride + 1, 64));
    }
}

// `scratch` is an unused plane, for converting the element width.
template <class Pattern>
void write_codes(const Ring& ring, const Band& band, const PaddedBand& padded, Pattern* patterns,
                 void* scratch, void* out, DataType dtype) {
    const std::size_t size = (padded.centres + Bytes::size - 1) / Bytes::size * Bytes::size;
    void* codes = patterns;
    if (ring.points <= 8) {
        if constexpr (sizeof(Pattern) > 1)
            convert_values(patterns, size, static_cast<std::uint8_t*>(codes = scratch));
        if (ring.mapping != Mapping::none)
            look_up(ring.byte_table, static_cast<std::uint8_t*>(codes), size);
    } else if constexpr (sizeof(Pattern) >= 4) {
        if constexpr (sizeof(Pattern) == 8) {
            convert_values(patterns, size, static_cast<std::uint32_t*>(codes = scratch));
            scratch = patterns;
        }
        map_patterns(ring, static_cast<std::uint32_t*>(codes), size);
        convert(codes, DataType::uint32, size, scratch, dtype);
        codes = scratch;
    }
    const std::size_t bytes = dtype == DataType::uint8 ? 1 : dtype == DataType::uint16 ? 2 : 4;
    for (std::size_t y = 0; y < band.rows; ++y)
        copy_bytes(static_cast<std::byte*>(codes) + y * padded.stride * bytes, band.width * bytes,
                   static_cast<std::byte*>(out) + y * band.width * bytes);
}

template <class T>
void compute_band_codes(const Ring& ring, const Band& band, std::byte* scratch, void* out,
                        DataType dtype) {
    const PaddedBand padded(ring, band);
    const std::size_t readable = padded.size + padded.stride + lbp_padding;
    auto* pixels = reinterpret_cast<T*>(scratch);
    std::byte* second_plane = scratch + (readable * 8 + 63) / 64 * 64;
    pad_band(ring, band, padded, pixels);

    if constexpr (std::is_floating_point_v<T>) {
        auto* patterns = reinterpret_cast<SignedOfSize<T>*>(second_plane);
        interpolate_floats(ring, padded, pixels, patterns);
        std::memset(patterns + padded.centres, 0, Bytes::size * sizeof *patterns);
        write_codes(ring, band, padded, patterns, scratch, out, dtype);
    } else {
        if constexpr (sizeof(T) == 1)
            if (is_unit_circle(ring)) {
                compute_unit_circle_patterns(ring, padded, pixels,
                                             reinterpret_cast<T*>(second_plane));
                return write_codes(ring, band, padded, reinterpret_cast<T*>(second_plane), scratch,
                                   out, dtype);
            }
        bool direct = ring.points <= 8;
        for (std::size_t point = 0; point < ring.points; ++point)
            direct = direct && is_pixel_aligned(ring.neighbours[point]);
        if (direct) {
            compare_pixels(ring, padded, pixels, reinterpret_cast<T*>(second_plane));
            return write_codes(ring, band, padded, reinterpret_cast<T*>(second_plane), scratch, out,
                               dtype);
        }
        auto *pairs = reinterpret_cast<std::int32_t*>(second_plane),
             *patterns = reinterpret_cast<std::int32_t*>(scratch);
        pack_pixel_pairs(pixels, readable - 1, pairs);
        interpolate_pairs(ring, padded, pairs, patterns);
        write_codes(ring, band, padded, patterns, pairs, out, dtype);
    }
}

inline void compute_lbp_band(const Ring& ring, const Band& band, std::byte* scratch, void* out,
                             DataType dtype) {
    switch (band.dtype) {
        case DataType::uint8:
            return compute_band_codes<std::uint8_t>(ring, band, scratch, out, dtype);
        case DataType::uint16:
            return compute_band_codes<std::uint16_t>(ring, band, scratch, out, dtype);
        case DataType::float32: return compute_band_codes<float>(ring, band, scratch, out, dtype);
        default: return compute_band_codes<double>(ring, band, scratch, out, dtype);
    }
}

}  // namespace quadface::simd::QUADFACE_TARGET
