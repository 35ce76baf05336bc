#include "support/support.hpp"

#include <kiln/array/texture/tensor_map.hpp>
#include <kiln/driver/graph/graph.hpp>
#include <kiln/driver/launch/prepared_kernel.hpp>

using kiln::argument_error, kiln::shape_error, kiln::tensor_map, kiln::slice;
using floats = std::vector<float>;

namespace {

/// Each kernel loads one tile of `count` floats, and shows it as it lies in shared memory. `move` also stores it
/// negated.
constexpr const char* tile_source = R"(
    #include <kiln/tensor_map.cuh>
    __shared__ alignas(1024) float tile[256];
    #define LOAD(form, place, offsets) \
        __shared__ unsigned long long arrival; \
        const unsigned at = __cvta_generic_to_shared(tile), barrier = __cvta_generic_to_shared(&arrival); \
        asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" :: "r"(barrier) : "memory"); \
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" :: "r"(barrier), "r"(4 * count) : "memory"); \
        asm volatile("cp.async.bulk.tensor." form ".shared::cluster.global.mbarrier::complete_tx::bytes " \
                     "[%0], [%1, " place "], [%2]" offsets ";" \
                     :: "r"(at), "l"(&from), "r"(barrier), "r"(x), "r"(y), "r"(z), "h"(short(z)) : "memory"); \
        unsigned is_done = 0; \
        for (const long long start = clock64(); !is_done && clock64() - start < 1 << 28;) { \
            asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }" \
                         : "=r"(is_done) : "r"(barrier) : "memory"); \
        } \
        for (int i = 0; i < count; ++i) seen[i] = is_done ? tile[i] : -1
    __global__ void move(float* seen, const __grid_constant__ CUtensorMap from, const __grid_constant__ CUtensorMap to,
                         int x, int y, int count) {
        const int z = 0;
        LOAD("2d", "{%3, %4}", "");
        for (int i = 0; i < count; ++i) tile[i] = -tile[i];
        asm volatile("fence.proxy.async; cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {0, 0}], [%1];"
                     "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" :: "l"(&to), "r"(at) : "memory");
    }
    __global__ void box(float* seen, const __grid_constant__ CUtensorMap from, int x, int y, int z, int count) {
        LOAD("3d", "{%3, %4, %5}", "");
    }
    // The pixels from `x` of image `y` on, as tap `z` of a filter sees them.
    __global__ void column(float* seen, const __grid_constant__ CUtensorMap from, const float*, int x, int y, int z,
                           int count) {
        LOAD("3d.im2col", "{0, %3, %4}", ", {%6}");
    }
    __global__ void other(float*) {}
)";

}  // namespace

TEST_CASE("a tensor map moves tiles of a view", "[array][hardware]") {
    test::require_hardware();
    if (kiln::device{}.compute_capability().major < 9) SKIP("needs tensor maps");
    const kiln::source_module module{tile_source};
    const kiln::prepared_kernel<void(float*, tensor_map, tensor_map, int, int, int)> move = module.get_kernel("move");
    const auto whole = kiln::eval(kiln::arange<float>(8 * 64).reshape({8, 64}));
    auto out = kiln::zeros<float>({8, 32});
    const auto tile = [&](const tensor_map& from, int x, int y, std::size_t count) {
        floats seen(count);
        move({}, kiln::out(seen), from, tensor_map{out, from.options()}, x, y, count);
        return seen;
    };
    const auto inner = whole(slice{2}, slice{4, 10});
    CHECK(tile(tensor_map{inner, {.box = {2, 4}, .l2_promotion_bytes = 128}}, 4, 1, 8) ==
          floats{200, 201, 0, 0, 264, 265, 0, 0});
    CHECK(out(slice{0, 2}, slice{0, 2}).to_host() == floats{-200, -201, -264, -265});
    CHECK(std::isnan(tile(tensor_map{inner, {.box = {1, 4}, .fill_with_nan = true}}, 4, 0, 4)[2]));
    CHECK(tile(tensor_map{whole(slice{1, 2}), {.box = {1, 4}}}, 0, 0, 4) == floats{64, 65, 66, 67});
    CHECK(tile(tensor_map{whole, {.box = {4, 4}, .steps = {2, 1}}}, 0, 0, 8) == floats{0, 1, 2, 3, 128, 129, 130, 131});
    // Each 16 bytes of a row change places by the row's number.
    CHECK(tile(tensor_map{whole, {.box = {8, 32}, .swizzle_bytes = 128}}, 0, 0, 256) == test::table(256, [](int i) {
              const int row = i / 32;
              return static_cast<float>(row * 64 + ((i % 32) ^ (row * 4)));
          }));

    const tensor_map interleaved{whole.reshape({2, 4, 64}), {.box = {1, 1, 4}, .interleave_bytes = 16}};
    CHECK_ERROR(module.get_kernel("other")({}, interleaved), argument_error, "tensor_map", "float*");
    CHECK_ERROR((tensor_map{whole, {.box = {1, 4}, .interleave_bytes = 16}}), argument_error, "3 axes");
}

