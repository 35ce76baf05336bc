#include "support/support.hpp"

#include <numbers>
#include <random>

using longs = std::vector<std::int64_t>;
using kiln::shape, kiln::slice, kiln::axis, kiln::keepdims, kiln::shape_error;

namespace {

/// Sums row-major values over the axes in `mask`, by a plain loop.
longs host_sum(const std::vector<int>& values, const shape& extents, unsigned mask) {
    std::int64_t results = 1;
    for (std::size_t i = 0; i < extents.size(); ++i) results *= (mask >> i & 1) != 0 ? 1 : extents[i];
    longs sums(static_cast<std::size_t>(results));
    for (std::size_t flat = 0; flat < values.size(); ++flat) {
        std::size_t rest = flat;
        std::size_t target = 0;
        std::size_t stride = 1;
        for (std::size_t i = extents.size(); i-- > 0; rest /= static_cast<std::size_t>(extents[i])) {
            if ((mask >> i & 1) != 0) continue;
            target += rest % static_cast<std::size_t>(extents[i]) * stride;
            stride *= static_cast<std::size_t>(extents[i]);
        }
        sums[target] += values[flat];
    }
    return sums;
}

void check_every_choice_of_axes(const kiln::gpu_view<const int>& view) {
    const std::vector<int> values = view.to_host();
    for (unsigned mask = 0; mask < 1U << view.ndim(); ++mask) {
        std::vector<int> axes;
        for (std::size_t i = 0; i < view.ndim(); ++i) {
            if ((mask >> i & 1) != 0) axes.push_back(static_cast<int>(i));
        }
        CAPTURE(view.shape(), view.strides(), axes);
        CHECK(sum(view, axis(axes)).to_host() == host_sum(values, view.shape(), mask));
    }
}

kiln::gpu_array<int> random_array(const shape& extents) {
    std::mt19937 random{5};
    return kiln::to_gpu(test::table(static_cast<std::size_t>(kiln::detail::size_of(extents)),
                                    [&](int) { return static_cast<int>(random()); }),
                        extents);
}

}  // namespace

