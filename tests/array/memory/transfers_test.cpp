#include "support/support.hpp"

#include <algorithm>
#include <array>
#include <random>
#include <span>

using ints = std::vector<int>;
using kiln::host_view, kiln::column_major, kiln::slice, kiln::shape_error, kiln::argument_error;

namespace {

ints counting(std::size_t count) {
    return test::table(count, [](int i) { return i; });
}

ints contents(const kiln::pinned_memory& memory) {
    const std::span values = memory.span<int>();
    return {values.begin(), values.end()};
}

/// Three axes somewhere in a flat block of `block_size` elements.
struct arrangement {
    static constexpr std::size_t block_size = 512;

    /// Permuted, with random gaps and directions.
    arrangement(const kiln::shape& extents, std::mt19937& random) {
        std::array order{0, 1, 2};
        std::ranges::shuffle(order, random);
        auto stride = static_cast<std::int64_t>(1 + random() % 2);
        for (const int axis : order) {
            const bool descends = random() % 4 == 0;
            strides[axis] = descends ? -stride : stride;
            if (descends) offset += (extents[axis] - 1) * stride;
            stride = stride * extents[axis] + (random() % 4 == 0 ? 1 : 0);
        }
        for (int i = 0; i < extents[0]; ++i) {
            for (int j = 0; j < extents[1]; ++j) {
                for (int k = 0; k < extents[2]; ++k)
                    positions.push_back(
                        static_cast<std::size_t>(offset + i * strides[0] + j * strides[1] + k * strides[2]));
            }
        }
    }

    kiln::detail::axis_list strides{0, 0, 0};
    std::int64_t offset = 5;
    std::vector<std::size_t> positions;  ///< of each element, in row-major order
};

}  // namespace

// A view of a temporary cannot be written to, and constness is kept.
static_assert(!std::is_constructible_v<host_view<int>, ints, kiln::shape>);
static_assert(!std::is_constructible_v<host_view<int>, const int*, kiln::shape>);
static_assert(std::is_same_v<decltype(host_view{std::declval<const ints&>(), 1}), host_view<const int>>);

TEST_CASE("arrays, views and expressions copy into existing host memory", "[array][transfers]") {
    const auto a = kiln::to_gpu(counting(6), {2, 3});
    ints host(6);
    CHECK(test::growth([&] { a.copy_to(host); }).allocations == 0);
    CHECK(host == counting(6));
    a.transpose().copy_to(host);
    CHECK(host == ints{0, 3, 1, 4, 2, 5});
    (a(1) * 10).copy_to(std::span{host}.subspan(1, 3));
    CHECK(host == ints{0, 30, 40, 50, 2, 5});

    int one[1] = {};
    a(1, 2).copy_to(one);
    CHECK(one[0] == 5);
    std::array<bool, 3> flags{};
    (a(0) > 0).copy_to(flags);
    CHECK(flags == std::array{false, true, true});
}

TEST_CASE("host memory copies into existing arrays and views", "[array][transfers]") {
    auto a = kiln::zeros<int>({2, 3});
    const auto column = a(slice{}, 1);
    CHECK(test::growth([&] { a.copy_from(counting(6)); }).allocations == 0);
    CHECK(column.to_host() == ints{1, 4});
    column.copy_from(ints{-1, -2});
    CHECK(a.to_host() == ints{0, -1, 2, 3, -2, 5});

    const auto stale = a + 1;
    a.copy_from(counting(6));
    ints host(6);
    CHECK_ERROR(stale.copy_to(host), argument_error, "eval");
}

TEST_CASE("a transposed host array round-trips", "[array][transfers]") {
    const ints matrix = counting(6);
    const auto a = kiln::to_gpu(host_view{matrix, {2, 3}}.transpose());
    CHECK(a.shape() == kiln::shape{3, 2});
    CHECK(a.to_host() == ints{0, 3, 1, 4, 2, 5});
    ints back(6);
    a.copy_to(host_view{back, {-1, 2}, column_major});
    CHECK(back == matrix);
}

