#include "support/support.hpp"

#include <kiln/math/fft.hpp>

#include <span>
#include <string_view>

using kiln::argument_error, kiln::axis, kiln::shape, kiln::shape_error, kiln::slice, kiln::to_gpu;
using ints = std::vector<int>;

TEMPLATE_TEST_CASE("a negated unsigned number is refused wherever it stands", "[array]", unsigned, std::size_t) {
    const TestType k = GENERATE(1U, 2U, 100'000'000U);
    const auto a = kiln::index_range({6, 6});
    const char* const advice = "-std::int64_t(k)";

    CHECK_ERROR(a(-k), argument_error, advice);
    CHECK_ERROR(a(slice{k, -k}), argument_error, advice);
    CHECK_ERROR(a(slice{-k}), argument_error, advice);
    CHECK_ERROR(a(slice{-k / 2}), argument_error, advice);
    CHECK_ERROR(a(slice{.step = -k}), argument_error, advice);
    CHECK_ERROR(kiln::eye(3, 3, -k), argument_error, advice);
    CHECK_ERROR(diagonal(a, -k), argument_error, advice);
    CHECK_ERROR(roll(a, -k), argument_error, advice);
    CHECK_ERROR(roll(a, -k / 2, axis(0)), argument_error, advice);
    CHECK_ERROR(roll(a, std::vector<TestType>{1, -k}, axis(0, 1)), argument_error, advice);
    CHECK_ERROR(pad(a, {1, -k}), argument_error, advice);
    CHECK_ERROR(diff(a, -k), argument_error, advice);
    CHECK_ERROR(repeat(a, -k), argument_error, advice);
    CHECK_ERROR(kiln::arange(-k, k), argument_error, advice);
    CHECK_ERROR(kiln::arange(-k, k, 0.5), argument_error, advice);
    CHECK_ERROR(kiln::arange(k, -k, -1), argument_error, advice);
    CHECK_ERROR(kiln::linspace(-k, k), argument_error, advice);
    CHECK_ERROR(kiln::linspace(k, -k), argument_error, advice);
    CHECK_ERROR(kiln::device_memory(-k), argument_error, advice);
    CHECK_ERROR(kiln::pinned_memory(-k), argument_error, advice);
    CHECK_ERROR(ldexp(a * 0.5, -k), argument_error, advice);
    CHECK_ERROR(kiln::arange(k, 0, -k), argument_error, advice);
    CHECK_ERROR(kiln::random_generator{1}.skip(-static_cast<unsigned>(k)), argument_error, advice);
    CHECK_ERROR(histogram(a, -k), argument_error, advice);
    CHECK_ERROR(bincount(a(0), {.minlength = -k}), argument_error, advice);
    CHECK_ERROR(kiln::fftfreq(-k), argument_error, advice);

    CHECK_ERROR(axis(-k), shape_error, advice);
    CHECK_ERROR(a.shape()[-k], shape_error, advice);
    CHECK_ERROR(kiln::zeros<bool>(-k), shape_error, advice);
    CHECK_ERROR(kiln::eye(-k), shape_error, advice);
    CHECK_ERROR(kiln::linspace(0, 1, -k), shape_error, advice);
    CHECK_ERROR(tile(a(0, 0), -k), shape_error, advice);
    CHECK_ERROR((kiln::host_view{&k, {2}, {-k}}), shape_error, advice);
}

TEST_CASE("large unsigned numbers that fit their array are taken as they are", "[array]") {
    constexpr unsigned count = 4'000'000'000;
    CHECK(kiln::index_range(count)(slice{count - 2, count}).to_host() ==
          std::vector<std::int64_t>{3'999'999'998, 3'999'999'999});
    CHECK(kiln::index_range(3)(slice{1U, std::size_t{1} << 40}).size() == 2);
    CHECK(kiln::arange<std::uint64_t>(UINT64_MAX - 2, UINT64_MAX).size() == 2);
    CHECK(kiln::arange<std::uint64_t>(UINT64_MAX, UINT64_MAX).size() == 0);
    CHECK(kiln::linspace(0U, UINT32_MAX, 2).to_host() == std::vector<double>{0, UINT32_MAX});

    constexpr std::int64_t far_back = -3'000'000'001;
    CHECK(roll(to_gpu({1, 2, 3}), far_back).to_host() == ints{2, 3, 1});
}

TEST_CASE("braces nest as NumPy's lists do", "[array]") {
    const auto one = to_gpu({{7}});
    CHECK(one.shape() == shape{1, 1});
    CHECK(pad(one, {{1}, {2}}).shape() == shape{3, 5});
    CHECK(pad(one, {1, 2}).shape() == shape{4, 4});
    CHECK(pad(one, {{1, 2}}).shape() == shape{4, 4});
    CHECK(pad(one, {{2}}).shape() == shape{5, 5});
    CHECK(pad(one, {2}).shape() == shape{5, 5});
    CHECK_ERROR(pad(one, {{1, 2, 3}}), argument_error, "3 widths");
    CHECK_ERROR(pad(one, {{}, {1}}), argument_error, "0 widths");

    CHECK(to_gpu<int>({{1}, {2}}).shape() == shape{2, 1});
    CHECK(to_gpu({{1, 2, 3}, {4, 5, 6}})(1).to_host() == ints{4, 5, 6});
    CHECK(to_gpu({{true}, {false}}).to_host() == std::vector{true, false});
    CHECK(to_gpu<int>({}).shape() == shape{0});
    CHECK(to_gpu<std::complex<double>>({{1, 2}, {3, 4}}).shape() == shape{2});
    CHECK_ERROR(to_gpu({{1, 2}, {3}}), shape_error, "2 and 1");
}

TEST_CASE("a string literal's zero does not become an element unasked", "[array]") {
    CHECK_ERROR(to_gpu("ACGT"), argument_error, "std::string_view");
    CHECK_ERROR(to_gpu(u8"ACGT", {-1, 1}), argument_error, "std::string_view");
    CHECK_ERROR((kiln::host_view{"ACGT", -1}), argument_error, "std::string_view");
    CHECK(to_gpu(std::string_view{"ACGT"}).size() == 4);
    CHECK(to_gpu(std::span{"ACGT"}).size() == 5);

    const char letters[] = {'A', 'C'};
    char buffer[3] = {};
    CHECK(to_gpu(letters).size() == 2);
    CHECK(to_gpu(buffer).size() == 3);
}
