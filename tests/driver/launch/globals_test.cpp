#include "support/support.hpp"

#include <array>

using kiln::argument_error;

namespace {

constexpr const char* typed_variables = R"(
    struct point { float x; int id; };
    __device__ float level = 2;
    __device__ unsigned count = 7;
    __managed__ double total;
    __device__ float* buffer;
    __constant__ float4 corners[2][2];
    __constant__ char storage[8];
    namespace scene { __constant__ point points[2] = {{1, 2}, {3, 4}}; }
)";

constexpr const char* sharing_kernels = R"(
    __device__ int value;
    __device__ int bins[4];
    __device__ const int table[4] = {1, 2, 3, 4};
    __constant__ int bias;
    constexpr int unused = 3;
    __device__ __noinline__ void store(int to) { value = to; }
    extern "C" {
    __global__ void set(int to) { value = to; }
    __global__ void set_by_call(int to) { store(to); }
    __global__ void count(int i) { for (int* p = bins + i; p != bins + 4; ++p) atomicAdd(p, 1); }
    __global__ void remember(int* out) { static int calls; *out = ++calls; }
    __global__ void leak(int** out) { *out = bins; }
    __global__ void get(int* out) { *out = value; }
    __global__ void look_up(int* out) { *out = table[*out] + bins[*out] + bias; }
    }
)";

}  // namespace

TEST_CASE("a global is read and written only as the type that its source declares", "[driver]") {
    struct point {
        float x;
        int id;
    };
    struct swapped {
        int id;
        float x;
    };
    const kiln::source_module module{typed_variables};
    CHECK(module.get_global<float>("level").get() == 2);
    CHECK(module.get_global<std::byte>("level").to_host()[3] == std::byte{0x40});
    CHECK(module.get_global<point>("scene::points").to_host()[1].id == 4);
    CHECK(module.get_global<std::array<point, 2>>("scene::points").get()[1].x == 3);
    CHECK(module.get_global<float>("corners").size() == 16);
    CHECK(module.get_global<point>("storage").size() == 1);
    CHECK(module.get_global<float*>("buffer").get() == nullptr);
    CHECK(module.get_global<CUdeviceptr>("buffer").get() == 0);

    CHECK_ERROR(module.get_global<int>("level"), argument_error, "'level' holds float", "int32");
    CHECK_ERROR(module.get_global<float>("total"), argument_error, "holds double");
    CHECK_ERROR(module.get_global<double>("buffer"), argument_error, "buffer");
    CHECK_ERROR(module.get_global<int>("corners"), argument_error, "4 float at 0");
    CHECK_ERROR(module.get_global<swapped>("scene::points"), argument_error, "float at 0, int32 at 4");
    CHECK_ERROR(module.get_global<float>("scene::points"), argument_error, "int32 at 4");

    const auto count = module.get_global<int>("count");
    CHECK(count.get() == 7);
    CHECK_ERROR(count.set(-1), argument_error, "sign");
    module.get_global<unsigned>("count").set(1U << 31);
    CHECK_ERROR(count.get(), argument_error, "sign");
    CHECK_ERROR(count.to_host(), argument_error, "sign");
}

TEST_CASE("a global of PTX is checked by what that declares", "[driver]") {
    const auto module =
        kiln::module::from_image(kiln::compile(typed_variables, {.architecture = "compute_75"}).image());
    CHECK(module.get_global<float>("level").get() == 2);
    CHECK(module.get_global<int>("count").get() == 7);
    CHECK_ERROR(module.get_global<int>("level"), argument_error, "holds float");
    CHECK_ERROR(module.get_global<float>("count"), argument_error, "integer");
}

TEST_CASE("kernels that share a variable are ordered across streams and in a graph", "[driver]") {
    const kiln::source_module module{sharing_kernels};
    const kiln::kernel set = module.get_kernel("set");
    const kiln::kernel get = module.get_kernel("get");
    const test::delay delay;
    const kiln::stream first;
    const kiln::stream second;
    auto seen = kiln::zeros<int>(1);
    const auto on = [&](const kiln::stream& stream, const kiln::kernel& kernel, auto&& argument) {
        const kiln::stream_scope scope{stream};
        if (stream == first) delay();
        kernel({}, argument);
    };
    for (const int value : {1, 2}) {
        on(first, set, value);
        on(second, get, seen);
        CHECK(seen.item() == value);
        on(first, get, seen);
        on(second, set, -1);
        second.synchronize();
        CHECK(seen.item() == value);
    }
    kiln::capture([&] {
        on(first, set, 5);
        on(second, get, seen);
    }).launch();
    CHECK(seen.item() == 5);
}

TEST_CASE("only a kernel that may write a variable holds up its module's others", "[driver]") {
    const kiln::source_module module{sharing_kernels, {.line_info = GENERATE(false, true)}};
    const auto writes = [&](const char* name) { return state_of(module.get_kernel(name))->writes_variables; };
    for (const char* name : {"set", "set_by_call", "count", "remember", "leak"}) CHECK(writes(name));
    for (const char* name : {"get", "look_up"}) CHECK(!writes(name));
}

TEST_CASE("a cubin that kiln compiles keeps its writers, as its PTX tells them", "[driver]") {
    const kiln::object_code code = kiln::compile(sharing_kernels, {.architecture = "sm_90"});
    kiln::detail::compiled_code cached;
    REQUIRE(unpack(pack(*state_of(code)->code), 0, cached));
    CHECK(kiln::detail::is_among_writers(cached.writers, "set"));
    CHECK(!kiln::detail::is_among_writers(cached.writers, "look_up"));
}

TEST_CASE("the kernels of another cubin are taken to write if it has a variable of the user's", "[driver]") {
    const auto writers = [](const char* source) {
        return kiln::detail::writers_in_cubin(kiln::compile(source, {.architecture = "sm_90"}).image());
    };
    CHECK(writers(sharing_kernels) == kiln::detail::every_kernel);
    CHECK(writers(R"(
        __constant__ float bias;
        __global__ void k(float* x) { __shared__ float s[2]; s[threadIdx.x] = sinf(*x); assert(s[1]); printf("%f", bias); }
    )")
              .empty());
}
