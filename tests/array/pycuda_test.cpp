#include "support/support.hpp"

#include <algorithm>
#include <array>
#include <complex>
#include <random>

// What PyCUDA's tests of GPUArray and cumath check, where no other file here checks the same.

using ints = std::vector<int>;
using floats = std::vector<float>;
using complex = std::complex<float>;
using kiln::to_gpu, kiln::shape, kiln::slice, kiln::axis, kiln::ellipsis, kiln::newaxis;

namespace {

kiln::gpu_array<int> counting(const shape& extents) { return kiln::astype<int>(kiln::index_range(extents)); }

}  // namespace

TEST_CASE("extents are integers of any type, or a host array of them", "[array]") {
    CHECK(kiln::empty({std::int8_t{2}, std::uint16_t{3}, 4ULL}).shape() == shape{2, 3, 4});
    CHECK(kiln::empty(std::array<std::int16_t, 2>{5, 6}).shape() == shape{5, 6});
    CHECK(kiln::empty(std::int64_t{10}).shape()[0] == 10);
}

TEST_CASE("each operator takes arrays, 0-d arrays and scalars in both orders", "[array]") {
    const auto x = to_gpu<float>({1, 2, 8});
    const auto check = [&](const auto& other) {
        CHECK(stack(x + other, other + x, x * other, other * x).to_host() ==
              floats{3, 4, 10, 3, 4, 10, 2, 4, 16, 2, 4, 16});
        CHECK(stack(x - other, other - x, x / other, other / x).to_host() ==
              floats{-1, 0, 6, 1, 0, -6, 0.5, 1, 4, 2, 1, 0.25});
        CHECK(
            kiln::astype<int>(stack(x < other, x <= other, other == x, other != x, x >= other, x > other)).to_host() ==
            ints{1, 0, 0, 1, 1, 0, 0, 1, 0, 1, 0, 1, 0, 1, 1, 0, 0, 1});
    };
    check(2);
    check(kiln::full({}, 2.0F));
    check(kiln::full(3, 2.0F));
    CHECK(stack(-x, +x, abs(-x)).to_host() == floats{-1, -2, -8, 1, 2, 8, 1, 2, 8});
}

// conformance_test.cpp has the result's type for every pair.
TEST_CASE("the four operators work between any two of six types", "[array]") {
    const auto sixes =
        std::tuple{kiln::full(1, 6),   kiln::full<std::int64_t>(1, 6), kiln::full(1, 6.0F),
                   kiln::full(1, 6.0), kiln::full<complex>(1, 6),      kiln::full<std::complex<double>>(1, 6)};
    const auto with_each = [&](const auto& a) {
        const auto value = [&](const auto& b) { return std::complex<double>(((a + b) * b - a / b).item()); };
        return std::apply([&](const auto&... b) { return std::vector{value(b)...}; }, sixes);
    };
    const auto rows = std::apply([&](const auto&... a) { return std::vector{with_each(eval(a * 2))...}; }, sixes);
    CHECK(rows == std::vector(6, std::vector<std::complex<double>>(6, (12 + 6) * 6 - 12.0 / 6)));
}

