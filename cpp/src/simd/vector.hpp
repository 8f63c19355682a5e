// The only file that uses xsimd or intrinsics. It adds the operations that xsimd lacks or does
// slowly.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

// GCC 12 warns about the deliberately undefined registers in its own AVX-512 headers.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#include <xsimd/xsimd.hpp>
#pragma GCC diagnostic pop
#else
#include <xsimd/xsimd.hpp>
#endif

// For short loops over accumulators, which stay in registers only if the loop is unrolled early.
#if defined(__GNUC__)
#define QUADFACE_UNROLL _Pragma("GCC unroll 16")
#else
#define QUADFACE_UNROLL
#endif

static_assert(XSIMD_VERSION_MAJOR >= 14, "quadface needs xsimd 14 or later");

namespace quadface::simd::QUADFACE_TARGET {

#if defined(QUADFACE_TARGET_avx512)
using Architecture = xsimd::avx512bw;
#elif defined(QUADFACE_TARGET_avx2)
using Architecture = xsimd::avx2;
#elif defined(QUADFACE_TARGET_sse2)
using Architecture = xsimd::sse2;
#elif defined(QUADFACE_TARGET_neon)
using Architecture = xsimd::neon64;
#endif

template <class T>
using Vector = xsimd::batch<T, Architecture>;
using Bytes = Vector<std::uint8_t>;
using Words = Vector<std::int32_t>;
using Floats = Vector<float>;

using xsimd::abs, xsimd::batch_bool_cast, xsimd::batch_cast, xsimd::bitwise_cast, xsimd::incr_if,
    xsimd::max, xsimd::min, xsimd::reduce_add, xsimd::sadd, xsimd::select;

template <class T>
Vector<T> load(const T* from) {
    return Vector<T>::load_unaligned(from);
}

template <class T>
void store(T* to, Vector<T> values) {
    values.store_unaligned(to);
}

template <class T>
constexpr T min_of(T a, T b) {
    return b < a ? b : a;
}

template <class T>
constexpr T max_of(T a, T b) {
    return a < b ? b : a;
}

inline void transpose_square(Floats* rows) {
#if defined(QUADFACE_TARGET_avx512)
    // Four perfect shuffles of the 16 rows.
    const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    QUADFACE_UNROLL
    for (int round = 0; round < 4; ++round) {
        Floats mixed[16];
        QUADFACE_UNROLL
        for (int i = 0; i < 8; ++i) {
            mixed[2 * i] = _mm512_permutex2var_ps(rows[i], low, rows[i + 8]);
            mixed[2 * i + 1] = _mm512_permutex2var_ps(rows[i], high, rows[i + 8]);
        }
        QUADFACE_UNROLL
        for (int i = 0; i < 16; ++i) rows[i] = mixed[i];
    }
#else
    xsimd::transpose(rows, rows + Floats::size);
#endif
}

// Zero-extends Words::size bytes to one per lane.
inline Words load_widened(const std::uint8_t* bytes) {
#if defined(QUADFACE_TARGET_avx512)
    return _mm512_cvtepu8_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes)));
#elif defined(QUADFACE_TARGET_avx2)
    return _mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(bytes)));
#else
    return Words(bytes[0], bytes[1], bytes[2], bytes[3]);
#endif
}

inline void prefetch([[maybe_unused]] const void* base, [[maybe_unused]] std::size_t bytes_ahead) {
#if defined(__GNUC__)
    __builtin_prefetch(
        reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(base) + bytes_ahead));
#endif
}

template <class T>
auto is_greater_equal(Vector<T> a, Vector<T> b) {
#if !defined(QUADFACE_TARGET_avx512) && !defined(QUADFACE_TARGET_neon)
    if constexpr (std::is_unsigned_v<T>) return max(a, b) == a;
    else
#endif
        return a >= b;
}

// xsimd divides NEON floats by a refined reciprocal estimate, which is not correctly rounded.
template <class T>
Vector<T> divide(Vector<T> a, Vector<T> b) {
#if defined(QUADFACE_TARGET_neon)
    if constexpr (std::is_same_v<T, float>) return vdivq_f32(a, b);
    else
#endif
        return a / b;
}

// Each lane holds two signed 16-bit halves; returns a.low * b.low + a.high * b.high.
inline Words multiply_add_pairs(Words a, Words b) {
#if defined(QUADFACE_TARGET_avx512)
    return _mm512_madd_epi16(a, b);
#elif defined(QUADFACE_TARGET_avx2)
    return _mm256_madd_epi16(a, b);
#elif defined(QUADFACE_TARGET_sse2)
    return _mm_madd_epi16(a, b);
#else
    const int16x8_t x = vreinterpretq_s16_s32(a), y = vreinterpretq_s16_s32(b);
    return vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
#endif
}

