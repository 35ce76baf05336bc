#include "support/support.hpp"

#include <complex>

using ints = std::vector<int>;
using longs = std::vector<std::int64_t>;
using floats = std::vector<float>;
using kiln::shape, kiln::slice, kiln::axis, kiln::shape_error, kiln::argument_error;

namespace {

struct particle {
    double position;
    float mass;
    int id;
};

kiln::gpu_array<int> counting(const shape& extents) { return kiln::astype<int>(kiln::index_range(extents)); }

}  // namespace

TEST_CASE("index ranges count, and take no memory", "[array]") {
    CHECK(kiln::index_range({2, 2}).to_host() == longs{0, 1, 2, 3});
    CHECK(kiln::index_range({2, 3}, axis(0)).to_host() == longs{0, 0, 0, 1, 1, 1});
    CHECK(test::growth([] {
              CHECK(kiln::index_range({1LL << 30, 1LL << 30})(-1, 5).item() == (1LL << 60) - (1LL << 30) + 5);
          }).allocations == 1);
    CHECK_ERROR(kiln::index_range({1LL << 32, 1LL << 32}), shape_error, "overflows");
}

TEST_CASE("eye, meshgrid and the _like makers", "[array]") {
    CHECK(kiln::eye<int>(2).to_host() == ints{1, 0, 0, 1});
    CHECK(kiln::eye<int>(2, 3, 1).to_host() == ints{0, 1, 0, 0, 0, 1});
    CHECK(kiln::zeros<std::complex<double>>(1).item() == 0.0);

    const auto x = kiln::to_gpu({1, 2, 3});
    const auto y = kiln::to_gpu({0.5F, 1.5F});
    const auto [across, down] = meshgrid(x, y);
    CHECK(across.to_host() == ints{1, 2, 3, 1, 2, 3});
    CHECK(down.to_host() == floats{0.5, 0.5, 0.5, 1.5, 1.5, 1.5});
    CHECK(std::get<0>(meshgrid(kiln::indexing::ij, x, y, x)).shape() == shape{3, 2, 3});
    CHECK_ERROR(meshgrid(across, y), shape_error, "1-D");

    const auto elsewhere = counting({2, 3}).to(kiln::context::create());
    CHECK(zeros_like(elsewhere.transpose()).shape() == shape{3, 2});
    CHECK(empty_like(elsewhere + 1).context() == elsewhere.context());
    CHECK(kiln::ones_like<float>(x).to_host() == floats{1, 1, 1});
    CHECK(full_like(x, 7).to_host() == ints{7, 7, 7});
}

TEST_CASE("axes are inserted, removed, flipped and permuted without a copy", "[array]") {
    auto a = counting({2, 1, 3});
    CHECK(test::growth([&] {
              CHECK(expand_dims(a, axis(0, -1)).shape() == shape{1, 2, 1, 3, 1});
              CHECK(squeeze(a).shape() == shape{2, 3});
              CHECK(squeeze(a, axis(1)).is_contiguous());
              CHECK(permute_dims(a, {2, 0, 1}).strides() == shape{1, 3, 3});
              CHECK(transpose(a).shape() == shape{3, 1, 2});
              CHECK(transpose(a, {1, 0, 2}).shape() == shape{1, 2, 3});
          }).allocations == 0);
    CHECK(flip(a).to_host() == ints{5, 4, 3, 2, 1, 0});
    CHECK(flip(squeeze(a + 1), axis(1)).to_host() == ints{3, 2, 1, 6, 5, 4});
    CHECK(broadcast_to(a(0, 0) * 2, {2, 3}).to_host() == ints{0, 2, 4, 0, 2, 4});
    flip(a, axis(0))(0) = 9;
    CHECK(a.to_host() == ints{0, 1, 2, 9, 9, 9});
    CHECK_ERROR(squeeze(a, axis(0)), shape_error, "extent 1");
    CHECK_ERROR(expand_dims(a, axis(4)), shape_error, "axis 4");
    CHECK_ERROR(expand_dims(counting(std::vector<int>(16, 1)), axis(0)), shape_error, "16");
    CHECK_ERROR(broadcast_to(a, {2, 3}), shape_error, "(2, 1, 3)", "(2, 3)");
}

TEST_CASE("diagonals", "[array]") {
    auto a = counting({3, 4});
    CHECK(diagonal(a).to_host() == ints{0, 5, 10});
    CHECK(diagonal(a, 2).to_host() == ints{2, 7});
    CHECK(diagonal(a * 1, -1).to_host() == ints{4, 9});
    CHECK(diagonal(a, INT64_MIN).size() == 0);
    CHECK(diagonal(counting({2, 3, 2}), 0, axis(2, 0)).to_host() == ints{0, 7, 2, 9, 4, 11});
    diagonal(a) = -1;
    CHECK(a(1).to_host() == ints{4, -1, 6, 7});
    CHECK_ERROR(diagonal(a(0)), shape_error, "axis 1");
}

