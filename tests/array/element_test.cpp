#include "support/support.hpp"

#include <complex>
#include <sstream>
#include <tuple>

using ints = std::vector<int>;
using floats = std::vector<float>;
using kiln::argument_error, kiln::gpu_view, kiln::slice;

TEST_CASE("a named element is refused once the array has changed under it", "[array]") {
    auto m = kiln::to_gpu<float>({2, 4, 6, 8}, {2, 2});
    const auto pivot = m(0, 0);
    const auto corner = m(1)(1);
    m(0) /= pivot;

    const auto take_view = [](const gpu_view<const float>& any) { return any.size(); };
    floats host(1);
    const std::function<void()> reads[] = {
        [&] { m(1) /= pivot; },
        [&] { m(1, 0) = pivot; },
        [&] { (void)pivot.item(); },
        [&] { (void)pivot.to_host(); },
        [&] { pivot.copy_to(host); },
        [&] { (void)static_cast<bool>(pivot); },
        [&] { std::ostringstream{} << pivot; },
        [&] { (void)eval(pivot); },
        [&] { (void)sum(pivot); },
        [&] { (void)pivot.to(m.context()); },
        [&] { (void)pivot(kiln::newaxis); },
        [&] { (void)pivot.reshape(1); },
        [&] { (void)broadcast_to(pivot, 3); },
        [&] { (void)take_view(pivot); },
        [&] { (void)gpu_view<float>{pivot}; },
    };
    for (const auto& read : reads) {
        CAPTURE(&read - reads);
        CHECK_ERROR(read(), argument_error, "a(0) was written", "eval(a(0, 0))");
    }
    CHECK(m.to_host() == floats{1, 2, 6, 8});
    CHECK(corner.item() == 8);
    CHECK(live(pivot).item() == 1);
}

TEST_CASE("a part or another shape of a single element has its rules", "[array]") {
    struct pair {
        int first, second;
    };
    auto z = kiln::to_gpu<std::complex<float>>({{1, 2}, {3, 4}});
    auto pairs = kiln::to_gpu({pair{1, 2}});
    const auto refuses_both = [](auto& array, const auto& named) {
        if constexpr (kiln::detail::writable<decltype(named)>) CHECK_ERROR(named = named + 1, argument_error, "eval(a");
        CHECK_NOTHROW(named.to_host());
        array.assign(eval(array));
        CHECK_ERROR(named.to_host(), argument_error, "was written");
    };
    refuses_both(z, real(z(0)));
    refuses_both(z, imag(z(1)));
    refuses_both(z, kiln::view_as<double>(z(0)));
    refuses_both(z, broadcast_to(z(0), 3));
    refuses_both(z, expand_dims(z(0), kiln::axis(0)));
    refuses_both(z, z(0).reshape(1));
    refuses_both(z, z(0)(kiln::newaxis));
    refuses_both(pairs, field(pairs(0), &pair::second));

    real(z(0)) = 5;
    const auto of_a_row = real(squeeze(z.reshape({2, 1})(1)));
    z *= 2;
    of_a_row += 1;
    CHECK(real(z).to_host() == floats{10, 7});
}

TEST_CASE("live follows an array that moves afterwards, and names a move that came before", "[array]") {
    auto x = kiln::to_gpu({1, 2});
    const auto plain = x * 2;
    const auto reused = live(plain);
    auto moved = std::move(x);
    moved += 1;
    CHECK(reused.to_host() == ints{4, 6});
    CHECK_ERROR(live(plain), argument_error, "moved", "live(e) before the move");
}

TEST_CASE("swapping two elements through a name is refused, and works through a copy or tie", "[array]") {
    auto x = kiln::to_gpu({1, 2});
    const auto name = x(0);
    const auto copy = eval(x(0));
    x(0) = x(1);
    CHECK_ERROR(x(1) = name, argument_error, "eval(a(0))");
    x(1) = copy;
    CHECK(x.to_host() == ints{2, 1});
    kiln::tie(x(0), x(1)) = std::tuple{x(1), x(0)};
    CHECK(x.to_host() == ints{1, 2});
}

TEST_CASE("a write through a named element is refused", "[array]") {
    auto x = kiln::to_gpu({1, 2});
    auto total = x(0);
    const std::function<void()> writes[] = {
        [&] { total += x(1); },
        [&] { total = 5; },
        [&] { total = total * 2; },
        [&] { total.assign(x(1)); },
        [&] { total.copy_from(ints{5}); },
        [&] { kiln::tie(total) = std::tuple{5}; },
        [&] { copyto(total, 5, x(0) > 0); },
        [&] { put(total, 0, 5); },
    };
    for (const auto& write : writes) {
        CAPTURE(&write - writes);
        CHECK_ERROR(write(), argument_error, "eval(a(0))", "gpu_view");
    }
    CHECK(x.to_host() == ints{1, 2});
}

