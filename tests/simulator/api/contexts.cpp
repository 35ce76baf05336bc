#include "api/entry_point.hpp"
#include "driver/modules.hpp"

namespace kiln::simulator {
namespace {

void open_context(CUcontext handle, CUdevice ordinal, unsigned flags) {
    auto opened = std::make_shared<context>();
    opened->handle = handle;
    opened->device = ordinal;
    opened->flags = flags;
    opened->legacy_stream = std::make_shared<stream>(opened, stream_kind::legacy);
    driver().contexts.entries[handle] = std::move(opened);
}

/// Destroys all that the context owns. Pooled memory belongs to the device, and stays.
void close_context(CUcontext handle) {
    driver_state& state = driver();
    state.queues.finish(state.queues.work_of(*state.contexts.at(handle)));
    const std::shared_ptr<context> closed = state.contexts.remove(handle);
    for (const auto& each : std::vector{state.captures}) {
        if (each->streams.front()->owner == closed) end_capture(each);
    }
    for (const allocation_ptr& block : state.memory.owned_by(*closed)) state.memory.remove(block);
    const auto is_owned = [&](const auto& object) { return object.owner == closed; };
    state.streams.remove_if(is_owned);
    state.events.remove_if(is_owned);
    for (const auto& [key, each] : state.modules.entries) each->is_unloaded = is_owned(*each);
    state.modules.remove_if(is_owned);
    state.kernels.remove_if([&](const loaded_kernel& kernel) { return is_owned(*kernel.module); });
    closed->legacy_stream.reset();
    closed->per_thread_streams.clear();
}

bool is_primary(CUcontext handle) { return std::ranges::count(driver().devices, handle, &device::primary) != 0; }
bool is_open(CUcontext handle) { return driver().contexts.entries.contains(handle); }

void retain_primary(CUcontext* handle, CUdevice ordinal) {
    device& owner = device_at(ordinal);
    required(handle) = owner.primary;
    if (!is_open(owner.primary)) open_context(owner.primary, ordinal, owner.primary_flags);
    ++owner.primary_retains;
}

void reset_primary(CUdevice ordinal) {
    if (is_open(device_at(ordinal).primary)) close_context(device_at(ordinal).primary);
}

void release_primary(CUdevice ordinal) {
    device& owner = device_at(ordinal);
    if (owner.primary_retains == 0) fail(CUDA_ERROR_INVALID_CONTEXT, "the primary context is not retained");
    if (--owner.primary_retains == 0) reset_primary(ordinal);
}

void get_primary_state(CUdevice ordinal, unsigned* flags, int* is_active) {
    required(flags) = device_at(ordinal).primary_flags;
    required(is_active) = is_open(device_at(ordinal).primary) ? 1 : 0;
}

void set_primary_flags(CUdevice ordinal, unsigned flags) {
    require_flags(flags, CU_CTX_FLAGS_MASK);
    device& owner = device_at(ordinal);
    owner.primary_flags = flags;
    if (is_open(owner.primary)) driver().contexts.at(owner.primary)->flags = flags;
}

void create(CUcontext* handle, unsigned flags, CUdevice ordinal) {
    std::ignore = device_at(ordinal);
    require_flags(flags, CU_CTX_FLAGS_MASK);
    required(handle) = new_handle<CUcontext>(driver().serial);
    open_context(*handle, ordinal, flags);
    this_thread().contexts.push_back(*handle);
}

void destroy(CUcontext handle) {
    if (is_primary(handle)) fail(CUDA_ERROR_INVALID_CONTEXT, "a primary context is released, not destroyed");
    close_context(handle);
    std::vector<CUcontext>& stack = this_thread().contexts;
    if (!stack.empty() && stack.back() == handle) stack.pop_back();
}

void require_live(CUcontext handle) {
    if (!is_primary(handle)) std::ignore = driver().contexts.at(handle);
}

void push(CUcontext handle) {
    require_live(handle);
    this_thread().contexts.push_back(handle);
}

void get_current(CUcontext* handle) {
    std::ignore = driver();
    const std::vector<CUcontext>& stack = this_thread().contexts;
    required(handle) = stack.empty() ? nullptr : stack.back();
}

void pop(CUcontext* handle) {
    std::vector<CUcontext>& stack = this_thread().contexts;
    if (stack.empty()) fail(CUDA_ERROR_INVALID_CONTEXT, "no context is current on this thread");
    set_if_wanted(handle, stack.back());
    stack.pop_back();
}

void set_current(CUcontext handle) {
    if (handle != nullptr) require_live(handle);
    std::vector<CUcontext>& stack = this_thread().contexts;
    if (!stack.empty()) stack.pop_back();
    if (handle != nullptr) stack.push_back(handle);
}

/// Null stands for the current context. Unlike that, a context given by its handle may have faulted.
const context& context_or_current(CUcontext handle) {
    if (handle == nullptr) get_current(&handle);
    return is_open(handle) ? *driver().contexts.at(handle) : *current_context();
}

void get_device_of(CUdevice* ordinal, CUcontext handle) {
    if (handle != nullptr) require_live(handle);
    required(ordinal) = context_or_current(handle).device;
}

void synchronize_context(CUcontext handle) {
    const context& owner = handle != nullptr ? *driver().contexts.at(handle) : *current_context();
    forbid_capture(owner);
    wait_for(driver().queues.work_of(owner), owner);
}

void get_current_device(CUdevice* ordinal) { get_device_of(ordinal, nullptr); }
void synchronize_current() { synchronize_context(nullptr); }
void get_flags(unsigned* flags) { required(flags) = current_context()->flags; }

std::size_t& limit_of(CUlimit limit) {
    const auto found = current_context()->limits.find(limit);
    if (found == current_context()->limits.end())
        fail(CUDA_ERROR_UNSUPPORTED_LIMIT, "the simulator does not support the limit ", static_cast<int>(limit));
    return found->second;
}

void get_limit(std::size_t* value, CUlimit limit) { required(value) = limit_of(limit); }
void set_limit(CUlimit limit, std::size_t value) { limit_of(limit) = value; }

void get_api_version(CUcontext handle, unsigned* version) {
    if (handle != nullptr) require_live(handle);
    required(version) = 3020;
}

/// The preference is remembered, and changes nothing.
CUfunc_cache& cache_preference_of_context() {
    static auto* const by_context = new std::map<CUcontext, CUfunc_cache>;
    return (*by_context)[current_context()->handle];
}

void get_context_cache(CUfunc_cache* preference) { required(preference) = cache_preference_of_context(); }
void set_context_cache(CUfunc_cache preference) { cache_preference_of_context() = preference; }

void enable_peer(CUcontext peer, unsigned flags) {
    require_flags(flags, 0);
    if (driver().contexts.at(peer)->device == current_context()->device)
        fail(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, "a device is not its own peer");
    if (!current_context()->peers.insert(peer).second)
        fail(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, "peer access is enabled already");
}

void disable_peer(CUcontext peer) {
    if (current_context()->peers.erase(peer) == 0)
        fail(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, "peer access is not enabled");
}

#if CUDA_VERSION >= 12050
void create_with_parameters(CUcontext* handle, CUctxCreateParams* parameters, unsigned flags, CUdevice ordinal) {
    if (parameters != nullptr && (parameters->numExecAffinityParams != 0 || parameters->cigParams != nullptr))
        lacks("execution affinity or graphics contexts");
    create(handle, flags, ordinal);
}
#endif

}  // namespace

KILN_ENTRY_POINT(cuDevicePrimaryCtxRetain, 7000, "", retain_primary);
KILN_ENTRY_POINT(cuDevicePrimaryCtxRelease, 11000, "_v2", release_primary);
KILN_ENTRY_POINT(cuDevicePrimaryCtxReset, 11000, "_v2", reset_primary);
KILN_ENTRY_POINT(cuDevicePrimaryCtxGetState, 7000, "", get_primary_state);
KILN_ENTRY_POINT(cuDevicePrimaryCtxSetFlags, 11000, "_v2", set_primary_flags);
KILN_ENTRY_POINT(cuCtxCreate, 3020, "_v2", create);
KILN_ENTRY_POINT(cuCtxDestroy, 4000, "_v2", destroy);
KILN_ENTRY_POINT(cuCtxPushCurrent, 4000, "_v2", push);
KILN_ENTRY_POINT(cuCtxPopCurrent, 4000, "_v2", pop);
KILN_ENTRY_POINT(cuCtxGetCurrent, 4000, "", get_current);
KILN_ENTRY_POINT(cuCtxSetCurrent, 4000, "", set_current);
KILN_ENTRY_POINT(cuCtxGetDevice, 2000, "", get_current_device);
KILN_ENTRY_POINT(cuCtxSynchronize, 2000, "", synchronize_current);
KILN_ENTRY_POINT(cuCtxGetFlags, 7000, "", get_flags);
KILN_ENTRY_POINT(cuCtxGetLimit, 3010, "", get_limit);
KILN_ENTRY_POINT(cuCtxSetLimit, 3010, "", set_limit);
KILN_ENTRY_POINT(cuCtxGetApiVersion, 3020, "", get_api_version);
KILN_ENTRY_POINT(cuCtxGetCacheConfig, 3020, "", get_context_cache);
KILN_ENTRY_POINT(cuCtxSetCacheConfig, 3020, "", set_context_cache);
KILN_ENTRY_POINT(cuCtxEnablePeerAccess, 4000, "", enable_peer);
KILN_ENTRY_POINT(cuCtxDisablePeerAccess, 4000, "", disable_peer);
#if CUDA_VERSION >= 12050
KILN_ENTRY_POINT(cuCtxCreate, 12050, "_v4", create_with_parameters);
#endif
#if CUDA_VERSION >= 13000
KILN_ENTRY_POINT(cuCtxGetDevice, 13000, "_v2", get_device_of);
KILN_ENTRY_POINT(cuCtxSynchronize, 13000, "_v2", synchronize_context);
#endif

}  // namespace kiln::simulator
