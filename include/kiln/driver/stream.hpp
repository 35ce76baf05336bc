#pragma once

#include <kiln/driver/context.hpp>
#include <kiln/driver/event.hpp>
#include <kiln/driver/placement.hpp>

#include <memory>
#include <utility>

namespace kiln {

/// A queue of device work that runs in order. Work is sent to one with a `stream_scope`.
class stream : public detail::shared_handle<const detail::stream_state> {
public:
    using shared_handle::shared_handle;

    /// A new stream, which does not wait for the legacy default stream.
    explicit stream(const kiln::context& in = kiln::context::current()) : stream{adopt(in, create(in))} {}

    /// The stream that this thread's work in `in` goes to: the scope's, or else the legacy default stream.
    [[nodiscard]] static stream current(const kiln::context& in = kiln::context::current()) {
        return stream{detail::stream_for(state_of(in))};
    }

    [[nodiscard]] static stream legacy(const kiln::context& in = kiln::context::current()) {
        return stream{detail::stream_ptr{state_of(in), &state_of(in)->legacy_stream}};
    }

    /// The default stream of whichever thread uses it. Each operation on it costs an event.
    [[nodiscard]] static stream per_thread(const kiln::context& in = kiln::context::current()) {
        return stream{detail::stream_ptr{state_of(in), &state_of(in)->per_thread_stream}};
    }

    /// Takes over a stream of `in`, and destroys it after its last use.
    [[nodiscard]] static stream adopt(const kiln::context& in, CUstream handle) {
        return wrap(in, handle, &detail::api::cuStreamDestroy, detail::stream_lifetime::held);
    }

    /// Uses a stream of `in` that its owner may destroy once no more work is sent to it. Each operation on it costs an
    /// event.
    [[nodiscard]] static stream borrow(const kiln::context& in, CUstream handle) {
        return wrap(in, handle, nullptr, detail::stream_lifetime::borrowed);
    }

    void synchronize() const {
        const detail::context_guard guard{state().context->handle};
        detail::api::cuStreamSynchronize(native_handle());
        state().context->retired.collect();
    }

    [[nodiscard]] bool is_done() const {
        const detail::context_guard guard{state().context->handle};
        return detail::api::cuStreamQuery.poll(native_handle());
    }

    /// Moves `point` behind the work queued so far. Throws `argument_error` for an event of another context.
    void record(const event& point) const {
        if (point.context() != context())
            detail::fail<argument_error>("an event is recorded on a stream of its own context");
        const detail::context_guard guard{state().context->handle};
        detail::api::cuEventRecord(point.native_handle(), native_handle());
    }

    /// A new event behind the work queued so far.
    [[nodiscard]] event record(const event_options& options = {}) const {
        const event point{context(), options};
        record(point);
        return point;
    }

    /// Later work here starts after `point`. The host does not wait. Arrays and memory need none of this: kiln orders
    /// their uses.
    void wait(const event& point) const {
        const detail::context_guard guard{state().context->handle};
        detail::api::cuStreamWaitEvent(native_handle(), point.native_handle(), 0);
    }

    /// Later work here starts after what `other` holds now.
    void wait(const stream& other) const { wait(other.record({.timing = false})); }

    [[nodiscard]] kiln::context context() const { return kiln::context{state().context->shared_from_this()}; }
    [[nodiscard]] CUstream native_handle() const noexcept { return state().handle; }

    friend bool operator==(const stream& a, const stream& b) noexcept {
        return a.native_handle() == b.native_handle() && same_context(*a.state().context, *b.state().context);
    }

private:
    struct holder {
        holder(const detail::context_ptr& in, CUstream handle, detail::releaser<CUstream> release,
               detail::stream_lifetime lifetime)
            : resource{in, release, handle}, state{in.get(), handle, lifetime} {}

        detail::context_resource<CUstream> resource;
        detail::stream_state state;
    };

    [[nodiscard]] static CUstream create(const kiln::context& in) {
        const detail::context_guard guard{in.native_handle()};
        CUstream handle = nullptr;
        detail::api::cuStreamCreate(&handle, CU_STREAM_NON_BLOCKING);
        return handle;
    }

    [[nodiscard]] static stream wrap(const kiln::context& in, CUstream handle, detail::releaser<CUstream> release,
                                     detail::stream_lifetime lifetime) {
        if (handle == nullptr || handle == CU_STREAM_LEGACY) return legacy(in);
        if (handle == CU_STREAM_PER_THREAD) return per_thread(in);
        const detail::context_guard guard{in.native_handle()};
        CUcontext actual = nullptr;
        detail::api::cuStreamGetCtx(handle, &actual);
        if (actual != in.native_handle()) detail::fail<argument_error>("this CUstream belongs to another context");
        const auto held = std::make_shared<holder>(state_of(in), handle, release, lifetime);
        return stream{detail::stream_ptr{held, &held->state}};
    }
};

/// While it lives, this thread's new arrays and modules go to the stream's context, and its work there runs on the
/// stream. Scopes nest, and end on the thread that began them.
class [[nodiscard]] stream_scope : detail::immovable {
public:
    explicit stream_scope(const stream& on) noexcept
        : stream_{state_of(on)}, outer_{std::exchange(detail::scoped_stream, &stream_)} {}
    ~stream_scope() { detail::scoped_stream = outer_; }

private:
    detail::stream_ptr stream_;
    const detail::stream_ptr* outer_;
};

}  // namespace kiln
