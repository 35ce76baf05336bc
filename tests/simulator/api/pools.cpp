#include "api/entry_point.hpp"

// Memory pools, and allocation in stream order.

namespace kiln::simulator {
namespace {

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
    const allocation_ptr block = driver().memory.releasable(address, {memory_kind::pooled, memory_kind::device});
    block->is_released = true;
    const mark place = driver().queues.enqueue(
        on, [block](const operation& running) { driver().memory.remove_in_order(block, running); });
    if (block->pool != nullptr) block->pool->free_at(place, block->bytes);
}

}  // namespace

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
