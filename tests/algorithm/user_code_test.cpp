#include "support/support.hpp"

#include <complex>

using floats = std::vector<float>;
using kiln::to_gpu, kiln::slice, kiln::argument_error, kiln::compile_error;

namespace {

struct bounds {
    float low, high;
};

}  // namespace

TEST_CASE("a device function fuses into an expression", "[algorithm]") {
    // Its names are also those of things in generated kernels.
    const kiln::device_function<float(float, int)> power{"load", R"(
        #include <cstdint>
        constexpr int width = 1;
        __device__ float load(float x, std::int32_t n) { return n == 0 ? width : x * load(x, n - 1); })"};
    const kiln::device_function<std::complex<float>(std::complex<float>)> swapped{
        "swapped", "__device__ float2 swapped(float2 z) { return {z.y, z.x}; }"};
    const auto x = to_gpu({1.0F, 2.0F});
    CHECK(test::growth([&] {
              CHECK((power(x + 1, 3) - power(2, kiln::astype<int>(x))).to_host() == floats{6, 23});
          }).kernel_launches == 1);
    CHECK(imag(swapped(x)).to_host() == floats{1, 2});
}

TEST_CASE("a device function takes parameters of mixed types", "[algorithm]") {
    const kiln::device_function<double(float, int, std::int8_t, bounds, kiln::half, std::complex<double>)> mixed{
        "mixed", R"(
        __device__ double mixed(float a, int b, signed char c, float2 d, float e, double2 f) {
            return a + 10 * b + 100 * c + 1e3 * d.y + 1e4 * e + 1e5 * f.y;
        })"};
    const auto x = to_gpu({1.0F, 2.0F});
    CHECK(mixed(x, 2, -3, to_gpu({bounds{0, 4}}), x + 4, std::complex{0.0, 6.0}).to_host() ==
          std::vector<double>{653'721, 663'722});
}

namespace {

template <std::size_t>
using any_int = int;

/// The sum of each position times `operand(position)`, by one function with so many parameters.
template <std::size_t... Position>
kiln::expression<int> weighed(const auto& operand, std::index_sequence<Position...> /*positions*/) {
    const std::string parameters = ((", int p" + std::to_string(Position)) + ...);
    const std::string terms = ((" + p" + std::to_string(Position) + " * " + std::to_string(Position)) + ...);
    const kiln::device_function<int(any_int<Position>...)> function{
        "weigh", "__device__ int weigh(" + parameters.substr(2) + ") { return 0" + terms + "; }"};
    return function(operand(static_cast<int>(Position))...);
}

}  // namespace

TEST_CASE("a device function takes up to 32 arrays, however they are computed", "[algorithm]") {
    const kiln::gpu_array<int> stored = kiln::arange<int>(64);
    const auto pair_sums = [&](int i) { return stored(kiln::slice{i, i + 1}) + stored(kiln::slice{i + 31, i + 32}); };
    const int expected = 2 * (31 * 32 * 63 / 6) + 31 * (31 * 32 / 2);  // the sum of i * (2 i + 31)
    CHECK(weighed(pair_sums, std::make_index_sequence<32>{}).item() == expected);
    CHECK_ERROR(weighed(pair_sums, std::make_index_sequence<33>{}), kiln::argument_error, "at most 32 arrays", "33");
}

