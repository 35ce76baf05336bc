#include "support/support.hpp"

using ints = std::vector<int>;
using bools = std::vector<bool>;
using kiln::to_gpu, kiln::argument_error;

namespace {

template <class Expected, class Expression>
constexpr bool gives(const Expression& /*value*/) {
    return std::is_same_v<typename Expression::value_type, Expected>;
}

}  // namespace

TEST_CASE("result types follow NumPy, with weak host scalars", "[array]") {
    const kiln::gpu_array<float> f32;
    const kiln::gpu_array<int> i32;
    const kiln::gpu_array<std::uint8_t> u8;
    const kiln::gpu_array<bool> mask;
    CHECK(gives<double>(i32 + f32));
    CHECK(gives<double>(kiln::gpu_array<std::uint64_t>{} + kiln::gpu_array<std::int64_t>{}));
    CHECK(gives<std::int16_t>(kiln::gpu_array<std::int8_t>{} + u8));
    CHECK(gives<float>(f32 * 2.0));
    CHECK(gives<std::uint8_t>(u8 + 1LL));
    CHECK(gives<double>(i32 / i32));
    CHECK(gives<double>(i32 * 0.5));
    CHECK(gives<float>(mask * 0.5F));
    CHECK(gives<std::int64_t>(mask + 1));
    CHECK(gives<std::int64_t>(where(mask, 1, 0)));
    CHECK(gives<kiln::half>(sin(u8)));
    CHECK(gives<double>(sin(i32)));
    CHECK(gives<int>(floor(i32)));
    CHECK(gives<bool>(f32 < 1));
    CHECK_ERROR(u8 + 300, argument_error, "300", "uint8");
    CHECK_ERROR(u8 - -1, argument_error, "-1");
    CHECK_ERROR(pow(i32, -1), argument_error, "pow", "-1");
}

TEST_CASE("comparisons are exact across signs and sizes", "[array]") {
    const auto large = to_gpu<std::uint64_t>({0, 1ULL << 63, (1ULL << 53) + 1});
    CHECK((large < -1).to_host() == bools{false, false, false});
    CHECK((large > to_gpu<std::int64_t>({-1, INT64_MAX, 1LL << 53})).to_host() == bools{true, true, true});
    CHECK((to_gpu<std::uint8_t>({44}) == 300).item() == false);
    CHECK((UINT64_MAX >= to_gpu({-1})).item());
    CHECK((to_gpu({16'777'217}) > 16'777'216.0F).item());
    CHECK((to_gpu({0.1F}) == 0.1).item());
    CHECK((to_gpu<float>({1, NAN}) != to_gpu<float>({1, NAN})).to_host() == bools{false, true});
    CHECK((to_gpu({1, 2, 3}) <= 2).to_host() == bools{true, true, false});
}

TEST_CASE("integer arithmetic wraps, and divides as Python does", "[array]") {
    const auto a = to_gpu({-7, 7, -7, 5, INT32_MIN});
    const auto b = to_gpu({2, -2, -2, 0, -1});
    CHECK(floor_divide(a, b).to_host() == ints{-4, -4, 3, 0, INT32_MIN});
    CHECK((a % b).to_host() == ints{1, -1, -1, 0, 0});
    CHECK(fmod(a, b).to_host() == ints{-1, 1, -1, 0, 0});
    CHECK((a / b).to_host() == std::vector<double>{-3.5, -3.5, 3.5, INFINITY, 2147483648.0});
    CHECK(abs(a).to_host() == ints{7, 7, 7, 5, INT32_MIN});
    CHECK(pow(to_gpu({3, 2, -1, 0, 2}), to_gpu({4, 1, 3, 0, 32})).to_host() == ints{81, 2, -1, 1, 0});
    CHECK((a >> to_gpu({1, 1, 40, -1, 31})).to_host() == ints{-4, 3, -1, 0, -1});
    CHECK((a << to_gpu({1, 1, 32, 2, 1})).to_host() == ints{-14, 14, 0, 20, 0});
    CHECK((to_gpu<std::uint8_t>({200}) + 100).item() == 44);
    CHECK((to_gpu({INT32_MAX}) + 1 < 0).item());
    CHECK(floor_divide(to_gpu({1.0}), 0.1).item() == 9);
    CHECK((to_gpu({-1.0, 5.5}) % 3).to_host() == std::vector<double>{2, 2.5});
}

TEST_CASE("bools stay bools", "[array]") {
    const auto mask = to_gpu({true, false});
    CHECK((mask ^ true).to_host() == bools{false, true});
    CHECK((mask + mask).to_host() == bools{true, false});
    CHECK((~mask).to_host() == bools{false, true});
    CHECK((!to_gpu({0.0, 0.5}) || (mask && 7)).to_host() == bools{true, false});
    CHECK(sum(kiln::ones<bool>(300)).item() == 300);

    auto untidy = kiln::empty<bool>(1);
    kiln::source_module{"__global__ void set(void* to) { *static_cast<char*>(to) = 4; }"}.get_kernel("set")({}, untidy);
    CHECK(kiln::astype<int>(untidy).item() == 1);
    CHECK((untidy == true).item());
}

