// Seeded values, and the fingerprint that compares results between instruction sets.
#pragma once

#include <doctest/doctest.h>

#include <cstdint>
#include <random>
#include <stdexcept>
#include <vector>

// The standard fixes this engine's sequence, so every machine tests the same values.
template <class T>
std::vector<T> generate_random_values(std::size_t size, std::uint32_t upper_bound,
                                      std::uint32_t seed) {
    std::mt19937 random(seed);
    std::vector<T> values(size);
    for (T& value : values) value = static_cast<T>(random() % upper_bound);
    return values;
}

// A hash of results, which must be equal on every instruction set and machine.
inline std::uint64_t fingerprint = 0;

template <class T>
void add_to_fingerprint(const std::vector<T>& values) {
    const auto* bytes = reinterpret_cast<const unsigned char*>(values.data());
    for (std::size_t i = 0; i < values.size() * sizeof(T); ++i)
        fingerprint = fingerprint * 1099511628211u + bytes[i] + 1;
}
