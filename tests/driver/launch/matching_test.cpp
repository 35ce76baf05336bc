#include "support/support.hpp"

#include <array>
#include <complex>

using floats = std::vector<float>;
using kiln::argument_error, kiln::slice;

namespace {

struct point {
    float x;
    int id;
};

struct swapped {
    int id;
    float x;
};

/// The same kernels with C++ and with C linkage, which must be checked alike.
struct matched_kernels {
    std::string linkage = GENERATE("", "extern \"C\"");
    kiln::source_module module{R"(
        struct point { float x; int id; };
        LINKAGE __global__ void both(float* out, const point* all, point one) { *out = all->x * all->id + one.x * one.id; }
        LINKAGE __global__ void refer(float& out, const point& one, const float& more) { out = one.x * one.id + more; }
        LINKAGE __global__ void rows(float a[][4], const int b[][2][3]) { a[1][2] = b[1][1][0]; }
        LINKAGE __global__ void copy(float* to, float* also, const float* from) { to[0] = *from; also[1] = *from; }
    )",
                               {.defines = {{"LINKAGE", linkage}}}};
    kiln::gpu_array<float> result = kiln::zeros<float>(1);
};

}  // namespace

TEST_CASE_METHOD(matched_kernels, "a struct is matched by its members, however it is passed", "[driver]") {
    const kiln::kernel both = module.get_kernel("both");
    const auto points = kiln::to_gpu({point{1.5F, 2}});
    const auto wrong = kiln::to_gpu({swapped{2, 1.5F}});
    both({}, result, points, point{10, 4});
    CHECK(result.item() == 43);

    CHECK_ERROR(both({}, result, points, swapped{}), argument_error, "argument 3", "int32 at 0, float at 4",
                "float at 0, int32 at 4", "members differ");
    CHECK_ERROR(both({}, result, wrong, point{}), argument_error, "argument 2", "members differ");
    CHECK_ERROR(both({}, result, wrong.data(), point{}), argument_error, "members differ");
    CHECK_ERROR(both({}, result, kiln::in(swapped{}), point{}), argument_error, "members differ");
    CHECK_ERROR(both({}, result, points, std::complex<float>{}), argument_error, "members differ");
    CHECK_ERROR(kiln::graph_builder{}.add_kernel({}, both, {}, result, wrong, point{}), argument_error, "members");
    CHECK_ERROR((kiln::prepared_kernel<void(float*, const point*, swapped)>{both}), argument_error, "members differ");
    CHECK_ERROR((kiln::prepared_kernel<void(float*, const swapped*, point)>{both}), argument_error, "members differ");
    const kiln::prepared_kernel<void(float*, const point*, point)> prepared{both};
    CHECK_ERROR(prepared({}, result, wrong, point{}), argument_error, "members differ");
}

