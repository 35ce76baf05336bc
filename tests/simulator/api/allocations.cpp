#include "api/entry_point.hpp"

// Device and host memory, outside stream order.

namespace kiln::simulator {
namespace {

allocation in_current_context(memory_kind kind, word bytes) {
    const std::shared_ptr<context>& owner = current_context();
    forbid_unsafe_call_during_capture();
    if (bytes == 0) fail(CUDA_ERROR_INVALID_VALUE, "an allocation cannot be empty");
    return {.kind = kind,
            .bytes = bytes,
            .owner = owner,
            .device = owner->device,
            .is_on_host = kind != memory_kind::device};
}

void get_memory_info(std::size_t* free, std::size_t* total) {
    const device_capacity& capacity = device_at(current_context()->device).capacity;
    set_if_wanted(free, capacity.free());
    set_if_wanted(total, capacity.total());
}

void allocate(CUdeviceptr* address, std::size_t bytes) {
    CUdeviceptr& result = required(address);
    allocation block = in_current_context(memory_kind::device, bytes);
    device_capacity& capacity = device_at(block.device).capacity;
    block.charged_bytes = capacity.footprint(bytes);
    capacity.take(block.charged_bytes);
    result = driver().memory.add(std::move(block))->address;
}

void allocate_pitched(CUdeviceptr* address, std::size_t* pitch, std::size_t width, std::size_t height,
                      unsigned element_bytes) {
    if (element_bytes != 4 && element_bytes != 8 && element_bytes != 16)
        fail(CUDA_ERROR_INVALID_VALUE, "the element size must be 4, 8 or 16");
    if (width > INT32_MAX || height > INT32_MAX) fail(CUDA_ERROR_OUT_OF_MEMORY, "the rows are too long, or too many");
    required(pitch) = round_up(width, 512);
    allocate(address, *pitch * height);
}

void allocate_managed(CUdeviceptr* address, std::size_t bytes, unsigned flags) {
    if (flags != CU_MEM_ATTACH_GLOBAL && flags != CU_MEM_ATTACH_HOST)
        fail(CUDA_ERROR_INVALID_VALUE, "the flags are invalid");
    required(address) = driver().memory.add(in_current_context(memory_kind::managed, bytes))->address;
}

/// Waits for the context first, as the real driver does and programs rely on, unless the memory is a pool's.
void free_now(CUdeviceptr address) {
    const context& current = *current_context();
    if (address == 0) return;
    forbid_unsafe_call_during_capture();
    const allocation_ptr block =
        driver().memory.releasable(address, {memory_kind::device, memory_kind::pooled, memory_kind::managed});
    if (block->pool != nullptr) {
        block->pool->free(block->bytes);
    } else {
        require_current(*block->owner, "memory");
        wait_for(driver().queues.work_of(current), current);
    }
    driver().memory.remove(block);
}

void allocate_host_with_flags(void** pointer, std::size_t bytes, unsigned flags) {
    require_flags(flags, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED);
    required(pointer) = nullptr;
    if (bytes == 0) return;
    if (bytes > word{1} << 40) fail(CUDA_ERROR_OUT_OF_MEMORY, "the host has no room for ", bytes, " bytes");
    allocation block = in_current_context(memory_kind::pinned, bytes);
    block.name = "a pinned allocation";
    block.host_flags = flags;
    *pointer = driver().memory.add(std::move(block))->contents();
}

void allocate_host(void** pointer, std::size_t bytes) { allocate_host_with_flags(pointer, bytes, 0); }

/// Nothing promises that this waits for queued work, so work that still uses the memory faults.
void free_host(void* pointer) {
    std::ignore = current_context();
    if (pointer == nullptr) return;
    forbid_unsafe_call_during_capture();
    driver().memory.remove(driver().memory.releasable(reinterpret_cast<word>(pointer), {memory_kind::pinned}));
}

void register_host(void* pointer, std::size_t bytes, unsigned flags) {
    require_flags(flags, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP | CU_MEMHOSTREGISTER_READ_ONLY);
    allocation block = in_current_context(memory_kind::registered, bytes);
    block.name = "a registered range";
    block.address = reinterpret_cast<word>(&required(static_cast<std::byte*>(pointer)));
    block.is_writable = (flags & CU_MEMHOSTREGISTER_READ_ONLY) == 0;
    if (driver().memory.overlaps(block.address, bytes))
        fail(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "some of the range is pinned already");
    driver().memory.add(std::move(block));
}

void unregister_host(void* pointer) {
    const auto address = reinterpret_cast<word>(pointer);
    if (driver().memory.find(address) == nullptr)
        fail(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "the range is not registered");
    driver().memory.remove(driver().memory.releasable(address, {memory_kind::registered}));
}

allocation_ptr allocation_holding(word address, CUresult if_none) {
    allocation_ptr block = driver().memory.find(address);
    if (block == nullptr || block->is_released) fail(if_none, hex{address}, " is in no allocation");
    return block;
}

void get_device_pointer(CUdeviceptr* address, void* pointer, unsigned flags) {
    require_flags(flags, 0);
    if (!allocation_holding(reinterpret_cast<word>(pointer), CUDA_ERROR_INVALID_VALUE)->is_on_host)
        fail(CUDA_ERROR_INVALID_VALUE, "the pointer is not to host memory");
    required(address) = reinterpret_cast<word>(pointer);
}

void get_host_flags(unsigned* flags, void* pointer) {
    required(flags) = allocation_holding(reinterpret_cast<word>(pointer), CUDA_ERROR_INVALID_VALUE)->host_flags;
}

void get_address_range(CUdeviceptr* base, std::size_t* bytes, CUdeviceptr address) {
    const allocation_ptr block = allocation_holding(address, CUDA_ERROR_NOT_FOUND);
    set_if_wanted(base, block->address);
    set_if_wanted(bytes, block->bytes);
}

void get_pointer_attribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
    const allocation_ptr block = allocation_holding(address, CUDA_ERROR_INVALID_VALUE);
    const auto answer = [&]<class T>(T result) { required(static_cast<T*>(value)) = result; };
    const bool is_managed = block->kind == memory_kind::managed;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: answer(block->owner != nullptr ? block->owner->handle : nullptr); break;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        answer(block->is_on_host && !is_managed ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
        break;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        if (!block->is_on_host) fail(CUDA_ERROR_INVALID_VALUE, "the host cannot address device memory");
        answer(address);
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: answer(address); break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: answer(is_managed ? 1U : 0U); break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: answer(block->device); break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: answer(block->address); break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: answer(block->bytes); break;
    default: lacks("the pointer attribute ", static_cast<int>(attribute));
    }
}

/// Unlike the call for one attribute, this is no error for pageable memory, whose type is 0.
void get_pointer_attributes(unsigned count, CUpointer_attribute* attributes, void** values, CUdeviceptr address) {
    const allocation_ptr block = driver().memory.find(address);
    for (unsigned i = 0; i < count; ++i) {
        if (block != nullptr && !block->is_released) {
            get_pointer_attribute(values[i], attributes[i], address);
        } else if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE) {
            required(static_cast<unsigned*>(values[i])) = 0;
        } else {
            lacks("the attribute ", static_cast<int>(attributes[i]), " of pageable memory");
        }
    }
}

}  // namespace