TEST_CASE("calls of one device function with other arguments are other values", "[algorithm]") {
    const auto x = to_gpu({1}), y = to_gpu({100});
    const auto call = [&](int place) {
        return weighed([&](int i) { return kiln::expression<int>{i == place ? y : x}; }, std::make_index_sequence<4>{});
    };
    CHECK((call(2) * 1000 + call(3) - call(2)).item() == 204'000 + 303 - 204);
    CHECK((call(3) * 1000 + call(2) - call(3)).item() == 303'000 + 204 - 303);
}

TEST_CASE("a device function sees only real elements, and keeps its macros to itself", "[algorithm]") {
    const kiln::device_function<int(int)> positive{"positive", R"(
        #define width 640
        __device__ int positive(int n) { if (n <= 0) __trap(); return n + width; })"};
    const auto x = to_gpu({1, 2, 3, 4, 5});
    CHECK(positive(x)(-1).item() == 645);
    CHECK((sum(positive(x)).item() == 3215 && cumsum(positive(x))(-1).item() == 3215));
    CHECK(positive(x).to_host() == std::vector{641, 642, 643, 644, 645});
}

TEST_CASE("a user's names and macros do not reach generated code", "[algorithm]") {
    using function = kiln::device_function<float(float)>;
    const auto x = to_gpu({4.0F, 9.0F});
    const function not_sqrt{"sqrt", R"(
        namespace n { template <class T, int N> __device__ T times(T x) { return N * x; } }
        #pragma pack(1)
        #define sqrt n::times<float, 10>
        #/**/define floor ceil
        #define value 1)"};
    const function twice{"n::times<float, 2>",
                         "namespace n { template <class T, int N> __device__ T times(T x) { return N * x; } }"};
    CHECK((not_sqrt(x) + floor(sqrt(x) + 0.5F) + twice(x)).to_host() == floats{50, 111});
    for (const char* name : {"f(1)+g", "f<1>+g<2>", "f<1", "f<1;>", "f/*", "f\\", "f\r", "n::", "f g", "$0"})
        CHECK_ERROR(function(name, ""), argument_error, "not the name of a function");

    auto z = kiln::zeros<float>(2);
    kiln::elementwise_kernel{"const float* y, float* z", "z[i] = x[i]", "", {.defines = {"x=y"}}}(x, z);
    CHECK(z.to_host() == floats{4, 9});
}

TEST_CASE("a device function must be what it was declared to be", "[algorithm]") {
    using function = kiln::device_function<float(float)>;
    const auto x = kiln::full(1, 4.5F);
    CHECK_ERROR(function("f", "__device__ float f(int x) { return x; }")(x).item(), compile_error, "types of f differ");
    CHECK_ERROR(function("f", "__device__ double f(const float& x) { return x; }")(x).item(), compile_error,
                "types of f differ");
    CHECK_ERROR(function("g", "__device__ float f(float x) { return x; }")(x).item(), compile_error, "g(3): error");
    CHECK_ERROR(function("f", "__device__ float f(float x) { return x;")(x).item(), compile_error, "f(2): error");
    const function generic{"f", "template <class T> __device__ T f(T x) { return 2 * x; }"};
    CHECK(generic(generic(x)).item() == 18);
    CHECK(function("sqrtf", "")(2 * x).item() == 3);
}

TEST_CASE("an elementwise kernel counts in its pointer's units, and has n and continue", "[algorithm]") {
    auto rows = kiln::zeros<float>({4, 4});
    const kiln::elementwise_kernel mark{"float4* p", "if (i == 0) continue; p[i].x = n"};
    mark(rows(slice{0, 3}));
    CHECK(rows(slice{}, 0).to_host() == floats{0, 3, 3, 0});
    kiln::elementwise_kernel{"int n, float* p", "p[i] = n"}(7, rows);
    CHECK(all(rows == 7).item());
}

TEST_CASE("one reduction gives the minimum and the maximum in a struct", "[algorithm]") {
    const char* source = R"(
        struct bounds { float low, high; };
        __device__ bounds around(float x) { return {x, x}; }
        __device__ bounds both(bounds a, bounds b) { return {fminf(a.low, b.low), fmaxf(a.high, b.high)}; })";
    const kiln::device_function<bounds(float)> around{"around", source};
    const kiln::device_function<bounds(bounds, bounds)> both{"both", source};
    const bounds found =
        reduce(around(abs(kiln::arange<float>(-1000, 9000)) - 5), bounds{INFINITY, -INFINITY}, both).item();
    CHECK((found.low == -5 && found.high == 8994));
}

TEST_CASE("an error in a device function points at the user's line", "[algorithm]") {
    const auto x = kiln::ones<float>(1);
    const kiln::device_function<float(float)> broken{"broken", "__device__ float broken(float x) {\n    return y;\n}"};
    CHECK_ERROR(broken(x).item(), compile_error, "broken(2): error");
    const kiln::device_function<float(float, float)> add{
        "add", "\n\n__device__ float add(float a, float b) { return a + c; }"};
    CHECK_ERROR(inclusive_scan(x, add), compile_error, "add(3): error");
    const kiln::device_function<bounds(float)> narrow{"narrow", "__device__ char2 narrow(float) { return {}; }"};
    CHECK_ERROR(narrow(x).item(), compile_error, "different sizes");
    CHECK_ERROR((kiln::device_function<float(float)>{"", ""}), argument_error, "name");
}

TEST_CASE("an elementwise kernel runs its statement for each position, or for a slice", "[algorithm]") {
    const kiln::elementwise_kernel combine{"float a, const float* x, float b, const float* y, float* z",
                                           "z[i] = twice(a) * x[i] + b * y[i]",
                                           "__device__ float twice(float x) { return 2 * x; }"};
    const auto x = kiln::arange<float>(1000);
    const auto y = kiln::ones<float>(1000);
    auto z = kiln::empty_like(x);
    combine(2.5, x, 6, y, z);
    CHECK(z.to_host() == test::table(1000, [](int i) { return 5.0F * static_cast<float>(i) + 6; }));

    for (const slice& range : {slice{5, 900}, slice{-10}, slice{990, 3, -7}, slice{4, 4}}) {
        auto expected = kiln::zeros_like(z);
        expected(range) = x(range) + 1;
        z = 0;
        combine(range, 0.5, x, 1, y, z);
        CHECK(z.to_host() == expected.to_host());
    }
    CHECK_ERROR(combine(1, x, 1, y), argument_error, "takes 5", "given 4");
    CHECK_ERROR(combine(1, x, 1, y, kiln::empty(1000)), argument_error, "argument 5", "double");
    CHECK_ERROR((kiln::elementwise_kernel{"float* z", "z[i] = 1;\nz[i] = nothing"}), compile_error,
                "statement(2): error");
}
