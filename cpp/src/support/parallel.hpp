// Threads start and join inside the call, so a forked child inherits no thread pool.
#pragma once

#include <cstddef>
#include <functional>

#include "quadface/execution.hpp"

namespace quadface {

using RangeTask = std::function<void(std::size_t begin, std::size_t end)>;

// Calls `task` on ranges that partition [0, count). `nanoseconds_per_item` is an estimate: it keeps
// small jobs on the calling thread and ranges short enough to cancel. The first exception is
// rethrown.
void parallel_for(std::size_t count, double nanoseconds_per_item, const Execution& execution,
                  const RangeTask& task);

}  // namespace quadface
