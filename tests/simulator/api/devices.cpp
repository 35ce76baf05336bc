#include "api/entry_point.hpp"
#include "driver/modules.hpp"

#include <cstdlib>
#include <cstring>

namespace kiln::simulator {
namespace {

/// Any other attribute is zero: that of a feature which the simulator lacks.
constexpr std::pair<CUdevice_attribute, int> attributes[] = {
    {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
    {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 1},
    {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, multiprocessor_count},
    {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, most_threads_per_block},
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, most_threads_per_multiprocessor},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, most_blocks_per_multiprocessor},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, largest_block.x},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, largest_block.y},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, largest_block.z},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, largest_grid.x},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, largest_grid.y},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, largest_grid.z},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, default_shared_bytes},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, most_shared_bytes},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, most_shared_bytes + reserved_shared_bytes},
    {CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, reserved_shared_bytes},
    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, 65536},
    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 65536},
    {CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY, 65536},
    {CU_DEVICE_ATTRIBUTE_MAX_PITCH, 0x7fff'ffff},
    {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1'000'000},
    {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 8 << 20},
    {CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT, 2},
    {CU_DEVICE_ATTRIBUTE_GPU_OVERLAP, 1},
    {CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS, 1},
    {CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, 1},
    {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
    {CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 1},
    {CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, 1},
    {CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 1},
    {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 1},
    {CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT, 256},
    {CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT, 32},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH, 131072},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT, 65000},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH, 2097120},
};

/// Whether a variable of the environment has that number among its own.
bool is_listed(const char* variable, int number) {
    const char* const listed = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): nothing here sets any
    return listed != nullptr && text(",", listed, ",").find(text(",", number, ",")) != std::string::npos;
}

int bus_of(CUdevice ordinal) {
    std::ignore = device_at(ordinal);
    return ordinal + 1;
}

void require_room(const char* buffer, int length) {
    if (buffer == nullptr || length <= 0) fail(CUDA_ERROR_INVALID_VALUE, "there is no room for the text");
}

void get_count(int* count) { required(count) = static_cast<int>(driver().devices.size()); }

void get_device(CUdevice* found, int ordinal) {
    std::ignore = device_at(ordinal);
    required(found) = ordinal;
}

void get_device_name(char* name, int length, CUdevice ordinal) {
    std::ignore = device_at(ordinal);
    require_room(name, length);
    std::snprintf(name, static_cast<std::size_t>(length), "kiln Simulated GPU%s",
                  is_listed("KILN_SIM_MIG", ordinal) ? " MIG 1g.1gb" : "");
}

void get_bus_id(char* identifier, int length, CUdevice ordinal) {
    require_room(identifier, length);
    std::snprintf(identifier, static_cast<std::size_t>(length), "0000:%02X:00.0",
                  static_cast<unsigned>(bus_of(ordinal)));
}

void get_uuid(CUuuid* uuid, CUdevice ordinal) {
    std::memcpy(required(uuid).bytes, "kiln simulated ", sizeof uuid->bytes);
    uuid->bytes[sizeof uuid->bytes - 1] = static_cast<char>(bus_of(ordinal));
}

void get_total_memory(std::size_t* bytes, CUdevice ordinal) { required(bytes) = device_at(ordinal).capacity.total(); }

void get_device_attribute(int* value, CUdevice_attribute attribute, CUdevice ordinal) {
    const int bus = bus_of(ordinal);
    if (attribute < 1 || attribute >= CU_DEVICE_ATTRIBUTE_MAX)
        fail(CUDA_ERROR_INVALID_VALUE, "there is no device attribute ", static_cast<int>(attribute));
    required(value) = attribute == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID ? bus : 0;
    if (attribute == CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) *value = driver().largest_cluster != 0 ? 1 : 0;
    for (const auto& [known, known_value] : attributes) {
        if (known == attribute && !is_listed("KILN_SIM_WITHOUT", attribute)) *value = known_value;
    }
}

void get_linear_texture_width(std::size_t* texels, CUarray_format /*format*/, unsigned /*channels*/, CUdevice ordinal) {
    std::ignore = device_at(ordinal);
    required(texels) = 1 << 28;
}

void can_access_peer(int* can, CUdevice from, CUdevice to) {
    required(can) = &device_at(from) != &device_at(to) ? 1 : 0;
}

}  // namespace

KILN_ENTRY_POINT(cuDeviceGetCount, 2000, "", get_count);
KILN_ENTRY_POINT(cuDeviceGet, 2000, "", get_device);
KILN_ENTRY_POINT(cuDeviceGetName, 2000, "", get_device_name);
KILN_ENTRY_POINT(cuDeviceGetPCIBusId, 4010, "", get_bus_id);
KILN_ENTRY_POINT(cuDeviceGetUuid, 9020, "", get_uuid);
KILN_ENTRY_POINT(cuDeviceGetUuid, 11040, "_v2", get_uuid);
KILN_ENTRY_POINT(cuDeviceTotalMem, 3020, "_v2", get_total_memory);
KILN_ENTRY_POINT(cuDeviceGetAttribute, 2000, "", get_device_attribute);
KILN_ENTRY_POINT(cuDeviceGetTexture1DLinearMaxWidth, 11010, "", get_linear_texture_width);
KILN_ENTRY_POINT(cuDeviceCanAccessPeer, 4000, "", can_access_peer);

}  // namespace kiln::simulator
