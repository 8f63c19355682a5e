// A scan of a large array is faster on huge pages, because it misses the TLB less often.
#pragma once

#include <cstddef>
#include <cstdint>

#include "support/buffer.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace quadface {

// Call it before the first write. It is a hint, which only Linux takes.
inline void request_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#ifdef __linux__
    constexpr std::size_t page_bytes = 2 << 20;
    const auto address = reinterpret_cast<std::uintptr_t>(memory);
    const std::uintptr_t begin = round_up(address, page_bytes),
                         end = (address + bytes) / page_bytes * page_bytes;
    if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
}

}  // namespace quadface
