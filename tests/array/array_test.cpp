#include "support/support.hpp"

#include <list>
#include <ranges>

using ints = std::vector<int>;
using kiln::shape, kiln::slice, kiln::shape_error, kiln::argument_error;

namespace {

struct point {
    float x, y, z;
    friend bool operator==(const point&, const point&) = default;
};

std::int64_t total(const kiln::gpu_view<const int>& any) { return sum(any).item(); }

}  // namespace

// What must not compile, where no message is promised.
static_assert(!std::is_swappable_v<kiln::gpu_view<int>>);
static_assert(!std::is_assignable_v<kiln::gpu_view<int>&, kiln::gpu_view<int>>);
static_assert(std::is_assignable_v<kiln::gpu_view<int>, kiln::gpu_view<int>>);
static_assert(!std::is_convertible_v<const kiln::gpu_array<int>&, kiln::gpu_view<int>>);
static_assert(!std::is_convertible_v<kiln::gpu_view<const int>, kiln::gpu_view<int>>);
static_assert(!std::is_assignable_v<kiln::expression<int>, kiln::expression<int>>);
static_assert(std::is_nothrow_move_constructible_v<kiln::gpu_array<int>>);

TEST_CASE("any host range goes to the device and back", "[array]") {
    const ints values{1, 2, 3, 4, 5, 6};
    CHECK(kiln::to_gpu(values).to_host() == values);
    CHECK(kiln::to_gpu(values, {2, -1}).shape() == shape{2, 3});
    CHECK(kiln::to_gpu(std::list<int>{1, 2}).to_host() == ints{1, 2});
    CHECK(kiln::to_gpu(std::views::iota(1, 7) | std::views::filter([](int i) { return i > 4; })).to_host() ==
          ints{5, 6});
    CHECK(kiln::to_gpu(std::vector<bool>{true, false}).to_host() == std::vector<bool>{true, false});
    CHECK(kiln::to_gpu(ints{}).shape() == shape{0});
    CHECK(kiln::to_gpu({7}, {}).item() == 7);
    CHECK_ERROR(kiln::to_gpu(values, {4, 2}), shape_error, "6 elements", "(4, 2)");
    CHECK_ERROR(kiln::to_gpu(values).item(), shape_error, "(6,)");
}

TEST_CASE("makers fill as NumPy's do", "[array]") {
    static_assert(std::is_same_v<decltype(kiln::zeros(1)), kiln::gpu_array<double>>);
    static_assert(std::is_same_v<decltype(kiln::arange(1)), kiln::gpu_array<std::int64_t>>);
    static_assert(std::is_same_v<decltype(kiln::arange(0, 1, 0.5F)), kiln::gpu_array<float>>);
    static_assert(std::is_same_v<decltype(kiln::full(1, 0.5F)), kiln::gpu_array<float>>);
    CHECK(kiln::zeros<int>({2, std::size_t{1}}).to_host() == ints{0, 0});
    CHECK(kiln::ones(2).to_host() == std::vector<double>{1, 1});
    CHECK(kiln::ones<bool>(1).item());
    CHECK(kiln::full<std::int16_t>(3, -2).to_host() == std::vector<std::int16_t>(3, -2));
    CHECK(std::signbit(kiln::full(1, -0.0).item()));
    CHECK(kiln::empty<int>({3, 0}).size() == 0);

    CHECK(kiln::arange<int>(10, 0, -3).to_host() == ints{10, 7, 4, 1});
    CHECK(kiln::arange<int>(-2, std::size_t{1}).to_host() == ints{-2, -1, 0});
    CHECK(kiln::arange<int>(3, 3).size() == 0);
    CHECK(kiln::arange(0.0F, 1.0F, 0.01F).size() == 100);
    CHECK(kiln::arange(0.0F, 0.3F, 0.1F).size() == 3);
    CHECK(kiln::arange(1e308, 1.5e308, 1e308).item() == 1e308);
    CHECK(kiln::arange(0.0, 1.0, INFINITY).item() == 0);
    CHECK(kiln::arange(INT64_MAX - 2, INT64_MAX).to_host() == std::vector<std::int64_t>{INT64_MAX - 2, INT64_MAX - 1});
    CHECK(kiln::arange(INT64_MIN, INT64_MAX, INT64_MAX).to_host() == std::vector<std::int64_t>{INT64_MIN, -1});
    CHECK(kiln::arange(1, 1.3, 0.1).to_host() == std::vector<double>{1, 1.1, 1.2000000000000002, 1.3000000000000003});
    CHECK(kiln::linspace(-1, 1, 7).to_host() == std::vector<double>{-1, -0.6666666666666667, -0.33333333333333337, 0,
                                                                    0.33333333333333326, 0.6666666666666665, 1});
    CHECK(kiln::linspace<float>(0, 1, 4, {.endpoint = false}).to_host() == std::vector<float>{0, 0.25, 0.5, 0.75});
    CHECK(kiln::linspace<int>(-1, 1, 5).to_host() == ints{-1, -1, 0, 0, 1});
    CHECK(kiln::linspace(2, 3, 1).item() == 2);
    CHECK(kiln::linspace(2, 3, 0).size() == 0);
}

