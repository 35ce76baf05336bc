#include "fixture.hpp"

#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

// Whole kernels as NVRTC compiles them. Many check themselves with `assert`, which the fault tests show to work.

namespace simulator_test {
namespace {

/// Runs a kernel `run(unsigned* finished)`, each of whose threads ends by counting itself.
void run_to_the_end(const gpu& device, shape on) {
    const CUdeviceptr finished = upload<unsigned>({0});
    device.launch("run", on, finished);
    CHECK(peek(finished) == on.grid * on.block);
}

}  // namespace

TEST_CASE_METHOD(gpu, "a product is contracted with its sum, unless it has a rounding or another use",
                 "[conformance]") {
    load(R"(
        extern "C" __global__ void cancel(const float* x, const float* y, const double* wide, float* out) {
            const float results[] = {x[0] * x[0] - y[0] * y[0],
                                     x[1] * x[1] - y[2],
                                     y[2] - y[1] * y[1],
                                     float(wide[0] * wide[0] - wide[1]),
                                     __fmul_rn(x[0], x[0]) - y[2],
                                     __fsub_rn(x[3] * x[3], y[2]),
                                     __fadd_rn(y[3] * y[3], -0.0f) - y[2],
                                     x[4] * x[4] - y[2],
                                     x[4] * x[4]};
            for (int i = 0; i < 9; ++i) out[i] = results[i];
        })");
    constexpr float root = 1 + 0x1p-20F;  // the last term of its square, 2^-40, is rounded away
    const std::vector<float> values{root, root, 1 + 0x1p-19F, root, root};
    const CUdeviceptr out = allocate(9 * sizeof(float));
    launch("cancel", {}, upload(values), upload(values), upload<double>({1 + 0x1p-40, 1 + 0x1p-39}), out);
    std::vector<float> results = download<float>(out, 9);
    results[0] = std::abs(results[0]);  // either product may be the one
    CHECK(results == std::vector<float>{0x1p-40F, 0x1p-40F, -0x1p-40F, 0x1p-80F, 0, 0, 0, 0, values[2]});
}

TEST_CASE_METHOD(gpu, "a product whose factor has changed, or that a branch skips, is not contracted",
                 "[conformance]") {
    load_ptx(R"(.version 8.0 .target sm_80 .address_size 64
        .entry run(.param .u64 values) {
            .reg .u64 at; .reg .f32 a, b, first, product, sum; .reg .pred skips;
            ld.param.u64 at, [values];
            ld.v2.f32 {a, b}, [at];
            mul.f32 first, a, b;
            ld.v2.f32 {sum, b}, [at + 8];
            add.f32 sum, first, sum;
            mov.f32 product, 0f40C00000;
            st.f32 [at], sum;
            setp.lt.f32 skips, a, b;
            @skips bra joined;
            mul.f32 product, a, a;
        joined:
            add.f32 sum, product, b;
            st.f32 [at + 4], sum;
        })");
    const CUdeviceptr values = upload<float>({2, 3, 10, 100});
    launch("run", {}, values);
    CHECK(download<float>(values, 2) == std::vector<float>{16, 106});
}

TEST_CASE_METHOD(gpu, "calls, variables and every state space work, with and without debugging", "[conformance]") {
    load(R"(
        __device__ int table[4] = {10, 20, 30};
        __device__ int* second = &table[1];
        __constant__ float weights[2] = {0.5f, 4};
        struct triple { char c; double d; int i; };
        __device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
        __device__ __noinline__ int twice(int n) { return 2 * n; }
        __device__ __noinline__ triple bump(triple t, const int* by) { t.d += *by; t.i += t.c; return t; }
        __device__ int (*functions[2])(int) = {fibonacci, twice};
        struct base { __device__ virtual int value() { return 1; } __device__ virtual ~base() {} };
        struct derived : base { __device__ int value() override { return 2; } };

        extern "C" __global__ void run(unsigned* finished) {
            extern __shared__ int dynamic[];
            const int t = threadIdx.x, n = t % 10, known[] = {0, 1, 1, 2, 3, 5, 8, 13, 21, 34};
            assert(functions[t % 2](n) == (t % 2 ? 2 * n : known[n]));
            assert(*second == 20 && table[3] == 0 && weights[t % 2] == (t % 2 ? 4 : 0.5f));
            dynamic[t] = t;
            __syncthreads();
            const int* generic[] = {&dynamic[blockDim.x - 1 - t], &known[n], &table[2]};
            const triple bumped = bump({3, 0.5, t}, generic[t % 3]);
            assert(bumped.i == t + 3 && bumped.d == 0.5 + (t % 3 == 0 ? 69 - t : t % 3 == 1 ? known[n] : 30));
            base* object = t % 2 ? new derived : new base;
            assert(object->value() == 1 + t % 2);
            delete object;
            atomicAdd(finished, 1);
        })",
         {GENERATE("-lineinfo", "-G")});
    run_to_the_end(*this, {.grid = 2, .block = 70, .shared_bytes = 280});
}

