#pragma once

#include <kiln/driver/diversion.hpp>
#include <kiln/platform/process.hpp>

#include <atomic>
#include <memory>
#include <utility>

// Releases that cannot be made where their last owner goes. They belong to no context, so that what waits here cannot
// keep itself alive, and a wait on any thread makes them.

namespace kiln::detail {

struct postponed_release {
    void (*release)(void*);
    void* object;
    postponed_release* next;
};

/// The latest first. Plugins see it as they see `scoped_stream`.
[[gnu::visibility("default")]] inline constinit std::atomic<postponed_release*> postponed = nullptr;

/// Not in a host callback, where the driver refuses, nor with the process locked, where it would never answer.
[[nodiscard]] inline bool can_call_driver() noexcept {
    return (diverted == nullptr || !diverted->postpones) && !is_locked_by_this_thread();
}

[[gnu::cold, gnu::noinline]] inline void postpone(void (*release)(void*), void* object) noexcept {
    auto* const added = new postponed_release{release, object, postponed.load()};  // NOLINT(bugprone-unhandled-*)
    while (!postponed.compare_exchange_weak(added->next, added)) {
    }
}

/// Makes the releases that have been postponed so far, if this thread can.
inline void release_postponed() noexcept {
    if (postponed.load() == nullptr || !can_call_driver()) return;
    for (postponed_release* each = postponed.exchange(nullptr); each != nullptr;) {
        each->release(each->object);
        delete std::exchange(each, each->next);
    }
}

/// Drops `owner`, and postpones the release if it was the last.
[[gnu::cold]] inline void drop_without_waiting(std::shared_ptr<void> owner) noexcept {
    static constexpr diversion refusal{nullptr, "in the middle of another operation", true};
    const diversion_scope no_work{&refusal};
    owner.reset();
}

struct postponing_deleter {
    void (*destroy)(void*);

    void operator()(void* object) const noexcept { can_call_driver() ? destroy(object) : postpone(destroy, object); }
};

/// `make_shared`, for whatever has a destructor that may call the driver. Where its last owner cannot do that, the
/// whole object waits for `release_postponed`.
template <class T, class... Arguments>
[[nodiscard]] std::shared_ptr<T> make_owned(Arguments&&... arguments) {
    return {new T(std::forward<Arguments>(arguments)...),
            postponing_deleter{[](void* object) { delete static_cast<T*>(object); }}};
}

}  // namespace kiln::detail
