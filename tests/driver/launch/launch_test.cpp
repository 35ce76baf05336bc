#include "support/image.hpp"
#include "support/support.hpp"

#include <array>
#include <complex>

using floats = std::vector<float>;
using kiln::argument_error, kiln::slice;

namespace {

struct particle {
    double position;
    float mass;
    int id;
};

struct small {
    float a, b;
};

enum class colour : std::int16_t { red = -3 };

/// The same kernels with C++ and with C linkage, which must be checked alike.
struct kernels {
    std::string linkage = GENERATE("", "extern \"C\"");
    kiln::source_module module{R"(
        #include <cuda_fp16.h>
        struct particle { double position; float mass; int id; };
        enum class colour : short { red = -3 };
        LINKAGE __global__ void scale(float* out, const float* in, float a, int n) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < n) out[i] = a * in[i];
        }
        LINKAGE __global__ void numbers(double* out, unsigned char a, long long b, bool c, __half d, colour e) {
            out[0] = a; out[1] = b; out[2] = c; out[3] = __half2float(d); out[4] = int(e);
        }
        LINKAGE __global__ void shift(particle* all, particle by, float3 more) { all[threadIdx.x].position += by.position * by.id + more.z; }
        LINKAGE __global__ void last(float* out, const float4* in) { out[threadIdx.x] = in[threadIdx.x].w; }
        LINKAGE __global__ void widen(float* out, const __half* in, const float2* pair) { *out = __half2float(*in) + pair->y; }
        LINKAGE __global__ void count(long long* out, const void* anything) { *out = anything != nullptr; }
        LINKAGE __global__ void place(int* out) {
            extern __shared__ int scratch[];
            scratch[threadIdx.x] = gridDim.x * 100 + gridDim.y * 10 + blockDim.z;
            *out = scratch[threadIdx.x];
        }
        LINKAGE __global__ void __launch_bounds__(64) nothing() {}
    )",
                               {.defines = {{"LINKAGE", linkage}}}};
    kiln::kernel scale = module.get_kernel("scale");
    kiln::gpu_array<float> x = kiln::to_gpu({1.0F, 2.0F, 3.0F, 4.0F});
    kiln::gpu_array<float> z = kiln::zeros<float>(4);
};

}  // namespace

TEST_CASE_METHOD(kernels, "numbers convert to the parameter's type when they fit", "[driver]") {
    scale({.grid = 1, .block = 128}, z, x, 2.0, x.size());
    CHECK(z.to_host() == floats{2, 4, 6, 8});

    std::array<double, 5> seen{};
    module.get_kernel("numbers")({}, kiln::out(seen), 255LL, -7, 1, 0.5, colour::red);
    CHECK(seen == std::array<double, 5>{255, -7, 1, 0.5, -3});
}

TEST_CASE_METHOD(kernels, "a wrong number or count is refused before anything is queued", "[driver]") {
    const kiln::kernel numbers = module.get_kernel("numbers");
    auto out = kiln::empty(5);
    const auto counts = test::growth([&] {
        CHECK_ERROR(scale({}, z, x, 2.0F), argument_error, "scale", "takes 4", "given 3");
        CHECK_ERROR(scale({}, z, x, 2.0F, 4.0), argument_error, "scale", "argument 4", "double", "int");
        CHECK_ERROR(scale({}, kiln::in(floats(4)), x, 2.0F, std::size_t{1} << 31), argument_error, "2147483648",
                    "does not fit");
        CHECK_ERROR(scale({}, z, x, 1e300, 4), argument_error, "argument 3", "does not fit");
        CHECK_ERROR(scale({}, z, x, x, 4), argument_error, "argument 3", "array of float");
        CHECK_ERROR(scale({}, z, 0, 2, 4), argument_error, "argument 2", "pointer");
        CHECK_ERROR(numbers({}, out, -1, 0, 0, 0, 0), argument_error, "argument 2", "unsigned char");
        CHECK_ERROR(numbers({}, out, 0, 0, 2, 0, 0), argument_error, "argument 4", "bool");
        CHECK_ERROR(numbers({}, out, 0, 0, 0, 0, 1.5), argument_error, "argument 6", "colour");
    });
    CHECK(counts.kernel_launches == 0);
    CHECK(counts.allocations == 0);
}

TEST_CASE_METHOD(kernels, "an array must be contiguous, of the right type, and writable if the pointer is",
                 "[driver]") {
    CHECK_ERROR(scale({}, z, broadcast_to(x(slice{0, 1}), 4096), 1, 4096), argument_error, "argument 2",
                "not contiguous");
    CHECK_ERROR(scale({}, z(slice{.step = -1}), x, 1, 4), argument_error, "argument 1", "not contiguous", "eval");
    CHECK_ERROR(scale({}, z, kiln::ones<int>(4), 1, 4), argument_error, "argument 2", "int32", "float const*");
    CHECK_ERROR(scale({}, std::as_const(z), x, 1, 4), argument_error, "argument 1", "const float", "float*");
    CHECK_ERROR(scale({}, kiln::gpu_view<const float>{z}, x, 1, 4), argument_error, "const pointer");
    CHECK_ERROR(scale({}, z, x.to(kiln::context::create()), 1, 4), argument_error, "another context");
    CHECK_ERROR(module.get_kernel("count")({}, kiln::empty<std::uint64_t>(1), x), argument_error, "uint64",
                "long long*");

    scale({.block = 2}, z(slice{1, 3}), std::as_const(x)(slice{2}), 1, 2);
    CHECK(z.to_host() == floats{0, 3, 4, 0});
}

