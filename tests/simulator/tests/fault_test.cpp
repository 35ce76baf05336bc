#include "fixture.hpp"

// Planted mistakes, each of which must be caught.

namespace simulator_test {
namespace {

struct faulty : gpu {
    faulty() {
        load(R"(
            extern "C" __global__ void put(int* out, int at) { out[at + (int)threadIdx.x] = 1; }
            extern "C" __global__ void get_shared(int* out, int at) {
                __shared__ volatile int first[4], second[4];
                second[0] = 0;
                *out = first[at];
            }
            extern "C" __global__ void get_local(int* out, int at) {
                volatile int values[4];
                *out = values[at];
            }
            extern "C" __global__ void insist() { assert(blockIdx.x + threadIdx.x < 4); }
            extern "C" __global__ void stall() {
                if (threadIdx.x == 0) __syncwarp();
                __syncthreads();
            })",
             {"-lineinfo"});
    }

    CUdeviceptr memory = allocate(16);
};

}  // namespace

TEST_CASE_METHOD(faulty, "an access out of bounds names the kernel, the thread and the line") {
    SECTION("past the end") {
        launch("put", {.block = 5}, memory, 0);
        expect_fault(CUDA_ERROR_ILLEGAL_ADDRESS,
                     {"kernel put", "thread (4, 0, 0)", "out of bounds", "offset 16", "kernel.cu:2"});
    }
    SECTION("before the start") {
        launch("put", {}, memory, -1);
        expect_fault(CUDA_ERROR_ILLEGAL_ADDRESS, {"out of bounds", "offset -4"});
    }
    SECTION("of one shared array among several") {
        launch("get_shared", {}, memory, 4);
        expect_fault(CUDA_ERROR_ILLEGAL_ADDRESS, {"out of bounds", "shared variable", "first"});
    }
    SECTION("of local memory") {
        launch("get_local", {}, memory, 100);
        expect_fault(CUDA_ERROR_ILLEGAL_ADDRESS, {"out of bounds", "local memory"});
    }
    SECTION("through a pointer to pageable memory") {
        int on_host = 0;
        launch("put", {}, &on_host, 0);
        expect_fault(CUDA_ERROR_ILLEGAL_ADDRESS, {"neither device memory nor pinned"});
    }
}

TEST_CASE_METHOD(faulty, "a misaligned access is a fault, which stays with its context alone") {
    launch("put", {}, memory + 2, 0);
    expect_fault(CUDA_ERROR_MISALIGNED_ADDRESS, {"kernel put", "thread (0, 0, 0)", "misaligned"});
    CHECK(cuMemAlloc(&memory, 4) == CUDA_ERROR_MISALIGNED_ADDRESS);
    const gpu other;
    CHECK(cuMemAlloc(&memory, 4) == CUDA_SUCCESS);
}

TEST_CASE_METHOD(faulty, "a failed assertion and a deadlock are faults") {
    SECTION("assertion") {
        launch("insist", {.grid = 2, .block = 4});
        expect_fault(CUDA_ERROR_ASSERT, {"block (1, 0, 0), thread (3, 0, 0)", "blockIdx.x + threadIdx.x < 4"});
    }
    SECTION("deadlock") {
        launch("stall", {.block = 2});
        expect_fault(CUDA_ERROR_LAUNCH_FAILED, {"kernel stall", "deadlock"});
    }
}

TEST_CASE_METHOD(faulty, "whatever was freed or unloaded cannot be used") {
    SECTION("device memory, even after another allocation") {
        ok(cuMemFree(memory));
        CHECK(allocate(16) != memory);
        CHECK(cuMemFree(memory) == CUDA_ERROR_INVALID_VALUE);
        CHECK(cuMemsetD8(memory, 0, 1) == CUDA_ERROR_INVALID_VALUE);
        launch("put", {}, memory, 0);
        expect_fault(CUDA_ERROR_ILLEGAL_ADDRESS, {"kernel put", "thread (0, 0, 0)", "freed memory"});
    }
    SECTION("pinned memory that a queued copy needs") {
        void* pinned = nullptr;
        ok(cuMemHostAlloc(&pinned, 16, 0));
        ok(cuMemcpyDtoHAsync(pinned, memory, 16, nullptr));
        ok(cuMemFreeHost(pinned));
        expect_fault(CUDA_ERROR_ILLEGAL_ADDRESS, {"freed memory", "pinned"});
    }
    SECTION("a module that a queued launch needs") {
        launch("put", {}, memory, 0);
        ok(cuModuleUnload(module));
        expect_fault(CUDA_ERROR_ILLEGAL_ADDRESS, {"kernel put", "unloaded"});
    }
}

