#include "support/support.hpp"

#include <kiln/driver/graph/graph.hpp>
#include <kiln/driver/green_context.hpp>
#include <kiln/driver/launch/prepared_kernel.hpp>

#include <array>

using kiln::argument_error, kiln::slice;
using ints = std::vector<int>;
using floats = std::vector<float>;

namespace {

struct triple {
    float x, y, z;
};

struct shaped {
    kiln::source_module module{R"(
        __constant__ float table[16];
        // Fills dynamic shared memory, and sums it in another order.
        __global__ void fill(int* out, int words) {
            extern __shared__ int scratch[];
            for (int i = threadIdx.x; i < words; i += blockDim.x) scratch[i] = i % 7;
            __syncthreads();
            for (int i = threadIdx.x; i < words; i += blockDim.x) atomicAdd(out, scratch[words - 1 - i]);
        }
        __global__ void __launch_bounds__(128) fixed(float* out, char tag, double value) {
            __shared__ float scratch[4096];
            for (int i = threadIdx.x; i < 4096; i += blockDim.x) scratch[i] = i + table[tag];
            __syncthreads();
            out[threadIdx.x] = scratch[4095 - threadIdx.x] * value;
        }
        extern "C" __global__ void step(float* out, const float* in, float3 by, int n) {
            if (threadIdx.x < n) out[threadIdx.x] = in[threadIdx.x] * by.x + by.z;
        }
    )"};
    kiln::kernel fill = module.get_kernel("fill");
    kiln::kernel fixed = module.get_kernel("fixed");
    kiln::device card = module.context().device();
    int multiprocessors = card.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    int most_shared = card.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    int most_threads = card.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
};

constexpr const char* cluster_source = R"(
    #include <cooperative_groups.h>
    // Each block reads what the next one of its cluster put in its own shared memory.
    __device__ void pass(int* out) {
        __shared__ int mine;
        const auto cluster = cooperative_groups::this_cluster();
        mine = blockIdx.x;
        cluster.sync();
        out[blockIdx.x] = *cluster.map_shared_rank(&mine, (cluster.block_rank() + 1) % cluster.num_blocks());
        cluster.sync();
    }
    __global__ void any_size(int* out) { pass(out); }
    __global__ void __cluster_dims__(2, 1, 1) in_pairs(int* out) { pass(out); }
)";

}  // namespace

TEST_CASE("a kernel tells how much local and constant memory it has", "[driver][hardware]") {
    test::require_hardware();
    const kiln::source_module module{R"(
        __constant__ int table[16];
        __global__ void spills(int* out) {
            volatile int own[100];
            for (int i = 0; i < *out; ++i) own[i] = table[i % 16];
            *out = own[out[1]];
        }
        __global__ void plain(int* out) { *out = 1; }
    )"};
    CHECK(module.get_kernel("spills").attributes().local_bytes == 400);
    CHECK(module.get_kernel("spills").attributes().constant_bytes == 64);
    CHECK(module.get_kernel("plain").attributes().local_bytes == 0);
}

TEST_CASE_METHOD(shaped, "a kernel tells its attributes and parameters, and takes hints", "[driver]") {
    auto out = kiln::empty<float>(2);
    fixed({.block = 2}, out, 0, 2.0);
    CHECK(out.to_host() == floats{8190, 8188});

    const kiln::kernel_attributes found = fixed.attributes();
    CHECK(found.static_shared_bytes == 16384);
    CHECK(found.max_threads == 128);
    CHECK(found.max_dynamic_shared_bytes == most_shared - 16384);
    CHECK((found.registers > 0 && found.registers <= 255));
    const auto parameters = fixed.parameters();
    REQUIRE(parameters.size() == 3);
    CHECK((parameters[1].type == "char" && parameters[1].size == 1 && parameters[2].offset == 16));

    fixed.set_cache_preference(kiln::cache_preference::equal);
    fixed.set_shared_carveout(50);
    CHECK(module.get_kernel("fixed").attribute(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) == 50);
    CHECK_ERROR(fixed.set_shared_carveout(101), argument_error, "101");
    CHECK_ERROR(fixed.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 1 << 20), argument_error, "fixed",
                "1048576");

    const auto borrowed = kiln::kernel::borrow(module.context(), fixed.native_handle());
    borrowed({.block = 2}, out, 0, 1);
    CHECK(out.to_host() == floats{4095, 4094});
    CHECK_ERROR(borrowed({}, kiln::empty<int>(2), 0, 1), argument_error, "fixed", "float*");
    CHECK_ERROR(kiln::kernel::borrow(module.context(), nullptr), argument_error, "null");
}

