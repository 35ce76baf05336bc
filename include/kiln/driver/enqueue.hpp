#pragma once

#include <kiln/driver/usage.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

namespace kiln::detail {

/// What an operation does to a resource.
struct access {
    tracked_resource* resource;
    bool writes;
    bool replaces;  ///< it writes every byte, so nothing of the old contents remains

    access() = default;
    access(tracked_resource* to, bool is_write, bool is_whole = false) noexcept
        : resource{to}, writes{is_write}, replaces{is_whole} {}
};

/// Holds the locks of an operation's resources. Taking them in address order rules out deadlock.
class access_locks : immovable {
public:
    /// Sorts `accesses`, and merges those to one resource.
    explicit access_locks(std::span<access> accesses) {
        std::size_t count = 0;
        for (const access next : accesses) {
            std::size_t at = 0;
            while (at < count && rank_of(accesses[at]) < rank_of(next)) ++at;
            if (at < count && accesses[at].resource == next.resource) {
                accesses[at].writes = accesses[at].writes || next.writes;
                accesses[at].replaces = accesses[at].replaces && next.replaces;
                continue;
            }
            for (std::size_t i = count++; i > at; --i) accesses[i] = accesses[i - 1];
            accesses[at] = next;
        }
        held_ = accesses.first(count);
        for (const access& each : held_) each.resource->uses.mutex.lock();
    }
    ~access_locks() {
        for (const access& each : held_) each.resource->uses.mutex.unlock();
    }

    [[nodiscard]] std::span<const access> held() const noexcept { return held_; }

private:
    static std::uintptr_t rank_of(access use) noexcept { return reinterpret_cast<std::uintptr_t>(use.resource); }

    std::span<const access> held_;
};

[[gnu::noinline]] inline bool enqueue_call(const stream_ptr& stream, std::span<access> accesses,
                                           void (*submit)(const void* work, CUstream), const void* work) {
    const context_guard guard{stream->context->handle};
    const access_locks locks{accesses};
    bool wants_event = stream->lifetime != stream_lifetime::held;
    for (const auto [resource, writes, replaces] : locks.held()) {
        resource->uses.order(stream, writes);
        wants_event = wants_event || resource->uses.wants_event();
    }
    const event_ptr done = wants_event ? make_event(*stream->context) : nullptr;
    submit(work, stream->handle);
    if (done != nullptr) api::cuEventRecord(done->handle, stream->handle);
    for (const auto [resource, writes, replaces] : locks.held()) {
        resource->uses.note(stream, done, writes);
        if (replaces && !resource->checks.empty()) resource->checks = {};
    }
    for (const auto [resource, writes, replaces] : locks.held()) {
        if (writes) resource->history.add();
        if (resource->checks.empty()) continue;
        for (const access& other : locks.held()) {
            if (other.writes && other.resource != resource) other.resource->checks.add_all(resource->checks);
        }
    }
    return true;
}

/// The one way in which work reaches a stream. `submit(CUstream)` runs with the stream's context current, and what it
/// queues comes after every earlier use that conflicts with `accesses`, on whichever stream that was.
///
/// `submit` must use the handle that it is given, which during a capture is another one. The result is false then:
/// the work was only recorded.
template <class Submit>
bool enqueue(const stream_ptr& stream, std::span<access> accesses, const Submit& submit) {
    return enqueue_call(
        stream, accesses, [](const void* work, CUstream handle) { (*static_cast<const Submit*>(work))(handle); },
        &submit);
}

template <class Submit>
bool enqueue(const stream_ptr& stream, access only, const Submit& submit) {
    return enqueue(stream, std::span{&only, 1}, submit);
}

/// For a destructor: queues `submit` behind every use of `resource`, without making any user's stream wait for another.
template <class Submit>
void enqueue_last(tracked_resource& resource, const Submit& submit) {
    stream_ptr stream = resource.uses.only_stream();
    if (stream == nullptr || !same_context(*stream->context, *resource.context)) {
        stream = {resource.context, &resource.context->reclaim_stream};
    }
    const context_guard guard{resource.context->handle};
    resource.uses.order(stream, true);
    submit(stream->handle);
}

/// For a destructor: calls `release(handle)` in the resource's context, now or once its uses have finished.
[[gnu::cold]] inline void release_when_idle(tracked_resource& resource, void (*release)(void*), void* handle) noexcept {
    clean_up([&] {
        const context_guard guard{resource.context->handle};
        resource.context->retired.collect();
        if (resource.uses.is_idle()) return release(handle);
        CUevent idle = nullptr;
        api::cuEventCreate(&idle, CU_EVENT_DISABLE_TIMING);
        enqueue_last(resource, [&](CUstream stream) { api::cuEventRecord(idle, stream); });
        resource.context->retired.add({idle, release, handle});
    });
}

}  // namespace kiln::detail
