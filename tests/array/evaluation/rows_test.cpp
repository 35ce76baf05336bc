// Expressions with reductions along their rows, against plain loops in double.

#include "support/support.hpp"

#include <kiln/driver/graph/graph.hpp>
#include <kiln/driver/green_context.hpp>

#include <complex>

using kiln::axis, kiln::keepdims, kiln::slice;

namespace {

using row = std::vector<double>;

std::vector<float> values_for(std::size_t count) {
    return test::table(count,
                       [](int i) { return static_cast<float>(static_cast<unsigned>(i) * 2654435761U >> 24) / 64 - 2; });
}

double total_of(const row& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

/// What `change` makes of each row, joined.
template <class Change>
row by_rows(const std::vector<float>& values, std::size_t length, const Change& change) {
    row all;
    for (auto first = values.begin(); first != values.end(); first += static_cast<std::ptrdiff_t>(length)) {
        const row changed = change(row(first, first + static_cast<std::ptrdiff_t>(length)));
        all.insert(all.end(), changed.begin(), changed.end());
    }
    return all;
}

/// Times the length, so that the values are near 1.
row scaled_softmax(row values) {
    const double highest = std::ranges::max(values);
    for (double& each : values) each = std::exp(each - highest);
    const double total = total_of(values);
    for (double& each : values) each *= static_cast<double>(values.size()) / total;
    return values;
}

row centred(row values) {
    const double middle = total_of(values) / static_cast<double>(values.size());
    for (double& each : values) each -= middle;
    return values;
}

double variance(const row& values) {
    const row away = centred(values);
    return std::inner_product(away.begin(), away.end(), away.begin(), 0.0) / static_cast<double>(values.size());
}

template <class A>
auto softmax(const A& a, const axis& along) {
    const auto e = exp(a - max(a, along, keepdims));
    return e / sum(e, along, keepdims);
}

template <class Expression>
std::uint64_t kernels_of(const Expression& e) {
    return test::growth([&] { (void)eval(e); }).kernel_launches;
}

std::size_t longest_in_registers() {
    return kiln::device{0}.attribute(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) != 0 ? 262'144 : 32'768;
}

template <class Expression>
bool is_multipass(const Expression& e) {
    return kiln::explain(e).find("fold_multipass") != std::string::npos;
}

}  // namespace

TEST_CASE("a softmax is one kernel for rows of any length that registers or the cache hold", "[array]") {
    for (const std::size_t length :
         {2U,    3U,    7U,      8U,      32U,     33U,     63U,      100U,     127U,     511U,     512U,    516U,
          1001U, 4096U, 16'384U, 16'385U, 32'768U, 32'769U, 100'000U, 262'144U, 262'145U, 270'336U, 270'357U}) {
        const std::size_t height = length < 200 ? 131 : 3;
        const auto host = values_for(height * length);
        const auto e = softmax(kiln::to_gpu(host, {height, length}), axis(1)) * length;
        CAPTURE(length);
        CHECK(kernels_of(e) == 1);
        CHECK(is_multipass(e) == (length > longest_in_registers()));
        CHECK(test::worst_error(e.to_host(), by_rows(host, length, scaled_softmax)) < 2e-6);
    }
}

TEMPLATE_TEST_CASE("short aligned rows that one thread holds are written whole, and nothing beside them", "[array]",
                   std::int8_t, float, double) {
    constexpr std::size_t height = 300, width = 16 / sizeof(TestType), pitch = 2 * width;
    const auto host = test::table(height * pitch, [](int i) { return static_cast<TestType>(i % 29); });
    for (const std::size_t length : {width, pitch - 1}) {
        auto a = kiln::to_gpu(host, {height, pitch});
        auto part = a(slice{}, slice{0, length});
        const auto e = part - max(part, axis(1), keepdims);
        CHECK_THAT(kiln::explain(e), test::mentions({"1 kernel,", "kiln_rows"}));
        part = e;
        auto expected = host;
        for (std::size_t first = 0; first < host.size(); first += pitch) {
            const TestType highest = *std::max_element(&host[first], &host[first + length]);
            for (std::size_t i = first; i < first + length; ++i) expected[i] = static_cast<TestType>(host[i] - highest);
        }
        CHECK((a.to_host() == expected));
    }
}

TEST_CASE("more long rows than a grid has blocks share them", "[array]") {
    const auto rows = broadcast_to(kiln::ones<float>(8192), {1LL << 31, 8192});
    CHECK_THAT(kiln::explain(sum(rows, axis(1))), test::ContainsSubstring("1073741824 blocks"));
}

TEST_CASE("a layer norm with weights is one kernel, in place, and allocates nothing", "[array]") {
    const std::size_t length = GENERATE(6U, 768U, 1001U);
    const auto host = values_for(10 * length), gains = values_for(length);
    auto a = kiln::to_gpu(host, {2, 5, length});
    const auto gain = kiln::to_gpu(gains), floor = kiln::full<float>({5, 1}, 0.25F);
    const auto e = (a - mean(a, axis(2), keepdims)) / sqrt(var(a, axis(2), keepdims) + floor) * gain + 1;
    CHECK_THAT(kiln::explain(e), test::mentions({"1 kernel, 0 temporaries", "kiln_rows"}));
    CHECK(test::growth([&] { a = e; }).kernel_launches == 1);
    const auto expected = by_rows(host, length, [&](const row& values) {
        row out = centred(values);
        const double spread = std::sqrt(variance(values) + 0.25);
        for (std::size_t i = 0; i < length; ++i) out[i] = out[i] / spread * gains[i] + 1;
        return out;
    });
    CHECK(test::worst_error(a.to_host(), expected) < 2e-6);
}

TEST_CASE("rows that no registers hold are right in place, at any alignment and stride, and replayed", "[array]") {
    constexpr std::size_t height = 6;
    const std::size_t length = longest_in_registers() + 4000 + GENERATE(0U, 1U);
    const auto host = values_for(height * length);
    const row expected = by_rows(host, length, scaled_softmax);
    const auto given = kiln::to_gpu(host, {2, height / 2, length});
    auto wider = kiln::zeros<float>({2, height / 2, 2 * length});
    for (const slice columns : {slice{0, length}, slice{3, length + 3}, slice{.step = 2}}) {
        auto part = wider(kiln::ellipsis, columns);
        wider = 0;
        part.assign(given);
        CHECK(is_multipass(softmax(part, axis(2))));
        CHECK(test::growth([&] { part = softmax(part, axis(2)) * length; }).kernel_launches == 1);
        CHECK(test::worst_error(part.to_host(), expected) < 2e-6);
        CHECK(count_nonzero(wider).item() == static_cast<std::int64_t>(host.size()));
    }

    auto in = kiln::zeros_like(given), out = in;
    const kiln::graph step = kiln::capture([&] { out = softmax(in, axis(2)) * length; });
    step.launch();
    in = given;
    step.launch();  // which must not see the totals of the first
    CHECK(test::worst_error(out.to_host(), expected) < 2e-6);
    CHECK((out.to_host() == (softmax(given, axis(2)) * length).to_host()));
}

TEST_CASE("rows that no registers hold take totals of several types, gathers and NaN", "[array]") {
    const std::size_t length = longest_in_registers() + 77;
    auto host = values_for(3 * length);
    for (std::size_t i = 0; i < host.size(); i += length + 9001) host[i] = static_cast<float>(i % 5 + 2);
    const auto a = kiln::to_gpu(host, {3, length});

    const auto shorts = eval(kiln::astype<std::int16_t>(a * 64));
    const auto below = max(shorts, axis(1), keepdims) - shorts;
    const auto mixed = below + sum(below, axis(1), keepdims) * min(shorts, axis(1), keepdims);
    CHECK(is_multipass(mixed));
    CHECK(test::worst_error(mixed.to_host(), by_rows(host, length, [](row values) {
                                const auto [lowest, highest] = std::ranges::minmax(values);
                                for (double& each : values) each = 64 * (highest - each);
                                const double total = total_of(values);
                                for (double& each : values) each += total * 64 * lowest;
                                return values;
                            })) == 0);

    const auto turned = eval(kiln::astype<double>(a) * std::complex<double>{0, 1});
    const auto away = imag(turned - mean(turned, axis(1), keepdims));
    CHECK(is_multipass(away));
    CHECK(test::worst_error(away.to_host(), by_rows(host, length, centred)) < 1e-14);

    auto picks = kiln::zeros<int>({2, length});
    const auto shares = [&, table = kiln::to_gpu(std::vector{1, 3})] {
        const auto picked = take(table, picks);
        return picked * 10 + max(picked, axis(1), keepdims);
    };
    picks(1, -1) = 1;
    CHECK(is_multipass(shares()));
    CHECK(eval(shares())(slice{}, slice{-2}).to_host() == std::vector{11, 11, 13, 33});
    picks(0, -1) = 7;
    CHECK_ERROR(shares().to_host(), kiln::argument_error, "holds 7");

    host[2 * length - 1] = NAN;
    CHECK(count_nonzero(isnan(eval(softmax(kiln::to_gpu(host, {3, length}), axis(1)))), axis(1)).to_host() ==
          std::vector<std::int64_t>{0, static_cast<std::int64_t>(length), 0});
}

TEST_CASE("long rows on many streams and on a few multiprocessors all finish", "[array][hardware]") {
    test::require_hardware();
    constexpr std::size_t length = 1'000'000;
    const auto host = values_for(4 * length);
    const auto a = kiln::to_gpu(host, {4, length});
    const auto alone = eval(softmax(a, axis(1)) * length);
    CHECK(test::worst_error(alone.to_host(), by_rows(host, length, scaled_softmax)) < 2e-6);

    const kiln::green_context part{kiln::split_multiprocessors(kiln::device{}, {.size = 8}).groups.front()};
    std::vector<kiln::gpu_array<float>> results;
    for (int i = 0; i < 16; ++i) {
        const int priority = std::max(-i / 3, kiln::stream::priorities(a.context()).highest);
        const kiln::stream_scope on{i % 4 == 0 ? part.create_stream()
                                               : kiln::stream{a.context(), {.priority = priority}}};
        results.push_back(eval(softmax(a, axis(1)) * length));
    }
    for (const auto& each : results) CHECK(all(each == alone).item());
}

TEST_CASE("a sum that rows too long to fuse need twice is computed once", "[array]") {
    const auto a = kiln::ones<float>({2, kiln::device{0}.attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE) / 8});
    const auto one_sum = kernels_of(sum(a, axis(1)));
    CHECK(kernels_of((a - mean(a, axis(1), keepdims)) / mean(a, axis(1), keepdims)) == one_sum + 1);
    CHECK((sum(a(0, kiln::newaxis), axis(1)) - sum(a(1, kiln::newaxis, slice{.start = 1}), axis(1))).item() == 1);
}

TEST_CASE("results with one element for each row are one kernel too", "[array]") {
    constexpr std::size_t length = 77;
    const auto host = values_for(40 * length);
    const auto a = kiln::to_gpu(host, {4, 10, length});
    const row expected = by_rows(host, length, [](const row& values) { return row{variance(values)}; });
    CHECK(kernels_of(var(a, axis(2))) == 1);
    CHECK(test::worst_error(var(a, axis(2)).to_host(), expected) < 1e-6);
    CHECK(test::worst_error(var(a, axis(2), keepdims).to_host(), expected) < 1e-6);

    auto wide = kiln::zeros<float>({4, 10, 2});
    wide(kiln::ellipsis, 1) = var(a, axis(2));
    CHECK(test::worst_error(wide(kiln::ellipsis, 1).to_host(), expected) < 1e-6);
    CHECK_FALSE(any(wide(kiln::ellipsis, 0)).item());

    const auto places = by_rows(host, length, [](const row& values) {
        return row{static_cast<double>(std::ranges::max_element(values) - values.begin())};
    });
    CHECK(kernels_of(argmax(a, axis(2))) == 1);
    CHECK(test::worst_error(argmax(a, axis(2)).to_host(), places) == 0);
}

TEST_CASE("a total without keepdims broadcasts along the other axis, as in NumPy", "[array]") {
    const auto a = kiln::to_gpu(std::vector{1, 2, 30, 40}, {2, 2});
    const auto totals = sum(a, axis(1));
    using values = std::vector<std::int64_t>;
    CHECK((a - totals).to_host() == values{-2, -68, 27, -30});
    CHECK(sum(a - totals, axis(1)).to_host() == values{-70, -3});
    CHECK((totals + sum(a, axis(1), keepdims)).to_host() == values{6, 73, 73, 140});
    CHECK((totals + a(0)).to_host() == values{4, 72});
    CHECK((a - sum(a, axis(1), keepdims) - sum(a, axis(0), keepdims)).to_host() == values{-33, -43, -71, -72});
    auto repeated = kiln::zeros<std::int64_t>({2, 2});
    repeated.assign(totals + 1);
    CHECK(repeated.to_host() == values{4, 71, 4, 71});
}

TEST_CASE("rows may be columns of the storage, several axes, or overlap their target", "[array]") {
    constexpr std::size_t length = 24;
    const auto host = values_for(6 * length);
    const row expected = by_rows(host, length, scaled_softmax);
    const auto a = kiln::to_gpu(host, {6, length});
    const auto down = softmax(a.transpose(), axis(0)) * length;
    const auto planes = softmax(a.reshape({6, 4, 6}), axis(1, 2)) * length;
    CHECK((kernels_of(down) == 1 && kernels_of(planes) == 1));
    CHECK(test::worst_error(eval(down).transpose().to_host(), expected) < 2e-6);
    CHECK(test::worst_error(planes.to_host(), expected) < 2e-6);

    auto tall = kiln::zeros<float>({7, length});
    tall(slice{0, 6}) = a;
    tall(slice{1, 7}) = softmax(tall(slice{0, 6}), axis(1)) * length;
    CHECK(test::worst_error(tall(slice{1, 7}).to_host(), expected) < 2e-6);
    tall(slice{0, 6}) = a;
    tall(slice{0, 6}, slice{0, 1}) = var(tall(slice{0, 6}), axis(1), keepdims);
    CHECK(test::worst_error(tall(slice{0, 6}, 0).to_host(),
                            by_rows(host, length, [](const row& values) { return row{variance(values)}; })) < 1e-6);
}

TEST_CASE("fused rows keep NaN to its row, and work for other types and several outputs", "[array]") {
    constexpr std::size_t length = 600;
    auto host = values_for(3 * length);
    const auto scaled = by_rows(host, length, scaled_softmax);
    const auto a = kiln::to_gpu(host, {3, length});
    CHECK(test::worst_error((softmax(eval(kiln::astype<double>(a)), axis(1)) * length).to_host(), scaled) < 1e-14);
    // The exponential, the total, the quotient and the product are each rounded to half.
    CHECK(test::worst_error(
              kiln::astype<float>(eval(softmax(eval(kiln::astype<kiln::half>(a)), axis(1)) * length)).to_host(),
              scaled) < 4 * 0x1p-11);

    const auto bytes = eval(kiln::astype<std::int8_t>(floor(a * 64)));
    const auto [above, sums] = eval(bytes > min(bytes, axis(1), keepdims), bytes + sum(bytes, axis(1), keepdims));
    CHECK(test::worst_error(above.to_host(), by_rows(host, length, [](row values) {
                                const double lowest = std::ranges::min(values);
                                for (double& each : values) each = each > lowest ? 1 : 0;
                                return values;
                            })) == 0);
    CHECK(test::worst_error(sums.to_host(), by_rows(host, length, [](row values) {
                                const double total = total_of(values);
                                for (double& each : values) each = 64 * (each + total);
                                return values;
                            })) == 0);

    host[2 * length - 1] = NAN;
    CHECK(count_nonzero(isnan(softmax(kiln::to_gpu(host, {3, length}), axis(1))), axis(1)).to_host() ==
          std::vector<std::int64_t>{0, length, 0});
}

TEST_CASE("fused rows gather, call a user's function and report a bad index", "[array]") {
    const auto table = kiln::to_gpu(std::vector{1.0F, 2.0F, 5.0F});
    const kiln::device_function<float(float)> twice{"twice", "__device__ float twice(float x) { return 2 * x; }"};
    const auto shares = [&](const std::vector<int>& picks) {
        const auto picked = take(table, kiln::to_gpu(picks, {2, 3}));
        return twice(picked) / twice(sum(picked, axis(1), keepdims));
    };
    CHECK(kernels_of(shares({0, 1, 2, 1, 0, 0})) == 1);
    CHECK(shares({0, 1, 2, 1, 0, 0}).to_host() == std::vector{0.125F, 0.25F, 0.625F, 0.5F, 0.25F, 0.25F});
    CHECK_ERROR(shares({0, 1, 2, 1, 0, 3}).to_host(), kiln::argument_error, "3");
}

TEST_CASE("a search in a table fuses with the reductions that give its values", "[rows]") {
    const auto table = kiln::to_gpu<float>({-2, 0, 2, 7});
    const auto x = kiln::to_gpu<float>({1, 2, 3, 4, 0, 0, 0, -1});
    const auto rows = x.reshape({2, 4});
    const auto offsets = rows - max(rows, axis(1), keepdims);
    const auto totals = sum(rows, axis(1), keepdims);
    CHECK(searchsorted(table, offsets).to_host() == std::vector<std::int64_t>{0, 0, 1, 1, 1, 1, 1, 1});
    CHECK(searchsorted(table, totals).to_host() == std::vector<std::int64_t>{4, 1});
    CHECK(test::growth([&] { (void)searchsorted(table, totals); }).kernel_launches == 1);
}