TEST_CASE_METHOD(faulty, "pooled memory is used only between its allocation and its free, in stream order") {
    CUstream owner = make_stream(), user = make_stream();
    CUdeviceptr pooled = 0;
    ok(cuMemAllocAsync(&pooled, 16, owner));
    SECTION("a use that does not wait for the allocation") {
        launch("put", {.stream = user}, pooled, 0);
        expect_fault(CUDA_ERROR_ILLEGAL_ADDRESS, {"kernel put", "not ordered after the allocation"});
        ok(cuCtxDestroy(context));
        const gpu healthy;
        ok(cuMemFree(pooled));
    }
    SECTION("a free that does not wait for a use, even one that happens to run first") {
        ok(cuStreamSynchronize(owner));
        launch("put", {.stream = user}, pooled, 0);
        ok(cuMemFreeAsync(pooled, owner));
        ok(cuStreamSynchronize(user));
        expect_fault(CUDA_ERROR_ILLEGAL_ADDRESS, {"not ordered after a use"});
    }
    SECTION("events make both right") {
        ok(cuStreamWaitEvent(user, record(owner), 0));
        launch("put", {.stream = user}, pooled, 0);
        ok(cuStreamWaitEvent(owner, record(user), 0));
        ok(cuMemFreeAsync(pooled, owner));
        CHECK(cuCtxSynchronize() == CUDA_SUCCESS);
    }
}

TEST_CASE_METHOD(faulty, "new memory is poisoned") {
    CHECK(peek(memory) == poison);
    launch("get_shared", {}, memory, 0);
    launch("get_local", {}, memory + 4, 0);
    CHECK(download(memory, 2) == std::vector{poison, poison});
}

TEST_CASE_METHOD(faulty, "a wrong current context is rejected") {
    CUstream stream = make_stream();
    CUfunction insist = kernel("insist");
    faulty other;
    CHECK(cuLaunchKernel(insist, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr) == CUDA_ERROR_INVALID_CONTEXT);
    CHECK(cuMemsetD8Async(memory, 0, 1, stream) == CUDA_ERROR_INVALID_CONTEXT);
    CHECK(cuMemFree(memory) == CUDA_ERROR_INVALID_CONTEXT);
    CHECK(cuModuleUnload(module) == CUDA_ERROR_INVALID_CONTEXT);
    other.launch("put", {}, memory, 0);
    expect_fault(CUDA_ERROR_ILLEGAL_ADDRESS, {"another context"});
}

TEST_CASE_METHOD(faulty, "a dead handle is rejected, even once others have been made") {
    CUstream stream = make_stream();
    CUevent event = record(stream);
    CUfunction insist = kernel("insist");
    ok(cuStreamDestroy(stream));
    ok(cuEventDestroy(event));
    ok(cuModuleUnload(module));
    CUevent survivor = record(make_stream());
    CHECK(cuStreamSynchronize(stream) == CUDA_ERROR_INVALID_HANDLE);
    CHECK(cuEventQuery(event) == CUDA_ERROR_INVALID_HANDLE);
    CHECK(cuLaunchKernel(insist, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr) == CUDA_ERROR_INVALID_HANDLE);
    ok(cuCtxDestroy(context));
    CHECK(cuEventQuery(survivor) == CUDA_ERROR_INVALID_HANDLE);
    CHECK(cuCtxPushCurrent(context) == CUDA_ERROR_INVALID_CONTEXT);
}

TEST_CASE_METHOD(gpu, "PTX that is wrong or unsupported is refused by name") {
    const auto log_for = [&](const std::string& body) {
        const std::string ptx = ".version 8.0\n.target sm_90\n.entry k() { .reg .b32 %r<2>;\n" + body;
        char log[256] = "";
        CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
        void* values[] = {log, reinterpret_cast<void*>(sizeof log)};
        CHECK(cuModuleLoadDataEx(&module, ptx.c_str(), 2, options, values) == CUDA_ERROR_INVALID_PTX);
        return std::string{log};
    };
    CHECK_THAT(log_for("tex.1d.v4.s32.s32 {%r0}, [t, {%r1}]; }"), ContainsSubstring("'tex.1d.v4.s32.s32'"));
    CHECK_THAT(log_for("add.novel.s32 %r0, %r1, 1; }"), ContainsSubstring("'add.novel.s32'"));
    CHECK_THAT(log_for("mov.u32 %r0, %clusterid.x; }"), ContainsSubstring("%clusterid.x"));
    CHECK_THAT(log_for("add.s32 %r2, %r1, 1; }"), ContainsSubstring("line 4") && ContainsSubstring("%r2"));
    CHECK_THAT(log_for("add.s32 %r0, %r1; }"), ContainsSubstring("too few operands"));
    CHECK_THAT(log_for("bra nowhere; }"), ContainsSubstring("nowhere"));
    CHECK_THAT(log_for("ret;"), ContainsSubstring("expected"));
    CHECK(cuModuleLoadData(&module, "\177ELF") == CUDA_ERROR_NO_BINARY_FOR_GPU);
}

}  // namespace simulator_test
