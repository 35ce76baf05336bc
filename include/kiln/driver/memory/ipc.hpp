#pragma once

#include <kiln/core/detail/arithmetic.hpp>
#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/driver/event.hpp>
#include <kiln/driver/memory/device_memory.hpp>
#include <kiln/driver/memory/ipc_record.hpp>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>

// Memory and events in two processes at once. The process that made one must keep it until the others have dropped it.

namespace kiln {
namespace detail {

namespace api {
KILN_ENTRY_POINT(cuIpcCloseMemHandle, 4010);
KILN_ENTRY_POINT(cuIpcGetEventHandle, 4010);
KILN_ENTRY_POINT(cuIpcGetMemHandle, 4010);
KILN_ENTRY_POINT(cuIpcOpenEventHandle, 4010);
KILN_ENTRY_POINT(cuIpcOpenMemHandle, 11000);
KILN_ENTRY_POINT(cuMemGetAddressRange, 3020);
}  // namespace api

/// The objects that this process has shared or opened. Opening one again gives the same object, so kiln orders all of
/// its uses. That also serves the process that made it, which the driver would refuse.
class ipc_registry {
public:
    /// `make()` gives the handle of an object that has none yet, in its context.
    template <class State, class Make>
    [[nodiscard]] ipc_key key_of(const shared_ptr<State>& object, const Make& make) {
        const context_guard guard{object->context->handle};
        const std::lock_guard lock{mutex_};
        for (const entry& each : entries_) {
            if (each.object.lock() == object) return each.key;
        }
        const auto key = std::bit_cast<ipc_key>(make());
        add(entry{key, object, object->context->device});
        return key;
    }

    /// `open()` gives the object if this process does not have it on the device of `in`.
    template <class Open>
    [[nodiscard]] auto object_of(const ipc_key& key, const context_state& in, const Open& open) {
        using state = typename decltype(open())::element_type;
        const context_guard guard{in.handle};
        const std::lock_guard lock{mutex_};
        for (const entry& each : entries_) {
            if (each.key != key || each.on != in.device) continue;
            auto known = shared_cast<state>(each.object.lock());
            if (known == nullptr) continue;
            if (same_context(*known->context, in)) return known;
            fail<argument_error>("this process has these shared bytes in another context of device {}: open them there",
                                 in.device.ordinal());
        }
        auto opened = open();
        add({key, opened, in.device});
        return opened;
    }

private:
    struct entry {
        ipc_key key;
        weak_ptr<void> object;
        device on;
    };

    void add(const entry& added) {
        for (entry& each : entries_) {
            if (!each.object.expired()) continue;
            each = added;
            return;
        }
        entries_.push_back(added);
    }

