// A stand-in for NVML, of a machine whose order of GPUs is not CUDA's:
//
//   index 0  is split by MIG. Its second instance is the simulator's device 1.
//   index 1  is the simulator's device 0, and the only one with sensors and links.
//   index 2  has fallen off the bus.
//
// It has no function that sets anything. If NVML_STAND_IN_FAILS is set, the first start fails.

#include <nvml.h>

#include <cstdlib>
#include <initializer_list>
#include <string_view>

#include <unistd.h>

namespace {

struct gpu {
    const char* name;
    const char* uuid;
    unsigned slot = 0;  ///< of a MIG device
};

gpu gpus[] = {{"Split", "GPU-00000000-0000-0000-0000-00000000000a"},
              {"Whole", "GPU-6b696c6e-2073-696d-756c-617465642001"},
              {"Lost", "GPU-00000000-0000-0000-0000-00000000000c"},
              {"First part", "MIG-00000000-0000-0000-0000-00000000000d", 0},
              {"Second part", "MIG-6b696c6e-2073-696d-756c-617465642002", 2}};
enum position : unsigned { split, whole, lost, first_part, second_part };

int starts = 0;
int open_sets = 0;

nvmlDevice_t handle(unsigned at) { return reinterpret_cast<nvmlDevice_t>(&gpus[at]); }
unsigned position_of(nvmlDevice_t device) { return static_cast<unsigned>(reinterpret_cast<gpu*>(device) - gpus); }
bool is_part(nvmlDevice_t device) { return position_of(device) >= first_part; }

template <class T, class Value>
nvmlReturn_t give(T* answer, Value value) {
    if (starts == 0) return NVML_ERROR_UNINITIALIZED;
    *answer = static_cast<T>(value);
    return NVML_SUCCESS;
}

nvmlReturn_t write(char* buffer, unsigned room, std::string_view words) {
    if (words.size() >= room) return NVML_ERROR_INSUFFICIENT_SIZE;
    return give(buffer + words.copy(buffer, room), '\0');
}

template <class T, class Value>
nvmlReturn_t sense(nvmlDevice_t device, T* answer, Value value) {
    if (device == handle(lost)) return NVML_ERROR_GPU_IS_LOST;
    return device == handle(whole) ? give(answer, value) : NVML_ERROR_NOT_SUPPORTED;
}

/// The `nvmlEventType`s that are registered and have yet to come, and whether a signal has cut a wait short.
struct event_queue {
    unsigned long long due = 0;
    bool was_interrupted = false;

    static event_queue& at(void* set) { return *static_cast<event_queue*>(set); }

    /// 0 for a time-out.
    unsigned long long next(unsigned milliseconds) {
        if (due == 0) usleep(1000 * milliseconds);
        const unsigned long long type = was_interrupted ? due & -due : 0;
        was_interrupted = true;
        due -= type;
        return type;
    }
};

template <class Set>
nvmlReturn_t open_set(Set* set) {
    ++open_sets;
    return give(set, reinterpret_cast<Set>(new event_queue));
}

nvmlReturn_t close_set(void* set) {
    --open_sets;
    delete &event_queue::at(set);
    return NVML_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-named-parameter)
extern "C" {

int stand_in_starts() { return starts; }
int stand_in_open_sets() { return open_sets; }

nvmlReturn_t nvmlInit_v2() {
    static int attempts = 0;
    const bool fails = std::getenv("NVML_STAND_IN_FAILS") != nullptr;  // NOLINT(concurrency-mt-unsafe): none is set
    if (attempts++ == 0 && fails) return NVML_ERROR_DRIVER_NOT_LOADED;
    ++starts;
    return NVML_SUCCESS;
}

const char* nvmlErrorString(nvmlReturn_t code) {
    if (code == NVML_ERROR_DRIVER_NOT_LOADED) return "Driver Not Loaded";
    return code == NVML_ERROR_GPU_IS_LOST ? "GPU is lost" : "Another error";
}

nvmlReturn_t nvmlSystemGetDriverVersion(char* out, unsigned room) { return write(out, room, "555.1.2"); }
nvmlReturn_t nvmlSystemGetNVMLVersion(char* out, unsigned room) { return write(out, room, "12.555.1.2"); }
nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int* out) { return give(out, 12050); }
nvmlReturn_t nvmlSystemGetProcessName(unsigned id, char* out, unsigned room) {
    if (id == 1) return NVML_ERROR_NO_PERMISSION;
    return id == 100 ? write(out, room, "/bin/trainer") : NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* out) { return give(out, first_part); }
nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* out) { return give(out, handle(index)); }
nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* out) {
    for (unsigned at = 0; at <= second_part; ++at) {
        if (std::string_view{uuid} == gpus[at].uuid) return give(out, handle(at));
    }
    return NVML_ERROR_NOT_FOUND;
}
nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char* id, nvmlDevice_t* out) {
    return std::string_view{id}.ends_with("0002:1B:03.0") ? give(out, handle(whole)) : NVML_ERROR_INVALID_ARGUMENT;
}