// floor(values * weight / 2^13), for |values| < 512 and 0 <= weight < 4096.
inline Vector<std::int16_t> scale_by_weight(Vector<std::int16_t> values, int weight) {
    const auto broadcast = [](int factor) {
        return Vector<std::int16_t>(static_cast<std::int16_t>(factor));
    };
#if defined(QUADFACE_TARGET_avx2)
    return _mm256_mulhi_epi16(values, broadcast(8 * weight));
#else
    return (values * broadcast(weight / 64) + (values * broadcast(weight % 64) >> 6)) >> 7;
#endif
}

// Adds the four byte products of each lane to `partial`. On AVX2 a lane holds two 16-bit sums,
// which carry_byte_products must flush before they overflow.
inline Words add_byte_products(Words partial, Bytes a, Words b) {
#if defined(QUADFACE_TARGET_avx512)
    return _mm512_dpbusd_epi32(partial, a, b);
#elif defined(QUADFACE_TARGET_avx2)
    return _mm256_add_epi16(partial, _mm256_maddubs_epi16(a, b));
#elif defined(QUADFACE_TARGET_sse2)
    const Words x = bitwise_cast<std::int32_t>(a), even(0xff00ff);
    return partial + multiply_add_pairs(x & even, b & even) +
           multiply_add_pairs(_mm_srli_epi16(x, 8), _mm_srli_epi16(b, 8));
#else
    const uint8x16_t y = vreinterpretq_u8_s32(b);
    const uint16x8_t pairs =
        vpaddq_u16(vmull_u8(vget_low_u8(a), vget_low_u8(y)), vmull_high_u8(a, y));
    return vpadalq_s16(partial, vreinterpretq_s16_u16(pairs));
#endif
}

// Adds the four products of unsigned `a` and signed `b` in each lane. |b| is at most 63.
inline Words add_signed_byte_products(Words sums, Bytes a, Words b) {
#if defined(QUADFACE_TARGET_avx512)
    return _mm512_dpbusd_epi32(sums, a, b);
#elif defined(QUADFACE_TARGET_avx2)
    return sums + multiply_add_pairs(_mm256_maddubs_epi16(a, b), Words(0x10001));
#else
    const auto x = bitwise_cast<std::uint16_t>(a);
    const auto y = bitwise_cast<std::int16_t>(b);
    const auto to_words = [](auto halves) { return bitwise_cast<std::int32_t>(halves); };
    return sums + multiply_add_pairs(to_words(x << 8 >> 8), to_words(y << 8 >> 8)) +
           multiply_add_pairs(to_words(x >> 8), to_words(y >> 8));
#endif
}

inline void carry_byte_products([[maybe_unused]] Words& partial, [[maybe_unused]] Words& sums) {
#if defined(QUADFACE_TARGET_avx2)
    sums += multiply_add_pairs(partial, Words(0x10001));
    partial = Words(0);
#endif
}

#if defined(QUADFACE_TARGET_sse2)
inline constexpr bool has_byte_shuffle = false;
#else
inline constexpr bool has_byte_shuffle = true;
#endif

// table[index] for indices below 16.
inline Bytes look_up_16(const std::uint8_t* table, Bytes indices) {
#if defined(QUADFACE_TARGET_avx512)
    return _mm512_shuffle_epi8(
        _mm512_broadcast_i32x4(_mm_loadu_si128(reinterpret_cast<const __m128i*>(table))), indices);
#elif defined(QUADFACE_TARGET_avx2)
    return _mm256_shuffle_epi8(
        _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(table))),
        indices);
#elif defined(QUADFACE_TARGET_neon)
    return vqtbl1q_u8(vld1q_u8(table), indices);
#else
    std::uint8_t lanes[Bytes::size];
    store(lanes, indices);
    for (std::uint8_t& lane : lanes) lane = table[lane];
    return load(lanes);
#endif
}

inline Bytes extract_high_nibbles(Bytes values) {
    return bitwise_cast<std::uint8_t>(bitwise_cast<std::uint16_t>(values) >> 4) & Bytes(15);
}

// table[index] for any byte.
inline Bytes look_up_256(const std::uint8_t* table, Bytes indices) {
#if defined(QUADFACE_TARGET_avx512)
    return _mm512_mask_blend_epi8(
        _mm512_movepi8_mask(indices),
        _mm512_permutex2var_epi8(load(table), indices, load(table + 64)),
        _mm512_permutex2var_epi8(load(table + 128), indices, load(table + 192)));
#else
    const Bytes low = indices & Bytes(15), high = extract_high_nibbles(indices);
    Bytes found(0);
    for (std::uint8_t part = 0; part < 16; ++part)
        found = select(high == Bytes(part), look_up_16(table + 16 * part, low), found);
    return found;
#endif
}

}  // namespace quadface::simd::QUADFACE_TARGET
