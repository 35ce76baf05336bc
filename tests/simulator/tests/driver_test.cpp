#include "fixture.hpp"

#include <cudaTypedefs.h>

#include <cstdint>

// Devices, entry points, capacity and modules.

namespace simulator_test {
namespace {

std::size_t free_bytes() {
    std::size_t free = 0, total = 0;
    ok(cuMemGetInfo(&free, &total));
    CHECK(total == device_bytes);
    return free;
}

}  // namespace

TEST_CASE("KILN_SIM_DEVICES=0 gives no device", "[.][no_device]") {
    set_variable("KILN_SIM_DEVICES", "0");
    int count = 0;
    CHECK(cuInit(0) == CUDA_ERROR_NO_DEVICE);
    CHECK(cuDeviceGetCount(&count) == CUDA_ERROR_NOT_INITIALIZED);
}

TEST_CASE("a malformed setting is named", "[.][malformed_setting]") {
    set_variable("KILN_SIM_MEMORY", "1GB");
    CUresult code = CUDA_SUCCESS;
    CHECK_THAT(output_of(stderr, [&] { code = cuInit(0); }), ContainsSubstring("KILN_SIM_MEMORY is '1GB'"));
    CHECK(code == CUDA_ERROR_INVALID_VALUE);
}

TEST_CASE_METHOD(gpu, "the devices say what they are") {
    int count = 0, major = 0, minor = 0, version = 0;
    char name[64] = "";
    ok(cuDeviceGetCount(&count));
    ok(cuDriverGetVersion(&version));
    ok(cuDeviceGetName(name, sizeof name, 1));
    ok(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 1));
    ok(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 1));
    CHECK(count == 2);
    CHECK(version == CUDA_VERSION);
    CHECK(10 * major + minor == 91);
    CHECK_THAT(name, ContainsSubstring("Simulated"));
    CHECK(cuDeviceGetName(name, sizeof name, 2) == CUDA_ERROR_INVALID_DEVICE);
}

TEST_CASE_METHOD(gpu, "entry points are found by version, and a missing one is named") {
    CUdriverProcAddressQueryResult status{};
    const auto find = [&](const char* name, int version, cuuint64_t flags = CU_GET_PROC_ADDRESS_DEFAULT) {
        void* address = nullptr;
        ok(cuGetProcAddress(name, &address, version, flags, &status));
        return address;
    };
    CUdevice device = -1;
    ok(reinterpret_cast<PFN_cuCtxGetDevice_v2000>(find("cuCtxGetDevice", 12040))(&device));
    CHECK(device == 0);
    if (CUDA_VERSION >= 13000) CHECK(find("cuCtxGetDevice", CUDA_VERSION) != find("cuCtxGetDevice", 12040));
    CHECK(find("cuLaunchKernelEx", 11000) == nullptr);
    CHECK(status == CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);

    void* missing = &status;
    CHECK_THAT(output_of(stderr, [&] { missing = find("cuMulticastCreate", 12040); }),
               ContainsSubstring("cuMulticastCreate"));
    CHECK(missing == nullptr);
    CHECK(cuGetProcAddress("cuInit", &missing, CUDA_VERSION + 10, 0, nullptr) == CUDA_ERROR_INVALID_VALUE);

    ok(cuMemsetD8Async(allocate(1), 0, 1, CU_STREAM_LEGACY));
    void* const query = find("cuStreamQuery", 12040, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    CHECK(reinterpret_cast<PFN_cuStreamQuery_v2000>(query)(nullptr) == CUDA_SUCCESS);
    CHECK(cuStreamQuery(nullptr) == CUDA_ERROR_NOT_READY);
}

TEST_CASE_METHOD(gpu, "the last release of a primary context frees what it owns") {
    const gpu observer{1};
    CUcontext primary = nullptr;
    ok(cuDevicePrimaryCtxRetain(&primary, 1));
    ok(cuCtxPushCurrent(primary));
    CUdeviceptr memory = allocate(device_bytes);
    CHECK(cuMemAlloc(&memory, 1) == CUDA_ERROR_OUT_OF_MEMORY);
    CHECK(cuCtxDestroy(primary) == CUDA_ERROR_INVALID_CONTEXT);
    ok(cuDevicePrimaryCtxRelease(1));
    CHECK(cuCtxSynchronize() == CUDA_ERROR_CONTEXT_IS_DESTROYED);
    ok(cuCtxPopCurrent(nullptr));
    CHECK(free_bytes() == device_bytes);
}

TEST_CASE("a pool reuses memory in stream order, and keeps it until it is trimmed") {
    const gpu second{1};
    CUmemPoolProps properties{};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    properties.location.id = 1;
    CUmemoryPool pool = nullptr;
    cuuint64_t keep = UINT64_MAX;
    ok(cuMemPoolCreate(&pool, &properties));
    ok(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep));

    constexpr std::size_t most = device_bytes / 4 * 3;
    CUstream first = make_stream(), other = make_stream();
    CUdeviceptr memory = 0;
    ok(cuMemAllocFromPoolAsync(&memory, most, pool, first));
    ok(cuMemFreeAsync(memory, first));
    CHECK(cuMemAllocFromPoolAsync(&memory, most, pool, other) == CUDA_ERROR_OUT_OF_MEMORY);
    ok(cuMemAllocFromPoolAsync(&memory, most, pool, first));
    ok(cuMemFreeAsync(memory, first));
    ok(cuMemPoolTrimTo(pool, 0));
    ok(cuCtxSynchronize());
    CHECK(free_bytes() == device_bytes - most);
    ok(cuMemPoolTrimTo(pool, 0));
    CHECK(free_bytes() == device_bytes);
    ok(cuMemPoolDestroy(pool));
}

