#include "support/support.hpp"

#include <kiln/driver/driver_function.hpp>
#include <kiln/driver/graph/graph_builder.hpp>

#include <atomic>

using ints = std::vector<int>;
using kiln::argument_error, kiln::gpu_array;

namespace {

kiln::graph capture_of(const std::function<void()>& work) { return kiln::capture(work); }

struct arrays {
    gpu_array<int> x = kiln::to_gpu(ints{1, 2, 3, 4});
    gpu_array<int> y = kiln::zeros<int>(4);
};

}  // namespace

TEST_CASE_METHOD(arrays, "a graph is built from every kind of node", "[graph]") {
    const kiln::kernel add =
        kiln::source_module{"__global__ void add(int* to, const int* from) { to[threadIdx.x] += from[threadIdx.x]; }"}
            .get_kernel("add");
    const kiln::pinned_memory pinned{4 * sizeof(int)};
    const kiln::event start;
    const kiln::event stop;
    ints seen;

    kiln::graph_builder builder;
    const auto began = builder.add_record({}, start);
    const auto filled = builder.add_fill({began}, y, 100);
    const auto doubled = builder.add_graph({began}, capture_of([&] { x *= 2; }));
    const auto both = builder.add_empty({filled, doubled, filled});
    const auto added = builder.add_kernel({both}, add, {.block = 4}, y, x);
    const auto more = builder.add_kernel({}, add, {.block = 4}, y, kiln::ones<int>(4));  // behind, by its data
    const auto copied = builder.add_copy({added, more}, pinned, y);
    const auto told = builder.add_callback({copied}, [&] { seen.push_back(static_cast<int*>(pinned.data())[3]); });
    builder.add_record({told}, stop);
    const kiln::graph whole = builder.build();
    CHECK(whole.node_count() == 9);
    CHECK(x.to_host() == ints{1, 2, 3, 4});

    const std::vector<gpu_array<int>> churn(20, kiln::full<int>(4, -7));
    whole.launch();
    whole.launch();
    CHECK((stop - start).count() > 0);
    CHECK(seen == ints{109, 117});
    CHECK(y.to_host() == ints{105, 109, 113, 117});
}

TEST_CASE("a step comes after those that are named for it", "[graph]") {
    ints order;
    kiln::graph_builder builder;
    const auto note = [&](const kiln::graph_builder::dependencies& after, int step) {
        return builder.add(after, [&] {
            test::delay{}();
            if (step == 1) test::delay{}();
            kiln::stream::current().call_on_host([&order, step] { order.push_back(step); });
        });
    };
    note({builder.add({note({}, 1)}, [] {})}, 2);
    builder.build().launch();
    kiln::stream::current().synchronize();
    CHECK(order == ints{1, 2});
}

TEST_CASE_METHOD(arrays, "a graph waits for an event as it was last recorded", "[graph]") {
    const test::delay delay;
    const kiln::event ready;
    const kiln::stream producer;
    const kiln::stream consumer;
    std::atomic<int> made = 0;
    int seen = 0;
    kiln::graph_builder builder;
    builder.add_callback({builder.add_wait({}, ready)}, [&] { seen = made; });
    const kiln::graph whole = builder.build();
    for (const int value : {1, 2}) {
        const kiln::stream_scope on{producer};
        delay();
        producer.call_on_host([&made, value] { made = value; });
        producer.record(ready);
        whole.launch(consumer);
        consumer.synchronize();
        CHECK(seen == value);
    }
}