TEST_CASE("a copy between two column-major layouts needs no kernel", "[array][transfers]") {
    auto a = kiln::empty<int>({2, 3});
    const ints matrix = counting(6);
    ints back(6);
    const kiln::counters used = test::growth([&] {
        a.transpose().copy_from(host_view{matrix.data(), {3, 2}, column_major});
        a.transpose().copy_to(host_view{back.data(), {3, 2}, {1, 3}});
    });
    CHECK(used.kernel_launches + used.allocations == 0);
    CHECK(a.to_host() == matrix);
    CHECK(back == matrix);
}

TEST_CASE("stepped slices and permuted sub-blocks download", "[array][transfers]") {
    const auto a = kiln::to_gpu(counting(60), {3, 4, 5});
    ints host(4);
    a(1, slice{.step = 2}, slice{1, 5, 3}).copy_to(host);
    CHECK(host == ints{21, 24, 31, 34});
    a(slice{.step = -2}, slice{1, 2}, slice{.step = 4}).copy_to(host);
    CHECK(host == ints{45, 49, 5, 9});
    a.transpose({2, 0, 1})(slice{3}, slice{1}, slice{3}).copy_to(host);
    CHECK(host == ints{38, 58, 39, 59});

    ints image(12, -1);
    a(0, slice{.stop = 2}, slice{.stop = 2}).copy_to(host_view{image, {3, 4}}(slice{1}, slice{1, 3}));
    CHECK(image == ints{-1, -1, -1, -1, -1, 0, 1, -1, -1, 5, 6, -1});
}

TEST_CASE("strides on both sides agree with a plain loop, and leave the gaps alone", "[array][transfers]") {
    std::mt19937 random{2024};
    const ints source = counting(arrangement::block_size);
    for (int trial = 0; trial < 60; ++trial) {
        CAPTURE(trial);
        const kiln::shape extents{1 + random() % 4, 1 + random() % 4, 1 + random() % 4};
        const arrangement host{extents, random};
        auto block = kiln::zeros<int>({extents[2], 2 * extents[1], extents[0]});
        const auto device = block(slice{}, slice{.step = -2}).transpose();

        ints gathered;
        ints scattered(source.size(), -1);
        for (const std::size_t position : host.positions) gathered.push_back(scattered[position] = source[position]);

        device.copy_from(host_view{source, extents, host.strides, host.offset});
        CHECK(device.to_host() == gathered);
        CHECK(block(slice{}, slice{.step = 2}).to_host() == ints(device.size(), 0));
        ints back(source.size(), -1);
        device.copy_to(host_view{back, extents, host.strides, host.offset});
        CHECK(back == scattered);
    }
}

TEST_CASE("a host view may repeat elements as a source, but not as a destination", "[array][transfers]") {
    ints row{1, 2, 3};
    const host_view repeated{row, {2, 3}, {0, 1}};
    const auto a = kiln::to_gpu(repeated);
    CHECK(a.to_host() == ints{1, 2, 3, 1, 2, 3});
    CHECK_ERROR(a.copy_to(repeated), argument_error, "(0, 1)", "overlap");
    CHECK_ERROR(a(slice{}, slice{1}).copy_to(host_view{row, {2, 2}, {1, 1}}), argument_error, "overlap");
}

TEST_CASE("structs, and integers under another name, copy too", "[array][transfers]") {
    struct point {
        float x, y, z;
    };
    const point points[] = {{1, 2, 3}, {4, 5, 6}, {7, 8, 9}};
    auto a = kiln::empty<point>(2);
    a(slice{.step = -1}).copy_from(host_view{points, 3}(slice{.step = 2}));
    CHECK(a(0).item().z == 9);
    CHECK(a(1).item().x == 1);

    std::vector<long long> host(1);
    kiln::to_gpu({std::int64_t{-7}}).copy_to(host);
    CHECK(host[0] == -7);
}