TEST_CASE("sums over any axes agree with a host loop", "[array]") {
    check_every_choice_of_axes(
        random_array(GENERATE(shape{1}, shape{31}, shape{1025}, shape{70'001}, shape{3, 20'000}, shape{20'000, 3},
                              shape{130, 260}, shape{1, 7}, shape{5, 1, 33}, shape{4, 6, 8})));
}

TEST_CASE("sums of strided and broadcast views agree with a host loop", "[array]") {
    const auto cube = random_array({6, 40, 24});
    check_every_choice_of_axes(cube.transpose({1, 2, 0}));
    check_every_choice_of_axes(cube(slice{.step = -2}, slice{1}, slice{3, 20}));
    check_every_choice_of_axes(broadcast_to(cube(0, slice{}, slice{0, 1}), {3, 40, 9}));
}

TEST_CASE("a whole reduction runs at once, with its input fused", "[array]") {
    const auto x = kiln::linspace<float>(0, 1, 100'001);
    kiln::gpu_array<float> total;
    const auto counts = test::growth([&] { total = sum(x * x); });
    CHECK(total.ndim() == 0);
    CHECK(counts.kernel_launches <= 2);
    CHECK(counts.bytes_in_use == sizeof(float));
    CHECK(std::abs(total.item() / (100'001.0 * 200'001 / 600'000) - 1) < 1e-6);
    for (int run = 0; run < 5; ++run) CHECK(sum(x * x).item() == total.item());
    CHECK(sum(x.reshape({11, -1}), keepdims).shape() == shape{1, 1});
}

TEST_CASE("a reduction along an axis is computed once for each assignment", "[array]") {
    const auto u = kiln::to_gpu({0.0, 1.0, 2.0, 5.0, 5.0, 5.0}, {2, 3});
    const auto e = exp(u - max(u, axis(-1), keepdims));
    kiln::gpu_array<double> p;
    const auto down = exp(u - max(u, axis(0), keepdims));
    CHECK(test::growth([&] { p = down / sum(down, axis(0), keepdims); }).kernel_launches == 3);
    CHECK(test::growth([&] { p = e / sum(e, axis(1), keepdims); }).kernel_launches == 1);
    const double total = 1 + std::numbers::e + std::exp(2);
    CHECK(test::worst_error(p.to_host(), std::vector{1 / total, std::numbers::e / total, std::exp(2) / total, 1 / 3.0,
                                                     1 / 3.0, 1 / 3.0}) < 1e-15);

    auto rows = kiln::empty(2);
    CHECK(test::growth([&] { rows = sum(u, axis(1)); }).allocations == 0);
    rows(slice{.step = -1}) = prod(u, axis(1));
    CHECK(rows.to_host() == std::vector<double>{125, 0});
}

TEST_CASE("reductions widen small integers, accumulate half in float, and keep NaN", "[array]") {
    static_assert(std::is_same_v<decltype(sum(kiln::ones<std::uint8_t>(1))), kiln::gpu_array<std::uint64_t>>);
    static_assert(std::is_same_v<decltype(max(kiln::ones<std::int8_t>(1))), kiln::gpu_array<std::int8_t>>);
    CHECK(prod(kiln::full<std::int8_t>(3, -100)).item() == -1'000'000);
    CHECK(sum(kiln::ones<kiln::half>(5000)).item() == 5000);
    CHECK(sum(kiln::full<kiln::half>(200'000, 0.125)).item() == 24'992);
    CHECK(max(kiln::to_gpu<std::int8_t>({-128, -100})).item() == -100);
    CHECK(min(kiln::to_gpu({UINT64_MAX, UINT64_MAX - 1})).item() == UINT64_MAX - 1);
    CHECK(min(kiln::to_gpu({true, true})).item());
    CHECK(max(kiln::to_gpu({-3.0, -2.0})).item() == -2);
    CHECK(std::isnan(max(kiln::to_gpu<float>({1, NAN, 3, NAN})).item()));
    CHECK(std::isnan(min(kiln::to_gpu<float>({1, NAN, 3, NAN})).item()));
}

TEST_CASE("sums of short integers do not overflow on the way", "[array]") {
    const auto highest = kiln::full<std::uint16_t>({1, 1}, 65'535);
    // Too many results to split, so that on a GPU each thread adds more than an int32 holds.
    const std::int64_t rows = test::is_simulated() ? 2 : 1100, count = test::is_simulated() ? 40'000 : 80'000'000;
    CHECK(all(sum(broadcast_to(highest, {rows, count}), axis(1)) == 65'535 * count).item());
    CHECK(sum(kiln::full<std::int16_t>({70'000, 3}, -32'768), axis(0)).to_host() ==
          std::vector<std::int64_t>(3, -32'768LL * 70'000));
    CHECK(sum(kiln::astype<std::uint64_t>(kiln::full<std::int8_t>(5000, -1))).item() == UINT64_MAX - 4999);
}

TEST_CASE("reductions of nothing give the identity, or an error", "[array]") {
    const auto none = kiln::empty<float>({0, 3});
    CHECK(sum(none).item() == 0);
    CHECK(prod(none).item() == 1);
    CHECK(sum(kiln::gpu_array<int>{}).item() == 0);
    CHECK(sum(none + kiln::ones<float>(3), axis(0)).to_host() == std::vector<float>{0, 0, 0});
    CHECK(eval(max(none, axis(1))).shape() == shape{0});
    CHECK_ERROR(max(none), shape_error, "max of no elements");
    CHECK_ERROR(min(none, axis(0)), shape_error, "min of no elements");
    CHECK_ERROR(sum(none, axis(2)), shape_error, "axis 2", "(0, 3)");
    CHECK_ERROR(sum(none, axis(1, -1)), shape_error, "twice");
}

TEST_CASE("a sum is not reused for another borrowing of the same memory, which may have been written", "[array]") {
    auto owner = kiln::ones<float>({2, 3});
    const auto first = kiln::from_pointer(owner.data(), {2, 3}), second = kiln::from_pointer(owner.data(), {2, 3});
    const auto change = sum(first, axis(0)) - sum(second, axis(0));
    second = 2;
    CHECK_ERROR(change.to_host(), kiln::argument_error, "was written after");
}