TEST_CASE_METHOD(shaped, "a preference for the L1 cache leaves room for fewer blocks", "[driver][hardware]") {
    test::require_hardware();
    const auto blocks = [&] { return fixed.occupancy({.block = 32}).blocks_per_multiprocessor; };
    fixed.set_cache_preference(kiln::cache_preference::shared);
    const int most = blocks();
    fixed.set_cache_preference(kiln::cache_preference::l1);
    CHECK(blocks() < most);
    fixed.set_shared_carveout(100);
    CHECK(blocks() == most);
    fixed.set_shared_carveout(0);
    CHECK(blocks() < most);
    CHECK(fixed.attributes().constant_bytes == 64);
    CHECK_ERROR(fixed.set_attribute(CU_FUNC_ATTRIBUTE_NUM_REGS, 8), argument_error, "read-only");
}

TEST_CASE_METHOD(shaped, "a launch gets all the dynamic shared memory that the device has", "[driver]") {
    const auto check_fill = [&](int bytes) {
        int total = 0;
        const int words = bytes / 4;
        fill({.block = 256, .shared_bytes = bytes}, kiln::inout(total), words);
        CHECK(total == words / 7 * 21 + (words % 7) * (words % 7 - 1) / 2);
    };
    check_fill(most_shared);
    fill.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 1024);
    check_fill(2048);
    CHECK_ERROR(fill({.shared_bytes = most_shared + 1}, nullptr, 0), argument_error, std::to_string(most_shared));
    CHECK_ERROR(fill({.shared_bytes = -1}, nullptr, 0), argument_error, "-1 bytes");
}

TEST_CASE_METHOD(shaped, "occupancy follows from a block's threads and shared memory", "[driver]") {
    const kiln::occupancy full = fill.occupancy({.block = {32, 8}});
    CHECK(full.blocks_per_multiprocessor == most_threads / 256);
    CHECK(full.blocks == std::int64_t{most_threads} / 256 * multiprocessors);
    CHECK((full.fraction == 1 && full.clusters == 0));
    const kiln::occupancy alone = fill.occupancy({.block = 33, .shared_bytes = most_shared});
    CHECK(alone.blocks == multiprocessors);
    CHECK(alone.fraction == 64.0 / most_threads);
    CHECK_ERROR(fixed.occupancy({.block = 256}), argument_error, "128 threads");

    const int halved = card.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) / 2 -
                       card.attribute(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK);
    CHECK(fill.available_shared_bytes(64, 2) == static_cast<std::size_t>(halved));
    CHECK(fixed.available_shared_bytes(64, 1) == static_cast<std::size_t>(most_shared - 16384));
    CHECK_ERROR(fill.available_shared_bytes(1024, 3), argument_error, "not 3");
}

TEST_CASE_METHOD(shaped, "the suggested configuration is the driver's", "[driver]") {
    const auto drivers = [&](const kiln::kernel& kernel, CUoccupancyB2DSize bytes_for, int limit) {
        const kiln::detail::context_guard guard{module.context().native_handle()};
        kiln::detail::entry_point<PFN_cuOccupancyMaxPotentialBlockSize_v6050> ask{"cuOccupancyMaxPotentialBlockSize",
                                                                                  6050};
        int grid = 0;
        int block = 0;
        ask(&grid, &block, kernel.native_handle(), bytes_for, 0, limit);
        return std::array<std::int64_t, 2>{grid, block};
    };
    const auto sizes = [](const kiln::launch_config& config) { return std::array{config.grid.x, config.block.x}; };
    CHECK(sizes(fixed.suggest_config()) == drivers(fixed, nullptr, 0));
    CHECK(sizes(fill.suggest_config({.max_threads = 200})) == drivers(fill, nullptr, 200));
    const kiln::launch_config hungry = fill.suggest_config({.shared_bytes = 64, .shared_bytes_per_thread = 400});
    CHECK(sizes(hungry) == drivers(fill, [](int threads) { return 64 + 400 * static_cast<std::size_t>(threads); }, 0));
    CHECK(hungry.shared_bytes == 64 + 400 * hungry.block.x);
    CHECK_ERROR(fill.suggest_config({.shared_bytes_per_thread = 20000}), argument_error, "one warp");
    CHECK_ERROR(fill.suggest_config({.max_threads = 0}), argument_error, "0 threads");
}

