#pragma once

#include <kiln/driver/context_state.hpp>
#include <kiln/driver/device.hpp>
#include <kiln/driver/handle.hpp>
#include <kiln/driver/placement.hpp>

#include <cstddef>

namespace kiln {

/// A device's memory, in bytes. What kiln's pool holds in reserve is not free.
struct memory_info {
    std::size_t free = 0;
    std::size_t total = 0;
};

/// An address space on a device. It lives as long as any handle to it or any object made in it, and belongs to no
/// thread.
class context : public detail::shared_handle<detail::context_state> {
public:
    using shared_handle::shared_handle;

    /// The context that the CUDA runtime and other libraries share. It stays alive until the process ends.
    [[nodiscard]] static context primary(kiln::device on = kiln::device{}) {
        detail::refuse_forked_child();
        return context{detail::immortal<detail::primary_contexts>().of(on.ordinal())};
    }

    /// A new private context.
    [[nodiscard]] static context create(kiln::device on = kiln::device{}) {
        detail::refuse_forked_child();
        CUcontext handle = nullptr;
        detail::api::cuCtxCreate(&handle, 0, on.native_handle());
        detail::api::cuCtxPopCurrent(&handle);  // creating it made it current
        return adopt(handle);
    }

    /// Where new arrays and modules go on this thread: the context of the innermost `stream_scope`, else the primary
    /// context of the thread's current device, else that of device 0.
    [[nodiscard]] static context current() { return context{detail::default_context()}; }

    /// Takes over a context from `cuCtxCreate`, and destroys it after its last use.
    [[nodiscard]] static context adopt(CUcontext handle) { return wrap(handle, &detail::api::cuCtxDestroy); }

    /// Uses a context that its owner keeps alive for as long as any kiln object in it.
    [[nodiscard]] static context borrow(CUcontext handle) { return wrap(handle, nullptr); }

    [[nodiscard]] kiln::device device() const noexcept { return state().device; }

    /// Waits for the work of all its streams.
    void synchronize() const {
        const detail::context_guard guard{native_handle()};
        detail::api::cuCtxSynchronize();
        state().retired.collect();
    }

    [[nodiscard]] kiln::memory_info memory_info() const {
        const detail::context_guard guard{native_handle()};
        kiln::memory_info info;
        detail::api::cuMemGetInfo(&info.free, &info.total);
        return info;
    }

    [[nodiscard]] CUcontext native_handle() const noexcept { return state().handle; }

    friend bool operator==(const context& a, const context& b) noexcept { return same_context(a.state(), b.state()); }

private:
    [[nodiscard]] static context wrap(CUcontext handle, detail::releaser<CUcontext> release) {
        if (handle == nullptr) detail::fail<argument_error>("a null CUcontext cannot be adopted or borrowed");
        const detail::context_guard guard{handle};
        CUdevice ordinal = 0;
        detail::api::cuCtxGetDevice(&ordinal);
        return context{detail::open_context(handle, kiln::device{ordinal}, release)};
    }
};

}  // namespace kiln
