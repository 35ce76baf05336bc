#include "support/support.hpp"

#include <complex>
#include <random>

using ints = std::vector<int>;
using longs = std::vector<std::int64_t>;
using kiln::to_gpu, kiln::shape, kiln::slice, kiln::axis, kiln::argument_error;

namespace {

/// The map `x * scale + shift`. Composing two is associative and not commutative.
struct affine {
    std::uint32_t scale, shift, depth;
    friend bool operator==(const affine&, const affine&) = default;
};

affine then(affine f, affine g) { return {f.scale * g.scale, f.shift * g.scale + g.shift, f.depth + g.depth}; }

const kiln::device_function<affine(affine, affine)> device_then{"then", R"(
    struct affine { unsigned scale, shift, depth; };
    __device__ affine then(affine f, affine g) { return {f.scale * g.scale, f.shift * g.scale + g.shift, f.depth + g.depth}; }
)"};

/// Around every chunk, warp and tile, and more tiles than one look-back reads.
std::vector<std::size_t> lengths() {
    std::vector<std::size_t> all{0, 140'001};
    for (std::size_t power = 2; power <= (test::is_simulated() ? 1U << 13 : 1U << 24); power *= 2)
        all.insert(all.end(), {power - 1, power, power + 1});
    return all;
}

}  // namespace

TEST_CASE("both prefix sums and the total agree with the standard library", "[algorithm]") {
    std::mt19937 random{1};
    for (const std::size_t length : lengths()) {
        CAPTURE(length);
        const auto values = test::table(length, [&](int) { return static_cast<std::uint32_t>(random()); });
        const auto x = to_gpu(values);
        auto expected = values;
        std::inclusive_scan(values.begin(), values.end(), expected.begin());
        REQUIRE((inclusive_scan(x, std::plus{}).to_host() == expected));
        std::exclusive_scan(values.begin(), values.end(), expected.begin(), 7U);
        REQUIRE((exclusive_scan(x, 7, std::plus{}).to_host() == expected));
        REQUIRE(reduce(x, 7, std::plus{}).item() == std::reduce(values.begin(), values.end(), 7U));
    }
}

TEST_CASE("an operator that is not commutative sees its operands in order", "[algorithm]") {
    std::mt19937 random{2};
    const auto length = GENERATE(as<std::size_t>{}, 0, 1, 33, 1024, 1025, 40'000);
    const auto maps = test::table(length, [&](int) {
        return affine{static_cast<std::uint32_t>(random()) | 1, static_cast<std::uint32_t>(random()), 1};
    });
    const auto x = to_gpu(maps);
    const affine start{3, 4, 0};
    auto expected = maps;
    std::partial_sum(maps.rbegin(), maps.rend(), expected.begin(), then);
    CHECK((inclusive_scan(flip(x), device_then).to_host() == expected));
    std::exclusive_scan(maps.begin(), maps.end(), expected.begin(), start, then);
    CHECK((exclusive_scan(x, start, device_then).to_host() == expected));
    CHECK(reduce(x, start, device_then).item() == std::accumulate(maps.begin(), maps.end(), start, then));
}

TEST_CASE("cumsum and cumprod have NumPy's types, flat or along an axis", "[algorithm]") {
    const auto a = to_gpu<std::int8_t>({100, 2, 3, 100, 5, 6}, {2, 3});
    CHECK(cumsum(a).to_host() == longs{100, 102, 105, 205, 210, 216});
    CHECK(cumsum(a, axis(0)).to_host() == longs{100, 2, 3, 200, 7, 9});
    CHECK(cumprod(a.transpose(), axis(-1)).to_host() == longs{100, 10'000, 2, 10, 3, 18});
    CHECK(cumsum(a(slice{}, slice{1, 2}), axis(1)).to_host() == longs{2, 5});
    CHECK(cumsum(a > max(a, axis(0)) - 1).to_host() == longs{1, 1, 1, 2, 3, 4});
    CHECK(cumprod(kiln::full(2, std::complex{0.0, 1.0}))(1).item() == -1.0);
    CHECK(cumsum(kiln::ones<kiln::half>(5000))(-1).item() == 5000);
    CHECK(cumsum(kiln::ones<int>({3, 5000}), axis(1))(slice{}, -1).to_host() == longs(3, 5000));
    CHECK(cumsum(kiln::empty({0, 3}), axis(1)).shape() == shape{0, 3});
    CHECK_ERROR(cumsum(a, axis(2)), kiln::shape_error, "axis 2");
}

TEST_CASE("a lambda is traced, and what it captures is an argument", "[algorithm]") {
    const auto x = to_gpu({-3.0F, 1.0F, 2.0F});
    CHECK(reduce(abs(x), 0.0F, [](auto a, auto b) { return maximum(a, b); }).item() == 3);
    CHECK(exclusive_scan(x, sum(x * x), std::plus{}).to_host() == std::vector<float>{14, 11, 12});

    const auto capped = [&](int cap) {
        return inclusive_scan(kiln::ones<int>(4), [cap](auto a, auto b) { return minimum(a + b, cap); }).to_host();
    };
    CHECK(capped(2) == ints{1, 2, 2, 2});
    const auto counts = test::growth([&] { CHECK(capped(3) == ints{1, 2, 3, 3}); });
    CHECK((counts.compilations + counts.disk_cache_hits == 0 && counts.kernel_launches == 1));

    CHECK_ERROR(reduce(x, 0, [&](auto a, auto b) { return a + b * x(0); }), argument_error, "read no array");
    CHECK_ERROR(reduce(x, 0, [](auto a, auto b) { return a > b ? a : b; }), argument_error, "where(");
    CHECK_ERROR(kiln::reduce(x, x, std::plus{}), kiln::shape_error, "0-d");
}

TEST_CASE("a scan reaches past 2^32 elements", "[algorithm][huge]") {
    test::require_hardware();
    auto bytes = kiln::zeros<std::uint8_t>((1LL << 32) + 1);
    bytes(0) = 1;
    bytes(-1) = 1;
    CHECK(reduce(bytes, 0, std::plus{}).item() == 2);
    bytes.assign(inclusive_scan(bytes, std::plus{}));
    CHECK(all(bytes(slice{.stop = -1}) == 1).item());
    CHECK(bytes(-1).item() == 2);
}