TEST_CASE("a cooperative grid synchronises, and one that cannot be resident is refused", "[driver]") {
    const kiln::kernel mirror = kiln::source_module{R"(
        #include <cooperative_groups.h>
        __global__ void mirror(int* out, int* scratch) {
            if (threadIdx.x == 0) scratch[blockIdx.x] = blockIdx.x;
            cooperative_groups::this_grid().sync();
            if (threadIdx.x == 0) out[blockIdx.x] = scratch[gridDim.x - 1 - blockIdx.x];
        })"}
                                    .get_kernel("mirror");
    const int blocks = static_cast<int>(mirror.occupancy({.block = 512}).blocks);
    auto out = kiln::empty<int>(blocks);
    auto scratch = kiln::full<int>(blocks, -1);
    mirror({.grid = blocks, .block = 512, .cooperative = true}, out, scratch);
    CHECK(out.to_host() == test::table(out.size(), [&](int i) { return blocks - 1 - i; }));
    CHECK_ERROR(mirror({.grid = blocks + 1, .block = 512, .cooperative = true}, out, scratch), argument_error, "mirror",
                "cooperative", "only " + std::to_string(blocks));

    const kiln::graph replay =
        kiln::capture([&] { mirror({.grid = 2, .block = 512, .cooperative = true}, out, scratch); });
    replay.launch();
    CHECK(out(slice{0, 2}).to_host() == ints{1, 0});

    const int all = kiln::device{}.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    const kiln::green_context part{split_multiprocessors(kiln::device{}, {.size = all / 4}).groups[0]};
    const kiln::stream_scope on{part.create_stream()};
    const auto fewer = mirror.occupancy({.block = 512}).blocks;
    CHECK(fewer == std::int64_t{blocks} / all * part.multiprocessors());
    mirror({.grid = fewer, .block = 512, .cooperative = true}, out, scratch);
    CHECK(out(0).item() == fewer - 1);
    CHECK_ERROR(mirror({.grid = blocks, .block = 512, .cooperative = true}, out, scratch), argument_error,
                "cooperative");
}

TEST_CASE("a kernel that starts early waits for the one before it where it says", "[driver]") {
    const kiln::kernel add_one = kiln::source_module{R"(
        __global__ void add_one(int* x) {
        #if __CUDA_ARCH__ >= 900
            asm volatile("griddepcontrol.wait;" ::: "memory");
        #endif
            x[threadIdx.x] += 1;
        })"}
                                     .get_kernel("add_one");
    auto x = kiln::zeros<int>(2);
    for (int i = 0; i < 50; ++i) add_one({.block = 2, .starts_early = true}, x);
    CHECK(x.to_host() == ints{50, 50});
}

