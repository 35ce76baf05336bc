#include "algorithm/samples.hpp"

#include <kiln/interop/npy.hpp>

#include <algorithm>
#include <cmath>
#include <complex>

using ints = std::vector<int>;
using longs = std::vector<std::int64_t>;
using kiln::to_gpu, kiln::shape, kiln::slice, kiln::axis, kiln::side, kiln::argument_error, kiln::shape_error;

namespace {

/// What numpy/make_statistics.py saved. A file of another type is an error, so this checks NumPy's types too.
template <class T>
kiln::gpu_array<T> saved(const std::string& name) {
    return kiln::load_npy<T>((test::program_folder() / "numpy/statistics" / (name + ".npy")).string());
}

template <class T>
void check_against(const kiln::gpu_array<T>& result, const std::string& name, double tolerance = 0) {
    CAPTURE(name);
    const auto expected = saved<T>(name);
    CHECK(result.shape() == expected.shape());
    CHECK(test::worst_error(result.to_host(), expected.to_host()) <= tolerance);
}

template <class Count, class Edge>
void check_against(const kiln::histogram_result<Count, Edge>& result, const std::string& name, double tolerance = 0) {
    check_against(result.counts, name + "_counts", tolerance);
    check_against(result.edges, name + "_edges");
}

template <class T>
void check_edge_values(const std::string& type) {
    const std::tuple<int, double, double> ranges[] = {
        {256, 0.5, 1.5}, {7, -0.1, 0.3}, {1000, 1000, 1001}, {10'000, -3, 3}, {3, 2, 2}};
    int number = 0;
    for (const auto& [bins, low, high] : ranges) {
        const std::string name = type + "_" + std::to_string(number++);
        check_against(histogram(saved<T>(name + "_values"), bins, {low, high}), name);
    }
}

}  // namespace

TEST_CASE("a histogram puts values on and beside every edge where NumPy does", "[algorithm]") {
    check_edge_values<float>("float");
    check_edge_values<double>("double");
}

TEST_CASE("histograms have NumPy's ranges, edges, weights and types", "[algorithm]") {
    const auto cube = saved<float>("cube");
    const auto whole = saved<std::int8_t>("whole");
    check_against(histogram(cube.transpose()), "own_range");
    check_against(histogram(whole, 13), "integers");
    check_against(histogram(whole, 5, {0, 50}, astype<double>(cube)), "weighted", 1e-14);
    check_against(histogram(cube, to_gpu({-2, -1, 0, 0, 1}), astype<std::int64_t>(whole)), "uneven");
    CHECK(histogram(astype<kiln::half>(kiln::index_range(9)), 2).counts.to_host() == longs{4, 5});
    const auto [counts, edges] = histogram(kiln::empty(0), 2);
    CHECK((counts.to_host() == longs{0, 0} && edges.to_host() == std::vector{0.0, 0.5, 1.0}));

    CHECK_ERROR(histogram(cube, 0), argument_error, "0 bins");
    CHECK_ERROR(histogram(cube, 4, {1, 0}), argument_error, "from 1 to 0");
    CHECK_ERROR(histogram(cube, 4, {0, INFINITY}), argument_error, "to inf");
    CHECK_ERROR(histogram(cube, 4, {}, cube(0)), shape_error, "weights", "(5, 6)");
    CHECK_ERROR(histogram(log(cube)).counts.to_host(), argument_error, "not finite");
    CHECK_ERROR(histogram(cube, 2, {-1e39, 0}).counts.to_host(), argument_error, "not finite");
    CHECK_ERROR(histogram(to_gpu({1e8F, 1e8F})).counts.to_host(), argument_error, "too narrow");
    CHECK_ERROR(histogram(cube, to_gpu({0.0F, 2.0F, 1.0F})).counts.to_host(), argument_error, "do not ascend");
}

TEST_CASE("histogram and bincount agree with counting on the host", "[algorithm]") {
    test::for_samples<int>(test::lengths_around({32, 512, 2048, 8192}), [](const ints& values) {
        const int bins = values.size() % 2 == 0 ? 100 : 9000;  // in shared memory, or not
        longs counts(static_cast<std::size_t>(bins));
        std::vector<double> sums(counts.size());
        for (const int value : values) {
            ++counts[static_cast<std::size_t>(std::abs(value) % bins)];
            sums[static_cast<std::size_t>(std::abs(value) % bins)] += value;
        }
        const auto x = to_gpu(values);
        const auto bin = abs(x) % bins;
        REQUIRE((histogram(astype<float>(bin) + 0.5, bins, {0, bins}).counts.to_host() == counts));
        REQUIRE((bincount(bin, x, {.length = bins}).to_host() == sums));
        while (!counts.empty() && counts.back() == 0) counts.pop_back();
        REQUIRE((bincount(bin).to_host() == counts));
    });
}

TEST_CASE("bincount refuses a value that has no bin", "[algorithm]") {
    const auto x = to_gpu({1, 4, -3});
    CHECK(bincount(x(slice{0, 1}), {.minlength = 3}).to_host() == longs{0, 1, 0});
    CHECK_ERROR(bincount(x), argument_error, "-3");
    CHECK_ERROR(bincount(x, {.length = 5}).to_host(), argument_error, "-3");
    CHECK_ERROR(bincount(abs(x), {.length = 4}).to_host(), argument_error, "given 4");
    CHECK_ERROR(bincount(x, {.length = -1}), argument_error, "-1 bins");
    CHECK_ERROR(bincount(abs(x), kiln::ones(2)), shape_error, "weights");
    CHECK_ERROR(bincount(x.reshape({1, 3})), shape_error, "1-D");
}

TEST_CASE("searchsorted agrees with the standard library", "[algorithm]") {
    test::for_samples<int>(test::lengths_around({2, 32, 1024}), [](ints table) {
        ints sought = table;
        sought.insert(sought.end(), {-1 << 30, -1, 0, 1, 1 << 30});
        std::ranges::sort(table);
        longs left, right;
        for (const int value : sought) {
            const auto equal = std::ranges::equal_range(table, value);
            left.push_back(equal.begin() - table.begin());
            right.push_back(equal.end() - table.begin());
        }
        REQUIRE((searchsorted(to_gpu(table), to_gpu(sought)).to_host() == left));
        REQUIRE((searchsorted(to_gpu(table), to_gpu(sought), side::right).to_host() == right));
    });
}

TEST_CASE("searchsorted has NumPy's order, and compares in the common type", "[algorithm]") {
    const auto table = to_gpu<float>({-0.0F, 0.1F, INFINITY, NAN});
    CHECK(searchsorted(table, table.reshape({2, 2}).transpose(), side::right).to_host() == longs{1, 3, 2, 4});
    CHECK(searchsorted(table, 0.1, side::right).item() == 1);  // the float is above the double
    CHECK(searchsorted(astype<kiln::half>(kiln::index_range(9)), 2.5).item() == 3);
    CHECK(searchsorted(to_gpu<std::complex<float>>({{1, 0}, {1, 2}, {3, 0}}), std::complex{1.0, 1.0}).item() == 1);
    CHECK_ERROR(searchsorted(table.reshape({2, 2}), 1), shape_error, "1-D");
}

TEST_CASE("interp agrees with NumPy", "[algorithm]") {
    const auto x = saved<double>("x"), fp = saved<double>("fp");
    const auto xp = saved<float>("xp");
    constexpr double fused_rounding = 1e-15;
    check_against(interp(x, xp, fp), "interp", fused_rounding);
    check_against(interp(x, xp, fp, {.left = -9, .right = 9}), "interp_with_ends", fused_rounding);
    check_against(interp(x, xp(slice{0, 1}), fp(slice{0, 1}), {.left = -9}), "interp_of_one_point");
    CHECK(interp(2.5, kiln::index_range(4), kiln::index_range(4) * 10).item() == 25);
    CHECK(interp(x(slice{0, 0}), xp, fp).shape() == shape{0});
    CHECK_ERROR(interp(x, xp, x), shape_error, "(8,)", "(131,)");
    CHECK_ERROR(interp(x, xp(slice{0, 0}), fp(slice{0, 0})), shape_error, "at least one point");
}

TEST_CASE("interp agrees with the standard library", "[algorithm]") {
    test::for_samples<int>(test::lengths_around({32, 1024}), [](const ints& values) {
        if (values.empty()) return;
        // The points lie four apart, so every result is exact. The last three are beyond them.
        const std::size_t last = values.size() - 1;
        const auto found =
            interp(kiln::index_range(4 * values.size()), 4 * kiln::index_range(values.size()), to_gpu(values));
        REQUIRE((found.to_host() == test::table(found.size(), [&](std::size_t i) {
                     return std::lerp(values[i / 4], values[std::min(i / 4 + 1, last)], static_cast<double>(i % 4) / 4);
                 })));
    });
}

TEST_CASE("medians and quantiles agree with NumPy", "[algorithm]") {
    const auto cube = saved<float>("cube");
    const auto whole = saved<std::int8_t>("whole");
    const auto holed = where(whole == whole(1, 2, 3), NAN, cube);
    check_against(median(cube), "median");
    check_against(median(whole, axis(1), kiln::keepdims), "median_of_integers");
    check_against(median(holed, axis(-1)), "median_with_nan");
    check_against(quantile(cube, 0.3, axis(0, 2)), "quantile", 0x1p-23);
    check_against(quantile(holed, {0, 0.26, 0.5, 0.99, 1}, axis(0)), "quantiles", 1e-15);
    CHECK(quantile(cube, 0).item() == min(cube).item());
    CHECK(std::isnan(median(kiln::empty(0)).item()));
    CHECK(median(kiln::empty({0, 3}), axis(1)).shape() == shape{0});
    CHECK_ERROR(quantile(cube, 1.5), argument_error, "1.5");
}

TEST_CASE("the median and quantiles agree with the standard library", "[algorithm]") {
    test::for_samples<int>(test::lengths_around({32, 2304}), [](ints values) {
        if (values.empty()) return;
        const double found = median(to_gpu(values)).item();
        const double quartile = quantile(to_gpu(values), 0.25).item();
        std::ranges::sort(values);
        const std::size_t last = values.size() - 1;
        REQUIRE(found == (values[last / 2] + values[(last + 1) / 2]) / 2.0);
        REQUIRE(quartile == std::lerp(values[last / 4], values[(last + 3) / 4], static_cast<double>(last % 4) / 4));
    });
}

TEST_CASE("counting and searching reach past 2^32 elements", "[algorithm][huge]") {
    test::require_hardware();
    constexpr std::int64_t size = (1LL << 32) + 3;
    const kiln::gpu_array steps = astype<std::uint8_t>(kiln::index_range(size) >= size - 2);
    CHECK(bincount(steps).to_host() == longs{size - 2, 2});
    CHECK(histogram(steps, 2).counts.to_host() == longs{size - 2, 2});
    CHECK(searchsorted(steps, 1).item() == size - 2);
    CHECK(interp(0.5, steps, kiln::index_range(size)).item() == size - 2.5);
    CHECK(median(1 - steps).item() == 1);
    CHECK(quantile(steps, {0.5, 1}).to_host() == std::vector{0.0, 1.0});
}