TEST_CASE_METHOD(arrays, "a builder survives a bad step only if that recorded nothing", "[graph]") {
    kiln::graph_builder builder;
    const auto first = builder.add_fill({}, y, 1);
    CHECK_ERROR(builder.add_copy({first}, y, kiln::ones<int>(5)), kiln::shape_error, "(5,)");
    CHECK_ERROR(builder.add({}, [&] { builder.add_empty({}); }), argument_error, "in one of its steps");
    CHECK_ERROR(kiln::graph_builder{}.add_empty({first}), argument_error, "another graph");
    builder.add({first}, [&] { y += x; });
    x = 10;  // between steps, work runs
    builder.build().launch();
    CHECK(y.to_host() == ints(4, 11));

    CHECK_ERROR(builder.add_empty({first}), argument_error, "another graph");
    CHECK_ERROR(builder.add({}, [&] { (void)(y += 1).to_host(); }), argument_error, "host read");
    CHECK_ERROR(builder.build(), argument_error, "incomplete");
    const kiln::graph nothing = builder.build();
    nothing.launch();
    CHECK(nothing.node_count() == 0);
    CHECK(y.to_host() == ints(4, 11));
}

TEST_CASE_METHOD(arrays, "a graph never reads new values through an older expression", "[graph]") {
    const auto older = x * 2;
    const kiln::expression<int> plain = x;
    const std::function<void()> reads = [&] { y += older; };
    const std::function<void()> writes = [&] { x += 1; };
    const kiln::graph reader = capture_of(reads);
    for (const auto& read : std::vector<std::function<void()>>{reads, [&] { y = plain; }, [&] { reader.launch(); }}) {
        const auto both = [&] {
            read();
            writes();
        };
        CHECK_ERROR(capture_of(both), argument_error, "the graph writes", "eval(e)", "live(e)");
    }
    for (const auto& [first, second] : {std::pair{reads, writes}, {writes, reads}}) {
        kiln::graph_builder builder;
        builder.add({}, first);
        CHECK_ERROR(builder.add({}, second), argument_error, "the graph writes");
    }

    const kiln::graph current = capture_of([&] { y += live(older); });
    reader.launch();
    x = 10;
    CHECK_ERROR(reader.launch(), argument_error, "written after the expression was made");
    CHECK_ERROR(capture_of([&] { reader.launch(); }), argument_error, "written after the expression was made");
    current.launch();
    CHECK(y.to_host() == ints{22, 24, 26, 28});
}

TEST_CASE_METHOD(arrays, "an update changes later launches, in place if the nodes allow", "[graph]") {
    const test::delay delay;
    const auto adding = [&](int value) { return [&, operand = kiln::full<int>(4, value)] { y = y * 10 + operand; }; };
    const kiln::graph step = capture_of(adding(1));
    const kiln::graph copy = step;  // NOLINT(performance-unnecessary-copy-initialization)
    CUgraphExec executable = step.native_handle();
    delay();
    step.launch();
    CHECK(step.update(adding(2)));
    CHECK(step.native_handle() == executable);
    copy.launch();
    CHECK_ERROR(step.update([&] { (void)y.to_host(); }), argument_error, "host read");
    step.launch();
    CHECK(y.to_host() == ints(4, 122));

    kiln::graph_builder builder;
    builder.add({builder.add({}, adding(3))}, adding(4));
    CHECK_FALSE(builder.build_into(step));
    copy.launch();
    CHECK(y.to_host() == ints(4, 12234));
}

TEST_CASE_METHOD(arrays, "a foreign executable graph can be borrowed or adopted", "[graph]") {
    const kiln::graph step = capture_of([&] { x += 1; });
    const auto borrowed = kiln::graph::borrow(step.context(), step.native_handle());
    borrowed.launch();
    CHECK_ERROR(capture_of([&] { borrowed.launch(); }), argument_error, "adopted or borrowed");
    CHECK_ERROR(borrowed.native_graph_handle(), argument_error, "adopted or borrowed");
    CHECK_ERROR(kiln::graph::adopt(step.context(), nullptr), argument_error, "null");

    CUgraphExec raw = nullptr;
    KILN_DRIVER(cuGraphInstantiateWithFlags)(&raw, step.native_graph_handle(), 0);
    kiln::graph::adopt(step.context(), raw).launch();
    CHECK(x.to_host() == ints{3, 4, 5, 6});
}

