// Loops over plain arrays of any element type.
#pragma once

#include <limits>

#include "simd/kernels.hpp"
#include "simd/vector.hpp"

namespace quadface::simd::QUADFACE_TARGET {

// Calls `function` with a zero of the type that `dtype` names.
template <class Function>
auto visit_data_type(DataType dtype, Function function) {
    switch (dtype) {
        case DataType::uint8: return function(std::uint8_t{});
        case DataType::uint16: return function(std::uint16_t{});
        case DataType::uint32: return function(std::uint32_t{});
        case DataType::int32: return function(std::int32_t{});
        case DataType::int64: return function(std::int64_t{});
        case DataType::float32: return function(float{});
        default: return function(double{});
    }
}

template <class T>
using SignedOfSize = std::conditional_t<sizeof(T) == 8, std::int64_t, std::int32_t>;

template <class To, class From>
To cast_bits(From value) {
    To result;
    std::memcpy(&result, &value, sizeof result);
    return result;
}

template <class T>
ValueStatistics compute_integer_statistics(const T* values, std::size_t size) {
    T low = values[0], high = values[0];
    for (std::size_t i = 0; i < size; ++i) {
        low = min_of(low, values[i]);
        high = max_of(high, values[i]);
    }
    return {static_cast<double>(low), static_cast<double>(high), 1, true, true};
}

// Compares bit patterns as integers, which vectorises and orders NaN beyond infinity.
template <class T>
ValueStatistics compute_float_statistics(const T* values, std::size_t size) {
    using Bits = SignedOfSize<T>;
    constexpr Bits magnitude_bits = std::numeric_limits<Bits>::max();
    constexpr T infinity = std::numeric_limits<T>::infinity(),
                min_integral_magnitude = 1 / std::numeric_limits<T>::epsilon();
    const auto to_ordered_bits = [](Bits bits) {
        return bits ^ ((bits >> (8 * sizeof(T) - 1)) & magnitude_bits);
    };
    Bits low = magnitude_bits, high = -magnitude_bits,
         min_positive_predecessor = magnitude_bits - 1, fractions = 0;
    for (std::size_t i = 0; i < size; ++i) {
        const Bits bits = cast_bits<Bits>(values[i]), magnitude = bits & magnitude_bits;
        low = min_of(low, to_ordered_bits(bits));
        high = max_of(high, to_ordered_bits(bits));
        min_positive_predecessor =
            min_of(min_positive_predecessor, (magnitude - 1) & magnitude_bits);
        const Bits small = min_of(magnitude, cast_bits<Bits>(min_integral_magnitude));
        fractions |= cast_bits<Bits>((cast_bits<T>(small) + min_integral_magnitude) -
                                     min_integral_magnitude) ^
                     small;
    }
    const T lowest = cast_bits<T>(to_ordered_bits(low)),
            highest = cast_bits<T>(to_ordered_bits(high));
    const T min_positive =
        cast_bits<T>(min_of<Bits>(min_positive_predecessor + 1, cast_bits<Bits>(infinity)));
    return {lowest, highest, min_positive, lowest > -infinity && highest < infinity,
            fractions == 0};
}

inline ValueStatistics compute_value_statistics(const void* values, DataType dtype,
                                                std::size_t size) {
    return visit_data_type(dtype, [&]<class T>(T) {
        if constexpr (std::is_integral_v<T>)
            return compute_integer_statistics(static_cast<const T*>(values), size);
        else return compute_float_statistics(static_cast<const T*>(values), size);
    });
}

// Floats are rounded and clamped for 8-bit and 16-bit targets. Other values must fit.
template <class From, class To>
void convert_values(const From* __restrict from, std::size_t size, To* __restrict to) {
    std::size_t i = 0;
    // Compilers widen bytes in two steps, and this loop dominates searches.
    if constexpr (std::is_same_v<From, std::uint8_t> && std::is_same_v<To, float> &&
                  Words::size > 4)
        for (; i + Words::size <= size; i += Words::size)
            store(to + i, batch_cast<float>(load_widened(from + i)));
    for (; i < size; ++i) {
        if constexpr (std::is_floating_point_v<From> && sizeof(To) <= 2) {
            constexpr From top = std::numeric_limits<To>::max();
            to[i] = static_cast<To>(
                static_cast<std::int32_t>(min_of(max_of(from[i], From{0}), top) + From{0.5}));
        } else {
            to[i] = static_cast<To>(from[i]);
        }
    }
}

inline void convert(const void* from, DataType source_dtype, std::size_t size, void* to,
                    DataType target_dtype) {
    visit_data_type(source_dtype, [&]<class From>(From) {
        visit_data_type(target_dtype, [&]<class To>(To) {
            convert_values(static_cast<const From*>(from), size, static_cast<To*>(to));
        });
    });
}

inline void look_up(const std::uint8_t* __restrict table, std::uint8_t* __restrict values,
                    std::size_t size) {
    std::size_t i = 0;
    if constexpr (has_byte_shuffle)
        for (; i + Bytes::size <= size; i += Bytes::size)
            store(values + i, look_up_256(table, load(values + i)));
    for (; i < size; ++i) values[i] = table[values[i]];
}

inline void add_deviations(const double* values, const double* origin, std::size_t size,
                           double* __restrict sums, double* __restrict squares) {
    for (std::size_t i = 0; i < size; ++i) {
        const double deviation = values[i] - origin[i];
        sums[i] += deviation;
        squares[i] += deviation * deviation;
    }
}

}  // namespace quadface::simd::QUADFACE_TARGET