TEST_CASE("real and complex scalars scale short and long arrays", "[array]") {
    const std::size_t size = GENERATE(10U, 50'000U);
    const auto x = kiln::arange<float>(size);
    CHECK(((2 * x).to_host() == test::table(size, [](int i) { return static_cast<float>(2 * i); })));
    CHECK(((complex{0, 2} * x).to_host() ==
           test::table(size, [](int i) { return complex{0, static_cast<float>(2 * i)}; })));
}

TEST_CASE("results go into an existing array, on the default stream or on a given one", "[array]") {
    const auto x = to_gpu<float>({1, 4, 9});
    auto out = kiln::empty_like(x);
    const auto seen = out.view();
    const auto check = [&] {
        out = 2 * x + 3 * flip(x);
        CHECK(seen.to_host() == floats{29, 20, 21});
        out = sqrt(x);
        out = pow(out, 2);
        CHECK(seen.to_host() == floats{1, 4, 9});
    };
    check();
    const kiln::stream stream;
    const kiln::stream_scope on{stream};
    check();

    auto z = to_gpu<complex>({{1, 2}, {3, 4}, {5, 6}, {7, 8}}, {2, 2});
    z.transpose() = conj(z);
    CHECK(z.to_host() == std::vector<complex>{{1, -2}, {5, -6}, {3, -4}, {7, -8}});
    CHECK(imag(z.transpose()).strides() == shape{2, 4});
}

TEST_CASE("one element of any rank is a truth value", "[array]") {
    for (std::size_t rank = 0; rank <= 4; ++rank) {
        CAPTURE(rank);
        CHECK(static_cast<bool>(kiln::full(ints(rank, 1), 0.5F)));
        CHECK_FALSE(static_cast<bool>(kiln::zeros<float>(ints(rank, 1))));
    }
    CHECK_ERROR(static_cast<bool>(kiln::empty(0)), kiln::shape_error, "(0,)");
}

TEST_CASE("several arrays are gathered and scattered by one index array", "[array]") {
    const auto a = counting(4), from = to_gpu({3, 1}), to = to_gpu({0, 2});
    const auto b = eval(a * 0.5F);
    const auto [from_a, from_b] = eval(take(a, from), take(b, from));
    CHECK((from_a.to_host() == ints{3, 1} && from_b.to_host() == std::vector{1.5F, 0.5F}));
    auto out = kiln::zeros<int>(3);
    put(out, to, take(a, from));
    CHECK(out.to_host() == ints{3, 0, 1});
}

TEST_CASE("arrays of rank 0 to 2 stack, and three of rank 3 concatenate", "[array]") {
    const auto a = counting({2, 2});
    CHECK(stack(a(0, 1), a(1, 0), axis(-1)).to_host() == ints{1, 2});
    CHECK(stack(a(0), a(1), axis(-1)).to_host() == ints{0, 2, 1, 3});
    CHECK(stack(a, a.transpose()).to_host() == ints{0, 1, 2, 3, 0, 2, 1, 3});
    CHECK(stack(a, a.transpose(), axis(-1)).to_host() == ints{0, 0, 1, 2, 2, 1, 3, 3});

    const auto joined = concatenate(counting({2, 4, 6}), counting({1, 4, 6}) + 48, counting({3, 4, 6}) + 72);
    CHECK(joined.shape() == shape{6, 4, 6});
    CHECK(joined.to_host() == test::table(144, [](int i) { return i; }));
}

TEMPLATE_TEST_CASE("200,000 values have the host's sum and extremes", "[array]", float, double, int) {
    std::mt19937 random{3};
    const auto values =
        test::table(200'000, [&](int) { return static_cast<TestType>(static_cast<double>(random()) / 4096); });
    const auto a = to_gpu(values);
    CHECK(std::abs(static_cast<double>(sum(a).item()) / std::accumulate(values.begin(), values.end(), 0.0) - 1) < 1e-6);
    CHECK(min(a).item() == std::ranges::min(values));
    CHECK(max(a).item() == std::ranges::max(values));
}

TEST_CASE("a reduction writes into one element of an existing array", "[array]") {
    const auto a = counting({3, 50});
    auto largest = kiln::full(4, -1);
    for (int row = 0; row < 2; ++row) largest(row) = max(a(row));
    CHECK(test::growth([&] { largest(2) = max(a(2), axis(0)); }).allocations == 0);
    CHECK(largest.to_host() == ints{49, 99, 149, -1});
}

TEST_CASE("random ranges of elements, rows and columns download", "[array]") {
    const auto line = counting(20'000), grid = counting({100, 7});
    std::mt19937 random{6};
    const auto range_in = [&](unsigned size) {
        return std::minmax({static_cast<int>(random() % size), static_cast<int>(random() % size)});
    };
    const auto run = [](int start, int stop) {
        return test::table(static_cast<std::size_t>(stop - start), [&](int i) { return start + i; });
    };
    for (int trial = 0; trial < 200; ++trial) {
        const auto [start, stop] = range_in(20'000);
        REQUIRE((line(slice{start, stop}).to_host() == run(start, stop)));
        const auto [top, bottom] = range_in(100);
        REQUIRE(grid(slice{top, bottom}).to_host() == run(7 * top, 7 * bottom));
        const auto columns = grid.transpose()(slice{}, slice{top, bottom});  // of a column-major array
        REQUIRE(columns.transpose().is_contiguous());
        REQUIRE(columns.transpose().to_host() == run(7 * top, 7 * bottom));
    }
}

TEST_CASE("a kernel that is given a slice changes only that slice", "[array]") {
    auto a = kiln::ones<int>(6);
    kiln::source_module{"__global__ void twice(int* a) { a[threadIdx.x] *= 2; }"}.get_kernel("twice")(
        {.grid = 1, .block = 3}, a(slice{2, 5}));
    CHECK(a.to_host() == ints{1, 1, 2, 2, 2, 1});
}

TEST_CASE("a scalar assigned through an ellipsis fills the array", "[array]") {
    for (const shape& extents : {shape{}, shape{5}, shape{2, 3}}) {
        auto a = kiln::zeros<int>(extents);
        a(ellipsis) = 42;
        CHECK(a.to_host() == ints(a.size(), 42));
    }
}

TEST_CASE("views have NumPy's shapes and strides", "[array]") {
    const auto a = counting({2, 3, 4});
    CHECK(a(slice{}, newaxis).shape() == shape{2, 1, 3, 4});
    CHECK(a(slice{}, newaxis).strides() == shape{12, 0, 4, 1});
    CHECK(a.reshape(24).shape() == a.reshape({-1}).shape());
    CHECK(a.reshape(ints{4, -1}).strides() == shape{6, 1});
    CHECK_ERROR(a.reshape({-1, -1, 4}), kiln::shape_error, "(-1, -1, 4)", "only one");

    const auto stepped = a(slice{}, slice{0, 1}, slice{.step = 2});
    CHECK(stepped.view().strides() == shape{12, 4, 2});
    CHECK(kiln::view_as<float>(stepped).strides() == shape{12, 4, 2});
    CHECK_FALSE(squeeze(stepped).is_contiguous());
    CHECK(squeeze(stepped).to_host() == ints{0, 2, 12, 14});
    CHECK(stepped.transpose().to_host() == ints{0, 12, 2, 14});

    const auto column_major = counting({3, 2}).transpose();  // NumPy's reshape(order="F") is this, between transposes
    CHECK(column_major.transpose().reshape({2, 3}).transpose().to_host() == ints{0, 3, 1, 4, 2, 5});
}

TEST_CASE("floats survive a trip through double", "[array]") {
    const floats values{0.1F, -3e38F, 1e-45F};
    const auto wide = eval(kiln::astype<double>(to_gpu(values)));
    CHECK(wide.to_host() == std::vector<double>(values.begin(), values.end()));
    CHECK(kiln::astype<float>(wide).to_host() == values);
}