TEST_CASE("a host callback runs in stream order, and is destroyed on the program's thread", "[driver]") {
    const test::delay delay;
    const kiln::stream own;
    const kiln::stream_scope scope{own};
    const kiln::pinned_memory pinned{sizeof(int)};
    auto value = kiln::full<int>(1, 20);
    std::thread::id destroyer;
    delay();
    value.copy_to(pinned);
    const auto on_end = [&](const int* unused) {
        delete unused;
        destroyer = std::this_thread::get_id();
    };
    own.call_on_host([pinned, witness = std::unique_ptr<int, decltype(on_end)>{new int, on_end}] {
        *static_cast<int*>(pinned.data()) += 1;
    });
    value.copy_from(pinned);
    CHECK_FALSE(own.is_done());
    CHECK(value.item() == 21);
    own.context().synchronize();
    CHECK(destroyer == std::this_thread::get_id());
}

TEST_CASE_METHOD(arrays, "a callback's exception surfaces once, at the next wait for its stream", "[driver]") {
    const kiln::stream own;
    const auto fails = [] { throw std::range_error{"in the callback"}; };
    own.call_on_host(fails);
    kiln::stream::current().wait(own);
    CHECK(x.to_host() == ints{1, 2, 3, 4});
    CHECK_ERROR(own.synchronize(), std::range_error, "in the callback");
    own.synchronize();

    own.call_on_host([&] { (void)x.to_host(); });
    CHECK_ERROR(own.context().synchronize(), argument_error, "not possible in a host callback");

    const auto child = capture_of([&] { kiln::stream::current().call_on_host(fails); });
    const auto step = capture_of([&] {
        child.launch();
        x += 1;
    });
    const kiln::stream_scope scope{own};
    step.launch();
    CHECK_ERROR(x.to_host(), std::range_error, "in the callback");
    CHECK(x.to_host() == ints{2, 3, 4, 5});
}

TEST_CASE("a stream has the priority that it was given", "[driver]") {
    const auto [lowest, highest] = kiln::stream::priorities();
    REQUIRE(highest < lowest);
    const auto context = kiln::context::current();
    CHECK(kiln::stream{}.priority() == 0);
    CHECK(kiln::stream(context, {.priority = highest}).priority() == highest);
    CHECK_ERROR(kiln::stream(context, {.priority = lowest + 1}), argument_error, "priority", "highest");
    CHECK_ERROR(kiln::stream(context, {.priority = highest - 1}), argument_error, std::to_string(highest - 1));
}

TEST_CASE("an urgent stream's kernel overtakes the waiting blocks of another, also in a graph", "[driver][hardware]") {
    test::require_hardware();
    const kiln::source_module own{R"(
        __global__ void busy(int* finished, long long cycles) {
            for (const long long start = clock64(); clock64() - start < cycles;) {}
            if (threadIdx.x == 0 && finished != nullptr) atomicAdd(finished, 1);
        }
        __global__ void look(int* seen, const volatile int* finished) { *seen = *finished; })"};
    const kiln::kernel busy = own.get_kernel("busy");
    const kiln::kernel look = own.get_kernel("look");
    const bool is_urgent = GENERATE(false, true);
    const bool is_captured = GENERATE(false, true);
    CAPTURE(is_urgent, is_captured);
    const auto context = kiln::context::current();
    const kiln::stream bulk;
    const kiln::stream other{context, {.priority = is_urgent ? kiln::stream::priorities().highest : 0}};
    const int blocks = 100 * context.device().attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    auto finished = kiln::zeros<int>(1);
    auto seen = kiln::zeros<int>(1);
    context.synchronize();
    const auto work = [&] {
        const kiln::stream_scope on{other};
        busy({}, nullptr, 5'000'000);  // until the other's blocks are all waiting
        {
            const kiln::stream_scope on_bulk{bulk};
            busy({.grid = blocks, .block = 1024}, finished.data(), 1'000'000);
        }
        look({.block = 1024}, seen, finished.data());
    };
    if (is_captured) {
        capture_of(work).launch();
    } else {
        work();
    }
    context.synchronize();
    CHECK((seen.item() < blocks / 2) == is_urgent);
}