TEST_CASE_METHOD(gpu, "warps and blocks cooperate, also when they diverge", "[conformance]") {
    load(R"(
        #include <cooperative_groups.h>
        #include <cooperative_groups/reduce.h>
        namespace cg = cooperative_groups;
        extern "C" __global__ void run(unsigned* finished) {
            const int t = threadIdx.x, lane = t % 32;
            assert(__shfl_up_sync(~0u, t, 3, 8) == (lane % 8 < 3 ? t : t - 3));
            assert(__shfl_down_sync(~0u, t, 5) == (lane > 26 ? t : t + 5));
            assert(__shfl_xor_sync(~0u, t + 0.5, 9) == (t ^ 9) + 0.5);
            assert(__ballot_sync(~0u, lane % 4 == 0) == 0x11111111 && !__all_sync(~0u, lane) && __any_sync(~0u, lane));
            assert(__match_any_sync(~0u, lane / 8) == 0xffu << lane / 8 * 8);
            assert(__reduce_min_sync(~0u, 5 - lane) == -26);
            if (lane % 2) assert(__reduce_add_sync(0xaaaaaaaa, 1) == 16);
            const auto tile = cg::tiled_partition<8>(cg::this_thread_block());
            assert(cg::reduce(tile, lane % 8, cg::plus<int>()) == 28);
            assert(__syncthreads_count(t % 3 == 0) == 32 && __syncthreads_or(t == 95) && !__syncthreads_and(t));

            __shared__ int lock, total;
            if (t == 0) lock = total = 0;
            __syncthreads();
            while (atomicCAS(&lock, 0, 1) != 0) {}
            __threadfence_block();
            *(volatile int*)&total = *(volatile int*)&total + 1;
            __threadfence_block();
            atomicExch(&lock, 0);
            atomicAdd(finished, 1);
            __syncthreads();
            assert(total == 96);
        })");
    run_to_the_end(*this, {.grid = 2, .block = 96});
}

TEST_CASE_METHOD(gpu, "tiles may span warps, and barriers may take part of a block", "[conformance]") {
    load(R"(
        #include <cooperative_groups.h>
        #include <cooperative_groups/reduce.h>
        namespace cg = cooperative_groups;
        extern "C" __global__ void run(unsigned* finished) {
            const int t = threadIdx.x;
            const auto tile = cg::tiled_partition<64>(cg::this_thread_block());
            assert(cg::reduce(tile, t % 64, cg::plus<int>()) == 2016 && tile.shfl(t, 40) == t / 64 * 64 + 40);
            __shared__ int message;
            if (t / 32 == 3) {
                message = 7;
                asm volatile("bar.arrive 1, 64;" ::: "memory");
            } else if (t / 32 == 0) {
                asm volatile("bar.sync 1, 64;" ::: "memory");
                assert(message == 7);
            }
            atomicAdd(finished, 1);
        })");
    run_to_the_end(*this, {.block = 128});
}

TEST_CASE_METHOD(gpu, "a block that looks back at its predecessor finishes", "[conformance]") {
    load(R"(extern "C" __global__ void run(volatile unsigned* totals) {
        if (threadIdx.x == 0) {
            while (totals[blockIdx.x] == 0) {}
            totals[blockIdx.x + 1] = totals[blockIdx.x] + 2;
        }
        __syncthreads();
    })");
    std::vector<unsigned> start(301);
    start[0] = 1;
    const CUdeviceptr totals = upload(start);
    launch("run", {.grid = 300, .block = 64}, totals);
    CHECK(download(totals, 301).back() == 601);
}

TEST_CASE_METHOD(gpu, "blocks wait for each other in a cooperative launch", "[conformance]") {
    load(R"(
        #include <cooperative_groups.h>
        extern "C" __global__ void run(unsigned* values) {
            values[blockIdx.x] = blockIdx.x;
            cooperative_groups::this_grid().sync();
            values[gridDim.x + blockIdx.x] = values[gridDim.x - 1 - blockIdx.x];
        })");
    CUdeviceptr values = allocate(32);
    void* arguments[] = {&values};
    ok(cuLaunchCooperativeKernel(kernel("run"), 4, 1, 1, 64, 1, 1, 0, nullptr, arguments));
    CHECK(download(values, 8) == std::vector<unsigned>{0, 1, 2, 3, 3, 2, 1, 0});
}

