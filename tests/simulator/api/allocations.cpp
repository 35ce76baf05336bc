#include "api/entry_point.hpp"

// Device, host and pooled memory.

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

/// The allocation that starts at `address`, and that the program may give back.
allocation_ptr releasable(word address, std::initializer_list<memory_kind> kinds) {
    allocation_ptr block = driver().memory.find(address);
    if (block == nullptr || block->address != address || block->is_released ||
        std::ranges::count(kinds, block->kind) == 0) {
        const std::string message =
            text(hex{address}, " was freed already, or is not an allocation that this call frees");
        report(message);
        fail(CUDA_ERROR_INVALID_VALUE, message);
    }
    return block;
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
    const allocation_ptr block = releasable(address, {memory_kind::device, memory_kind::pooled, memory_kind::managed});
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
    *pointer = driver().memory.add(std::move(block))->contents();
}

void allocate_host(void** pointer, std::size_t bytes) { allocate_host_with_flags(pointer, bytes, 0); }

/// Nothing promises that this waits for queued work, so work that still uses the memory faults.
void free_host(void* pointer) {
    std::ignore = current_context();
    if (pointer == nullptr) return;
    forbid_unsafe_call_during_capture();
    driver().memory.remove(releasable(reinterpret_cast<word>(pointer), {memory_kind::pinned}));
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
    driver().memory.remove(releasable(address, {memory_kind::registered}));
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
    case CU_POINTER_ATTRIBUTE_CONTEXT: return answer(block->owner != nullptr ? block->owner->handle : nullptr);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return answer(block->is_on_host && !is_managed ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        if (!block->is_on_host) fail(CUDA_ERROR_INVALID_VALUE, "the host cannot address device memory");
        return answer(address);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return answer(address);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return answer(is_managed ? 1U : 0U);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return answer(block->device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return answer(block->address);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return answer(block->bytes);
    default: lacks("the pointer attribute ", static_cast<int>(attribute));
    }
}

int device_of(const CUmemLocation& location) {
    if (location.type != CU_MEM_LOCATION_TYPE_DEVICE) lacks("pools elsewhere than on a device");
    std::ignore = device_at(location.id);
    return location.id;
}

void create_pool(CUmemoryPool* handle, const CUmemPoolProps* properties) {
    if (required(properties).allocType != CU_MEM_ALLOCATION_TYPE_PINNED)
        fail(CUDA_ERROR_INVALID_VALUE, "a pool's allocation type must be pinned");
    if (properties->handleTypes != CU_MEM_HANDLE_TYPE_NONE) lacks("pools shared between processes");
    if (properties->maxSize != 0) lacks("a pool's maxSize");
    const int ordinal = device_of(properties->location);
    required(handle) = driver().pools.add(std::make_shared<memory_pool>(ordinal, device_at(ordinal).capacity));
}

/// Its allocations keep it until the last is freed.
void destroy_pool(CUmemoryPool handle) {
    if (driver().pools.at(handle)->is_default) fail(CUDA_ERROR_INVALID_VALUE, "a default pool cannot be destroyed");
    device& owner = device_at(driver().pools.remove(handle)->device);
    if (owner.current_pool == handle) owner.current_pool = owner.default_pool;
}

void get_default_pool(CUmemoryPool* handle, CUdevice ordinal) { required(handle) = device_at(ordinal).default_pool; }
void get_current_pool(CUmemoryPool* handle, CUdevice ordinal) { required(handle) = device_at(ordinal).current_pool; }

void set_current_pool(CUdevice ordinal, CUmemoryPool handle) {
    if (driver().pools.at(handle)->device != ordinal) fail(CUDA_ERROR_INVALID_VALUE, "the pool is on another device");
    device_at(ordinal).current_pool = handle;
}

void trim_pool(CUmemoryPool handle, std::size_t bytes_to_keep) { driver().pools.at(handle)->trim_to(bytes_to_keep); }

word pool_attribute(const memory_pool& pool, CUmemPool_attribute attribute) {
    switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: return pool.release_threshold;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT: return pool.reserved();
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH: return pool.most_reserved;
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT: return pool.used();
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH: return pool.most_used;
    default: lacks("the pool attribute ", static_cast<int>(attribute));
    }
}

void get_pool_attribute(CUmemoryPool handle, CUmemPool_attribute attribute, void* value) {
    required(static_cast<cuuint64_t*>(value)) = pool_attribute(*driver().pools.at(handle), attribute);
}