TEST_CASE("an element without a name, a declared view and a named row all write", "[array]") {
    auto x = kiln::zeros<int>(5);
    x(0) = 1;
    CHECK((x(0) += 1).item() == 2);
    x(1).copy_from(ints{3});
    x(1).assign(x(1) + 1);

    auto dotted = x(2, kiln::ellipsis);
    gpu_view<int> declared = x(3);
    gpu_view deduced = x(4);
    const auto bump = [](const gpu_view<int>& view) { view += 1, view += view; };
    dotted += 5, dotted += dotted;
    declared = 6, declared += declared;
    deduced = 7;
    bump(x(4));
    CHECK(x.to_host() == ints{2, 4, 10, 12, 16});

    auto m = kiln::zeros<int>({2, 2});
    auto row = m(0);
    row = 1;
    m += 1;
    row += row;
    m(1) = row;
    row.rebind(m(1));
    row(1) = 9;
    CHECK(m.to_host() == ints{4, 4, 4, 9});
}

TEST_CASE("elimination with named pivots and factors gives NumPy's answer", "[array]") {
    auto m = kiln::to_gpu<float>({2, 1, 1, 4, 3, 3, 8, 7, 9}, {3, 3});
    for (int k = 0; k < 2; ++k) {
        const auto pivot = m(k, k);
        const auto scaled = m(k) / pivot;
        for (int i = k + 1; i < 3; ++i) {
            const auto factor = m(i, k);
            m(i) -= factor * scaled;
        }
    }
    CHECK(m.to_host() == floats{2, 1, 1, 0, 1, 1, 0, 0, 2});
}

TEST_CASE("a graph refuses a named element that has changed, and follows one that it indexes itself", "[graph]") {
    auto steps = kiln::to_gpu({1, 2});
    auto x = kiln::zeros<int>(1);
    const auto step = steps(0);
    const auto named = kiln::capture([&] { x += step; });
    const auto indexed = kiln::capture([&] { x += steps(0); });
    named.launch();
    steps(0) = 10;
    indexed.launch();
    CHECK_ERROR(named.launch(), argument_error, "the element a(0)");
    CHECK(x.item() == 11);
}

TEST_CASE("a named view takes no array, which might be meant to retarget it", "[array]") {
    using view = gpu_view<int>;
    using row = decltype(view{}(0));
    const auto refuses_arrays = []<class Named>(std::type_identity<Named>) {
        return !std::is_assignable_v<Named&, kiln::gpu_array<int>&> &&
               !std::is_assignable_v<Named&, kiln::gpu_array<int>> && !std::is_assignable_v<Named&, view> &&
               !std::is_assignable_v<Named&, gpu_view<const int>> && !std::is_assignable_v<Named&, row> &&
               std::is_assignable_v<Named&, kiln::expression<int>> && std::is_assignable_v<Named, kiln::gpu_array<int>>;
    };
    CHECK(refuses_arrays(std::type_identity<view>{}));
    CHECK(refuses_arrays(std::type_identity<row>{}));
}

TEST_CASE("a named expression can stand for another value", "[array]") {
    const auto x = kiln::to_gpu({1, 2});
    auto y = x * 2;
    y = y + 1;
    y = maximum(y, 4);
    CHECK(y.to_host() == ints{4, 5});
    y = x;
    CHECK(y.to_host() == ints{1, 2});
}

TEST_CASE("masks can be compared on purpose", "[array]") {
    const auto x = kiln::to_gpu({0, 1, 2});
    const auto mask = x > 0;
    CHECK(((x > 0) == (x > 1)).to_host() == std::vector{true, false, true});
    CHECK(((x > 0) > (x > 1)).to_host() == std::vector{false, true, false});
    CHECK(((x > 0) == x).to_host() == std::vector{true, true, false});
    CHECK(((x == 1) == 0).to_host() == std::vector{true, false, true});
    CHECK((0 == (x == 1)).to_host() == std::vector{true, false, true});
    CHECK((mask < 0.5).to_host() == std::vector{true, false, false});
}

TEST_CASE("the free reshape takes any view, and copies only as it is evaluated", "[array]") {
    auto m = kiln::to_gpu({1, 2, 3, 4, 5, 6}, {2, 3});
    kiln::gpu_array<int> result;
    const auto counts = test::growth([&] { result = reshape(m.transpose(), {2, -1}) * 10; });
    CHECK((counts.kernel_launches == 1 && counts.allocations == 1));
    CHECK(result.to_host() == ints{10, 40, 20, 50, 30, 60});
    reshape(m, 6)(5) = 0;
    CHECK(m(1, 2).item() == 0);
}

TEST_CASE("strides can be given in braces", "[array]") {
    const auto x = kiln::arange<int>(8);
    const std::size_t n = 4;
    CHECK(kiln::from_pointer(x.data(), {2, 1, 2}, {.strides = {n, n, 1}}).to_host() == ints{0, 1, 4, 5});
    CHECK(kiln::from_pointer(x.data(), {2, 2}, {.strides = {1, 2}}).to_host() == ints{0, 2, 1, 3});
    CHECK(kiln::from_pointer(x.data(), {2, 2}, {.strides = {{1, 2}}}).to_host() == ints{0, 2, 1, 3});
    CHECK(kiln::from_pointer(x.data(), 2, {.strides = {3}}).to_host() == ints{0, 3});
    CHECK(kiln::from_pointer(x.data(), 2, {.strides = std::vector{3}}).to_host() == ints{0, 3});
    CHECK(kiln::from_pointer(x.data(), 2, {.strides = {}}).to_host() == ints{0, 1});
}
