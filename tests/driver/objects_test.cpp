#include "support/support.hpp"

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
    CHECK_ERROR(kiln::device{kiln::device::count()}, kiln::argument_error, "no device");
    CHECK_ERROR(kiln::device{-1}, kiln::argument_error, "no device -1");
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

TEST_CASE("a handle that was moved from still works", "[driver]") {
    kiln::stream first;
    const kiln::stream second = std::move(first);  // NOLINT(performance-move-const-arg)
    CHECK(first == second);                        // NOLINT(bugprone-use-after-move)
}