TEST_CASE("members are matched through nesting, arrays, padding and what cannot be seen", "[driver]") {
    const kiln::source_module module{R"(
        #include <cuda_fp16.h>
        enum mode { fast };
        struct base { short tag; };
        struct built { float x; __device__ built() : x(1) {} };
        struct padded { float a; float2 v; double d; };
        struct nested : base { bool flag; __half h; struct { int n[2]; } inner[2]; };
        struct view { float* data; int rows; mode how; };
        struct mixed { union { int i; float f; }; float x; };
        struct bits { unsigned low : 3, high : 29; };
        struct large { int n; float weights[2000]; };
        struct odd { int n; built b; };
        struct wrapped { float3 p; };
        __global__ void k(padded*, nested*, view*, mixed*, bits*, large*, odd*, wrapped*) {}
    )",
                                     {.flags = {"-std=c++17"}}};
    const auto& wanted = state_of(module.get_kernel("k"))->parameters;
    const auto matches = [&]<class T>(std::size_t position, T* pointer) {
        return check_argument(kiln::detail::described(pointer), wanted[position], *state_of(module.context())) ==
               nullptr;
    };
    class vec3 {
        [[maybe_unused]] float x_, y_, z_;
    };
    enum mode { fast };
    // clang-format off
    struct aligned { float a; alignas(8) float v[2]; double d; };
    struct spelled_out { float a; int pad; std::complex<float> v; double d; };
    struct unaligned { float a; float v[2]; double d; };
    struct flat { short tag; std::uint8_t flag; kiln::half h; std::array<int, 4> n; };
    struct brain { short tag; bool flag; kiln::bfloat16 h; int n[4]; };
    struct view { CUdeviceptr data; int rows; mode how; };
    struct view_reversed { int rows; int how; float* data; };
    struct word { unsigned all; };
    struct bits { unsigned low : 3, high : 29; };
    struct large { int n; float weights[2000] = {1}; };
    struct large_reversed { float weights[2000]; int n; };
    // clang-format on
    CHECK(matches(0, std::add_pointer_t<aligned>{}));
    CHECK(matches(0, std::add_pointer_t<spelled_out>{}));
    CHECK(matches(0, std::add_pointer_t<std::array<std::byte, 24>>{}));
    CHECK(!matches(0, std::add_pointer_t<unaligned>{}));
    CHECK(matches(1, std::add_pointer_t<flat>{}));
    CHECK(!matches(1, std::add_pointer_t<brain>{}));
    CHECK(matches(2, std::add_pointer_t<view>{}));
    CHECK(!matches(2, std::add_pointer_t<view_reversed>{}));
    CHECK(matches(3, std::add_pointer_t<swapped>{}));
    CHECK(!matches(3, std::add_pointer_t<point>{}));
    CHECK(matches(4, std::add_pointer_t<word>{}));
    CHECK(matches(4, std::add_pointer_t<bits>{}));
    CHECK(matches(5, std::add_pointer_t<large>{}));
    CHECK(!matches(5, std::add_pointer_t<large_reversed>{}));
    CHECK(matches(6, std::add_pointer_t<swapped>{}));
    CHECK(matches(7, std::add_pointer_t<vec3>{}));
    CHECK(!matches(7, std::add_pointer_t<std::array<int, 3>>{}));
}

TEST_CASE("a struct whose members device code cannot make is matched by its size", "[driver]") {
    const kiln::kernel k =
        kiln::source_module{"struct bound { int n; const int& r; }; __global__ void k(bound*) {}"}.get_kernel("k");
    CHECK_NOTHROW(k({}, kiln::empty<std::array<int, 4>>(1)));
    CHECK_ERROR(k({}, kiln::empty<point>(2)), argument_error, "16-byte struct");
}

TEST_CASE_METHOD(matched_kernels, "a reference binds to an array, to host data, or if const to a value", "[driver]") {
    const kiln::kernel refer = module.get_kernel("refer");
    refer({}, result, point{1.5F, 2}, 4);
    CHECK(result.item() == 7);
    float host = 0;
    refer({}, kiln::out(host), kiln::to_gpu({point{2, 3}}), result);
    CHECK(host == 13);
    const kiln::graph replay = kiln::capture([&] { refer({}, result, point{5, 5}, 0.5); });
    replay.launch();
    CHECK(result.item() == 25.5F);
    kiln::prepared_kernel<void(float*, point, float)>{refer}({}, result, point{1, 1}, 1);
    CHECK(result.item() == 2);

    CHECK_ERROR(refer({}, 1.0F, point{}, 1), argument_error, "argument 1", "inout");
    CHECK_ERROR(refer({}, result, swapped{}, 1), argument_error, "argument 2", "members differ");
    CHECK_ERROR(refer({}, result, 1.0, 1), argument_error, "argument 2", "types differ");
    CHECK_ERROR(refer({}, result, nullptr, 1), argument_error, "argument 2", "whole object");
    CHECK_ERROR(refer({}, kiln::empty<float>(0), point{}, 1), argument_error, "argument 1", "whole object");
}

TEST_CASE_METHOD(matched_kernels, "an array matches a pointer to rows of its last extents", "[driver]") {
    const kiln::kernel rows = module.get_kernel("rows");
    auto a = kiln::zeros<float>({2, 4});
    const auto b = kiln::arange<int>(12);
    rows({}, a, b.reshape({2, 2, 3}));
    CHECK(a.to_host() == floats{0, 0, 0, 0, 0, 0, 9, 0});
    std::array<std::array<float, 4>, 2> host{};
    rows({}, kiln::inout(host), b);
    CHECK(host[1][2] == 9);

    CHECK_ERROR(rows({}, a.reshape({4, 2}), b), argument_error, "argument 1", "last extents");
    CHECK_ERROR(rows({}, a, b.reshape({1, 4, 3})), argument_error, "argument 2", "last extents");
    CHECK_ERROR(rows({}, a, b(slice{0, 11})), argument_error, "argument 2", "last extents");
    CHECK_ERROR(rows({}, kiln::zeros<int>({2, 4}), b), argument_error, "element types");
    CHECK_ERROR(rows({}, kiln::zeros<std::array<int, 4>>(2), b), argument_error, "members differ");
    CHECK_ERROR(rows({}, std::as_const(a), b), argument_error, "const pointer");
}