void set_pool_attribute(CUmemoryPool handle, CUmemPool_attribute attribute, void* value) {
    memory_pool& pool = *driver().pools.at(handle);
    switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: pool.release_threshold = required(static_cast<cuuint64_t*>(value)); break;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH: pool.most_reserved = pool.reserved(); break;
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH: pool.most_used = pool.used(); break;
    default: lacks("setting the pool attribute ", static_cast<int>(attribute));
    }
}

void set_pool_access(CUmemoryPool handle, const CUmemAccessDesc* accesses, std::size_t count) {
    memory_pool& pool = *driver().pools.at(handle);
    for (const CUmemAccessDesc& each : std::span{&required(accesses), count}) {
        if (each.flags == CU_MEM_ACCESS_FLAGS_PROT_READ) lacks("read-only access to a pool");
        pool.peers.erase(device_of(each.location));
        if (each.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE) pool.peers.insert(each.location.id);
    }
}

stream& stream_for_pool(CUstream handle) {
    stream& on = stream_for_work(handle);
    if (on.capturing != nullptr)
        on.capturing->invalidate(CUDA_ERROR_NOT_SUPPORTED, "the simulator does not support graph memory nodes");
    forbid_capture(on, "allocating");
    forbid_unsafe_call_during_capture();
    return on;
}

void allocate_from_pool(CUdeviceptr* address, std::size_t bytes, CUmemoryPool handle, CUstream stream_handle) {
    stream& on = stream_for_pool(stream_handle);
    const std::shared_ptr<memory_pool>& pool = driver().pools.at(handle);
    required(address) = 0;
    if (bytes == 0) return;
    pool->allocate(bytes, driver().queues.next_after(on));
    const allocation_ptr block =
        driver().memory.add({.kind = memory_kind::pooled, .bytes = bytes, .device = pool->device, .pool = pool});
    driver().queues.enqueue(on, [block](const operation& running) { block->allocated = driver().queues.now(running); });
    *address = block->address;
}

void allocate_in_order(CUdeviceptr* address, std::size_t bytes, CUstream stream_handle) {
    allocate_from_pool(address, bytes, device_at(stream_at(stream_handle).owner->device).current_pool, stream_handle);
}

void free_in_order(CUdeviceptr address, CUstream stream_handle) {
    stream& on = stream_for_pool(stream_handle);
    if (address == 0) return;
    const allocation_ptr block = releasable(address, {memory_kind::pooled, memory_kind::device});
    block->is_released = true;
    const mark place = driver().queues.enqueue(
        on, [block](const operation& running) { driver().memory.remove_in_order(block, running); });
    if (block->pool != nullptr) block->pool->free_at(place, block->bytes);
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
KILN_ENTRY_POINT(cuMemGetAddressRange, 3020, "_v2", get_address_range);
KILN_ENTRY_POINT(cuPointerGetAttribute, 4000, "", get_pointer_attribute);

KILN_ENTRY_POINT(cuMemPoolCreate, 11020, "", create_pool);
KILN_ENTRY_POINT(cuMemPoolDestroy, 11020, "", destroy_pool);
KILN_ENTRY_POINT(cuDeviceGetDefaultMemPool, 11020, "", get_default_pool);
KILN_ENTRY_POINT(cuDeviceGetMemPool, 11020, "", get_current_pool);
KILN_ENTRY_POINT(cuDeviceSetMemPool, 11020, "", set_current_pool);
KILN_ENTRY_POINT(cuMemPoolTrimTo, 11020, "", trim_pool);
KILN_ENTRY_POINT(cuMemPoolGetAttribute, 11020, "", get_pool_attribute);
KILN_ENTRY_POINT(cuMemPoolSetAttribute, 11020, "", set_pool_attribute);
KILN_ENTRY_POINT(cuMemPoolSetAccess, 11020, "", set_pool_access);
KILN_STREAM_ENTRY_POINT(cuMemAllocFromPoolAsync, 11020, "", "_ptsz", allocate_from_pool);
KILN_STREAM_ENTRY_POINT(cuMemAllocAsync, 11020, "", "_ptsz", allocate_in_order);
KILN_STREAM_ENTRY_POINT(cuMemFreeAsync, 11020, "", "_ptsz", free_in_order);

}  // namespace kiln::simulator