TEST_CASE("the blocks of a cluster reach each other's shared memory", "[driver][hardware]") {
    test::require_hardware();
    if (kiln::device{}.compute_capability().major < 9) SKIP("needs thread block clusters");
    const kiln::source_module module{cluster_source};
    const kiln::kernel any_size = module.get_kernel("any_size");
    const kiln::kernel in_pairs = module.get_kernel("in_pairs");
    const auto passed = [](const kiln::kernel& kernel, const kiln::launch_config& config) {
        auto out = kiln::empty<int>(config.grid.x);
        kernel(config, out);
        return out.to_host();
    };
    CHECK(passed(any_size, {.grid = 8, .cluster = 4}) == ints{1, 2, 3, 0, 5, 6, 7, 4});
    CHECK(passed(any_size, {.grid = 2}) == ints{0, 1});
    CHECK(passed(in_pairs, {.grid = 4}) == ints{1, 0, 3, 2});
    CHECK(passed(in_pairs, {.grid = 2, .cluster = 2, .cooperative = true}) == ints{1, 0});

    auto replayed = kiln::zeros<int>(4);
    kiln::capture([&] { any_size({.grid = 4, .cluster = 4}, replayed); }).launch();
    CHECK(replayed.to_host() == ints{1, 2, 3, 0});

    const int most = any_size.max_cluster_blocks({});
    CHECK(most >= 8);
    CHECK(passed(any_size, {.grid = most, .cluster = most}).front() == 1);
    CHECK(in_pairs.max_cluster_blocks({}) == 2);
    const int multiprocessors = kiln::device{}.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    const kiln::occupancy pairs = in_pairs.occupancy({.shared_bytes = in_pairs.attributes().max_dynamic_shared_bytes});
    CHECK((pairs.clusters > multiprocessors / 4 && pairs.clusters <= multiprocessors / 2));
    CHECK(pairs.blocks == 2 * pairs.clusters);
    {
        const kiln::green_context part{split_multiprocessors(kiln::device{}, {.size = 16}).groups[0]};
        const kiln::stream_scope on{part.create_stream()};
        CHECK(in_pairs.occupancy({.shared_bytes = in_pairs.attributes().max_dynamic_shared_bytes}).blocks ==
              part.multiprocessors());
    }

    CHECK_ERROR(passed(any_size, {.grid = 6, .cluster = 4}), argument_error, "(6, 1, 1)", "clusters of (4, 1, 1)");
    CHECK_ERROR(passed(in_pairs, {.grid = 3}), argument_error, "clusters of (2, 1, 1)");
    CHECK_ERROR(passed(in_pairs, {.grid = 4, .cluster = 4}), argument_error, "runs in clusters of (2, 1, 1)");
    CHECK_ERROR(passed(any_size, {.grid = 64, .cluster = 64}), argument_error, "1 to " + std::to_string(most));
    CHECK_ERROR(passed(any_size, {.grid = 4, .cluster = 0}), argument_error, "outside its limits");
}

TEST_CASE("child: launch groups on a device without them", "[.child]") {
    const kiln::kernel nothing = kiln::source_module{"__global__ void k() {}"}.get_kernel("k");
    CHECK_ERROR(nothing({.grid = 2, .cluster = 2}), kiln::unavailable_error, "clusters", "compute capability 9.0");
    CHECK_ERROR(nothing.max_cluster_blocks({}), kiln::unavailable_error, "compute capability 9.0");
    CHECK_ERROR(nothing({.cooperative = true}), kiln::unavailable_error, "cooperative", "compute capability 6.0");
    CHECK(kiln::compile(cluster_source, {.architecture = "compute_90"}).image().find("mapa") != std::string::npos);
}

TEST_CASE("a device without clusters or cooperative launches says what has them", "[driver]") {
    test::pass_child(
        "child: launch groups on a device without them",
        test::on_simulator({{"KILN_SIM_WITHOUT", std::to_string(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)}}));
}