TEST_CASE("an im2col map from the driver is a kernel argument", "[array][hardware]") {
    test::require_hardware();
    if (kiln::device{}.compute_capability().major < 9) SKIP("needs tensor maps");
    auto images = kiln::eval(1 + kiln::arange<float>(24).reshape({2, 3, 4}));
    CUtensorMap map{};
    const cuuint64_t extents[] = {4, 3, 2};
    const cuuint64_t strides[] = {16, 48};
    const cuuint32_t steps[] = {1, 1, 1};
    const int corner = -1;  // a filter of three taps, with one pixel of padding
    KILN_DRIVER(cuTensorMapEncodeIm2col)(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 3, images.data(), extents, strides,
                                         &corner, &corner, 4, 4, steps, {}, {}, {}, {});
    const auto first_channel = [&](int tap) {
        auto seen = kiln::empty<float>({4, 4});
        kiln::source_module{tile_source}.get_kernel("column")({}, seen, map, images, -1, 0, tap, 16);
        return seen(slice{}, 0).to_host();
    };
    CHECK(first_channel(0) == floats{0, 1, 5, 0});
    CHECK(first_channel(2) == floats{5, 9, 0, 17});
}

TEST_CASE("a launch keeps a tensor map's memory, and is ordered with its other uses", "[array][hardware]") {
    test::require_hardware();
    if (kiln::device{}.compute_capability().major < 9) SKIP("needs tensor maps");
    const kiln::kernel move = kiln::source_module{tile_source}.get_kernel("move");
    const test::delay delay;
    const kiln::stream other;
    for (int round = 1; round <= 2; ++round) {
        auto seen = kiln::empty<float>(4);
        auto out = kiln::zeros<float>({1, 4});
        {
            const tensor_map from{kiln::full<float>({1, 4}, round), {.box = {1, 4}}};
            const kiln::stream_scope on{other};
            delay();
            move({}, seen, from, tensor_map{out, from.options()}, 0, 0, 4);
        }
        const auto usurper = kiln::full<float>({1, 4}, 99);
        CHECK(out.to_host() == floats(4, static_cast<float>(-round)));
    }
}

TEST_CASE("a graph keeps a copy of each tensor map, and its memory", "[array][hardware]") {
    test::require_hardware();
    if (kiln::device{}.compute_capability().major < 9) SKIP("needs tensor maps");
    const kiln::kernel move = kiln::source_module{tile_source}.get_kernel("move");
    auto seen = kiln::empty<float>(4);
    auto x = kiln::ones<float>({1, 4});
    const kiln::graph step = kiln::capture([&] {
        const tensor_map from{eval(x * 3), {.box = {1, 4}}};
        move({}, seen, from, tensor_map{x, from.options()}, 0, 0, 4);
    });
    const auto usurper = kiln::full<float>({1, 4}, 99);
    step.launch();
    step.launch();
    CHECK(x.to_host() == floats(4, 9));
    CHECK(usurper.to_host() == floats(4, 99));
}

TEST_CASE("what a tensor map cannot describe is refused with the cause", "[array]") {
    CHECK(kiln::compile(tile_source, {.architecture = "sm_90"}).log().empty());
    const auto x = kiln::zeros<float>({6, 16});
    const auto map = [](const kiln::gpu_view<const float>& view, const kiln::tensor_map_options& options) {
        return tensor_map{view, options};
    };
    CHECK_ERROR(map(x.reshape({1, 1, 1, 1, 6, 16}), {}), shape_error, "1 to 5 axes");
    CHECK_ERROR(map(x.transpose(), {}), argument_error, "contiguous");
    CHECK_ERROR(map(x(slice{.step = -1}), {}), argument_error, "reversed");
    CHECK_ERROR(map(x.reshape({16, 6}), {}), argument_error, "multiple of 16 bytes");
    CHECK_ERROR(map(x(0, slice{1}), {}), argument_error, "multiple of 16 bytes");
    CHECK_ERROR(map(x, {.box = {4}}), shape_error, ".box", "(6, 16)");
    CHECK_ERROR(map(x, {.box = {257, 4}}), shape_error, "256");
    CHECK_ERROR(map(x, {.box = {1, 3}}), argument_error, "has 12");
    CHECK_ERROR(map(x, {.box = {1, 16}, .swizzle_bytes = 32}), argument_error, "has 64");
    CHECK_ERROR(map(x, {.box = {1, 4}, .steps = {1, 2}}), shape_error, ".steps");
    CHECK_ERROR(map(x, {.box = {1, 4}, .swizzle_bytes = 48}), argument_error, ".swizzle_bytes", "48");
    CHECK_ERROR((tensor_map{kiln::empty<int>(4), {.box = 4, .fill_with_nan = true}}), argument_error, "NaN");
    if (test::is_simulated()) CHECK_ERROR(map(x, {.box = {1, 4}}), kiln::unavailable_error, "compute capability 9.0");
}