KILN_ENTRY_POINT(cuMemGetInfo, 3020, "_v2", get_memory_info);
KILN_ENTRY_POINT(cuMemAlloc, 3020, "_v2", allocate);
KILN_ENTRY_POINT(cuMemAllocPitch, 3020, "_v2", allocate_pitched);
KILN_ENTRY_POINT(cuMemAllocManaged, 6000, "", allocate_managed);
KILN_ENTRY_POINT(cuMemFree, 3020, "_v2", free_now);
KILN_ENTRY_POINT(cuMemAllocHost, 3020, "_v2", allocate_host);
KILN_ENTRY_POINT(cuMemHostAlloc, 2020, "", allocate_host_with_flags);
KILN_ENTRY_POINT(cuMemFreeHost, 2000, "", free_host);
KILN_ENTRY_POINT(cuMemHostRegister, 6050, "_v2", register_host);
KILN_ENTRY_POINT(cuMemHostUnregister, 4000, "", unregister_host);
KILN_ENTRY_POINT(cuMemHostGetDevicePointer, 3020, "_v2", get_device_pointer);
KILN_ENTRY_POINT(cuMemHostGetFlags, 2030, "", get_host_flags);
KILN_ENTRY_POINT(cuMemGetAddressRange, 3020, "_v2", get_address_range);
KILN_ENTRY_POINT(cuPointerGetAttribute, 4000, "", get_pointer_attribute);
KILN_ENTRY_POINT(cuPointerGetAttributes, 7000, "", get_pointer_attributes);

}  // namespace kiln::simulator