TEST_CASE_METHOD(matched_kernels, "copying host data around a launch loses none of it", "[driver]") {
    const kiln::kernel copy = module.get_kernel("copy");
    floats first{1, 2};
    floats second{3, 4};
    copy({}, kiln::out(first), kiln::out(second), kiln::in(9.0F));
    CHECK(first == floats{9, 2});
    CHECK(second == floats{3, 9});
    copy({}, kiln::inout(second), kiln::inout(first), kiln::inout(first));
    CHECK(first == floats{9, 9});

    CHECK_ERROR(copy({}, result, kiln::out(second), kiln::out(first)), argument_error, "argument 3", "kiln::in");
    CHECK_ERROR(copy({}, kiln::inout(first), kiln::inout(first), result), argument_error, "argument 2", "same host");
    CHECK_ERROR(copy({}, kiln::out(first[1]), kiln::inout(first), result), argument_error, "same host");
    CHECK(first == floats{9, 9});
}

TEST_CASE("numbers are converted by what PTX declares", "[driver]") {
    const kiln::object_code code = kiln::compile(R"(
        extern "C" __global__ void k(double* out, float a, double b, int n) { *out = a + b + n; }
    )",
                                                 {.architecture = "compute_75"});
    const kiln::module module = GENERATE(true, false)
                                    ? kiln::module::from_image(code.image())
                                    : kiln::source_module{kiln::object_code::from_image(code.image())};
    const kiln::kernel k = module.get_kernel("k");
    double sum = 0;
    k({}, kiln::out(sum), 2, 30LL, 400);
    CHECK(sum == 432);
    CHECK_ERROR(k({}, kiln::out(sum), 2, 3, 4.0F), argument_error, "argument 4", "never converts");
    CHECK_ERROR(k({}, 1.0, 2, 3, 4), argument_error, "argument 1", "integer or a pointer");
    CHECK_ERROR(k({}, kiln::out(sum), 2, kiln::out(sum), 4), argument_error, "argument 3", "double");
    CHECK_ERROR((kiln::prepared_kernel<void(double*, int, double, int)>{k}), argument_error, "parameter 2", "float");
}

TEST_CASE("a link keeps what its parts of PTX declare", "[driver][link][hardware]") {
    test::require_hardware();
    const kiln::object_code part = kiln::compile(R"(extern "C" __global__ void k(float* out, float a) { *out = a; })",
                                                 {.architecture = "compute_75", .relocatable = true});
    float result = 0;
    kiln::source_module{kiln::link({kiln::object_code::from_image(part.image())})}.get_kernel("k")(
        {}, kiln::out(result), 2);
    CHECK(result == 2);
}

TEST_CASE("a shared array of structs opens only as a struct with the same members", "[driver]") {
    auto points = copy(kiln::to_gpu({point{1.5F, 2}}), kiln::memory_kind::shareable);
    const kiln::ipc_bytes bytes = share(points);
    CHECK(kiln::open_shared_array<point>(bytes).item().id == 2);
    CHECK_ERROR(kiln::open_shared_array<swapped>(bytes), argument_error, "float at 0, int32 at 4");
}

TEST_CASE("an array of addresses matches a pointer to pointers", "[driver]") {
    const kiln::kernel set = kiln::source_module{"__global__ void set(float** to) { *to[0] = 3; }"}.get_kernel("set");
    auto x = kiln::zeros<float>({});
    set({}, kiln::full(1, std::uint64_t{reinterpret_cast<std::uintptr_t>(x.data())}));
    CHECK(x.item() == 3);
    CHECK_ERROR(set({}, kiln::zeros<double>(1)), kiln::argument_error, "the element types differ");
}
