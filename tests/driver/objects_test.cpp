#include "support/support.hpp"

#include <kiln/driver/device_attributes.hpp>
#include <kiln/driver/driver_function.hpp>
#include <kiln/driver/memory/memory_pool.hpp>

#include <unordered_set>

namespace api = kiln::detail::api;
using ints = std::vector<int>;

namespace {

CUcontext current_context() {
    CUcontext current = nullptr;
    api::cuCtxGetCurrent(&current);
    return current;
}

}  // namespace

TEST_CASE("a device describes itself", "[driver]") {
    const kiln::device gpu{0};
    CHECK(gpu == kiln::device{std::size_t{0}});
    CHECK(gpu.compute_capability() >= kiln::compute_capability{6, 0});
    CHECK(gpu.attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE) == 32);
    CHECK_THAT(gpu.pci_bus_id(), test::mentions({":", "."}));
    CHECK(kiln::context::primary(gpu).memory_info().total == gpu.total_memory());
    CHECK(kiln::driver_version() >= 12040);
    CHECK(kiln::cuda_header_version == CUDA_VERSION);
    CHECK_ERROR(kiln::device{kiln::device::count()}, kiln::argument_error, "no device");
    CHECK_ERROR(kiln::device{-1}, kiln::argument_error, "no device -1");
}