TEST_CASE_METHOD(kernels, "structs match, by value and behind pointers", "[driver]") {
    const kiln::kernel shift = module.get_kernel("shift");
    std::vector<particle> all{{1, 0, 0}, {2, 0, 0}};
    const std::array<float, 3> more{0, 0, 0.25F};
    shift({.block = 2}, kiln::inout(all), particle{10, 0, 3}, more);
    CHECK(all[1].position == 32.25);
    CHECK_ERROR(shift({}, kiln::empty<small>(2), particle{}, more), argument_error, "8-byte struct", "particle*",
                "16-byte struct");
    CHECK_ERROR(shift({}, kiln::empty<double>(2), particle{}, more), argument_error, "argument 1");
    CHECK_ERROR(shift({}, kiln::in(all), small{}, more), argument_error, "argument 2");
    CHECK_ERROR(scale({}, z, x, std::array<char, 4>{}, 4), argument_error, "argument 3", "4-byte struct");
}

TEST_CASE_METHOD(kernels, "rows of four floats are float4, and half and complex match CUDA's types", "[driver]") {
    const kiln::kernel last = module.get_kernel("last");
    const auto values = kiln::arange<float>(9);
    last({.block = 2}, z, values(slice{0, 8}).reshape({2, 4}));
    CHECK(z.to_host() == floats{3, 7, 0, 0});
    CHECK_ERROR(last({}, z, values(slice{0, 8})), argument_error, "float4");
    CHECK_ERROR(last({}, z, values(slice{1}).reshape({2, 4})), argument_error, "aligned");

    const kiln::kernel widen = module.get_kernel("widen");
    const auto pair = kiln::to_gpu({std::complex<float>{1, 20}});
    widen({}, z, kiln::full<kiln::half>(1, 1.5), pair);
    CHECK(z(0).item() == 21.5F);
    CHECK_ERROR(widen({}, z, kiln::ones<kiln::bfloat16>(1), pair), argument_error, "bfloat16", "__half");
}

TEST_CASE_METHOD(kernels, "untyped memory, raw pointers and the user's own types are arguments", "[driver]") {
    const kiln::kernel count = module.get_kernel("count");
    std::int64_t result = -1;
    count({}, kiln::out(result), nullptr);
    CHECK(result == 0);
    count({}, kiln::out(result), kiln::empty<small>(1));
    CHECK(result == 1);

    const kiln::device_memory bytes{20};
    bytes.fill(3.0F);
    test::image picture{kiln::zeros<float>(2)};
    scale({.block = 2}, picture, bytes.subrange(4, 8), 2, 2);
    scale({}, z.data() + 1, picture, 1, 1);
    CHECK(z.to_host() == floats{0, 6, 0, 0});
    const kiln::pinned_memory pinned{sizeof(float)};
    scale({}, pinned, x, 5, 1);
    CHECK(pinned.span<float>()[0] == 5);
    CHECK_ERROR(scale({}, z, bytes.subrange(1, 8), 1, 1), argument_error, "aligned");
    CHECK_ERROR(scale({}, z, kiln::empty<int>(1).data(), 1, 1), argument_error, "int32*");
}

TEST_CASE_METHOD(kernels, "in, out and inout copy around the launch", "[driver]") {
    floats host(300);
    const floats ramp = test::table(300, [](int i) { return static_cast<float>(i); });
    scale(kiln::cover(300), kiln::out(host), kiln::in(ramp), 1, 300);
    CHECK(host == ramp);
    scale(kiln::cover(2, 32), kiln::inout(std::span{host}.first(3)), kiln::in(floats{5, 6}), 2, 2);
    CHECK(floats(host.begin(), host.begin() + 4) == floats{10, 12, 2, 3});
    CHECK_ERROR(scale({}, kiln::out(std::span{host}), kiln::in(std::vector<double>(1)), 1, 1), argument_error,
                "double");
}

TEST_CASE_METHOD(kernels, "a launch's sizes reach the kernel, or are refused", "[driver]") {
    int seen = 0;
    module.get_kernel("place")({.grid = {std::size_t{2}, 3}, .block = {1, 1, 4}, .shared_bytes = sizeof(int)},
                               kiln::out(seen));
    CHECK(seen == 234);

    const kiln::kernel nothing = module.get_kernel("nothing");
    CHECK(test::growth([&] { nothing(kiln::cover(0, 64)); }).kernel_launches == 0);
    CHECK(test::growth([&] { nothing(kiln::cover(1, 64)); }).kernel_launches == 1);
    CHECK_ERROR(nothing({.block = 65}), argument_error, "nothing", "64 threads");
    CHECK_ERROR(nothing({.block = 0}), argument_error, "block");
    CHECK_ERROR(nothing({.grid = 1LL << 32}), argument_error, "4294967296");
    CHECK_ERROR(nothing({.grid = {1, 65536}}), argument_error, "65535");
    CHECK_ERROR(nothing({.shared_bytes = 1 << 20}), argument_error, "shared memory");
}

TEST_CASE("cover gives the fewest blocks", "[driver]") {
    CHECK(kiln::cover(256).grid.x == 1);
    CHECK(kiln::cover(257).grid.x == 2);
    const kiln::launch_config plane = kiln::cover({33, 16}, {16, 8});
    CHECK((plane.grid.x == 3 && plane.grid.y == 2 && plane.grid.z == 1 && plane.block.y == 8));
    CHECK_ERROR(kiln::cover(-1), argument_error, "-1");
    CHECK_ERROR(kiln::cover(1, 0), argument_error, "blocks of 0");
}
