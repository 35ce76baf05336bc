#include "support/support.hpp"

#include <algorithm>
#include <bit>
#include <complex>
#include <random>

using ints = std::vector<int>;
using longs = std::vector<std::int64_t>;
using kiln::to_gpu, kiln::axis;

TEMPLATE_TEST_CASE("sort and argsort agree with a stable sort on the host", "[algorithm]", std::int8_t, std::uint32_t,
                   std::int64_t, kiln::half, float, double) {
    std::mt19937_64 random{3};
    for (const std::size_t length : {0U, 1U, 33U, 4096U, 4097U, test::is_simulated() ? 9000U : 3'000'000U}) {
        const std::uint64_t variety = length % 2 == 0 ? 50'000 : 5;
        const bool descending = length % 3 == 0;
        CAPTURE(length);
        const auto values = test::table(length, [&](int) {
            return static_cast<TestType>(static_cast<std::int64_t>(random() % variety - variety / 2));
        });
        auto order = test::table(length, [](int i) { return std::int64_t{i}; });
        const auto value_at = [&](std::int64_t i) { return values[static_cast<std::size_t>(i)]; };
        std::ranges::sort(order, [&](std::int64_t a, std::int64_t b) {
            if (value_at(a) == value_at(b)) return a < b;
            return descending ? value_at(b) < value_at(a) : value_at(a) < value_at(b);
        });
        const auto x = to_gpu(values);
        REQUIRE((argsort(x, {.descending = descending}).to_host() == order));
        REQUIRE((sort(x, {.descending = descending}).to_host() ==
                 test::table(length, [&](int i) { return value_at(order[static_cast<std::size_t>(i)]); })));
    }
}

TEST_CASE("NaN sorts last, and the two zeros keep their order", "[algorithm]") {
    CHECK(test::worst_error(sort(to_gpu<float>({2, NAN, -INFINITY, -NAN, INFINITY, 1})).to_host(),
                            std::vector<float>{-INFINITY, 1, 2, INFINITY, NAN, NAN}) == 0);
    CHECK(argsort(to_gpu({0.0, -0.0, 0.0})).to_host() == longs{0, 1, 2});
    CHECK(signbit(sort(to_gpu({0.0, -0.0, -1e-320}))).to_host() == std::vector<bool>{true, false, true});
    CHECK(argsort(to_gpu<std::complex<float>>({{NAN, 0}, {1, NAN}, {2, 1}, {2, -1}, {NAN, NAN}, {-1, 5}})).to_host() ==
          longs{5, 3, 2, 1, 0, 4});
}

TEST_CASE("sorts go along any axis, of any input, in its context", "[algorithm]") {
    const auto a = to_gpu({3, 1, 2, 0, 5, 2}, {2, 3}).to(kiln::context::create());
    CHECK(sort(a).to_host() == ints{1, 2, 3, 0, 2, 5});
    CHECK(sort(-a, axis(0)).to_host() == ints{-3, -5, -2, 0, -1, -2});
    CHECK(argsort(a, axis(0), {.descending = true}).to_host() == longs{0, 1, 0, 1, 0, 1});
    CHECK(sort(ravel(a.transpose()) > 1).to_host() == std::vector<bool>{false, false, true, true, true, true});
    CHECK(all(sort(-kiln::index_range({300, 2})) == flip(-kiln::index_range({300, 2}), axis(1))).item());
    CHECK(sort(kiln::empty({0, 3})).shape() == kiln::shape{0, 3});
    CHECK(argsort(kiln::empty({3, 0})).shape() == kiln::shape{3, 0});
    CHECK_ERROR(sort(a(0, 0)), kiln::shape_error, "axis -1");
}

TEST_CASE("a sort reaches past 2^32 elements", "[algorithm][huge]") {
    test::require_hardware();
    auto bytes = kiln::ones<std::uint8_t>((1LL << 32) + 2);
    bytes(0) = 2;
    bytes(-1) = 0;
    const auto sorted = sort(bytes);
    CHECK((sorted(0).item() == 0 && sorted(-1).item() == 2));
    CHECK(count_nonzero(sorted == 1).item() == 1LL << 32);
}
