#include "support/support.hpp"

#include <complex>
#include <numbers>

// The functions as a user calls them. conformance_test.cpp has the values of each table entry on each type.

using kiln::to_gpu;
using namespace std::complex_literals;
using bools = std::vector<bool>;
using ints = std::vector<int>;
using floats = std::vector<float>;
using doubles = std::vector<double>;
using complex64 = std::complex<float>;
using complex128 = std::complex<double>;

TEST_CASE("frexp and modf give both results from one kernel", "[array]") {
    const auto x = to_gpu<float>({12.5, -0.375, 0, INFINITY});
    kiln::gpu_array<float> part;
    kiln::gpu_array<float> whole;
    kiln::gpu_array<int> exponent;
    CHECK(test::growth([&] { kiln::tie(part, exponent) = frexp(x); }).kernel_launches == 1);
    CHECK(part.to_host() == floats{0.78125, -0.75, 0, INFINITY});
    CHECK(exponent.to_host() == ints{4, -1, 0, 0});
    CHECK(ldexp(part, exponent).to_host() == x.to_host());

    CHECK(test::growth([&] { kiln::tie(part, whole) = modf(x); }).kernel_launches == 1);
    CHECK(part.to_host() == floats{0.5, -0.375, 0, 0});
    CHECK(whole.to_host() == floats{12, 0, 0, INFINITY});
    CHECK(signbit(whole).to_host() == bools{false, true, false, false});
}

TEST_CASE("ldexp keeps the type of what it scales", "[array]") {
    const auto exponents = to_gpu<std::int64_t>({-1, 10, INT64_MAX, INT64_MIN});
    CHECK(ldexp(to_gpu({3.0F}), exponents).to_host() == floats{1.5, 3072, INFINITY, 0});
    CHECK(ldexp(1.0, exponents).to_host() == doubles{0.5, 1024, INFINITY, 0});
    CHECK(ldexp(to_gpu({3.0F}), std::size_t{2}).to_host() == floats{12});
}

TEST_CASE("clip saturates scalar bounds, and keeps NaN", "[array]") {
    using bytes = std::vector<std::uint8_t>;
    const auto pixels = to_gpu<std::uint8_t>({0, 100, 255});
    CHECK(clip(pixels, -5, 300).to_host() == bytes{0, 100, 255});
    CHECK_ERROR(clip(pixels, 300, UINT64_MAX), kiln::argument_error, "300 does not fit uint8");
    CHECK_ERROR(clip(pixels, -9, -5), kiln::argument_error, "-5 does not fit uint8");
    CHECK(clip(pixels, 7, 3).to_host() == bytes{3, 3, 3});
    CHECK(clip(pixels, 0.5, 200).to_host() == doubles{0.5, 100, 200});
    CHECK(clip(to_gpu({INT64_MIN, INT64_MAX}), -1, UINT64_MAX).to_host() == std::vector<std::int64_t>{-1, INT64_MAX});
    CHECK(test::worst_error(clip(to_gpu<float>({-2, NAN, 2}), -1, 1).to_host(), floats{-1, NAN, 1}) == 0);
}

TEST_CASE("fmax and fmin skip NaN", "[array]") {
    const auto x = to_gpu<float>({NAN, 3});
    CHECK(fmax(x, 1).to_host() == floats{1, 3});
    CHECK(fmin(1, x).to_host() == floats{1, 1});
}

TEST_CASE("isclose is relative to its second operand", "[array]") {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const auto a = to_gpu<double>({1, 1, 0, infinity, infinity, 1e308, NAN});
    const auto b = to_gpu<double>({1 + 9e-6, 1 + 2e-5, 9e-9, infinity, -infinity, infinity, NAN});
    CHECK(isclose(a, b).to_host() == bools{true, false, true, true, false, false, false});
    CHECK(isclose(a, b, {.rtol = 1e-4, .atol = 0, .equal_nan = true}).to_host() ==
          bools{true, true, false, true, false, false, true});
    CHECK(isclose(to_gpu({9.0F}), 10, {.rtol = 0.105}).item());
    CHECK_FALSE(isclose(10, to_gpu({9.0F}), {.rtol = 0.105}).item());
    CHECK(isclose(to_gpu<std::uint8_t>({1, 255}), 2, {.atol = 1}).to_host() == bools{true, false});
    CHECK(isclose(to_gpu({true, false}), true).to_host() == bools{true, false});
    CHECK(isclose(to_gpu({1.0 + 1e-6i, 1.0 + 1e-4i}), 1).to_host() == bools{true, false});
}