TEST_CASE_METHOD(shaped, "a prepared kernel's signature is checked once, and its arguments by the compiler",
                 "[driver]") {
    using step_kernel = kiln::prepared_kernel<void(float*, const float*, triple, int)>;
    const kiln::kernel plain = module.get_kernel("step");
    const step_kernel step = plain;
    const auto x = kiln::arange<float>(4);
    auto out = kiln::zeros<float>(4);
    step({.block = 4}, out, x, triple{2, 0, 1}, 4);
    step({.block = 4}, out(slice{2}), x.data() + 1, triple{10, 0, 0}, std::size_t{2});
    CHECK(out.to_host() == floats{1, 3, 10, 20});
    floats host(1);
    step({}, kiln::out(host), kiln::in(floats{3}), triple{2, 0, 0}, 1);
    CHECK(host[0] == 6);

    // The signature tells what the symbol of a precompiled kernel does not.
    const kiln::prepared_kernel<void(float*, float)> put =
        kiln::module::from_image(
            kiln::compile(R"(extern "C" __global__ void put(float* to, float x) { *to = x; })").image())
            .get_kernel("put");
    put({}, kiln::out(host), 7);
    CHECK(host[0] == 7);

    using config = kiln::launch_config;
    using array = kiln::gpu_array<float>;
    STATIC_CHECK(std::invocable<step_kernel, config, array&, const array&, triple, long>);
    STATIC_CHECK(!std::invocable<step_kernel, config, const array&, array&, triple, int>);
    STATIC_CHECK(!std::invocable<step_kernel, config, array&, kiln::gpu_array<int>&, triple, int>);
    STATIC_CHECK(!std::invocable<step_kernel, config, array&, array&, triple, double>);
    STATIC_CHECK(!std::invocable<step_kernel, config, array&, array&, float, int>);
    STATIC_CHECK(!std::invocable<step_kernel, config, array&, array&, triple>);

    CHECK_ERROR(step({}, out, x, triple{}, 1LL << 40), argument_error, "argument 4", "does not fit");
    CHECK_ERROR(step({}, out(slice{.step = 2}), x, triple{}, 1), argument_error, "not contiguous");
    CHECK_ERROR(step({}, out, x.to(kiln::context::create()), triple{}, 1), argument_error, "another context");
    CHECK_ERROR(step({}, out, kiln::in(ints{1}), triple{}, 1), argument_error, "int32");
    CHECK_ERROR(step({.block = 0}, out, x, triple{}, 1), argument_error, "block");

    CHECK_ERROR(kiln::prepared_kernel<void(float*)>{plain}, argument_error, "has 4 parameters", "signature has 1");
    CHECK_ERROR((kiln::prepared_kernel<void(int*, long long)>{fill}), argument_error, "parameter 2 is int", "int64");
    CHECK_ERROR((kiln::prepared_kernel<void(const int*, int)>{fill}), argument_error, "parameter 1", "const");
    CHECK_ERROR((kiln::prepared_kernel<void(float*, int)>{fill}), argument_error, "int*", "float*");
}

TEST_CASE("a prepared kernel that is precompiled holds every argument to its signature", "[driver]") {
    const auto code = kiln::compile(R"(
        extern "C" __global__ void scale(float* to, const float* from, double by) { *to = *from * by; }
        extern "C" __global__ void last(float* to, const float3* from) { *to = from->z; })");
    const auto module = kiln::module::from_image(code.image());
    const kiln::prepared_kernel<void(float*, const float*, double)> scale = module.get_kernel("scale");
    const kiln::prepared_kernel<void(float*, const triple*)> last = module.get_kernel("last");
    const kiln::device_memory bytes{8};
    bytes.fill(2.0F);
    float seen = 0;
    scale({}, kiln::out(seen), bytes, 3);
    CHECK(seen == 6);
    last({}, kiln::out(seen), kiln::in(triple{1, 2, 3}));
    CHECK(seen == 3);
    last({}, kiln::out(seen), kiln::in(floats{4, 5, 7}));
    CHECK(seen == 7);

    CHECK_ERROR(scale({}, bytes, kiln::in(ints{1}), 1), argument_error, "argument 2", "int32", "signature has");
    CHECK_ERROR(scale({}, bytes, bytes, bytes), argument_error, "argument 3", "device_memory", "double");
    CHECK_ERROR(scale({}, bytes, bytes, kiln::in(1.0)), argument_error, "argument 3");
    CHECK_ERROR(scale({}, bytes.subrange(1, 4), bytes, 1), argument_error, "argument 1", "aligned");
    CHECK_ERROR(last({}, bytes, kiln::zeros<float>({3, 2})), argument_error, "argument 2", "element types");
    CHECK_ERROR(last({}, bytes, kiln::in(std::vector<std::array<float, 2>>(3))), argument_error, "element types");
}

TEST_CASE_METHOD(shaped, "a prepared kernel is captured with its arguments", "[driver][graph]") {
    const kiln::prepared_kernel<void(float*, const float*, triple, int)> step = module.get_kernel("step");
    auto out = kiln::zeros<float>(4);
    const kiln::graph whole =
        kiln::capture([&] { step({.block = 4}, out, kiln::arange<float>(4), triple{2, 0, 1}, 4); });
    CHECK(out.to_host() == floats(4, 0));
    whole.launch();
    CHECK(out.to_host() == floats{1, 3, 5, 7});
}