TEST_CASE("copying nothing does nothing", "[array][transfers]") {
    kiln::gpu_array<int> nothing;
    ints host;
    const kiln::pinned_memory pinned{0};
    const kiln::counters used = test::growth([&] {
        nothing.copy_to(host);
        nothing.copy_from(host);
        nothing.copy_to(pinned);
        nothing.copy_from(pinned);
        nothing.copy_to(host_view{host, 0, {5}});
    });
    CHECK(used.kernel_launches + used.allocations == 0);
}

TEST_CASE("a copy of the wrong size or shape is refused, and changes nothing", "[array][transfers]") {
    auto a = kiln::to_gpu(counting(6), {2, 3});
    ints five(5, 9);
    ints six(6, 9);
    CHECK_ERROR(a.copy_to(five), shape_error, "(2, 3)", "6 elements", "range of 5");
    CHECK_ERROR(a.copy_from(five), shape_error, "(2, 3)", "range of 5");
    CHECK_ERROR(a.copy_to(host_view{six, {3, 2}}), shape_error, "(2, 3) on the device", "(3, 2) on the host");
    CHECK_ERROR(a.copy_from(host_view{six, 6}), shape_error, "(2, 3)", "(6,)");
    CHECK_ERROR(a.copy_to(kiln::pinned_memory{6}), shape_error, "24 bytes", "6 bytes of pinned");
    CHECK_ERROR(a.copy_from(kiln::pinned_memory{28}), shape_error, "24 bytes", "28 bytes of pinned");
    CHECK(a.to_host() == counting(6));
    CHECK(six == ints(6, 9));
}

TEST_CASE("a host view stays inside its range", "[array][transfers]") {
    int six[6] = {};
    CHECK_ERROR(host_view(six, {2, 4}), shape_error, "6 elements", "(2, 4)");
    CHECK_ERROR(host_view(six, {2, 4}, column_major), shape_error, "6 elements", "(2, 4)");
    CHECK_ERROR(host_view(six, {2, 3}, {4, 1}), shape_error, "0 to 6", "range of 6", "not bytes");
    CHECK_ERROR(host_view(six, 3, {-1}, 1), shape_error, "-1 to 1");
    CHECK_ERROR(host_view(six, {2, 3}, {1}), shape_error, "one stride for each axis");
    CHECK_ERROR(host_view(six, 3, {INT64_MAX}), shape_error, "overflows");
    CHECK_ERROR(host_view(&six[0], -1), shape_error, "negative");
    CHECK_ERROR(host_view(static_cast<int*>(nullptr), 1), argument_error, "null");
}

TEST_CASE("copies through pinned memory are queued, in order across streams", "[array][transfers]") {
    const test::delay delay;
    const kiln::stream first{kiln::context::current()};
    const kiln::stream second{kiln::context::current()};
    const kiln::pinned_memory in{6 * sizeof(int)};
    const kiln::pinned_memory out{6 * sizeof(int)};
    auto a = kiln::zeros<int>({2, 3});
    for (const int start : {10, 20}) {
        const std::span values = in.span<int>();
        std::iota(values.begin(), values.end(), start);
        {
            const kiln::stream_scope on{first};
            delay();
            a.transpose().copy_from(in);
        }
        const kiln::stream_scope on{second};
        (a - start).copy_to(out);
        if (start == 20) CHECK_FALSE(second.is_done());
        std::ranges::fill(in.span<int>(), -1);
        CHECK(contents(out) == ints{0, 2, 4, 1, 3, 5});
    }
}

TEST_CASE("a queued copy keeps both of its ends alive", "[array][transfers]") {
    const test::delay delay;
    const kiln::pinned_memory out{3 * sizeof(int)};
    {
        auto a = kiln::zeros<int>(3);
        const kiln::pinned_memory in{out.size()};
        std::ranges::fill(in.span<int>(), 7);
        delay();
        a.copy_from(in);
        a.copy_to(out);
    }
    const kiln::pinned_memory reused{out.size()};
    std::ranges::fill(reused.span<int>(), -1);
    CHECK(contents(out) == ints{7, 7, 7});
}
