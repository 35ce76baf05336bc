// Each way in which an element-wise kernel reaches its elements, against plain loops. The arrays are just large enough
// for the planner to choose it.

#include "support/support.hpp"

#include <array>
#include <random>

using kiln::slice;

namespace {

using extents = std::vector<std::int64_t>;

struct triple {
    std::array<float, 3> parts;
    bool operator==(const triple&) const = default;
};

template <class T>
T sample(std::size_t i) {
    const auto value = static_cast<float>(i * 2654435761U >> 9 & 31);
    if constexpr (std::is_same_v<T, triple>) {
        return {{value, static_cast<float>(i), -value}};
    } else {
        return static_cast<T>(sizeof(T) < 4 ? value : value + static_cast<float>(i % 65'521));
    }
}

template <class T>
std::vector<T> samples(std::size_t count, std::size_t from = 0) {
    return test::table(count, [&](int i) { return sample<T>(from + static_cast<std::size_t>(i)); });
}

std::size_t product(const extents& shape) {
    return static_cast<std::size_t>(std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{}));
}

template <class T>
std::vector<T> permuted(const std::vector<T>& values, const extents& shape, const extents& order) {
    extents strides(shape.size(), 1);
    for (std::size_t i = shape.size() - 1; i > 0; --i) strides[i - 1] = strides[i] * shape[i];
    return test::table(values.size(), [&](std::int64_t rest) {
        std::int64_t from = 0;
        for (std::size_t i = order.size(); i-- > 0;) {
            const auto axis = static_cast<std::size_t>(order[i]);
            from += rest % shape[axis] * strides[axis];
            rest /= shape[axis];
        }
        return values[static_cast<std::size_t>(from)];
    });
}

template <class T>
void check_permutation(const extents& shape, const extents& order, const std::string& form) {
    CAPTURE(shape, order, sizeof(T));
    const std::vector<T> host = samples<T>(product(shape));
    const auto moved = kiln::to_gpu(host, kiln::shape{shape}).transpose(kiln::shape{order});
    CHECK_THAT(kiln::explain(moved), test::ContainsSubstring(form));
    CHECK((moved.to_host() == permuted(host, shape, order)));
}

}  // namespace

TEMPLATE_TEST_CASE("views at every misalignment are read and written whole, and nothing beside them", "[array]",
                   std::int8_t, std::int16_t, float, double) {
    constexpr std::size_t width = 16 / sizeof(TestType);
    for (std::size_t to = 0; to < width; ++to) {
        for (std::size_t from = 0; from < width; from += width > 4 ? 3 : 1) {
            // The sources end where their allocations do, so that reading past them faults on the simulator.
            const std::size_t size = 4200 + (to + 3 * from) % width, other = (to + from + 1) % width;
            const auto a = samples<TestType>(from + size), b = samples<TestType>(other + size, 77);
            std::vector<TestType> expected(size + 2 * width, 9);
            auto out = kiln::to_gpu(expected);
            out(slice{to, to + size}) = kiln::to_gpu(a)(slice{.start = from}) + kiln::to_gpu(b)(slice{.start = other});
            for (std::size_t i = 0; i < size; ++i) expected[to + i] = static_cast<TestType>(a[from + i] + b[other + i]);
            CAPTURE(to, from);
            REQUIRE((out.to_host() == expected));
        }
    }
    CHECK_THAT(kiln::explain(kiln::ones<TestType>(5000)(slice{.start = 1}) + 1),
               test::ContainsSubstring("peeled at a time"));
}

TEST_CASE("rows of an odd length are each peeled, with mixed types, several outputs and a position", "[array]") {
    constexpr std::size_t height = 9, length = 1001;
    const auto a = samples<float>(height * length), c = samples<float>(height, 5);
    const auto r = samples<std::int8_t>(length);
    auto sums = kiln::to_gpu(a, {height, length});
    auto flags = kiln::zeros<bool>({height, length + 2});
    auto shifted = kiln::zeros<float>({height, length + 1});
    const auto e = sums * kiln::to_gpu(r) + kiln::to_gpu(c, {height, 1});
    CHECK_THAT(kiln::explain(e), test::ContainsSubstring("peeled at a time"));
    auto flag_part = flags(slice{}, slice{1, -1});
    auto shifted_part = shifted(slice{}, slice{.start = 1});
    kiln::tie(sums, flag_part, shifted_part) = std::tuple{e, e > 50'000, flip(kiln::to_gpu(c, {height, 1})) - sums};

    const auto expected =
        test::table(a.size(), [&](std::size_t i) { return a[i] * static_cast<float>(r[i % length]) + c[i / length]; });
    CHECK((sums.to_host() == expected));
    CHECK((flag_part.to_host() == test::table(a.size(), [&](std::size_t i) { return expected[i] > 50'000; })));
    CHECK((shifted_part.to_host() ==
           test::table(a.size(), [&](std::size_t i) { return c[height - 1 - i / length] - a[i]; })));
    CHECK_FALSE(any(flags(slice{}, 0) || flags(slice{}, -1) || shifted(slice{}, 0) != 0).item());
}

TEST_CASE("complex numbers that start between two of their size are not peeled", "[array]") {
    const auto parts = samples<float>(10'001);
    auto floats = kiln::to_gpu(parts);
    auto z = kiln::view_as<std::complex<float>>(floats(slice{.start = 1}).reshape({5000, 2}).reshape({-1}));
    z += z;
    CHECK((floats.to_host() ==
           test::table(parts.size(), [&](std::size_t i) { return i == 0 ? parts[0] : 2 * parts[i]; })));
}

TEST_CASE("short rows and steps take each lane from a place of its own", "[array]") {
    constexpr std::size_t height = 701, length = 7;
    const auto a = samples<float>(2 * height * length), r = samples<float>(length, 3);
    const auto e = kiln::to_gpu(a, {height, 2 * length})(slice{}, slice{.step = -2}) - kiln::to_gpu(r);
    CHECK_THAT(kiln::explain(e), test::ContainsSubstring("apart at a time"));
    CHECK((e.to_host() == test::table(height * length, [&](std::size_t i) {
               return a[i / length * 2 * length + 2 * length - 1 - 2 * (i % length)] - r[i % length];
           })));
}

TEST_CASE("positions, gathers, halves, scatters and a user's function work in every order of lanes", "[array]") {
    const auto [start, step, lanes] = GENERATE(std::tuple<std::size_t, std::size_t, std::string>{0, 1, "aligned"},
                                               std::tuple<std::size_t, std::size_t, std::string>{3, 1, "peeled"},
                                               std::tuple<std::size_t, std::size_t, std::string>{1, 3, "apart"});
    CAPTURE(lanes);
    constexpr std::size_t size = 5003, bins = 32;
    const auto host = test::table(start + size * step, [](std::size_t i) { return int{sample<std::int8_t>(i)}; });
    const auto at = [&](std::size_t i) { return host[start + i * step]; };
    const slice part{.start = start, .step = step};
    const auto picks = kiln::to_gpu(host)(part);
    const auto weights = samples<int>(bins, 11);

    const kiln::device_function<int(int)> squared{"squared", "__device__ int squared(int x) { return x * x; }"};
    const auto e = take(kiln::to_gpu(weights), picks) + squared(picks) + kiln::index_range({size});
    CHECK_THAT(kiln::explain(e), test::ContainsSubstring(lanes + " at a time"));
    CHECK((e.to_host() == test::table(size, [&](std::size_t i) {
               return weights[static_cast<std::size_t>(at(i))] + at(i) * at(i) + static_cast<std::int64_t>(i);
           })));

    auto halves = eval(kiln::astype<kiln::half>(kiln::to_gpu(host)))(part);
    halves += halves * 0.5f;
    CHECK((kiln::astype<float>(halves).to_host() ==
           test::table(size, [&](std::size_t i) { return 1.5f * static_cast<float>(at(i)); })));

    std::vector<int> expected(bins);
    for (std::size_t i = 0; i < size; ++i) expected[static_cast<std::size_t>(at(i))] += at(i) + 1;
    auto totals = kiln::zeros<int>(bins);
    scatter_add(totals, picks, picks + 1);
    CHECK(totals.to_host() == expected);

    // A draw depends on its position alone, and one of 1,000 elements is made a lane at a time.
    const auto draw = kiln::random_generator{7}.uniform<float>({size});
    std::vector<float> drawn;
    for (std::size_t i = 0; i < size; i += 1000)
        std::ranges::copy(draw(slice{i, i + 1000}).to_host(), std::back_inserter(drawn));
    auto out = kiln::zeros<float>(host.size())(part);
    out = draw;
    CHECK((out.to_host() == drawn));
}

TEMPLATE_TEST_CASE("a transposed operand goes through tiles, aligned or not", "[array]", std::int8_t, std::int16_t,
                   float, double, std::complex<double>, triple) {
    for (const extents& shape : {extents{144, 272}, extents{131, 67}, extents{16, 1200}, extents{2500, 2}})
        check_permutation<TestType>(shape, {1, 0}, "kiln_tiles");
}

TEST_CASE("permutations of four axes are right in whichever form they take", "[array]") {
    check_permutation<float>({3, 40, 5, 36}, {3, 2, 0, 1}, "kiln_tiles");
    check_permutation<float>({2, 41, 37, 3}, {0, 2, 1, 3}, "kiln_tiles");
    check_permutation<std::int8_t>({2, 9, 11, 63}, {0, 2, 1, 3}, "kiln_");
    check_permutation<float>({2, 41, 37, 3}, {0, 3, 1, 2}, "kiln_tiles");
    check_permutation<float>({2, 3, 41, 37}, {0, 2, 3, 1}, "kiln_tiles");
    check_permutation<float>({2, 9, 11, 64}, {0, 2, 1, 3}, "kiln_elementwise");
    check_permutation<float>({2, 300, 3, 3}, {0, 1, 3, 2}, "kiln_elementwise");

    std::mt19937 random{5};
    for (int trial = 0; trial < 40; ++trial) {
        extents shape(4), order{0, 1, 2, 3};
        do {
            for (std::int64_t& extent : shape) extent = std::array{1, 2, 3, 7, 12, 33, 64, 100}[random() % 8];
        } while (product(shape) < 5000 || product(shape) > 50'000);
        std::ranges::shuffle(order, random);
        check_permutation<float>(shape, order, "kernel");
    }
}

TEST_CASE("tiles mix transposed, straight, broadcast and gathered operands, in place", "[array]") {
    const std::size_t height = GENERATE(72U, 75U), length = 136;
    const auto a = samples<float>(height * length), r = samples<float>(length, 9);
    const auto b = samples<std::int16_t>(height * length, 1);
    const auto picks = test::table(height, [&](int i) { return i * 7 % static_cast<int>(height); });
    auto out = kiln::to_gpu(a, {height, length});
    const auto source = kiln::to_gpu(a, {length, height});
    kiln::expression e = out + kiln::to_gpu(r) * kiln::to_gpu(b, {length, height}).transpose() +
                         take(kiln::to_gpu(a, {height, length}), kiln::to_gpu(picks), kiln::axis(0));
    constexpr int turned = 5;  // more than are staged
    for (int i = 0; i < turned; ++i) e = e - kiln::gpu_array{source}.transpose();
    CHECK_THAT(kiln::explain(e), test::mentions({"1 kernel,", "kiln_tiles"}));
    out = e;
    CHECK((out.to_host() == test::table(a.size(), [&](std::size_t i) {
               const std::size_t y = i / length, x = i % length, across = x * height + y;
               return a[i] + r[x] * static_cast<float>(b[across]) + a[static_cast<std::size_t>(picks[y]) * length + x] -
                      turned * a[across];
           })));
}

TEST_CASE("views that are shifted by rows share tiles", "[array]") {
    const auto [length, step, lanes] = GENERATE(std::tuple<std::size_t, int, std::string>{1030, 1, "peeled"},
                                                std::tuple<std::size_t, int, std::string>{301, 1, "apart"},
                                                std::tuple<std::size_t, int, std::string>{520, 4, "aligned"});
    constexpr std::size_t height = 39;
    const auto host = samples<float>(2 * height * length);
    const auto a = kiln::to_gpu(host, {2, height, length});
    const slice all{}, inner{step, -step};
    const auto e = a(all, slice{0, -2}, inner) + 2 * a(all, slice{.start = 2}, inner) +
                   3 * a(all, slice{1, -1}, slice{0, -2 * step}) + 4 * a(all, slice{1, -1}, slice{.start = 2 * step});
    CHECK_THAT(kiln::explain(e), test::mentions({"kiln_tiles", lanes + " at a time"}));
    const auto reach = static_cast<std::size_t>(step), across = length - 2 * reach;
    CHECK((e.to_host() == test::table(e.size(), [&](std::size_t i) {
               const std::size_t row = i / across,
                                 at = (row + 1 + row / (height - 2) * 2) * length + i % across + reach;
               return host[at - length] + 2 * host[at + length] + 3 * host[at - reach] + 4 * host[at + reach];
           })));
}

TEST_CASE("tiles and peeled rows reach past 2^32 elements", "[array][huge]") {
    test::require_hardware();
    constexpr std::int64_t height = 65'552, length = 65'584;
    const auto mix = [](const auto& y, const auto& x) { return kiln::astype<std::uint8_t>(3 * y + 5 * x); };
    const auto ys = kiln::arange<int>(height).reshape({height, 1}), xs = kiln::arange<int>(length).reshape({1, length});
    const kiln::gpu_array a = mix(ys, xs);
    CHECK(all(eval(a.transpose()) == mix(ys.transpose(), xs.transpose())).item());
    const slice rest{.start = 1};
    CHECK(all(eval(a(rest, rest).transpose()) == mix(ys(rest).transpose(), xs(slice{}, rest).transpose())).item());
    CHECK(all(eval(a(rest, rest) - a(slice{0, -1}, slice{0, -1})) == 8).item());
}
