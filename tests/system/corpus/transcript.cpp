#include "transcript.hpp"

#include <cuda.h>
#include <nvrtc.h>

#include <cstdint>
#include <iostream>
#include <span>

// kiln finds every function of NVRTC and the driver by name. Those of interest are replaced, as they are looked up, by
// ones that print and then call the original. So nothing here knows how kiln is built inside.

namespace corpus {
namespace {

bool is_in_statement = false;

template <class... Parts>
void note(const Parts&... parts) {
    if (is_in_statement) (std::cout << ... << parts) << '\n';
}

/// Stands in for a function with the parameters of `Note`.
template <class Result, auto Note>
struct tap;

template <class Result, class... Parameters, void (*Note)(Parameters...)>
struct tap<Result, Note> {
    static inline Result (*original)(Parameters...) = nullptr;

    static Result call(Parameters... arguments) {
        Note(arguments...);
        return original(arguments...);
    }

    static void* around(void* function) {
        original = reinterpret_cast<decltype(original)>(function);
        return reinterpret_cast<void*>(&call);
    }
};

decltype(&cuFuncGetName) name_of_kernel = nullptr;
decltype(&cuGetProcAddress) find_in_driver = nullptr;

void program(nvrtcProgram* /*made*/, const char* source, const char* /*path*/, int /*headers*/,
             const char* const* /*contents*/, const char* const* /*names*/) {
    std::cout << "compile\n";
    print_source(source);
}

void launch(const CUlaunchConfig* config, CUfunction kernel, void** /*arguments*/, void** /*extra*/) {
    if (!is_in_statement) return;
    const char* name = "?";
    name_of_kernel(&name, kernel);
    std::cout << "launch " << name;
    const auto print = [](const char* what, unsigned x, unsigned y, unsigned z) {
        std::cout << ", " << what << ' ' << x << 'x' << y << 'x' << z;
    };
    print("grid", config->gridDimX, config->gridDimY, config->gridDimZ);
    print("block", config->blockDimX, config->blockDimY, config->blockDimZ);
    for (const auto& each : std::span{config->attrs, config->numAttrs}) {
        const auto& size = each.value.clusterDim;
        if (each.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) print("cluster", size.x, size.y, size.z);
        if (each.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) std::cout << ", may start early";
    }
    if (config->sharedMemBytes != 0) std::cout << ", " << config->sharedMemBytes << " shared bytes";
    std::cout << '\n';
}

void launch_graph(CUgraphExec /*graph*/, CUstream /*on*/) { note("launch a graph"); }

void copy(CUdeviceptr /*to*/, CUdeviceptr /*from*/, std::size_t bytes, CUstream /*on*/) {
    note("copy ", bytes, " bytes on the device");
}

void upload(CUdeviceptr /*to*/, const void* /*from*/, std::size_t bytes, CUstream /*on*/) {
    note("copy ", bytes, " bytes to the device");
}

void download(void* /*to*/, CUdeviceptr /*from*/, std::size_t bytes, CUstream /*on*/) {
    note("copy ", bytes, " bytes to the host");
}

void copy_rows(const CUDA_MEMCPY3D* job, CUstream /*on*/) {
    note("copy ", job->Depth, 'x', job->Height, " rows of ", job->WidthInBytes, " bytes");
}

template <class Word>
void fill(CUdeviceptr /*to*/, Word value, std::size_t count, CUstream /*on*/) {
    note("fill ", count, " words of ", 8 * sizeof value, " bits with ", +value);
}

template <class Word>
void fill_rows(CUdeviceptr /*to*/, std::size_t /*pitch*/, Word value, std::size_t count, std::size_t rows,
               CUstream /*on*/) {
    note("fill ", rows, " rows of ", count, " words of ", 8 * sizeof value, " bits with ", +value);
}

void allocate(CUdeviceptr* /*made*/, std::size_t bytes) { note("allocate ", bytes, " bytes outside the pool"); }

void allocate_pooled(CUdeviceptr* /*made*/, std::size_t bytes, CUmemoryPool /*pool*/, CUstream /*on*/) {
    note("allocate ", bytes, " bytes");
}

struct tapped_call {
    std::string_view name;
    void* (*around)(void* function);
};

constexpr tapped_call driver_calls[] = {
    {"cuLaunchKernelEx", tap<CUresult, launch>::around},
    {"cuGraphLaunch", tap<CUresult, launch_graph>::around},
    {"cuMemcpyDtoDAsync", tap<CUresult, copy>::around},
    {"cuMemcpyHtoDAsync", tap<CUresult, upload>::around},
    {"cuMemcpyDtoHAsync", tap<CUresult, download>::around},
    {"cuMemcpy3DAsync", tap<CUresult, copy_rows>::around},
    {"cuMemsetD8Async", tap<CUresult, fill<std::uint8_t>>::around},
    {"cuMemsetD16Async", tap<CUresult, fill<std::uint16_t>>::around},
    {"cuMemsetD32Async", tap<CUresult, fill<std::uint32_t>>::around},
    {"cuMemsetD2D8Async", tap<CUresult, fill_rows<std::uint8_t>>::around},
    {"cuMemsetD2D16Async", tap<CUresult, fill_rows<std::uint16_t>>::around},
    {"cuMemsetD2D32Async", tap<CUresult, fill_rows<std::uint32_t>>::around},
    {"cuMemAlloc", tap<CUresult, allocate>::around},
    {"cuMemAllocFromPoolAsync", tap<CUresult, allocate_pooled>::around},
};

CUresult find_tapped(const char* name, void** function, int version, cuuint64_t flags,
                     CUdriverProcAddressQueryResult* status) {
    const CUresult code = find_in_driver(name, function, version, flags, status);
    for (const tapped_call& each : driver_calls) {
        if (code == CUDA_SUCCESS && *function != nullptr && each.name == name) *function = each.around(*function);
    }
    return code;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker chooses these names
extern "C" void* __real_dlsym(void* library, const char* name);

extern "C" void* __wrap_dlsym(void* library, const char* name) {
    void* const found = __real_dlsym(library, name);
    if (found == nullptr) return nullptr;
    if (std::string_view{name} == "nvrtcCreateProgram") return tap<nvrtcResult, program>::around(found);
    if (std::string_view{name} != "cuGetProcAddress_v2") return found;
    find_in_driver = reinterpret_cast<decltype(find_in_driver)>(found);
    name_of_kernel = reinterpret_cast<decltype(name_of_kernel)>(__real_dlsym(library, "cuFuncGetName"));
    return reinterpret_cast<void*>(&find_tapped);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

void begin_statement(std::string_view text) {
    std::cout << "\n== " << text << '\n';
    is_in_statement = true;
}

void end_statement() { is_in_statement = false; }

void print_source(std::string_view source) {
    while (!source.empty()) {
        const std::string_view line = source.substr(0, source.find('\n'));
        std::cout << (line.empty() ? "|" : "| ") << line << '\n';
        source.remove_prefix(line.size() < source.size() ? line.size() + 1 : line.size());
    }
}

void print_result(std::string_view shape, const void* elements, std::size_t bytes) {
    std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
    for (const unsigned char each : std::span{static_cast<const unsigned char*>(elements), bytes})
        hash = (hash ^ each) * 0x100000001b3;
    std::cout << "result " << shape << ", " << bytes << " bytes, checksum " << std::hex << hash << std::dec << '\n';
}

}  // namespace corpus
