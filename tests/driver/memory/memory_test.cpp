#include "support/support.hpp"

using ints = std::vector<int>;

namespace {

ints contents_of(const kiln::device_memory& memory) {
    ints host(memory.size() / sizeof(int));
    memory.copy_to(host);
    return host;
}

}  // namespace

TEST_CASE("device memory is copied and filled, whole and in part", "[driver]") {
    const kiln::device_memory a{16};
    const kiln::device_memory b{kiln::context::create(), 16};
    a.copy_from(ints{1, 2, 3, 4});
    a.copy_to(b);
    b.subrange(0, 4).fill(std::uint8_t{1});
    b.subrange(4, 4).fill(std::uint16_t{2});
    b.subrange(12, 4).fill(-9);
    CHECK(contents_of(b) == ints{0x01010101, 0x00020002, 3, -9});

    a.subrange(4, 12).copy_from(a.subrange(0, 12));
    CHECK(contents_of(a) == ints{1, 1, 2, 3});
    CHECK(contents_of(kiln::device_memory{0}).empty());
}

TEST_CASE("sizes that do not match are refused, and nothing is lost", "[driver]") {
    const kiln::device_memory memory{8};
    memory.fill(5);
    CHECK_ERROR(memory.copy_from(ints{1, 2, 3}), kiln::argument_error, "8 bytes", "12 bytes");
    CHECK_ERROR(memory.copy_from(kiln::pinned_memory{4}), kiln::argument_error, "4 bytes");
    CHECK_ERROR(memory.subrange(4, 5), kiln::argument_error, "inside 8 bytes");
    CHECK_ERROR(memory.subrange(2, 4).fill(1), kiln::argument_error, "4-byte values");
    CHECK_ERROR(kiln::device_memory{-1}, kiln::argument_error, "negative");
    CHECK_ERROR(kiln::pinned_memory{6}.span<int>(), kiln::argument_error, "whole number");
    CHECK(contents_of(memory) == ints{5, 5});
}

TEST_CASE("copies through pinned memory are queued, and its span waits for them", "[driver]") {
    const test::delay delay;
    const kiln::pinned_memory up{8};
    const kiln::pinned_memory down{8};
    const kiln::device_memory memory{8};
    const kiln::stream stream;
    const kiln::stream_scope on{stream};
    up.span<int>()[1] = 41;
    down.span<int>()[1] = 0;
    delay();
    memory.copy_from(up);
    memory.copy_to(down);
    CHECK_FALSE(stream.is_done());
    up.span<int>()[1] = -1;
    CHECK(down.span<int>()[1] == 41);
}

TEST_CASE("pinned copies and a launch with a 2-D block share one stream", "[driver]") {
    const kiln::source_module module{R"(__global__ void multiply(int* out, const int* a) {
        const int i = threadIdx.y * blockDim.x + threadIdx.x;
        out[i] = a[i] * threadIdx.y;
    })"};
    const kiln::stream_scope on{kiln::stream{}};
    const kiln::pinned_memory host{24};
    const kiln::device_memory in{24};
    const kiln::device_memory out{24};
    std::iota(host.span<int>().begin(), host.span<int>().end(), 1);
    in.copy_from(host);
    module.get_kernel("multiply")({.block = {2, 3}}, out, in);
    out.copy_to(host);
    CHECK(ints(host.span<int>().begin(), host.span<int>().end()) == ints{0, 0, 3, 4, 10, 12});
}

TEST_CASE("statistics follow the memory in use", "[driver]") {
    std::optional<kiln::device_memory> memory;
    const std::uint64_t before = kiln::statistics().bytes_in_use;
    CHECK(test::growth([&] { memory.emplace(1000); }).bytes_in_use == 1000);
    memory.reset();
    CHECK(kiln::statistics().bytes_in_use == before);
}

TEST_CASE("out of memory reports the bytes, and the context goes on working", "[driver]") {
    const std::size_t too_much = kiln::device{}.total_memory() + 1;
    CHECK_ERROR(kiln::device_memory{too_much}, kiln::out_of_memory, std::to_string(too_much), "in use", "free");
    CHECK_ERROR(kiln::device_memory{INT64_MAX}, kiln::out_of_memory, "requested");
    CHECK(kiln::ones<int>(2).to_host() == ints{1, 1});
}

TEST_CASE("child: fill a 100 MB device", "[.child]") {
    const kiln::stream other;
    {
        const kiln::stream_scope on{other};
        kiln::device_memory{60'000'000}.subrange(0, 4).fill(0);
    }
    const kiln::device_memory large{80'000'000};
    CHECK_THROWS_AS(kiln::device_memory{40'000'000}, kiln::out_of_memory);
}

TEST_CASE("memory that the pool holds in reserve does not count against a request", "[driver]") {
    test::pass_child("child: fill a 100 MB device", test::on_simulator({{"KILN_SIM_MEMORY", "100000000"}}));
}
