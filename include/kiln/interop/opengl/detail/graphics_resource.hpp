#pragma once

#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/driver/detail/ordering/diversion.hpp>
#include <kiln/driver/detail/ordering/enqueue.hpp>
#include <kiln/driver/detail/storage/allocation.hpp>
#include <kiln/platform/opengl_context.hpp>

// An object of a graphics API, which CUDA has for as long as something owns its mapping.

namespace kiln::detail {

namespace api {
// NOLINTBEGIN(readability-identifier-naming): the names are the driver's
KILN_ENTRY_POINT(cuGraphicsMapResources, 3000);
KILN_ENTRY_POINT(cuGraphicsResourceGetMappedPointer, 3020);
KILN_ENTRY_POINT(cuGraphicsSubResourceGetMappedArray, 3000);
KILN_ENTRY_POINT(cuGraphicsUnmapResources, 3000);
KILN_ENTRY_POINT(cuGraphicsUnregisterResource, 3000);
// NOLINTEND(readability-identifier-naming)
}  // namespace api

/// The driver has several codes, none of them telling, for a thread without a suitable OpenGL context.
[[KILN_COLD]] inline void check_graphics_call(CUresult code, const char* call) {
    if (code == CUDA_SUCCESS) return;
    const bool may_lack_context = code == CUDA_ERROR_INVALID_GRAPHICS_CONTEXT || code == CUDA_ERROR_OPERATING_SYSTEM ||
                                  code == CUDA_ERROR_UNKNOWN;
    fail_call(code, call, may_lack_context ? ". An OpenGL context of this GPU must be current on this thread" : "");
}

class graphics_resource : public enable_shared_from_this<graphics_resource>, immovable {
public:
    explicit graphics_resource(const context_ptr& in) : context{in}, given_back_{make_event(*in)} {}
    ~graphics_resource() {
        if (handle == nullptr || !has_gl_context()) return;
        clean_up([&] {
            const context_guard guard{context->handle};
            api::cuEventSynchronize.attempt(given_back_->handle);
            if (driver_has_it_) unmap(context->reclaim_stream.handle);
            api::cuGraphicsUnregisterResource.attempt(handle);
        });
    }

    [[nodiscard]] bool is_mapped() const noexcept { return driver_has_it_; }

    /// The present mapping, or a new one. Only that of a buffer has an address.
    [[nodiscard]] allocation_ptr map(bool is_buffer) {
        if (allocation_ptr present = mapping_.lock()) return present;
        refuse_in_capture("mapping an OpenGL object");
        if (!has_gl_context())
            fail<argument_error>("to map an object, its OpenGL context must be current on this thread");
        auto memory = make_owned<allocation>(context);
        memory->visibility = memory_visibility::own_context;
        memory->owner = shared_from_this();
        enqueue(stream_for(context), access{memory.get(), true}, [&](CUstream on) {
            api::cuStreamWaitEvent(on, given_back_->handle, 0);
            if (driver_has_it_) unmap(on);  // the last mapping ended without an OpenGL context
            check_graphics_call(api::cuGraphicsMapResources.attempt(1, &handle, on), "cuGraphicsMapResources");
            driver_has_it_ = true;
            memory->release = give_back;
            if (is_buffer) api::cuGraphicsResourceGetMappedPointer(&memory->address, &memory->bytes, handle);
        });
        mapping_ = memory;
        return memory;
    }

    /// While an image is mapped.
    [[nodiscard]] CUarray mapped_array(unsigned layer, unsigned level) const {
        const context_guard guard{context->handle};
        CUarray array = nullptr;
        const CUresult code = api::cuGraphicsSubResourceGetMappedArray.attempt(&array, handle, layer, level);
        if (code == CUDA_ERROR_INVALID_VALUE)
            fail<argument_error>("this image has no level {} of layer {}", level, layer);
        api::cuGraphicsSubResourceGetMappedArray.check(code);
        return array;
    }

    const context_ptr context;
    CUgraphicsResource handle = nullptr;

private:
    static void give_back(allocation& memory) noexcept {
        auto& resource = *static_cast<graphics_resource*>(memory.owner.get());
        clean_up([&] {
            enqueue_last(memory, [&](CUstream on) {
                if (resource.has_gl_context()) resource.unmap(on);
                api::cuEventRecord(resource.given_back_->handle, on);
            });
        });
    }

    /// A call without one fails halfway, after which the object can be neither mapped nor unmapped.
    [[nodiscard]] bool has_gl_context() const noexcept { return gl_context_ == nullptr || gl_context_() != nullptr; }

    void unmap(CUstream on) {
        check_graphics_call(api::cuGraphicsUnmapResources.attempt(1, &handle, on), "cuGraphicsUnmapResources");
        driver_has_it_ = false;
    }

    gl_context_getter gl_context_ = find_gl_context_getter();
    weak_ptr<allocation> mapping_;
    event_ptr given_back_;  // behind all that the latest mapping was used for
    bool driver_has_it_ = false;
};

}  // namespace kiln::detail
