// Uninitialized, cache-line-aligned memory. Both properties matter for the speed on small images.
#pragma once

#include <cstddef>
#include <memory>
#include <new>

namespace quadface {

constexpr std::size_t divide_up(std::size_t value, std::size_t step) {
    return (value + step - 1) / step;
}
constexpr std::size_t round_up(std::size_t value, std::size_t step) {
    return divide_up(value, step) * step;
}

template <class T>
class Buffer {
public:
    Buffer() = default;
    explicit Buffer(std::size_t size)
        : memory_(size ? static_cast<T*>(::operator new(size * sizeof(T), cache_line)) : nullptr) {}

    T* data() const { return memory_.get(); }
    T& operator[](std::size_t index) const { return memory_.get()[index]; }

private:
    static constexpr std::align_val_t cache_line{64};
    struct Free {
        void operator()(T* memory) const { ::operator delete(memory, cache_line); }
    };
    std::unique_ptr<T, Free> memory_;
};

}  // namespace quadface
