// The thread count and cancellation hook of a call. Results do not depend on them.
#pragma once

#include <cstddef>
#include <functional>

namespace quadface {

struct Execution {
    std::size_t threads = 1;
    // Called on the calling thread about every 50 ms. An exception from it cancels the call.
    std::function<void()> poll = {};
};

}  // namespace quadface