TEST_CASE("nan_to_num replaces what is not finite", "[array]") {
    constexpr float highest = std::numeric_limits<float>::max();
    const auto x = to_gpu<float>({NAN, INFINITY, -INFINITY, 2});
    CHECK(nan_to_num(x).to_host() == floats{0, highest, -highest, 2});
    CHECK(nan_to_num(x, {.nan = INFINITY, .posinf = 7, .neginf = -8}).to_host() == floats{INFINITY, 7, -8, 2});
    CHECK(nan_to_num(to_gpu({complex64{-INFINITY, NAN}}), {.nan = 1}).item() == complex64{-highest, 1});
    CHECK(nan_to_num(to_gpu({INT32_MAX})).to_host() == ints{INT32_MAX});
    CHECK(nan_to_num(kiln::full<kiln::half>(1, 60'000) * 2).item() == 65'504);
    CHECK(nan_to_num(kiln::full<kiln::bfloat16>(1, INFINITY)).item() == 0x1.fep127F);
}

TEST_CASE("complex numbers have parts, an angle and a conjugate", "[array]") {
    constexpr double pi = std::numbers::pi;
    const auto z = to_gpu<complex128>({{3, 4}, {-1, 0.0}, {-1, -0.0}});
    CHECK(real(+z).to_host() == doubles{3, -1, -1});
    CHECK(imag(conj(z)).to_host() == doubles{-4, 0, 0});
    CHECK(test::worst_error(abs(z).to_host(), doubles{5, 1, 1}) < 1e-15);
    CHECK(test::worst_error(angle(z).to_host(), doubles{std::atan2(4, 3), pi, -pi}) < 1e-15);

    const auto x = to_gpu<double>({2, -2, -0.0});
    CHECK(angle(x).to_host() == doubles{0, pi, pi});
    CHECK(real(+x).to_host() == x.to_host());
    CHECK(imag(+x).to_host() == doubles{0, 0, 0});
}

TEST_CASE("complex scalars are weak too", "[array]") {
    const auto x = to_gpu<float>({1, 2});
    CHECK(((2.0 + 1i) * x).to_host() == std::vector<complex64>{{2, 1}, {4, 2}});
    CHECK((to_gpu({2}) / 1i).to_host() == std::vector{-2i});
    kiln::gpu_array<complex64> z = x;
    z *= 1i;
    z /= 2;
    CHECK(z.to_host() == std::vector<complex64>{{0, 0.5}, {0, 1}});
}

TEST_CASE("complex functions are exact where they can be, and neither overflow nor cross a cut", "[array]") {
    const complex128 square = pow(to_gpu({complex128{-1, 0}}), 2).item();
    CHECK(square == 1.0);
    CHECK(std::signbit(square.imag()));
    CHECK(pow(to_gpu({0.1 + 0.1i}), 2).item().real() == 0);
    CHECK(pow(to_gpu({0i}), 0i).item() == 1.0);
    CHECK(std::abs(abs(to_gpu({complex64{3e30F, 4e30F}})).item() / 5e30F - 1) < 3e-7F);
    CHECK(sqrt(to_gpu<complex128>({{-4, -0.0}, {-4, 0.0}})).to_host() == std::vector{-2i, 2i});
    CHECK(tanh(to_gpu({complex128{1000, 0}})).item() == 1.0);
    CHECK(log1p(to_gpu({1e-20 + 1e-20i})).item() == 1e-20 + 1e-20i);
}

TEST_CASE("a scalar or a 0-d array can be on either side", "[array]") {
    const auto x = to_gpu<float>({1, 2, 4});
    const auto two = kiln::full<float>({}, 2);
    CHECK((8 / x - two).to_host() == floats{6, 2, 0});
    CHECK((two / x + (1 - x) * two).to_host() == floats{2, -1, -5.5});
    CHECK((maximum(2, x) + minimum(x, two)).to_host() == floats{3, 4, 6});
    CHECK(((2 < x) || (x <= 1 && 5)).to_host() == bools{true, false, true});
    CHECK(where(x - two, x, -1).to_host() == floats{1, -1, 4});
    CHECK(fma(x, two, 1).to_host() == floats{3, 5, 9});
    CHECK(test::worst_error(pow(2, x).to_host(), floats{2, 4, 16}) < 5e-7);
}

TEST_CASE("a function's result can go into its own operand, from another precision", "[array]") {
    auto x = to_gpu<float>({1, 2, 3});
    const auto seen = x.view();
    x = pow(x, to_gpu<double>({5, 3, 2}));
    x += x;
    CHECK(seen.to_host() == floats{2, 16, 18});
}

TEST_CASE("a kernel holds only the helpers that it calls", "[array]") {
    const auto z = to_gpu({1i});
    CHECK_THAT(kiln::explain(sqrt(z)), test::ContainsSubstring("complex<T> sqrt"));
    CHECK_THAT(kiln::explain(sqrt(z)), !test::ContainsSubstring("complex<T> exp"));
    CHECK_THAT(kiln::explain(sqrt(to_gpu({1.0}))), !test::ContainsSubstring("complex"));
}
