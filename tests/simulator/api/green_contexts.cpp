#include "api/entry_point.hpp"
#include "machine/launch.hpp"

#include <cstring>

// Green contexts. One is a second handle to the primary context: its multiprocessors are counted, and kernels ignore
// them.

namespace kiln::simulator {
namespace {

struct green_context {
    unsigned multiprocessors;
    CUcontext alias;
};

struct green_state {
    handle_table<CUdevResourceDesc, unsigned> descriptions{driver().serial, "resource description"};
    handle_table<CUgreenCtx, green_context> contexts{driver().serial, "green context", CUDA_ERROR_INVALID_CONTEXT};
};

green_state& greens() {
    static auto* const state = new green_state;
    return *state;
}

/// `origin` tells the results of one split from those of another.
CUdevResource multiprocessors_of(unsigned count, word origin) {
    CUdevResource resource{};
    resource.type = CU_DEV_RESOURCE_TYPE_SM;
    resource.sm.smCount = count;
    std::memcpy(resource._internal_padding, &origin, sizeof origin);
    return resource;
}

void get_device_resource(CUdevice ordinal, CUdevResource* resource, CUdevResourceType /*type*/) {
    std::ignore = device_at(ordinal);
    required(resource) = multiprocessors_of(multiprocessor_count, ++driver().serial);
}

void get_green_resource(CUgreenCtx handle, CUdevResource* resource, CUdevResourceType /*type*/) {
    required(resource) = multiprocessors_of(greens().contexts.at(handle)->multiprocessors, ++driver().serial);
}

void split_by_count(CUdevResource* groups, unsigned* count, const CUdevResource* whole, CUdevResource* remainder,
                    unsigned /*flags*/, unsigned least) {
    const unsigned total = required(whole).sm.smCount;
    const unsigned size = std::max(least, 1U);
    if (size > total) fail(CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION, "there are only ", total, " multiprocessors");
    required(count) = groups != nullptr ? std::min(*count, total / size) : total / size;
    if (groups == nullptr) return;
    const word origin = ++driver().serial;
    std::fill_n(groups, *count, multiprocessors_of(size, origin));
    set_if_wanted(remainder, multiprocessors_of(total - *count * size, origin));
}

void describe_resources(CUdevResourceDesc* description, CUdevResource* resources, unsigned count) {
    unsigned total = 0;
    for (const CUdevResource& each : std::span{&required(resources), count}) {
        if (std::memcmp(each._internal_padding, resources->_internal_padding, sizeof(word)) != 0)
            fail(CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION, "the resources are not from one split");
        total += each.sm.smCount;
    }
    required(description) = greens().descriptions.add(std::make_shared<unsigned>(total));
}

void create_green(CUgreenCtx* handle, CUdevResourceDesc description, CUdevice ordinal, unsigned flags) {
    if (flags != CU_GREEN_CTX_DEFAULT_STREAM) fail(CUDA_ERROR_INVALID_VALUE, "the flags are invalid");
    if (device_at(ordinal).primary_retains == 0) lacks("a green context whose primary context is not retained");
    const green_context created{*greens().descriptions.at(description),
                                driver().contexts.add(driver().contexts.at(device_at(ordinal).primary))};
    required(handle) = greens().contexts.add(std::make_shared<green_context>(created));
}

void destroy_green(CUgreenCtx handle) { driver().contexts.remove(greens().contexts.remove(handle)->alias); }
void get_green_alias(CUcontext* alias, CUgreenCtx handle) { required(alias) = greens().contexts.at(handle)->alias; }

/// The event comes to stand for the work of the whole primary context.
void record_green(CUgreenCtx handle, CUevent recorded) {
    event& point = *driver().events.at(recorded);
    point.work = driver().queues.work_of(*driver().contexts.at(greens().contexts.at(handle)->alias));
    point.milliseconds = std::make_shared<double>();
}

}  // namespace

KILN_ENTRY_POINT(cuDeviceGetDevResource, 12040, "", get_device_resource);
KILN_ENTRY_POINT(cuGreenCtxGetDevResource, 12040, "", get_green_resource);
KILN_ENTRY_POINT(cuDevSmResourceSplitByCount, 12040, "", split_by_count);
KILN_ENTRY_POINT(cuDevResourceGenerateDesc, 12040, "", describe_resources);
KILN_ENTRY_POINT(cuGreenCtxCreate, 12040, "", create_green);
KILN_ENTRY_POINT(cuGreenCtxDestroy, 12040, "", destroy_green);
KILN_ENTRY_POINT(cuCtxFromGreenCtx, 12040, "", get_green_alias);
KILN_ENTRY_POINT(cuGreenCtxRecordEvent, 12040, "", record_green);

}  // namespace kiln::simulator