using device = nvmlDevice_t;

nvmlReturn_t nvmlDeviceGetIndex(device of, unsigned* out) { return give(out, position_of(of)); }
nvmlReturn_t nvmlDeviceGetName(device of, char* out, unsigned room) {
    return write(out, room, gpus[position_of(of)].name);
}
nvmlReturn_t nvmlDeviceGetUUID(device of, char* out, unsigned room) {
    return write(out, room, gpus[position_of(of)].uuid);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(device of, nvmlMemory_v2_t* out) {
    if (out->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    return sense(of, out,
                 nvmlMemory_v2_t{.version = nvmlMemory_v2,
                                 .total = 80ULL << 30,
                                 .reserved = 1 << 30,
                                 .free = 70ULL << 30,
                                 .used = 9ULL << 30});
}
nvmlReturn_t nvmlDeviceGetBAR1MemoryInfo(device of, nvmlBAR1Memory_t* out) {
    return sense(of, out, nvmlBAR1Memory_t{.bar1Total = 256, .bar1Free = 200, .bar1Used = 56});
}
nvmlReturn_t nvmlDeviceGetUtilizationRates(device of, nvmlUtilization_t* out) {
    return sense(of, out, nvmlUtilization_t{.gpu = 75, .memory = 25});
}
nvmlReturn_t nvmlDeviceGetTemperature(device of, nvmlTemperatureSensors_t sensor, unsigned* out) {
    return sensor == NVML_TEMPERATURE_GPU ? sense(of, out, 61) : NVML_ERROR_INVALID_ARGUMENT;
}
nvmlReturn_t nvmlDeviceGetPowerUsage(device of, unsigned* out) { return sense(of, out, 123'500); }
nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(device of, unsigned* out) { return sense(of, out, 700'000); }
nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(device of, unsigned long long* out) {
    return sense(of, out, 5'000'000'250);
}
nvmlReturn_t nvmlDeviceGetClockInfo(device of, nvmlClockType_t type, unsigned* out) {
    if (type == NVML_CLOCK_GRAPHICS || type == NVML_CLOCK_SM) return sense(of, out, type == NVML_CLOCK_SM ? 345 : 300);
    return sense(of, out, type == NVML_CLOCK_MEM ? 2600 : 700);
}
nvmlReturn_t nvmlDeviceGetMaxClockInfo(device of, nvmlClockType_t type, unsigned* out) {
    return sense(of, out, type == NVML_CLOCK_SM ? 1980 : 3000);
}
nvmlReturn_t nvmlDeviceGetFanSpeed(device of, unsigned* out) { return sense(of, out, 40); }

/// More processes start between one call and the next.
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(device, unsigned* count, nvmlProcessInfo_t* out) {
    static unsigned running = 90;
    const unsigned room = *count;
    *count = running++;
    if (room < *count) return NVML_ERROR_INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < *count; ++i) out[i] = {100 + i, 1000ULL * i, ~0U, ~0U};
    return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(device of, unsigned* count, nvmlProcessInfo_t* out) {
    *out = {7, static_cast<unsigned long long>(NVML_VALUE_NOT_AVAILABLE), ~0U, ~0U};
    return give(count, of == handle(whole) ? 1 : 0);
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(device of, nvmlPciInfo_t* out) {
    return sense(of, out, nvmlPciInfo_t{"0002:1B:03.0", 2, 0x1b, 3, 0x233010de, 0x16c110de, "00000002:1B:03.0"});
}
nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(device of, unsigned* out) { return sense(of, out, 3); }
nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(device of, unsigned* out) { return sense(of, out, 8); }
nvmlReturn_t nvmlDeviceGetMaxPcieLinkGeneration(device of, unsigned* out) { return sense(of, out, 5); }
nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(device of, unsigned* out) { return sense(of, out, 16); }

/// Link 0 goes to a GPU, 1 is down, there is no 2, and 3 goes to a switch whose place is not told.
nvmlReturn_t nvmlDeviceGetNvLinkState(device of, unsigned link, nvmlEnableState_t* out) {
    if (link == 2) return NVML_ERROR_NOT_SUPPORTED;
    if (link > 3) return NVML_ERROR_INVALID_ARGUMENT;
    return sense(of, out, link == 1 ? NVML_FEATURE_DISABLED : NVML_FEATURE_ENABLED);
}
nvmlReturn_t nvmlDeviceGetNvLinkVersion(device of, unsigned link, unsigned* out) {
    return sense(of, out, link == 0 ? unsigned{NVML_NVLINK_VERSION_4_0} : 99);
}
nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(device of, unsigned link, nvmlIntNvLinkDeviceType_t* out) {
    return sense(of, out, link == 0 ? NVML_NVLINK_DEVICE_TYPE_GPU : NVML_NVLINK_DEVICE_TYPE_SWITCH);
}
nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo_v2(device, unsigned link, nvmlPciInfo_t* out) {
    return link == 0 ? write(out->busId, sizeof out->busId, "00000000:2C:00.0") : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetMigMode(device of, unsigned* current, unsigned* pending) {
    if (of != handle(split)) return is_part(of) ? NVML_ERROR_INVALID_ARGUMENT : NVML_ERROR_NOT_SUPPORTED;
    *pending = NVML_DEVICE_MIG_DISABLE;
    return give(current, NVML_DEVICE_MIG_ENABLE);
}
nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(device, unsigned* out) { return give(out, 7); }
nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(device, unsigned slot, device* out) {
    for (const unsigned at : {first_part, second_part}) {
        if (gpus[at].slot == slot) return give(out, handle(at));
    }
    return NVML_ERROR_NOT_FOUND;
}
nvmlReturn_t nvmlDeviceIsMigDeviceHandle(device of, unsigned* out) { return give(out, is_part(of)); }
nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(device of, device* out) {
    return is_part(of) ? give(out, handle(split)) : NVML_ERROR_INVALID_ARGUMENT;
}
nvmlReturn_t nvmlDeviceGetGpuInstanceId(device of, unsigned* out) { return give(out, 10 + gpus[position_of(of)].slot); }
nvmlReturn_t nvmlDeviceGetComputeInstanceId(device, unsigned* out) { return give(out, 1); }

nvmlReturn_t nvmlDeviceGetTopologyCommonAncestor(device a, device b, nvmlGpuTopologyLevel_t* out) {
    if (a == b) return NVML_ERROR_INVALID_ARGUMENT;
    return give(out, b == handle(lost) ? NVML_TOPOLOGY_SYSTEM : NVML_TOPOLOGY_HOSTBRIDGE);
}
nvmlReturn_t nvmlDeviceGetP2PStatus(device from, device, nvmlGpuP2PCapsIndex_t what, nvmlGpuP2PStatus_t* out) {
    if (from != handle(whole)) return give(out, NVML_P2P_STATUS_GPU_NOT_SUPPORTED);
    switch (what) {
    case NVML_P2P_CAPS_INDEX_READ: return give(out, NVML_P2P_STATUS_OK);
    case NVML_P2P_CAPS_INDEX_WRITE: return give(out, NVML_P2P_STATUS_DISABLED_BY_REGKEY);
    case NVML_P2P_CAPS_INDEX_NVLINK: return give(out, NVML_P2P_STATUS_NOT_SUPPORTED);
    case NVML_P2P_CAPS_INDEX_ATOMICS: return give(out, NVML_P2P_STATUS_CHIPSET_NOT_SUPPORTED);
    default: return give(out, NVML_P2P_STATUS_IOH_TOPOLOGY_NOT_SUPPORTED);
    }
}

nvmlReturn_t nvmlDeviceGetSupportedEventTypes(device of, unsigned long long* out) {
    return sense(of, out, nvmlEventTypeXidCriticalError | nvmlEventTypeClock | nvmlEventTypeGpuRecoveryAction);
}
nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t* out) { return open_set(out); }
nvmlReturn_t nvmlEventSetFree(nvmlEventSet_t set) { return close_set(set); }
nvmlReturn_t nvmlDeviceRegisterEvents(device on, unsigned long long types, nvmlEventSet_t set) {
    unsigned long long supported = 0;
    nvmlDeviceGetSupportedEventTypes(on, &supported);
    if ((types & ~supported) != 0) return NVML_ERROR_NOT_SUPPORTED;
    event_queue::at(set).due |= types;
    return NVML_SUCCESS;
}
nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t* out, unsigned milliseconds) {
    const unsigned long long type = event_queue::at(set).next(milliseconds);
    const bool is_xid = type == nvmlEventTypeXidCriticalError;
    *out = {handle(whole), type, is_xid ? 79U : 0U, is_xid ? 12 : ~0U, ~0U};
    return type != 0 ? NVML_SUCCESS : NVML_ERROR_TIMEOUT;
}

nvmlReturn_t nvmlSystemEventSetCreate(nvmlSystemEventSetCreateRequest_t* asked) {
    if (asked->version != nvmlSystemEventSetCreateRequest_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    return open_set(&asked->set);
}
nvmlReturn_t nvmlSystemEventSetFree(nvmlSystemEventSetFreeRequest_t* asked) {
    if (asked->version != nvmlSystemEventSetFreeRequest_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    return close_set(asked->set);
}
nvmlReturn_t nvmlSystemRegisterEvents(nvmlSystemRegisterEventRequest_t* asked) {
    if (asked->version != nvmlSystemRegisterEventRequest_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    return give(&event_queue::at(asked->set).due, asked->eventTypes);
}
nvmlReturn_t nvmlSystemEventSetWait(nvmlSystemEventSetWaitRequest_t* asked) {
    if (asked->version != nvmlSystemEventSetWaitRequest_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    const unsigned long long type = event_queue::at(asked->set).next(asked->timeoutms);
    if (type == 0) return NVML_ERROR_TIMEOUT;
    asked->data[asked->dataSize - 1] = {type, type == nvmlSystemEventTypeGpuDriverBind ? 0x1b00U : 0x2c00U};
    return give(&asked->numEvent, 1);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-named-parameter)
