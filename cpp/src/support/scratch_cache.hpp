// Keeps one scratch object between calls. It takes no lock, so it is safe across fork.
#pragma once

#include <atomic>
#include <memory>

namespace quadface {

template <class T>
class ScratchCache {
public:
    ScratchCache() = default;
    ~ScratchCache() { delete idle_.load(); }

    // A unique_ptr to the cached object, or to a new T(arguments...) if another thread holds that.
    // Its deleter returns the object to the cache.
    template <class... Arguments>
    auto acquire(const Arguments&... arguments) const {
        const auto release = [this](T* object) { delete idle_.exchange(object); };
        T* const object = idle_.exchange(nullptr);
        return std::unique_ptr<T, decltype(release)>(object ? object : new T(arguments...),
                                                     release);
    }

private:
    mutable std::atomic<T*> idle_ = nullptr;
};

}  // namespace quadface
