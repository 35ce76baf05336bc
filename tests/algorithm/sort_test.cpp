#include "algorithm/samples.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>

using ints = std::vector<int>;
using longs = std::vector<std::int64_t>;
using kiln::to_gpu, kiln::axis, kiln::slice, kiln::shape, kiln::argument_error, kiln::shape_error, test::picked,
    test::stable_order;

namespace {

template <class T>
void check_sorts(const std::vector<T>& values) {
    const bool descending = values.size() % 3 == 0;
    const longs order = stable_order(values, descending);
    const auto x = to_gpu(values);
    REQUIRE((argsort(x, {.descending = descending}).to_host() == order));
    REQUIRE((sort(x, {.descending = descending}).to_host() == picked(values, order)));
    if constexpr (std::is_same_v<T, float>) {
        const auto [keys, places] = sort_by_key(x, kiln::index_range(x.shape()), {.descending = descending});
        REQUIRE((keys.to_host() == picked(values, order) && places.to_host() == order));
    }
}

}  // namespace

TEST_CASE("sort, argsort and sort_by_key agree with a stable sort on the host", "[algorithm]") {
    // Around a thread's share, a warp's, the merge sort's tile, and the radix sort's two.
    test::for_samples<float>(test::lengths_around({9, 32, 288, 2304, 4096, 6144}), check_sorts<float>);
}

