#pragma once

#include <kiln/driver/context.hpp>
#include <kiln/driver/enqueue.hpp>
#include <kiln/driver/transfer.hpp>

#include <cstddef>
#include <memory>
#include <span>

namespace kiln {
namespace detail {

struct pinned_block : tracked_resource {
    pinned_block(const context_ptr& in, std::size_t size) : tracked_resource{in} {
        bytes = size;
        const context_guard guard{context->handle};
        context->retired.collect();
        if (bytes != 0) api::cuMemHostAlloc(&address, bytes, CU_MEMHOSTALLOC_PORTABLE);
    }
    ~pinned_block() {
        if (address != nullptr)
            release_when_idle(*this, [](void* block) { api::cuMemFreeHost.attempt(block); }, address);
    }

    void* address = nullptr;
};

}  // namespace detail

/// Page-locked host memory. Copies between it and `device_memory` are queued without waiting, and keep it alive.
class pinned_memory : public detail::shared_handle<detail::pinned_block> {
public:
    /// Uninitialised. Throws `out_of_memory`.
    pinned_memory(const kiln::context& in, detail::any_integer bytes)
        : shared_handle{std::make_shared<detail::pinned_block>(state_of(in), detail::checked_bytes(bytes))} {}
    explicit pinned_memory(detail::any_integer bytes) : pinned_memory{kiln::context::current(), bytes} {}

    /// In bytes.
    [[nodiscard]] std::size_t size() const noexcept { return state().bytes; }

    /// Waits for the copies queued so far, and gives the contents to read or write. Ask again after queueing another.
    /// Throws `argument_error` unless the size is a whole number of `T`.
    template <detail::element T = std::byte>
    [[nodiscard]] std::span<T> span() const {
        if (size() % sizeof(T) != 0) {
            detail::fail<argument_error>("{} pinned bytes are not a whole number of {}-byte elements", size(),
                                         sizeof(T));
        }
        detail::refuse_forked_child();
        state().uses.wait_on_host();
        state().verify(size());
        return {static_cast<T*>(data()), size() / sizeof(T)};
    }

    /// The raw pointer. kiln neither orders what is done through it nor keeps the memory alive for it.
    [[nodiscard]] void* data() const noexcept { return state().address; }
    [[nodiscard]] void* native_handle() const noexcept { return data(); }

    [[nodiscard]] kiln::context context() const noexcept { return kiln::context{state().context}; }
};

namespace detail {

/// The two have one size.
inline void queue_copy(const device_span& to, const pinned_memory& from) {
    if (to.bytes == 0) return;
    access accesses[] = {to.overwritten(), {state_of(from).get(), false}};
    enqueue(stream_for(to.resource->context), accesses,
            [&](CUstream on) { api::cuMemcpyHtoDAsync(to.address, from.data(), to.bytes, on); });
}

/// The two have one size.
inline void queue_copy(const pinned_memory& to, const device_span& from) {
    if (from.bytes == 0) return;
    access accesses[] = {{state_of(to).get(), true, true}, {from.resource, false}};
    enqueue(stream_for(from.resource->context), accesses,
            [&](CUstream on) { api::cuMemcpyDtoHAsync(to.data(), from.address, from.bytes, on); });
}

}  // namespace detail
}  // namespace kiln
