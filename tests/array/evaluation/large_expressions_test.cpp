#include "support/support.hpp"

#include <pthread.h>

#include <numeric>

namespace {

using kiln::slice;
using ints = std::vector<int>;
using longs = std::vector<std::int64_t>;

constexpr int operand_count = 200;
constexpr int length = 12;

/// Element `i` of operand `k`.
int element(int k, int i) { return (k * 31 + i * 17) % 101; }

/// The alternating sum of 200 arrays, each with storage of its own.
struct many_operands {
    many_operands() {
        for (int k = 0; k < operand_count; ++k) {
            const ints values = test::table(length, [&](int i) { return element(k, i); });
            arrays.push_back(kiln::to_gpu(values));
            // total = operand - total
            std::ranges::transform(values, expected, expected.begin(), std::minus{});
        }
    }

    template <class View>
    [[nodiscard]] kiln::expression<int> combined(const View& view) const {
        kiln::expression<int> total = view(arrays[0]);
        for (const kiln::gpu_array<int>& each : std::span{arrays}.subspan(1)) total = view(each) - total;
        return total;
    }
    [[nodiscard]] kiln::expression<int> whole() const {
        return combined([](const kiln::gpu_array<int>& each) { return each.view(); });
    }

    std::vector<kiln::gpu_array<int>> arrays;
    ints expected = ints(length);
};

/// Runs `work` on a thread with the stack that musl gives one by default, twice over.
void on_small_stack(std::function<void()> work) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    pthread_t thread{};
    const auto start = [](void* given) -> void* {
        (*static_cast<std::function<void()>*>(given))();
        return nullptr;
    };
    REQUIRE(pthread_create(&thread, &small, start, &work) == 0);
    pthread_join(thread, nullptr);
    pthread_attr_destroy(&small);
}

}  // namespace

TEST_CASE_METHOD(many_operands, "an expression of 200 operands is assigned, whatever their layout", "[array]") {
    CHECK(whole().to_host() == expected);
    const auto every_third_backward = [](const kiln::gpu_array<int>& each) { return each(slice{.step = -3}); };
    CHECK(combined(every_third_backward).to_host() == ints{expected[11], expected[8], expected[5], expected[2]});

    // Its first operand is read in an early kernel and its last in a late one. Both are read before either is written.
    const kiln::expression<int> total = whole();
    kiln::tie(arrays.front(), arrays.back()) = std::tuple{total, total};
    CHECK(arrays.front().to_host() == expected);
    CHECK(arrays.back().to_host() == expected);
}

TEST_CASE_METHOD(many_operands, "an expression of 200 operands is reduced and scanned", "[array]") {
    longs totals(length);
    std::partial_sum(expected.begin(), expected.end(), totals.begin());
    CHECK(sum(whole()).item() == totals.back());
    CHECK(kiln::cumsum(whole()).to_host() == totals);
    const auto in_two_rows = [](const kiln::gpu_array<int>& each) { return each.reshape({2, length / 2}); };
    CHECK(sum(combined(in_two_rows), kiln::axis(1)).to_host() == longs{totals[5], totals[11] - totals[5]});
}

TEST_CASE_METHOD(many_operands, "expressions of 200 operands are the indices and the values of a scatter", "[array]") {
    ints sums(4);
    for (const int value : expected) sums[static_cast<std::size_t>(value & 3)] += value;
    auto target = kiln::zeros<int>(4);
    kiln::scatter_add(target, whole() & 3, whole());
    CHECK(target.to_host() == sums);
}

TEST_CASE("a very deep chain is rearranged, evaluated and destroyed on a small stack", "[array]") {
    const auto x = kiln::to_gpu({1, 2, 3});
    const auto reversed_after = [&](int links) {
        kiln::expression<int> chain = x;
        for (int i = 0; i < links; ++i) chain = i % 2 == 0 ? kiln::expression<int>{chain + 1} : ~(~chain);
        return chain(slice{.step = -1}).to_host();
    };
    constexpr int links = 6000;
    const ints expected{3 + links / 2, 2 + links / 2, 1 + links / 2};
    REQUIRE(reversed_after(links) == expected);  // NVRTC's need of stack is not kiln's
    ints found;
    on_small_stack([&] { found = reversed_after(links); });
    CHECK(found == expected);
}