TEST_CASE("makers refuse bad sizes and values without allocating", "[array]") {
    CHECK(test::growth([] {
              CHECK_ERROR(kiln::zeros({2, -1}), shape_error, "negative");
              CHECK_ERROR(kiln::empty({1LL << 31, 1LL << 31}), shape_error, "overflows");
              CHECK_ERROR(kiln::linspace(0, 1, -1), shape_error, "negative");
              CHECK_ERROR(kiln::arange(0, 1, 0), argument_error, "step");
              CHECK_ERROR(kiln::arange(0.0, NAN), shape_error, "nan");
              CHECK_ERROR(kiln::arange<std::uint8_t>(300), argument_error, "299", "uint8");
              CHECK_ERROR(kiln::arange<unsigned>(1, -3, -1), argument_error, "-2");
              CHECK_ERROR(kiln::arange<std::int64_t>(0, 1e20, 1LL << 62), argument_error, "int64 cannot hold");
          }).allocations == 0);
    CHECK_ERROR(kiln::full<std::uint8_t>(1, 300), argument_error, "300");
}

TEST_CASE("arrays copy deeply, and move their storage", "[array]") {
    auto a = kiln::arange<int>(3);
    const auto seen = a.view();
    auto b = a;
    b += 10;
    CHECK(a.to_host() == ints{0, 1, 2});

    auto c = std::move(a);
    CHECK(a.shape() == shape{0});  // NOLINT(bugprone-use-after-move)
    CHECK(kiln::gpu_array<int>{}.to_host().empty());
    std::swap(b, c);
    b += 1;
    CHECK(seen.to_host() == ints{1, 2, 3});
    CHECK(c.to_host() == ints{10, 11, 12});
}

TEST_CASE("assignment writes in place for the same shape, and takes new storage for another", "[array]") {
    auto a = kiln::zeros<int>({2, 2});
    const auto seen = a.view();
    const auto other = kiln::full<int>({2, 2}, 3);
    a = other;
    CHECK(seen.to_host() == ints{3, 3, 3, 3});
    a = 5;
    a.assign(kiln::to_gpu({1, 2}) + a);
    CHECK(seen.to_host() == ints{6, 7, 6, 7});
    CHECK_ERROR(a.assign(kiln::zeros<int>(3)), shape_error, "(3,)", "(2, 2)");
    CHECK_ERROR(a(0) += other, shape_error, "(2, 2)", "(2,)");

    a = a(0) * 2;
    CHECK(a.to_host() == ints{12, 14});
    CHECK(seen.to_host() == ints{6, 7, 6, 7});

    kiln::gpu_array<float> converted;
    converted = a / 8;
    CHECK(converted.to_host() == std::vector<float>{1.5, 1.75});
}