TEST_CASE_METHOD(gpu, "kernels reach pinned memory, and another device's once peer access is on") {
    const CUdeviceptr remote = upload<unsigned>({7});
    gpu second{1};
    second.load(R"(extern "C" __global__ void copy(unsigned* to, const unsigned* from) { *to = *from; })");
    void* pinned = nullptr;
    ok(cuMemHostAlloc(&pinned, 4, CU_MEMHOSTALLOC_DEVICEMAP));
    ok(cuCtxEnablePeerAccess(context, 0));
    second.launch("copy", {}, pinned, remote);
    ok(cuCtxSynchronize());
    CHECK(*static_cast<unsigned*>(pinned) == 7);
    ok(cuCtxDisablePeerAccess(context));
    second.launch("copy", {}, pinned, remote);
    expect_fault(CUDA_ERROR_ILLEGAL_ADDRESS, {"without peer access"});
}

TEST_CASE_METHOD(gpu, "a rectangle is copied between pitches", "[conformance]") {
    std::vector<unsigned> rows(4);
    CUDA_MEMCPY2D job{};
    job.srcMemoryType = CU_MEMORYTYPE_DEVICE;
    job.srcDevice = upload<unsigned>({1, 2, 3, 4, 5, 6, 7, 8, 9});
    job.srcPitch = 12;
    job.srcXInBytes = 4;
    job.srcY = 1;
    job.dstMemoryType = CU_MEMORYTYPE_HOST;
    job.dstHost = rows.data();
    job.dstPitch = job.WidthInBytes = 8;
    job.Height = 2;
    ok(cuMemcpy2D(&job));
    CHECK(rows == std::vector<unsigned>{5, 6, 8, 9});
}

TEST_CASE_METHOD(gpu, "a module tells of its kernels and variables, and its bounds hold", "[conformance]") {
    load(R"(
        __device__ unsigned seeds[3] = {4, 5};
        extern "C" __global__ void __launch_bounds__(64) bounded(char c, double d) { seeds[c] = d; })");
    unsigned count = 0;
    CUfunction listed = nullptr;
    const char* name = nullptr;
    ok(cuModuleGetFunctionCount(&count, module));
    REQUIRE(count == 1);
    ok(cuModuleEnumerateFunctions(&listed, 1, module));
    ok(cuFuncGetName(&name, listed));
    CHECK(std::string{name} == "bounded");

    CUfunction bounded = kernel(name);
    std::size_t offset = 0, bytes = 0;
    ok(cuFuncGetParamInfo(bounded, 1, &offset, &bytes));
    CHECK(offset == 8);
    CHECK(bytes == 8);
    CHECK(cuFuncGetParamInfo(bounded, 2, &offset, &bytes) == CUDA_ERROR_INVALID_VALUE);

    int threads = 0;
    ok(cuFuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, bounded));
    CHECK(threads == 64);
    void* arguments[] = {&offset, &offset};
    CHECK(cuLaunchKernel(bounded, 1, 1, 1, 65, 1, 1, 0, nullptr, arguments, nullptr) == CUDA_ERROR_INVALID_VALUE);
    CHECK(cuLaunchKernel(bounded, 0, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr) == CUDA_ERROR_INVALID_VALUE);
    CHECK(cuLaunchKernel(bounded, 1, 1, 1, 1, 1, 1, 50'000, nullptr, arguments, nullptr) == CUDA_ERROR_INVALID_VALUE);

    CUdeviceptr seeds = 0;
    ok(cuModuleGetGlobal(&seeds, &bytes, module, "seeds"));
    CHECK(download(seeds, bytes / 4) == std::vector<unsigned>{4, 5, 0});
    CHECK(cuModuleGetGlobal(&seeds, &bytes, module, "weeds") == CUDA_ERROR_NOT_FOUND);
}

}  // namespace simulator_test
