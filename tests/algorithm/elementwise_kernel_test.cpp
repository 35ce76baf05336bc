#include "support/support.hpp"

using floats = std::vector<float>;
using kiln::argument_error, kiln::elementwise_kernel, kiln::slice;

TEST_CASE("an elementwise_kernel refuses an array that it would index past its end", "[algorithm]") {
    const elementwise_kernel twice{"const float* x, float* z", "if (x[i] > 0) z[ i ] = 2 * x[i]"};
    const auto x = kiln::arange<float>(4);
    auto z = kiln::zeros<float>(3);
    floats host(3);
    CHECK_ERROR(twice(x, z), argument_error, "z[i] up to i = 3", "3 elements");
    CHECK_ERROR(twice(slice{.step = -1}, x, z), argument_error, "i = 3");
    CHECK_ERROR(twice(x, kiln::out(host)), argument_error, "3 elements");
    CHECK_ERROR(twice(x, kiln::device_memory{12}), argument_error, "3 elements");
    CHECK_ERROR(twice(kiln::in(floats{1, 2}), z), argument_error, "x[i]", "2 elements");
    CHECK(z.to_host() == floats{0, 0, 0});

    twice(slice{0, 3}, x, z);
    CHECK(z.to_host() == floats{0, 2, 4});
    twice(x(slice{2}), z);
    CHECK(z.to_host() == floats{4, 6, 4});
    twice(kiln::in(floats{5, 6, 7}), z);
    CHECK(z.to_host() == floats{10, 12, 14});
}

TEST_CASE("an elementwise_kernel refuses a first array that is not the one it runs over", "[algorithm]") {
    const auto x = kiln::arange<float>(4);
    auto total = kiln::zeros<float>({});
    const elementwise_kernel add_up{"float* total, const float* x", "atomicAdd(total, x[i])"};
    CHECK_ERROR(add_up(total, x), argument_error, "1 elements of total", "x[i], which has 4");
    CHECK_ERROR(add_up(kiln::zeros<float>(1), x), argument_error, "first array");

    const elementwise_kernel copy{"const float* x, float* z", "z[i] = x[i]"};
    CHECK_ERROR(copy(total, kiln::empty<float>(4)), argument_error, "first array");
    CHECK_ERROR(copy(kiln::in(floats(4)), total), argument_error, "first array");
    copy(x(3), total);
    CHECK(total.item() == 3);
}

TEST_CASE("an elementwise_kernel takes a shorter array that it guards or indexes otherwise", "[algorithm]") {
    const auto x = kiln::to_gpu<int>({0, 1, 1, 3});
    auto steps = kiln::zeros<int>(3);
    auto bins = kiln::zeros<int>(2);
    const elementwise_kernel both{"const int* x, int* steps, int* bins",
                                  "atomicAdd(&bins[x[i] % 2], 1);  // not bins[i]\n"
                                  "if (i + 1 < n) steps[i] = x[i + 1] - x[i]"};
    both(x, steps, bins);
    CHECK(steps.to_host() == std::vector{1, 0, 2});
    CHECK(bins.to_host() == std::vector{1, 3});
}