TEST_CASE("views select, write through, and outlive their array", "[array]") {
    auto grid = eval(kiln::arange<int>(12).reshape({3, 4}));
    CHECK(grid(slice{.step = -1}, slice{1, 3}).to_host() == ints{9, 10, 5, 6, 1, 2});
    CHECK(grid(kiln::ellipsis, -1).strides() == shape{4});
    CHECK(grid(kiln::newaxis, 1).shape() == shape{1, 4});
    CHECK(grid.reshape({2, 3, 2}).transpose({2, 0, 1})(1).to_host() == ints{1, 3, 5, 7, 9, 11});
    CHECK(total(grid) == 66);
    CHECK(total(grid(2)) == 38);
    CHECK_ERROR(grid.transpose().reshape(12), shape_error, "eval");
    CHECK_ERROR(grid(3), argument_error, "index 3");

    grid(0) = grid(2);
    auto column = grid(slice{}, 1);
    column = -1;
    column.rebind(grid(slice{}, 2));
    column.assign(grid(slice{}, 0));
    CHECK(grid.to_host() == ints{8, -1, 8, 11, 4, -1, 4, 7, 8, -1, 8, 11});

    grid = kiln::gpu_array<int>{};
    const auto churn = kiln::full<int>(12, 99);
    CHECK(column.to_host() == ints{8, 4, 8});
}

TEST_CASE("assignment follows indices, whatever the layouts", "[array]") {
    auto storage = kiln::zeros<int>({3, 2});
    storage.transpose() = kiln::arange<int>(6).reshape({2, 3});
    CHECK(storage.transpose().to_host() == ints{0, 1, 2, 3, 4, 5});
    CHECK(storage.to_host() == ints{0, 3, 1, 4, 2, 5});
}

TEST_CASE("structs are stored, filled and copied through any view", "[array]") {
    auto points = kiln::zeros<point>(4);
    points(slice{.step = 2}) = point{1, 2, 3};
    points(1) = point{4, 5, 6};
    CHECK(points(slice{.step = -1}).to_host() == std::vector<point>{{0, 0, 0}, {1, 2, 3}, {4, 5, 6}, {1, 2, 3}});

    using odd = std::array<char, 19>;
    const odd runs{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 0, 0, 0, 0, 3, 3, 4};
    CHECK(kiln::full(2, runs).to_host() == std::vector{runs, runs});
}

TEST_CASE("empty and 0-d arrays take part in everything", "[array]") {
    const auto none = kiln::empty<float>(0);
    CHECK(eval(none + none).shape() == shape{0});
    CHECK(eval(kiln::gpu_array<float>{} + kiln::ones<float>({3, 1})).shape() == shape{3, 0});
    CHECK_ERROR(none.reshape({}), shape_error, "cannot reshape");

    const auto single = kiln::full<int>({}, 4);
    CHECK((single.size() == 1 && single.ndim() == 0));
    CHECK((single * kiln::arange<int>(3)).to_host() == ints{0, 4, 8});
    CHECK(static_cast<bool>(single == 4));
}

TEST_CASE("arrays past 2^32 elements are indexed in full", "[array][huge]") {
    test::require_hardware();
    constexpr std::int64_t size = (std::int64_t{1} << 32) + 6;
    auto bytes = kiln::zeros<std::uint8_t>(size);
    bytes(-1) = 5;
    bytes += 1;
    CHECK(bytes(slice{.step = -(1LL << 31)}).to_host() == std::vector<std::uint8_t>{6, 1, 1});
    CHECK(sum(bytes).item() == size + 5);
    CHECK(sum(bytes.reshape({2, -1})(slice{}, slice{1}), kiln::axis(1)).to_host() ==
          std::vector<std::uint64_t>{size / 2 - 1, size / 2 + 4});
    bytes.reshape({-1, 2})(slice{}, 1) *= 2;
    CHECK(sum(bytes.reshape({-1, 2}), kiln::axis(0)).to_host() == std::vector<std::uint64_t>{size / 2, size + 10});
}