TEST_CASE("parts of complex numbers and fields of structs are views", "[array]") {
    using complex = std::complex<float>;
    auto z = kiln::to_gpu<complex>({{1, 2}, {3, 4}, {5, 6}});
    CHECK(real(z(slice{.step = -2})).to_host() == floats{5, 1});
    imag(z) = real(z) * 10;
    CHECK(z.to_host() == std::vector<complex>{{1, 10}, {3, 30}, {5, 50}});
    CHECK(imag(kiln::ones<float>(2)).to_host() == floats{0, 0});
    static_assert(std::is_same_v<decltype(real(std::as_const(z))), kiln::gpu_view<const float>>);

    auto particles = kiln::to_gpu<particle>({{1, 2, 3}, {4, 5, 6}});
    CHECK(test::growth([&] {
              field(particles, &particle::position) += field(particles, &particle::mass);
          }).allocations == 0);
    CHECK(particles(1).item().position == 9);
    CHECK(field(flip(particles), &particle::id).to_host() == ints{6, 3});

    struct tagged : particle {
        short tags[2][2];
    };
    auto both = kiln::zeros<tagged>(2);
    field(both, &tagged::id) = 4;
    field(both, &tagged::tags)(1, 1, 0) = 5;
    const tagged second = both(1).item();
    CHECK((second.id == 4 && second.tags[1][0] == 5 && second.tags[0][1] == 0));
}

TEST_CASE("bytes are seen as another type", "[array]") {
    const auto bytes = kiln::to_gpu<std::uint8_t>({1, 0, 0, 0, 0, 4, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0}, {2, 8});
    CHECK(kiln::view_as<int>(bytes).shape() == shape{2, 2});
    CHECK(kiln::view_as<int>(bytes(slice{.step = -1}, slice{0, 4})).to_host() == ints{2, 1});
    CHECK(kiln::view_as<std::uint32_t>(kiln::ones<float>({2, 2}).transpose())(0, 0).item() == 0x3f80'0000);
    CHECK(kiln::view_as<std::uint8_t>(kiln::to_gpu({0x0201})).to_host() == std::vector<std::uint8_t>{1, 2, 0, 0});
    CHECK(kiln::astype<int>(kiln::view_as<bool>(bytes(0, 5))).item() == 1);
    CHECK_ERROR(kiln::view_as<int>(bytes(0, slice{0, 6})), shape_error, "whole number");
    CHECK_ERROR(kiln::view_as<short>(bytes.transpose()), shape_error, "contiguous");
    CHECK_ERROR(kiln::view_as<int>(bytes(0, slice{1, 5})), argument_error, "multiple of 4");
    CHECK_ERROR(kiln::view_as<short>(bytes.reshape(16)(slice{0, 15}).reshape({5, 3})(slice{}, slice{0, 2})),
                shape_error, "stride of 3 bytes");

    const kiln::device_memory untyped{8};
    untyped.fill(3);
    CHECK(kiln::view_as<int>(untyped).to_host() == ints{3, 3});
}

TEST_CASE("a foreign pointer becomes a view, and its owner outlives the work on it", "[array]") {
    const test::delay delay;
    auto storage = std::make_shared<kiln::gpu_array<int>>(counting(6));
    const std::weak_ptr<void> watched = storage;
    int* const first = storage->data();
    CHECK(kiln::from_pointer(first, {2, 3}).to_host() == ints{0, 1, 2, 3, 4, 5});
    CHECK(kiln::from_pointer(static_cast<const int*>(first) + 1, {2, 2}, {.strides = {{0, 2}}}).to_host() ==
          ints{1, 3, 1, 3});
    CHECK_ERROR(kiln::from_pointer(first, {2, 2}, {.strides = {{1, 1}}}), argument_error, "repeat");
    CHECK_ERROR(kiln::from_pointer(first, {2, 2}, {.strides = 1}), shape_error, "strides (1,)");
    CHECK_ERROR(kiln::from_pointer<int>(nullptr, 1), argument_error, "null");

    kiln::from_pointer(first, 6) = kiln::from_pointer(first + 5, 6, {.strides = -1});
    kiln::gpu_array<int> result = kiln::from_pointer(first, 6) + 1;
    delay();
    result = kiln::from_pointer(first, 6, {.owner = std::exchange(storage, nullptr)}) + 1;
    CHECK_FALSE(watched.expired());
    CHECK(result.to_host() == ints{6, 5, 4, 3, 2, 1});
    result.context().synchronize();
    CHECK(watched.expired());
}
