#pragma once

#include <kiln/core/statistics.hpp>
#include <kiln/driver/enqueue.hpp>
#include <kiln/driver/placement.hpp>

#include <cstddef>
#include <memory>

namespace kiln::detail {

/// A block of device memory. Its last owner frees it, behind all the work that uses it.
struct allocation : tracked_resource {
    using tracked_resource::tracked_resource;
    ~allocation() {
        if (release != nullptr) release(*this);
    }

    CUdeviceptr address = 0;  ///< zero when it has no bytes
    void (*release)(allocation&) noexcept = nullptr;
};

using allocation_ptr = std::shared_ptr<allocation>;

inline void free_when_idle(allocation& block) noexcept {
    release_when_idle(
        block, [](void* address) { api::cuMemFree.attempt(reinterpret_cast<CUdeviceptr>(address)); },
        reinterpret_cast<void*>(block.address));
}

inline void free_allocated(allocation& block) noexcept {
    tallies::bytes_in_use.subtract(block.bytes);
    if (block.context->pool == nullptr) return free_when_idle(block);
    clean_up([&] { enqueue_last(block, [&](CUstream stream) { api::cuMemFreeAsync(block.address, stream); }); });
}

/// Memory that kiln did not allocate.
[[nodiscard]] inline allocation_ptr wrap_memory(const context_ptr& context, CUdeviceptr address, std::size_t bytes,
                                                void (*release)(allocation&) noexcept) {
    if (address == 0 && bytes != 0) fail<argument_error>("a null device pointer does not hold {} bytes", bytes);
    auto block = std::make_shared<allocation>(context);
    block->address = address;
    block->bytes = bytes;
    block->release = release;
    return block;
}

[[nodiscard]] inline CUresult try_allocate(allocation& block, std::size_t bytes, CUstream stream) {
    // The pool would first take all that is free, and starve other processes meanwhile.
    if (bytes > block.context->total_memory) return CUDA_ERROR_OUT_OF_MEMORY;
    CUdeviceptr address = 0;
    const CUresult code = block.context->pool != nullptr
                              ? api::cuMemAllocFromPoolAsync.attempt(&address, bytes, block.context->pool, stream)
                              : api::cuMemAlloc.attempt(&address, bytes);
    if (code != CUDA_SUCCESS) return code;
    block.address = address;
    block.bytes = bytes;
    block.release = free_allocated;
    tallies::allocations.add();
    tallies::bytes_in_use.add(bytes);
    return code;
}

/// After a failure: lets the queued frees happen, gives the pool's reserve back to the device, and tries once more.
[[gnu::cold, gnu::noinline]] inline void allocate_again(allocation& block, std::size_t bytes, CUstream stream) {
    context_state& context = *block.context;
    api::cuCtxSynchronize();
    context.retired.collect();
    if (context.pool != nullptr) api::cuMemPoolTrimTo(context.pool, 0);
    const CUresult code = try_allocate(block, bytes, stream);
    if (code == CUDA_SUCCESS) return;
    std::size_t free = 0;
    std::size_t total = 0;
    api::cuMemGetInfo.attempt(&free, &total);
    fail_call(code, context.pool != nullptr ? "cuMemAllocFromPoolAsync" : "cuMemAlloc",
              text(". {} bytes were requested, kiln has {} in use, and {} of the device's {} are free", bytes,
                   tallies::bytes_in_use.value(), free, total));
}

/// Uninitialised memory, usable from any stream. Throws `out_of_memory`.
[[nodiscard, gnu::noinline]] inline allocation_ptr allocate(const context_ptr& context, std::size_t bytes) {
    auto block = std::make_shared<allocation>(context);
    if (bytes == 0) return block;
    enqueue(stream_for(context), access{block.get(), true}, [&](CUstream stream) {
        if (try_allocate(*block, bytes, stream) != CUDA_SUCCESS) allocate_again(*block, bytes, stream);
    });
    return block;
}

}  // namespace kiln::detail