TEMPLATE_TEST_CASE("every type of real number sorts", "[algorithm]", std::int8_t, std::uint32_t, std::int64_t,
                   kiln::half, double) {
    test::for_samples<TestType>({9001, 2500, 2400, 33, test::is_simulated() ? 100U : 200'003U}, check_sorts<TestType>);
}

TEST_CASE("sort_by_key moves values of any size, and expressions sort as arrays do", "[algorithm]") {
    // The keys vary in none, one, two or three of their bytes.
    const int variety = GENERATE(1, 200, 60'000, 1 << 24);
    for (const std::size_t length : {0U, 100U, 5000U}) {
        CAPTURE(variety, length);
        auto keys = test::sample<int>(length, test::pattern::random);
        const auto given = to_gpu(keys);
        for (int& key : keys) key = std::abs(key) % variety;
        const longs order = stable_order(keys);

        CHECK((sort(abs(given) % variety).to_host() == picked(keys, order)));
        const auto [sorted, places] = sort_by_key(to_gpu(keys), kiln::index_range(length));
        CHECK((sorted.to_host() == picked(keys, order) && places.to_host() == order));
        const auto maps = test::affine_maps(length);
        CHECK((sort_by_key(abs(given) % variety, to_gpu(maps)).values.to_host() == picked(maps, order)));
    }
    CHECK_ERROR(sort_by_key(kiln::ones(3), kiln::ones(4)), shape_error, "(3,)", "(4,)");
}

TEST_CASE("a sort takes the user's comparison, and is stable", "[algorithm]") {
    test::for_samples<int>(test::lengths_around({2304, 4608, 11'520}), [](const ints& values) {
        const int modulus = 50 + static_cast<int>(values.size() % 7);
        const auto remainders =
            test::table(values.size(), [&](int i) { return std::abs(values[static_cast<std::size_t>(i)]) % modulus; });
        const auto by_remainder = [modulus](auto a, auto b) { return abs(a) % modulus > abs(b) % modulus; };
        const longs order = stable_order(remainders, true);
        REQUIRE((argsort(to_gpu(values), by_remainder).to_host() == order));
        REQUIRE((sort(to_gpu(values), by_remainder).to_host() == picked(values, order)));
    });
}

TEMPLATE_TEST_CASE("structs sort by a device function", "[algorithm]", (std::array<int, 3>), (std::array<int, 50>)) {
    const std::string source = "struct row { int cells[" + std::to_string(std::tuple_size_v<TestType>) +
                               "]; };\n__device__ bool less(row a, row b) { return a.cells[1] < b.cells[1]; }";
    const kiln::device_function<bool(TestType, TestType)> less{"less", source};
    const ints keys = test::sample<int>(2500, test::pattern::few_valued);
    const auto rows =
        test::table(keys.size(), [&](int i) { return TestType{i, keys[static_cast<std::size_t>(i)], -i}; });
    CHECK((sort(to_gpu(rows), less).to_host() == picked(rows, stable_order(keys))));
}

TEST_CASE("a comparison that is no order is an error at the next host read", "[algorithm]") {
    const auto x = to_gpu(test::sample<int>(10'000, test::pattern::random));
    const auto places = argsort(x, [](auto a, auto b) { return (a ^ (b * 7)) % 3 == 0; });
    CHECK_ERROR(places.to_host(), kiln::argument_error, "no strict weak order");
}

TEST_CASE("each line sorts by itself", "[algorithm]") {
    std::vector<shape> shapes{{300, 1}, {300, 7}, {70, 40}, {5, 600}, {3, 5000}};
    if (!test::is_simulated()) shapes.emplace_back(20'000, 30);
    for (const shape& extents : shapes) {
        CAPTURE(extents);
        const auto length = static_cast<std::size_t>(extents[1]);
        const auto values =
            test::sample<std::int16_t>(length * static_cast<std::size_t>(extents[0]), test::pattern::random);
        longs order;
        for (std::size_t first = 0; first < values.size(); first += length)
            std::ranges::copy(stable_order(values, false, first, first + length), std::back_inserter(order));
        const auto x = to_gpu(values, extents);
        CHECK((sort(x).to_host() == picked(values, order)));
        const auto [keys, places] = sort_by_key(x.transpose(), kiln::index_range(extents).transpose(), axis(0));
        CHECK((keys.transpose().to_host() == picked(values, order) && places.transpose().to_host() == order));
    }
}

TEST_CASE("long lines sort, on any data, within one more copy and a tenth", "[algorithm][hardware]") {
    test::require_hardware();
    // Each row is a permutation of its own range, so its sorted order is known.
    constexpr std::int64_t length = 1 << 24;
    const auto column = kiln::index_range({3, length}, axis(1));
    const auto start = (kiln::index_range({3, length}, axis(0)) - 2) * length;
    const kiln::gpu_array keys = astype<int>(column * 12'345'679 % length + start);
    CHECK(all(sort(keys) == column + start).item());
    CHECK(all(take_along_axis(keys, argsort(keys, std::less{})) == column + start).item());
    CHECK(all(top_k(keys, 5000).values == flip(column + start, axis(1))(slice{}, slice{0, 5000})).item());

    const kiln::memory_pool pool;
    pool.reset_peaks();
    const std::size_t before = pool.statistics().used;
    (void)sort(-ravel(keys));
    CHECK(pool.statistics().peak_used - before <= keys.size() * sizeof(int) * 21 / 10);
}

TEST_CASE("top_k is the start of a stable sort", "[algorithm]") {
    auto lengths = test::lengths_around({32, 2304});
    lengths.insert(lengths.end(), {5000, 8191, 20'011, 40'000});
    test::for_samples<float>(lengths, [](const std::vector<float>& values) {
        const auto x = to_gpu(values);
        const bool largest = values.size() % 3 != 0;
        const longs whole = stable_order(values, largest);
        for (const std::size_t wanted : {0U, 1U, 37U, 100'000U}) {
            const std::size_t k = std::min(wanted, values.size());
            CAPTURE(k);
            const longs order(whole.begin(), whole.begin() + static_cast<std::ptrdiff_t>(k));
            const auto [found, places] = top_k(x, k, {.largest = largest});
            REQUIRE((places.to_host() == order && found.to_host() == picked(values, order)));
        }
    });
}

TEST_CASE("top_k ranks NaN highest, goes along an axis, and checks k", "[algorithm]") {
    auto x = kiln::arange<double>(6000);
    x(17) = -NAN;
    x(5999) = -INFINITY;
    CHECK(top_k(x, 2).indices.to_host() == longs{17, 5998});
    CHECK(top_k(x, 2, {.largest = false}).indices.to_host() == longs{5999, 0});
    const auto [values, indices] = top_k(astype<std::int16_t>(-abs(kiln::index_range({3000, 2}) - 1001)), 2, axis(0));
    CHECK((values.shape() == shape{2, 2} && values.to_host() == std::vector<std::int16_t>{-1, 0, -1, -2}));
    CHECK(indices.to_host() == longs{500, 500, 501, 499});
    CHECK(all(top_k(kiln::index_range({100, 50}) * 7 % 50, 2).indices == to_gpu({7, 14})).item());
    CHECK(top_k(kiln::empty({0, 5}), 2).values.shape() == shape{0, 2});
    CHECK_ERROR(top_k(x, 6001), argument_error, "6001", "6000");
    CHECK_ERROR(top_k(x, -1), argument_error, "-1");
}

TEST_CASE("NaN sorts last, and the two zeros keep their order", "[algorithm]") {
    CHECK(test::worst_error(sort(to_gpu<float>({2, NAN, -INFINITY, -NAN, INFINITY, 1})).to_host(),
                            std::vector<float>{-INFINITY, 1, 2, INFINITY, NAN, NAN}) == 0);
    CHECK(argsort(to_gpu({0.0, -0.0, 0.0})).to_host() == longs{0, 1, 2});
    // Long enough for the radix sort.
    const auto edges = tile(to_gpu<float>({-NAN, 0.0F, INFINITY, -0.0F, NAN, -1e-45F}), 500);
    CHECK(argsort(edges)(slice{498, 503}).to_host() == longs{2993, 2999, 1, 3, 7});
    CHECK(argsort(edges)(slice{1999, 2003}).to_host() == longs{2996, 0, 4, 6});
    CHECK(count_nonzero(signbit(sort(edges))).item() == 1500);
    const kiln::gpu_array bytes = astype<std::uint8_t>(2 - kiln::index_range(3000) % 2);
    CHECK(all(argsort(kiln::view_as<bool>(bytes)) == kiln::index_range(3000)).item());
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

TEST_CASE("argsort reaches past 2^32 elements", "[algorithm][huge]") {
    test::require_hardware();
    constexpr std::int64_t size = (1LL << 32) + 5;
    const auto key_at = [](const auto& position) { return astype<std::uint8_t>(position * 101 % 251); };
    const auto order = argsort(eval(key_at(kiln::index_range(size))));
    CHECK(min(order).item() == 0);
    CHECK(max(order).item() == size - 1);
    const auto earlier = order(slice{.stop = -1}), later = order(slice{.start = 1});
    CHECK(all(key_at(earlier) < key_at(later) || (key_at(earlier) == key_at(later) && earlier < later)).item());
}

TEST_CASE("sorts reach past 2^32 elements", "[algorithm][huge]") {
    test::require_hardware();
    constexpr std::int64_t size = (1LL << 32) + 5;
    auto keys = kiln::eval(astype<std::uint16_t>(kiln::index_range(size) * 40'503 % 65'521 + 1));
    keys(-1) = 0;
    keys(-2) = 65'535;
    const auto check = [&](const kiln::gpu_array<std::uint16_t>& sorted) {
        CHECK(all(sorted(slice{.start = 1}) >= sorted(slice{.stop = -1})).item());
        CHECK(all(bincount(sorted) == bincount(keys)).item());
    };
    check(sort(keys));
    check(sort(keys, std::less{}));
    {
        const auto [sorted, moved] = sort_by_key(keys, astype<std::uint8_t>(keys % 251));
        check(sorted);
        CHECK(all(moved == sorted % 251).item());
    }
    CHECK(top_k(keys, 1).indices.item() == size - 2);
    CHECK(top_k(keys, 1, {.largest = false}).indices.item() == size - 1);
}