TEST_CASE("a device has an identity, and lists its attributes by name", "[driver]") {
    const kiln::device gpu{0};
    CHECK(kiln::device::all().front() == gpu);
    CHECK(std::ssize(kiln::device::all()) == kiln::device::count());
    CHECK(std::unordered_set{gpu, kiln::device{}}.size() == 1);
    CHECK(std::unordered_set{kiln::context::primary(), kiln::context::current(), kiln::context::create()}.size() == 2);
    CHECK_FALSE(gpu.can_access_peer(gpu));
    CHECK_THAT(gpu.uuid(), Catch::Matchers::Matches("GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"));
    if (test::is_simulated()) CHECK(gpu.uuid() == "GPU-6b696c6e-2073-696d-756c-617465642001");

    std::map<std::string, kiln::device_attribute> by_name;
    for (const kiln::device_attribute& each : attributes(gpu)) by_name[each.name] = each;
    CHECK(by_name.size() > 120);
    CHECK(by_name["warp_size"].value == 32);
    CHECK(by_name["max_threads_per_block"].number == CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    CHECK(by_name["multicast_supported"].number == CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED);
}

TEST_CASE("a context has flags, limits and a cache preference of its own", "[driver]") {
    const auto context = kiln::context::create(kiln::device{}, CU_CTX_SCHED_BLOCKING_SYNC);
    CHECK((context.flags() & CU_CTX_SCHED_MASK) == CU_CTX_SCHED_BLOCKING_SYNC);
    CHECK(context.api_version() >= 3020);
    context.set_cache_preference(kiln::cache_preference::shared);
    CHECK(context.cache_preference() == kiln::cache_preference::shared);
    CHECK(kiln::context::primary().cache_preference() == kiln::cache_preference::none);

    constexpr std::size_t heap = 64 << 20;
    context.set_limit(CU_LIMIT_MALLOC_HEAP_SIZE, heap);
    CHECK(context.limit(CU_LIMIT_MALLOC_HEAP_SIZE) == heap);
    CHECK_ERROR(context.set_limit(CU_LIMIT_STACK_SIZE, -1), kiln::argument_error, "negative");
    const auto has_room = [](const kiln::context& in) {
        int found = -1;
        kiln::source_module{
            in, "__global__ void ask(int* found) { void* p = malloc(16 << 20); *found = p != 0; if (p) free(p); }"}
            .get_kernel("ask")({}, kiln::out(found));
        return found;
    };
    CHECK(has_room(context) == 1);
    CHECK(has_room(kiln::context::create()) == 0);
}

TEST_CASE("memory is freed while another context is current", "[driver]") {
    const auto owner = GENERATE(kiln::context::primary(), kiln::context::create());
    const auto other = owner == kiln::context::primary() ? kiln::context::create() : kiln::context::primary();
    const kiln::memory_pool pool{owner};
    owner.synchronize();
    const std::size_t before = pool.statistics().used;
    std::optional<kiln::device_memory> memory{std::in_place, owner, 1 << 20};
    CHECK(pool.statistics().used == before + (1 << 20));
    const kiln::detail::context_guard guard{other.native_handle()};
    memory.reset();
    owner.synchronize();
    CHECK(pool.statistics().used == before);
    CHECK(current_context() == other.native_handle());
}

TEST_CASE("any driver call runs in a context, checked, with the signature that the headers give it", "[driver]") {
    // The headers rename the first of these, and the driver's lookup by version has two signatures for the second.
    std::size_t free = 0;
    std::size_t total = 0;
    KILN_DRIVER(cuMemGetInfo)(&free, &total);
    CHECK(total == kiln::device{}.total_memory());
    CUdevice ordinal = -1;
    KILN_DRIVER(cuCtxGetDevice)(&ordinal);
    CHECK(ordinal == 0);

    const auto other = kiln::context::create();
    CUcontext inside = nullptr;
    KILN_DRIVER(cuCtxGetCurrent).in(other)(&inside);
    CHECK(inside == other.native_handle());
    CHECK(current_context() == nullptr);

    CHECK(KILN_DRIVER(cuDeviceGet).attempt(&ordinal, -1) == CUDA_ERROR_INVALID_DEVICE);
    CHECK_ERROR(KILN_DRIVER(cuDeviceGet)(&ordinal, -1), kiln::driver_error, "cuDeviceGet", "CUDA_ERROR_INVALID_DEVICE");
    if (test::is_simulated())
        CHECK_ERROR(KILN_DRIVER(cuMulticastAddDevice)(0, 0), kiln::unavailable_error, "no cuMulticastAddDevice",
                    "CUDA 1");
}

TEST_CASE("a driver error has its code and the call's name", "[driver]") {
    try {
        (void)kiln::device{}.attribute(CU_DEVICE_ATTRIBUTE_MAX);
        FAIL("nothing was thrown");
    } catch (const kiln::driver_error& error) {
        CHECK(error.code() == CUDA_ERROR_INVALID_VALUE);
        CHECK(error.call() == "cuDeviceGetAttribute");
        CHECK_THAT(error.what(), test::mentions({"cuDeviceGetAttribute", "CUDA_ERROR_INVALID_VALUE"}));
    }
}

TEST_CASE("no call changes the thread's current context", "[driver]") {
    const auto foreign = kiln::context::create();
    CHECK(current_context() == nullptr);
    const kiln::detail::context_guard guard{foreign.native_handle()};
    {
        const kiln::stream on{kiln::context::create()};
        const kiln::stream_scope scope{on};
        CHECK(sum(kiln::ones<int>(8) + 1).item() == 16);
        CHECK_THROWS_AS(kiln::device_memory{1LL << 50}, kiln::out_of_memory);
        CHECK(current_context() == foreign.native_handle());
    }
    CHECK(current_context() == foreign.native_handle());
    CHECK(kiln::context::current() == kiln::context::primary());
}

TEST_CASE("new objects go to the innermost scope, and results to their operands' context", "[driver]") {
    const auto primary = kiln::context::primary();
    const kiln::stream outer{kiln::context::create()};
    const kiln::stream inner{primary};
    const auto x = kiln::ones<int>(3);
    CHECK(kiln::stream::current() == kiln::stream::legacy(primary));
    const kiln::stream_scope first{outer};
    {
        const kiln::stream_scope second{inner};
        CHECK(kiln::zeros(1).context() == primary);
        CHECK(kiln::stream::current() == inner);
    }
    const auto y = kiln::full<int>(3, 2);
    CHECK(y.context() == outer.context());
    CHECK(kiln::source_module{""}.context() == outer.context());
    CHECK(kiln::stream::current(primary) == kiln::stream::legacy(primary));
    CHECK(eval(x + 1).context() == primary);
    CHECK_ERROR(x + y, kiln::argument_error, "different contexts", "to(context)");
    CHECK_ERROR(eval(y).assign(x), kiln::argument_error, "different contexts");
    CHECK((x.to(y.context()) + y).to_host() == ints{3, 3, 3});
}

TEST_CASE("child: use two devices", "[.child]") {
    REQUIRE(kiln::device::count() == 2);
    const auto second = kiln::context::primary(kiln::device{1});
    const auto x = kiln::arange<int>(6);
    const auto y = x(kiln::slice{.step = -2}).to(second);
    CHECK(y.context().device().ordinal() == 1);
    CHECK((y * 2).to_host() == ints{10, 6, 2});
    CHECK_ERROR(x(0) + y, kiln::argument_error, "devices 0 and 1");

    const kiln::detail::context_guard current{second.native_handle()};  // as cudaSetDevice would
    CHECK(kiln::zeros(1).context() == second);
}

TEST_CASE("arrays follow the thread's device, and move between devices", "[driver]") {
    test::pass_child("child: use two devices", test::on_simulator({{"KILN_SIM_DEVICES", "2"}}));
}

TEST_CASE("events time and order work", "[driver]") {
    const test::delay delay;
    const kiln::stream first;
    const kiln::stream second;
    const kiln::event start = first.record();
    {
        const kiln::stream_scope on{first};
        delay();
    }
    const kiln::event stop = first.record();
    CHECK_FALSE(stop.is_done());
    second.wait(first);
    second.synchronize();
    CHECK(stop.is_done());
    CHECK(first.is_done());
    CHECK((stop - start).count() >= (test::is_simulated() ? 0 : 99));
    CHECK_ERROR(first.record({.timing = false}) - start, kiln::argument_error, "timing");
    CHECK_ERROR(kiln::event{} - start, kiln::argument_error, "recorded");
    CHECK_ERROR(first.record(kiln::event{kiln::context::create()}), kiln::argument_error, "own context");
}

TEST_CASE("a thread sleeps while it waits for a blocking event", "[driver][hardware]") {
    test::require_hardware();
    const kiln::stream spinning{kiln::context::create(kiln::device{}, CU_CTX_SCHED_SPIN)};
    const kiln::stream_scope on{spinning};
    const test::delay delay;
    const auto seconds_busy = [&](const kiln::event_options& options) {
        delay();
        const kiln::event done = spinning.record(options);
        const std::clock_t before = std::clock();
        done.synchronize();
        return static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC;
    };
    CHECK(seconds_busy({.blocking_sync = true}) < seconds_busy({}) / 2);
}

TEST_CASE("foreign handles are borrowed or adopted", "[driver]") {
    CUcontext raw_context = nullptr;
    CUstream raw_stream = nullptr;
    CUevent raw_event = nullptr;
    CUdeviceptr raw_memory = 0;
    api::cuCtxCreate(&raw_context, 0, 0);
    api::cuStreamCreate(&raw_stream, 0);
    api::cuEventCreate(&raw_event, 0);
    api::cuMemAlloc(&raw_memory, 1 << 24);
    api::cuCtxPopCurrent(&raw_context);
    {
        const auto borrowed = kiln::context::borrow(raw_context);
        const auto on = kiln::stream::borrow(borrowed, raw_stream);
        const kiln::stream_scope scope{on};
        kiln::device_memory::borrow(borrowed, raw_memory, 8).fill(7);
        on.record(kiln::event::borrow(borrowed, raw_event));
        CHECK_ERROR(kiln::stream::borrow(kiln::context::primary(), raw_stream), kiln::argument_error,
                    "another context");
    }
    const auto owner = kiln::context::adopt(raw_context);
    kiln::event::adopt(owner, raw_event).synchronize();
    CHECK(kiln::stream::adopt(owner, raw_stream).is_done());
    ints host(2);
    kiln::device_memory::adopt(owner, raw_memory, 8).copy_to(host);
    CHECK(host == ints{7, 7});

    owner.synchronize();
    const kiln::detail::context_guard guard{raw_context};
    CHECK(api::cuMemFree.attempt(raw_memory) == CUDA_ERROR_INVALID_VALUE);
}

TEST_CASE("a null handle is neither borrowed nor adopted", "[driver]") {
    const kiln::context in = kiln::context::current();
    CHECK_ERROR(kiln::context::borrow(nullptr), kiln::argument_error, "a null CUcontext");
    CHECK_ERROR(kiln::event::adopt(in, nullptr), kiln::argument_error, "a null CUevent");
    CHECK_ERROR(kiln::event::borrow(in, nullptr), kiln::argument_error, "a null CUevent");
    CHECK_ERROR(kiln::module::adopt(in, nullptr), kiln::argument_error, "a null CUmodule");
    CHECK_ERROR(kiln::module::borrow(in, nullptr), kiln::argument_error, "a null CUmodule");
    CHECK_ERROR(kiln::kernel::borrow(in, nullptr), kiln::argument_error, "a null CUfunction");
    CHECK_ERROR(kiln::graph::borrow(in, nullptr), kiln::argument_error, "a null CUgraphExec");
}

TEST_CASE("a handle that was moved from still works", "[driver]") {
    kiln::stream first;
    const kiln::stream second = std::move(first);  // NOLINT(performance-move-const-arg)
    CHECK(first == second);                        // NOLINT(bugprone-use-after-move)
}