TEST_CASE("compound assignments write in place", "[array]") {
    auto x = to_gpu({12});
    const auto seen = x.view();
    x += 3, x -= 1, x *= 5, x %= 32, x |= 9, x &= 13, x ^= 1, x <<= 3, x >>= 1;
    CHECK(seen.item() == (((((12 + 3 - 1) * 5 % 32 | 9) & 13) ^ 1) << 3 >> 1));
}

TEST_CASE("casts truncate, wrap and round", "[array]") {
    CHECK(kiln::astype<int>(to_gpu({-1.7F, 2.9F})).to_host() == ints{-1, 2});
    CHECK(kiln::astype<std::uint8_t>(to_gpu({-1, 256})).to_host() == std::vector<std::uint8_t>{255, 0});
    CHECK(kiln::astype<bool>(to_gpu<double>({0, -0.0, 0.25, NAN})).to_host() == bools{false, false, true, true});
    CHECK(kiln::astype<double>(kiln::astype<kiln::half>(to_gpu({2049.0000001, 1e5}))).to_host() ==
          std::vector<double>{2050, INFINITY});
    CHECK(kiln::astype<double>(kiln::astype<kiln::bfloat16>(to_gpu({257.0000001, 257.0}))).to_host() ==
          std::vector<double>{258, 256});
    const auto halves = kiln::full<kiln::half>(1, 60'000);
    CHECK(((halves + halves) / 4).item() == INFINITY);
    CHECK(((kiln::astype<float>(halves) + halves) / 4).item() == 30'000);
}

TEMPLATE_TEST_CASE("floating values beyond an integer type convert as NumPy's do on x86-64", "[array]", float, double) {
    const auto x = to_gpu<TestType>({NAN, INFINITY, -INFINITY, -1.5, 300, 3e9, 0x1.8p63});
    CHECK(kiln::astype<std::uint8_t>(x).to_host() == std::vector<std::uint8_t>{0, 0, 0, 255, 44, 0, 0});
    CHECK(kiln::astype<int>(x).to_host() == ints{INT32_MIN, INT32_MIN, INT32_MIN, -1, 300, INT32_MIN, INT32_MIN});
    CHECK(kiln::astype<std::uint32_t>(x).to_host() ==
          std::vector<std::uint32_t>{0, 0, 0, UINT32_MAX, 300, 3'000'000'000, 0});
    CHECK(kiln::astype<std::int64_t>(x).to_host() ==
          std::vector<std::int64_t>{INT64_MIN, INT64_MIN, INT64_MIN, -1, 300, 3'000'000'000, INT64_MIN});
    CHECK(kiln::astype<std::uint64_t>(x).to_host() ==
          std::vector<std::uint64_t>{1ULL << 63, 0, 1ULL << 63, UINT64_MAX, 300, 3'000'000'000, 3ULL << 62});
}

TEST_CASE("an integer to a negative integer is an error", "[array]") {
    const auto exponents = to_gpu({3, -1, 2});
    CHECK_ERROR(pow(2, exponents).to_host(), argument_error, "pow of integers", "exponent -1", "floating");
    CHECK_ERROR(sum(pow(exponents, exponents)).item(), argument_error, "exponent -1");
    CHECK_ERROR(pow(to_gpu<std::uint8_t>({2}), to_gpu<std::int8_t>({-2})).item(), argument_error, "exponent -2");
    CHECK(pow(2.0, exponents).to_host() == std::vector<double>{8, 0.5, 4});
    CHECK(pow(2, exponents(kiln::slice{.step = 2})).to_host() == ints{8, 4});

    const auto by_powers = [](const auto& a, const auto& b) { return pow(2, a) > pow(2, b); };
    CHECK(sort(exponents + 1, by_powers).to_host() == ints{4, 3, 0});
    CHECK_ERROR(sort(exponents, by_powers).to_host(), argument_error, "exponent -1");

    // The lanes past the end of an array hold zeros, which are no exponents.
    CHECK(sum(pow(2, kiln::ones<int>(5001) - 1)).item() == 5001);
}

TEST_CASE("maximum and minimum keep NaN", "[array]") {
    const auto a = to_gpu<float>({1, NAN, 3});
    const auto b = to_gpu<float>({2, 2, NAN});
    CHECK(test::worst_error(maximum(a, b).to_host(), std::vector<float>{2, NAN, NAN}) == 0);
    CHECK(test::worst_error(minimum(a, b).to_host(), std::vector<float>{1, NAN, NAN}) == 0);
    CHECK(where(isnan(a), -1, where(isfinite(b) && !isinf(b), a, 0)).to_host() == std::vector<float>{1, -1, 0});
}