    std::mutex mutex_;
    vector<entry> entries_;
};

/// One of each, so that a key of one kind never finds an object of the other.
struct ipc_registries {
    ipc_registry memory;
    ipc_registry events;
};

inline constexpr process_wide<ipc_registries, "ipc_objects"> ipc_objects;

inline void check_opened(CUresult code, const char* call) {
    if (code == CUDA_SUCCESS) return;
    fail_call(code, call,
              ". The process that shared it must still hold it, on this machine and on this device or a peer of it");
}

/// The other process may go on, or free the memory, as soon as this one says that it is done. So this has to wait.
inline void close_shared(allocation& block) noexcept {
    finish_uses(block);
    clean_up([&] {
        const context_guard guard{block.context->handle};
        api::cuIpcCloseMemHandle.attempt(block.address);
    });
}

/// Completes a record whose elements are in `block`, once the work on them has finished.
[[nodiscard, KILN_COLD]] inline ipc_bytes share_block(const allocation_ptr& block, ipc_record record) {
    if (record.layout().size() == 0) return sealed(record);
    if (block->kind != memory_kind::shareable) {
        fail<argument_error>("{} memory cannot be shared with another process: allocate it as memory_kind::shareable, "
                             "or share copy(a, memory_kind::shareable)",
                             name_of(block->kind));
    }
    settle(*block, everything);
    record.key = ipc_objects->memory.key_of(block, [&] {
        CUipcMemHandle handle{};
        api::cuIpcGetMemHandle(&handle, block->address);
        return handle;
    });
    return sealed(record);
}

/// The block that holds all the elements of a record.
[[nodiscard, KILN_COLD]] inline allocation_ptr open_block(const ipc_record& record, const context_ptr& in) {
    if (record.layout().size() == 0) return allocate_kind(in, 0, memory_kind::shareable);
    require_sharing(in->device);
    allocation_ptr block = ipc_objects->memory.object_of(record.key, *in, [&] {
        auto opened = make_owned<allocation>(in);
        check_opened(api::cuIpcOpenMemHandle.attempt(&opened->address, std::bit_cast<CUipcMemHandle>(record.key),
                                                     CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS),
                     "cuIpcOpenMemHandle");
        opened->release = close_shared;
        opened->kind = memory_kind::shareable;
        opened->visibility = memory_visibility::own_context;
        std::size_t mapped = 0;
        api::cuMemGetAddressRange(nullptr, &mapped, opened->address);
        opened->bytes = least_of<std::size_t>(record.block_bytes, mapped);
        return opened;
    });
    record.require_inside(block->bytes);
    return block;
}

}  // namespace detail

/// Bytes from which another process on this machine can open the same memory. Waits for the work queued on it so far.
/// Throws `argument_error` unless it is of `memory_kind::shareable`.
[[nodiscard]] inline ipc_bytes share(const device_memory& memory) {
    const detail::allocation_ptr& block = state_of(memory);
    return detail::share_block(block,
                               detail::ipc_record::of(detail::ipc_subject::memory, detail::dtype_of<std::uint8_t>,
                                                      detail::row_major(memory.size()),
                                                      memory.native_handle() - block->address, block->bytes));
}

/// The memory that `share` described. The destructor of its last handle or view waits for the work on it. Throws
/// `argument_error` for bytes that are damaged or describe something else.
[[nodiscard]] inline device_memory open_shared_memory(std::span<const std::byte> bytes,
                                                      const context& in = context::current()) {
    const detail::ipc_record record = detail::unsealed(bytes, detail::ipc_subject::memory);
    return device_memory{detail::open_block(record, state_of(in)), 0}.subrange(record.first, record.layout().size());
}

/// Bytes from which another process can open the same event. Each can then record it and wait for it. Throws
/// `argument_error` unless it was made with `.shareable = true`.
[[nodiscard, KILN_COLD]] inline ipc_bytes share(const event& point) {
    detail::require_sharing(point.context().device());
    detail::ipc_record record{.subject = detail::ipc_subject::event};
    record.key = detail::ipc_objects->events.key_of(state_of(point), [&] {
        CUipcEventHandle handle{};
        const CUresult code = detail::api::cuIpcGetEventHandle.attempt(&handle, point.native_handle());
        if (code == CUDA_ERROR_INVALID_HANDLE || code == CUDA_ERROR_INVALID_VALUE)
            detail::fail<argument_error>(
                "this event cannot be shared with another process: make it with .shareable = true");
        detail::api::cuIpcGetEventHandle.check(code);
        return handle;
    });
    return detail::sealed(record);
}

/// The event that `share` described. Throws `argument_error` for bytes that are damaged or describe something else.
[[nodiscard, KILN_COLD]] inline event open_shared_event(std::span<const std::byte> bytes,
                                                        const context& in = context::current()) {
    using namespace detail;
    const ipc_record record = unsealed(bytes, ipc_subject::event);
    require_sharing(in.device());
    return event{ipc_objects->events.object_of(record.key, *state_of(in), [&] {
        auto opened = make_owned<event_state>(state_of(in), &api::cuEventDestroy);
        check_opened(api::cuIpcOpenEventHandle.attempt(&opened->handle, std::bit_cast<CUipcEventHandle>(record.key)),
                     "cuIpcOpenEventHandle");
        return opened;
    })};
}

}  // namespace kiln
