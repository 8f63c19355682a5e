// The pointwise steps of Tan-Triggs. Powers use series accurate to about 1e-6, because the rounding
// of libm varies between platforms and would change LBP codes.
#pragma once

#include "simd/value_kernels.hpp"

namespace quadface::simd::QUADFACE_TARGET {

inline constexpr float log_of_two = 0.69314718f;

// For normal x > 0. With m = x / 2^e near 1 and z = (m - 1) / (m + 1), ln m = 2 atanh z.
inline float compute_log2(float x) {
    const std::int32_t bits = cast_bits<std::int32_t>(x),
                       exponent = (bits - cast_bits<std::int32_t>(0.70710678f)) >> 23;
    const float m = cast_bits<float>(bits - exponent * (1 << 23)), z = (m - 1) / (m + 1),
                z2 = z * z;
    return static_cast<float>(exponent) +
           (2 / log_of_two) * z * (1 + z2 * (1.0f / 3 + z2 * (1.0f / 5 + z2 * (1.0f / 7))));
}

// For |x| < 126.
inline float compute_exp2(float x) {
    const float shifted = x + 0x1.8p23f, t = (x - (shifted - 0x1.8p23f)) * log_of_two;
    const float series =
        1 + t * (1 + t * (0.5f +
                          t * (1.0f / 6 + t * (1.0f / 24 + t * (1.0f / 120 + t * (1.0f / 720))))));
    return cast_bits<float>(cast_bits<std::uint32_t>(series) +
                            (cast_bits<std::uint32_t>(shifted) << 23));
}

inline float compute_power(float base, float exponent) {
    return base < 1e-30f ? 0 : compute_exp2(exponent * compute_log2(base));
}

inline float compute_abs(float x) {
    return cast_bits<float>(cast_bits<std::uint32_t>(x) & 0x7fffffffu);
}

inline void apply_gamma(float* pixels, std::size_t size, float max_value, float gamma) {
    for (std::size_t i = 0; i < size; ++i) pixels[i] = compute_power(pixels[i] / max_value, gamma);
}

// Sums in 16 lanes at every vector width, so rounding is identical on every instruction set.
inline float compute_clipped_mean(const float* values, std::size_t size, float cap) {
    double lanes[16] = {}, total = 0;
    std::size_t i = 0;
    for (; i + 16 <= size; i += 16)
        for (std::size_t lane = 0; lane < 16; ++lane) lanes[lane] += min_of(values[i + lane], cap);
    for (; i < size; ++i) total += min_of(values[i], cap);
    for (const double lane : lanes) total += lane;
    return static_cast<float>(total / static_cast<double>(size));
}

inline void subtract_blurred(const float* __restrict inner, const float* __restrict outer,
                             std::size_t size, float* __restrict out) {
    // In a constant area the two inputs differ only by rounding error, which must not be amplified.
    constexpr float rounding_noise = 1e-6f;
    for (std::size_t i = 0; i < size; ++i) {
        const float difference = inner[i] - outer[i];
        out[i] = compute_abs(difference) < rounding_noise ? 0 : difference;
    }
}

// x /= mean(|x|^a)^(1/a); x /= mean(min(tau, |x|)^a)^(1/a); the result is tau tanh(x / tau).
inline void equalize_contrast(const float* __restrict differences, std::size_t size, float alpha,
                              float tau, float* __restrict out) {
    for (std::size_t i = 0; i < size; ++i)
        out[i] = compute_power(compute_abs(differences[i]), alpha);
    // The two divisions reduce to one, by the mean of the powers clipped in the units of the first.
    const float capped_mean = compute_clipped_mean(
        out, size, compute_clipped_mean(out, size, 2) * compute_power(tau, alpha));
    const float log_gain = capped_mean > 0 ? min_of(-compute_log2(capped_mean) / alpha, 60.0f) : 0;
    const float rate = compute_exp2(log_gain) * 2 / (tau * log_of_two);
    for (std::size_t i = 0; i < size; ++i) {
        const float exponential = compute_exp2(min_of(compute_abs(differences[i]) * rate, 40.0f)),
                    compressed = tau * (exponential - 1) / (exponential + 1);
        out[i] = differences[i] < 0 ? -compressed : compressed;
    }
}

}  // namespace quadface::simd::QUADFACE_TARGET
