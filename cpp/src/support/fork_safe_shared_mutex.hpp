// A reader-writer lock that stays usable in a forked child, where the threads that held it in the
// parent do not exist.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <shared_mutex>

namespace quadface {

class ForkSafeSharedMutex {
    struct Locks;
    struct Release {
        void operator()(Locks* locks) const;
    };

public:
    ForkSafeSharedMutex();
    ~ForkSafeSharedMutex();

    // Both throw std::runtime_error in a child that was forked during an exclusive lock.
    std::shared_lock<std::shared_mutex> lock_shared();
    std::unique_ptr<Locks, Release> lock_exclusive();

private:
    Locks& get_locks();

    std::atomic<Locks*> locks_;
};

}  // namespace quadface
