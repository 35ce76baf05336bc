#pragma once

#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/driver/detail/context/context_state.hpp>
#include <kiln/driver/detail/ordering/diversion.hpp>

#include <mutex>

// Letting one context use another's memory. The driver grants access to a context's own memory by context, and to a
// pool's by device. kiln does both at once.

namespace kiln::detail {

namespace api {
KILN_ENTRY_POINT(cuCtxDisablePeerAccess, 4000);
KILN_ENTRY_POINT(cuCtxEnablePeerAccess, 4000);
KILN_ENTRY_POINT(cuMemPoolSetAccess, 11020);
}  // namespace api

[[nodiscard]] inline CUmemAccessDesc access_for(device from, CUmemAccess_flags flags) noexcept {
    return {{CU_MEM_LOCATION_TYPE_DEVICE, from.ordinal()}, flags};
}

inline void set_pool_access(const context_state& owner, device from, CUmemAccess_flags flags) {
    const CUmemAccessDesc granted = access_for(from, flags);
    if (owner.pool != nullptr) api::cuMemPoolSetAccess(owner.pool, &granted, 1);
}

/// Takes `visitor` and the contexts that have died off the list, whose lock is held. Returns whether another context of
/// its device remains.
[[KILN_COLD]] inline bool forget_peer(memory_policy& policy, const context_state& visitor) {
    vector<weak_ptr<context_state>> kept;
    bool device_remains = false;
    for (const weak_ptr<context_state>& each : policy.peers) {
        const context_ptr peer = each.lock();
        if (peer == nullptr || same_context(*peer, visitor)) continue;
        kept.push_back(each);
        device_remains = device_remains || peer->device == visitor.device;
    }
    policy.peers.swap(kept);
    return device_remains;
}

[[KILN_COLD]] inline void enable_peer_access(const context_ptr& visitor, context_state& owner) {
    const int from = visitor->device.ordinal();
    const int to = owner.device.ordinal();
    if (from == to) fail<argument_error>("peer access is between two devices, and both contexts are on device {}", to);
    if (!visitor->device.can_access_peer(owner.device)) {
        fail<unavailable_error>("device {} cannot access device {}, which needs NVLink or PCIe peer support between "
                                "them. Copy with to(context) instead",
                                from, to);
    }
    const context_guard guard{visitor->handle};
    const std::lock_guard lock{owner.memory.mutex};
    const CUresult code = api::cuCtxEnablePeerAccess.attempt(owner.handle, 0);
    if (code != CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED) api::cuCtxEnablePeerAccess.check(code);
    set_pool_access(owner, visitor->device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    forget_peer(owner.memory, *visitor);
    owner.memory.peers.emplace_back(visitor);
}

[[KILN_COLD]] inline void disable_peer_access(context_state& visitor, context_state& owner) {
    refuse_in_capture("disabling peer access");
    if (visitor.device == owner.device) return;
    const context_guard guard{visitor.handle};
    visitor.synchronize();
    const std::lock_guard lock{owner.memory.mutex};
    const bool device_remains = forget_peer(owner.memory, visitor);
    const CUresult code = api::cuCtxDisablePeerAccess.attempt(owner.handle);
    if (code == CUDA_ERROR_PEER_ACCESS_NOT_ENABLED) return;
    api::cuCtxDisablePeerAccess.check(code);
    if (!device_remains) set_pool_access(owner, visitor.device, CU_MEM_ACCESS_FLAGS_PROT_NONE);
}

}  // namespace kiln::detail
