#include "support/support.hpp"

// An expression has one value: each operation rounds to its own type, whatever it is fused with.

namespace {

using kiln::bfloat16;
using kiln::half;

/// Values that use every digit of `T`, in an array that the compiler cannot know to equal another.
template <class T>
kiln::gpu_array<T> ragged(double first = 0.5) {
    return kiln::to_gpu(test::table(200, [=](int i) { return static_cast<T>(first + std::sqrt(i + 0.3) / 7); }));
}

template <class A>
std::int64_t nonzeros(const A& values) {
    const auto host = kiln::eval(values).to_host();
    return std::ranges::count_if(host, [](const auto& each) { return each != decltype(+each){0}; });
}

template <class A>
std::vector<float> floats(const A& values) {
    return kiln::eval(kiln::astype<float>(values)).to_host();
}

}  // namespace

TEMPLATE_TEST_CASE("equal products cancel exactly", "[array]", float, double) {
    const auto x = ragged<TestType>();
    const auto y = ragged<TestType>();
    CHECK(nonzeros(sqrt(x * x - y * y)) == 0);
    CHECK(nonzeros(square(x) - pow(y, 2)) == 0);
    CHECK(nonzeros(-(x * 0.1) + y * 0.1) == 0);
    CHECK(sum(abs(x * x - y * y)).item() == 0);
    CHECK(nonzeros(fma(x, x, -(y * y))) > 100);
}

TEST_CASE("the last step of a function is not contracted with what follows", "[array]") {
    // `exp` ends by scaling, which overflows here. As a fused multiply-add, it would not.
    const auto x = kiln::to_gpu({89.0F});
    CHECK((exp(x) - 3e38F).item() == INFINITY);
    CHECK(sum(exp(x) - 3e38F).item() == INFINITY);
}

TEST_CASE("the products inside complex operations are rounded", "[array]") {
    const kiln::gpu_array z = ragged<float>() + std::complex<float>{0, 1} * ragged<float>(0.9);
    const auto w = kiln::eval(z);
    CHECK(nonzeros(imag(z * conj(w))) == 0);
    CHECK(nonzeros(abs(square(z) - w * w)) == 0);
    CHECK(nonzeros(abs(z / 3 - kiln::eval(w / 3)) + abs(sinh(z) - kiln::eval(sinh(w)))) == 0);
    CHECK(nonzeros(abs(z) - kiln::eval(abs(w))) == 0);
}

TEST_CASE("a draw and a user's function have one value beside other operations", "[array]") {
    kiln::random_generator random{1};
    const auto draw = random.normal<float>({200}, 0.3, 1.7);
    CHECK(nonzeros(draw - kiln::eval(draw)) == 0);

    const char* const source = R"(__device__ float times(float a, float b) { return a * b; }
                                  __device__ float minus(float a, float b) { return a - b; })";
    const kiln::device_function<float(float, float)> times{"times", source};
    const kiln::device_function<float(float, float)> minus{"minus", source};
    const auto x = ragged<float>();
    const kiln::gpu_array squares = x * x;
    CHECK(nonzeros(times(x, x) - squares) == 0);
    CHECK(nonzeros(minus(x * x, squares)) == 0);
    CHECK(nonzeros(minus(times(x, x), squares)) == 0);
}

TEST_CASE("approximate contracts within its expression, and not beyond", "[array]") {
    const auto x = ragged<double>();
    const kiln::gpu_array opposite = -(x * x);
    CHECK(nonzeros(approximate(x * x + opposite)) > 100);
    CHECK(nonzeros(approximate(x * x) + opposite) == 0);
}

TEST_CASE("the terms of a sum are rounded, and so are their other uses", "[array]") {
    const auto pair = kiln::to_gpu({0.1F, 0.1F});
    CHECK(dot(pair, kiln::to_gpu({0.3F, -0.3F})).item() == 0);
    CHECK(sum(approximate(pair * kiln::to_gpu({0.3F, -0.3F}))).item() == 0);

    const kiln::gpu_array x = ragged<float>().reshape({10, 20});
    const kiln::gpu_array squares = x * x;
    const auto product = x * x;
    CHECK(nonzeros((product - squares) * sum(product, kiln::axis(1), kiln::keepdims)) == 0);
}

TEMPLATE_TEST_CASE("16-bit floats are rounded after every operation", "[array]", half, bfloat16) {
    const auto x = ragged<TestType>();
    const auto narrow = [](float value) { return static_cast<float>(static_cast<TestType>(value)); };
    auto expected = floats(x);
    for (float& each : expected) {
        const float root = narrow(std::sqrt(narrow(narrow(each * narrow(0.1F)) + each)));
        each = narrow(narrow(root / narrow(each * each)) - each);
    }
    CHECK(floats(sqrt(x * 0.1 + x) / square(x) - x) == expected);
    CHECK(nonzeros(exp(x) != kiln::eval(exp(x))) == 0);
}

TEST_CASE("a half overflows where NumPy's does, and equals its own maximum", "[array]") {
    const auto h = kiln::to_gpu({half{1.0F}, half{300.0F}});
    CHECK_FALSE(all(isfinite(h * h)).item());
    const auto bytes = kiln::to_gpu<std::uint8_t>({2, 200, 7});
    const auto roots = sqrt(bytes);
    CHECK(flatnonzero(roots == max(roots)).to_host() == std::vector<std::int64_t>{1});
}

TEST_CASE("totals of halves, and the products in their dot, are floats", "[array]") {
    CHECK(floats(sum(kiln::ones<half>(3000))) == std::vector{3000.0F});
    const auto a = kiln::to_gpu({half{300.0F}, half{300.0F}, half{2.0F}});
    const auto b = kiln::to_gpu({half{300.0F}, half{-300.0F}, half{2.0F}});
    CHECK(floats(dot(a, b)) == std::vector{4.0F});
}

TEST_CASE("fma of 16-bit floats rounds once", "[array]") {
    // Each product lies halfway between two values, and the addend is too small for a float to notice.
    const auto tiny = kiln::to_gpu({0x1p-24F, -0x1p-24F});
    const auto in_half = kiln::astype<half>(tiny);
    CHECK(floats(fma(3, kiln::full<half>(2, 683), in_half)) == std::vector{2050.0F, 2048.0F});
    const auto in_bfloat16 = kiln::astype<bfloat16>(tiny * 0x1p-70F);
    CHECK(floats(fma(7, kiln::full<bfloat16>(2, 37), in_bfloat16)) == std::vector{260.0F, 258.0F});
}
