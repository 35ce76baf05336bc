#include "support/support.hpp"

#include <kiln/driver/graph/graph.hpp>
#include <kiln/driver/green_context.hpp>

#include <set>

using ints = std::vector<int>;

namespace {

int device_multiprocessors() { return kiln::device{}.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT); }

/// Two groups of about a quarter each.
kiln::multiprocessor_split quarters() {
    return split_multiprocessors(kiln::device{}, {.size = device_multiprocessors() / 4, .groups = 2});
}

/// The multiprocessors that ran some block of a large launch.
std::set<int> multiprocessors_behind(const kiln::stream& stream) {
    const kiln::source_module module{R"(__global__ void locate(int* found) {
        for (const auto start = clock64(); clock64() - start < 20000;) {}
        asm volatile("mov.u32 %0, %%smid;" : "=r"(found[blockIdx.x]));
    })"};
    const kiln::stream_scope on{stream};
    ints found(8192);
    module.get_kernel("locate")({.grid = found.size(), .block = 1024}, kiln::out(found));
    return {found.begin(), found.end()};
}

}  // namespace

TEST_CASE("a split gives equal groups and a remainder", "[driver][green]") {
    const int total = device_multiprocessors();
    const auto [groups, remainder] = quarters();
    REQUIRE((groups.size() == 2 && remainder));
    CHECK(groups[0].size() >= total / 4);
    CHECK(groups[0].size() == groups[1].size());
    CHECK(2 * groups[0].size() + remainder->size() == total);

    const kiln::green_context joined{groups};
    CHECK(joined.multiprocessors() == 2 * groups[0].size());
    const kiln::multiprocessor_split finer = split_multiprocessors(joined, {.size = 1});
    CHECK(finer.groups.size() >= 2);
    CHECK(kiln::green_context{finer.groups[0]}.multiprocessors() == finer.groups[0].size());

    CHECK_ERROR(split_multiprocessors(kiln::device{}, {.size = total + 1}), kiln::argument_error, "cannot have");
    CHECK_ERROR(split_multiprocessors(kiln::device{}, {.size = total / 2, .groups = 3}), kiln::argument_error,
                "3 were asked");
    CHECK_ERROR((kiln::green_context{std::vector{groups[0], finer.groups[0]}}), kiln::argument_error, "one split");
    CHECK_ERROR(kiln::green_context{std::vector<kiln::multiprocessor_group>{}}, kiln::argument_error, "at least one");
}

TEST_CASE("ordinary arrays work on green streams, in order, and outlive them", "[driver][green]") {
    const test::delay delay;
    auto x = kiln::arange<int>(1000);
    for (const int round : {1, 2}) {
        const auto [groups, remainder] = quarters();
        const kiln::stream first = kiln::green_context{groups[0]}.create_stream();
        const kiln::green_context second{*remainder};
        CHECK(first.context() == x.context());
        const kiln::stream_scope on{first};
        delay();
        x += kiln::ones<int>(1000);
        const kiln::stream_scope then{second.create_stream()};
        const kiln::gpu_array sums = cumsum(x);
        const kiln::event done = kiln::stream::current().record();
        second.synchronize();
        CHECK(done.is_done());
        CHECK(sums(-1).item() == 999 * 1000 / 2 + round * 1000);
    }
    x += 1;
    CHECK(x(0).item() == 3);
}

TEST_CASE("a green stream has a priority, and waiting for its part spares another thread's capture",
          "[driver][green]") {
    const kiln::green_context part{quarters().groups[0]};
    const int highest = kiln::stream::priorities().highest;
    const kiln::stream stream = part.create_stream({.priority = highest});
    CHECK(stream.priority() == highest);
    const kiln::stream_scope on{stream};
    auto x = kiln::zeros<int>(1);
    const kiln::graph twice = kiln::capture([&] {
        x += 1;
        std::thread{[&] { part.synchronize(); }}.join();
        CHECK_ERROR(part.synchronize(), kiln::argument_error, "waiting for a green context");
        x += 1;
    });
    twice.launch();
    CHECK(x.item() == 2);
}

TEST_CASE("a green context lasts until its work has finished", "[driver][green]") {
    const test::delay delay;
    const kiln::event done;
    {
        const kiln::stream stream = kiln::green_context{quarters().groups[0]}.create_stream();
        const test::delay own;
        const kiln::stream_scope on{stream};
        own();
        stream.record(done);
    }
    kiln::stream::current().wait(done);
    delay();
    kiln::context::current().synchronize();
    CHECK(done.is_done());
}

TEST_CASE("a kernel on a green stream sees only its share of multiprocessors", "[driver][green][hardware]") {
    test::require_hardware();
    auto [parts, remainder] = quarters();
    parts.push_back(*remainder);
    std::set<int> all;
    for (const kiln::multiprocessor_group& part : parts) {
        const std::set<int> seen = multiprocessors_behind(kiln::green_context{part}.create_stream());
        CHECK(std::ssize(seen) == part.size());
        all.insert(seen.begin(), seen.end());
    }
    CHECK(std::ssize(all) == device_multiprocessors());
    CHECK(all == multiprocessors_behind(kiln::stream{}));
}
