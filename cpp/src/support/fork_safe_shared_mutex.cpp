#include "support/fork_safe_shared_mutex.hpp"

#include <stdexcept>

#if !defined(_WIN32)
#include <pthread.h>
#endif

namespace quadface {
namespace {

std::atomic<unsigned> fork_count{0};

#if !defined(_WIN32)
[[maybe_unused]] const int fork_handler_status =
    pthread_atfork(nullptr, nullptr, [] { ++fork_count; });
#endif

}  // namespace

struct ForkSafeSharedMutex::Locks {
    const unsigned generation = fork_count;
    std::atomic<bool> writing{false};
    // Readers and writers both lock the turnstile, so that readers cannot starve a writer.
    std::mutex turnstile;
    std::shared_mutex mutex;
};

ForkSafeSharedMutex::ForkSafeSharedMutex() : locks_(new Locks) {}

// Locks from before a fork are leaked: destroying a locked mutex is undefined behaviour.
ForkSafeSharedMutex::~ForkSafeSharedMutex() {
    if (locks_.load()->generation == fork_count) delete locks_.load();
}

ForkSafeSharedMutex::Locks& ForkSafeSharedMutex::get_locks() {
    Locks* current = locks_;
    if (current->generation == fork_count) return *current;
    if (current->writing)
        throw std::runtime_error("the process forked during an add to this index");
    auto replacement = std::make_unique<Locks>();
    return locks_.compare_exchange_strong(current, replacement.get()) ? *replacement.release()
                                                                      : *current;
}

std::shared_lock<std::shared_mutex> ForkSafeSharedMutex::lock_shared() {
    Locks& current = get_locks();
    const std::lock_guard turnstile_lock(current.turnstile);
    return std::shared_lock(current.mutex);
}

std::unique_ptr<ForkSafeSharedMutex::Locks, ForkSafeSharedMutex::Release>
ForkSafeSharedMutex::lock_exclusive() {
    Locks& current = get_locks();
    const std::lock_guard turnstile_lock(current.turnstile);
    current.mutex.lock();
    current.writing = true;
    return std::unique_ptr<Locks, Release>(&current);
}

void ForkSafeSharedMutex::Release::operator()(Locks* locks) const {
    locks->writing = false;
    locks->mutex.unlock();
}

}  // namespace quadface