TEST_CASE_METHOD(gpu, "CUB sorts, scans and reduces a block", "[conformance]") {
    load(R"(
        #include <cub/block/block_radix_sort.cuh>
        #include <cub/block/block_reduce.cuh>
        #include <cub/block/block_scan.cuh>
        extern "C" __global__ void run(int* values, long long* sums) {
            int own[4];
            long long wide[4];
            for (int i = 0; i < 4; ++i) own[i] = values[4 * threadIdx.x + i];
            cub::BlockRadixSort<int, 128, 4>().Sort(own);
            for (int i = 0; i < 4; ++i) wide[i] = values[4 * threadIdx.x + i] = own[i];
            const long long total = cub::BlockReduce<long long, 128>().Sum(wide);
            cub::BlockScan<long long, 128>().ExclusiveSum(wide, wide);
            for (int i = 0; i < 4; ++i) sums[4 * threadIdx.x + i] = wide[i];
            if (threadIdx.x == 0) sums[512] = total;
        })");
    std::vector<int> values(512);
    std::ranges::generate(values,
                          [state = 1U]() mutable { return static_cast<int>(state = state * 1664525 + 1013904223); });
    const CUdeviceptr on_device = upload(values), sums = allocate(513 * sizeof(long long));
    launch("run", {.block = 128}, on_device, sums);
    std::ranges::sort(values);
    std::vector<long long> expected(513);
    std::inclusive_scan(values.begin(), values.end(), expected.begin() + 1, std::plus{}, 0LL);
    CHECK(download<int>(on_device, 512) == values);
    CHECK(download<long long>(sums, 513) == expected);
}

TEST_CASE_METHOD(gpu, "the half and bfloat16 headers work", "[conformance]") {
    load(R"(
        #include <cuda_bf16.h>
        #include <cuda_fp16.h>
        __device__ __half2 total;
        extern "C" __global__ void run(unsigned* finished) {
            const float t = threadIdx.x;
            const __half2 pair = __floats2half2_rn(t, -t);
            const float2 result = __half22float2(__hfma2(pair, pair, pair));
            assert(result.x == t * t + t && result.y == t * t - t);
            assert(__hbeq2(h2sqrt(pair * pair), __habs2(pair)) && float(hexp2(__half(t))) == 1 << threadIdx.x);
            const __nv_bfloat16 brain = t;
            assert(float(brain * brain / __nv_bfloat16(2)) == t * t / 2 && __hmax(brain, -brain) == brain);
            atomicAdd(&total, pair);
            __syncthreads();
            assert(float(total.x) == 120 && float(total.y) == -120);
            atomicAdd(finished, 1);
        })");
    run_to_the_end(*this, {.block = 16});
}

TEST_CASE_METHOD(gpu, "the device maths library keeps to its documented error", "[conformance]") {
    struct function {
        std::string name;
        long double (*reference)(long double);
        int float_ulps, double_ulps;
    };
    const std::vector<function> functions{{"sin", std::sin, 2, 2},   {"tan", std::tan, 4, 2},
                                          {"exp", std::exp, 2, 1},   {"log", std::log, 1, 1},
                                          {"cbrt", std::cbrt, 1, 1}, {"atan", std::atan, 2, 2},
                                          {"tanh", std::tanh, 2, 1}, {"asinh", std::asinh, 3, 3},
                                          {"erfc", std::erfc, 4, 5}, {"tgamma", std::tgamma, 5, 10}};
    std::string source;
    for (const function& each : functions) {
        source += "extern \"C\" __global__ void run_" + each.name +
                  "(double* x) { x += 3 * threadIdx.x; x[1] = " + each.name + "(float(*x)); x[2] = " + each.name +
                  "(*x); }\n";
    }
    load(source);
    const auto ulps = [](long double value, long double exact, int digits) {
        return std::abs(value - exact) / std::ldexp(1.0L, std::ilogb(exact) + 1 - digits);
    };
    for (const function& each : functions) {
        std::vector<double> rows;
        for (int i = 1; i <= 63; ++i) rows.insert(rows.end(), {i * i / 512.0, 0, 0});
        rows.insert(rows.end(), {each.name == "sin" || each.name == "tan" ? 0x1p100 : 1, 0, 0});  // the slow reduction
        const CUdeviceptr on_device = upload(rows);
        launch("run_" + each.name, {.block = 64}, on_device);
        rows = download<double>(on_device, rows.size());
        for (std::size_t row = 0; row < rows.size(); row += 3) {
            INFO(each.name << " of " << rows[row]);
            // The bounds count from the correctly rounded result.
            const long double exact = each.reference(rows[row]);
            CHECK(ulps(rows[row + 1], static_cast<float>(exact), 24) <= each.float_ulps);
            CHECK(ulps(rows[row + 2], static_cast<double>(exact), 53) <= each.double_ulps);
        }
    }
}

TEST_CASE_METHOD(gpu, "printf prints, and the clock advances", "[conformance]") {
    load(R"(extern "C" __global__ void run() {
        for (const long long start = clock64(); clock64() < start + 100000;) __nanosleep(10);
        printf("%d|%5.2f|%s|%llx|%c|%%\n", -3, 2.5f, "text", 1ULL << 40, 'z');
    })");
    const std::string printed = output_of(stdout, [&] {
        launch("run", {});
        cuCtxSynchronize();
    });
    CHECK(printed == "-3| 2.50|text|10000000000|z|%\n");
}

}  // namespace simulator_test
