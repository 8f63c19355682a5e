// Images and histograms are both batches of equal-sized matrices, so one view type serves both.
// The data type is a run-time value, so callers of the compiled library need no templates.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace quadface {

struct Shape {
    std::size_t height = 0;
    std::size_t width = 0;

    std::size_t area() const { return height * width; }
    bool operator==(const Shape&) const = default;
};

// Half-open: rows [top, bottom), columns [left, right).
struct Rectangle {
    std::size_t top, left, bottom, right;

    std::size_t area() const { return (bottom - top) * (right - left); }
};

enum class DataType { uint8, uint16, uint32, int32, int64, float32, float64 };

template <class T>
constexpr DataType get_data_type() {
    if constexpr (std::is_same_v<T, std::uint8_t>) return DataType::uint8;
    else if constexpr (std::is_same_v<T, std::uint16_t>) return DataType::uint16;
    else if constexpr (std::is_same_v<T, std::uint32_t>) return DataType::uint32;
    else if constexpr (std::is_same_v<T, std::int32_t>) return DataType::int32;
    else if constexpr (std::is_same_v<T, std::int64_t>) return DataType::int64;
    else if constexpr (std::is_same_v<T, float>) return DataType::float32;
    else {
        static_assert(std::is_same_v<T, double>, "not an element type");
        return DataType::float64;
    }
}

constexpr std::size_t get_item_size(DataType dtype) {
    switch (dtype) {
        case DataType::uint8: return 1;
        case DataType::uint16: return 2;
        case DataType::int64:
        case DataType::float64: return 8;
        default: return 4;
    }
}

// Non-owning input: `count` images of height x width, or `count` histograms of regions x bins.
// The elements of a row are contiguous; row_stride and item_stride are in bytes.
struct BatchView {
    const void* data;
    DataType dtype;
    std::size_t count;
    Shape shape;
    std::ptrdiff_t row_stride;
    std::ptrdiff_t item_stride;

    BatchView(const void* first, DataType type, std::size_t item_count, Shape item_shape)
        : data(first),
          dtype(type),
          count(item_count),
          shape(item_shape),
          row_stride(static_cast<std::ptrdiff_t>(item_shape.width * get_item_size(type))),
          item_stride(static_cast<std::ptrdiff_t>(item_shape.area() * get_item_size(type))) {}

    template <class T>
    BatchView(const T* first, std::size_t item_count, Shape item_shape)
        : BatchView(first, get_data_type<T>(), item_count, item_shape) {}

    const void* row(std::size_t item, std::size_t y) const {
        return static_cast<const std::byte*>(data) +
               static_cast<std::ptrdiff_t>(item) * item_stride +
               static_cast<std::ptrdiff_t>(y) * row_stride;
    }

    bool is_contiguous() const {
        return shape.height == 1 ||
               row_stride == static_cast<std::ptrdiff_t>(shape.width * get_item_size(dtype));
    }
};

// A non-owning, contiguous result buffer. Each function states how many elements it writes.
struct Output {
    void* data;
    DataType dtype;

    Output(void* first, DataType type) : data(first), dtype(type) {}

    template <class T>
    Output(T* first) : Output(first, get_data_type<T>()) {}

    void* at(std::size_t index) const {
        return static_cast<std::byte*>(data) + index * get_item_size(dtype);
    }
};

}  // namespace quadface
