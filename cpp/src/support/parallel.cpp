#include "support/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "support/buffer.hpp"

namespace quadface {
namespace {

constexpr double min_nanoseconds_per_thread = 100e3;
constexpr double nanoseconds_per_range = 2e6;
constexpr std::size_t ranges_per_thread = 8;
constexpr std::chrono::milliseconds poll_interval{50};

}  // namespace

void parallel_for(std::size_t count, double nanoseconds_per_item, const Execution& execution,
                  const RangeTask& task) {
    if (count == 0) return;
    const double total_nanoseconds = static_cast<double>(count) * nanoseconds_per_item;
    const auto max_useful_threads =
        static_cast<std::size_t>(total_nanoseconds / min_nanoseconds_per_thread);
    const std::size_t threads =
        std::max<std::size_t>(1, std::min({execution.threads, max_useful_threads, count}));
    const std::size_t range_count =
        std::max(static_cast<std::size_t>(total_nanoseconds / nanoseconds_per_range),
                 threads > 1 ? threads * ranges_per_thread : 1);
    const std::size_t step = divide_up(count, range_count);
    if (step == count) return task(0, count);

    std::atomic<std::size_t> next{0};
    std::exception_ptr failure;
    std::once_flag first_failure;
    const auto run_ranges = [&](bool should_poll) {
        auto last_poll_time = std::chrono::steady_clock::now();
        try {
            for (std::size_t begin; (begin = next.fetch_add(step)) < count;) {
                task(begin, std::min(count, begin + step));
                if (should_poll &&
                    std::chrono::steady_clock::now() - last_poll_time > poll_interval) {
                    execution.poll();
                    last_poll_time = std::chrono::steady_clock::now();
                }
            }
        } catch (...) {
            next = count;
            std::call_once(first_failure, [&] { failure = std::current_exception(); });
        }
    };

    std::vector<std::thread> worker_threads;
    worker_threads.reserve(threads - 1);
    try {
        while (worker_threads.size() + 1 < threads) worker_threads.emplace_back(run_ranges, false);
    } catch (const std::system_error&) {
        // The threads that started process all ranges.
    }
    run_ranges(static_cast<bool>(execution.poll));
    for (std::thread& worker : worker_threads) worker.join();
    if (failure) std::rethrow_exception(failure);
}

}  // namespace quadface
