#include "support/support.hpp"

// Loops that build on an expression cost what the job needs: no round repeats the work of all the earlier ones.

namespace {

using kiln::axis;
using kiln::slice;
using ints = std::vector<int>;

/// How many nodes a rewrite of the expression would copy: those above any part that is computed first.
std::size_t exposed_nodes(const kiln::expression<int>& e) {
    std::vector<const kiln::detail::node*> found{graph_of(e).get()};
    for (std::size_t i = 0; i < found.size(); ++i) {
        if (found[i]->tag != kiln::detail::node::form::apply) continue;
        for (const auto& input : found[i]->inputs()) {
            if (std::ranges::find(found, input.get()) == found.end()) found.push_back(input.get());
        }
    }
    return found.size();
}

/// Each round adds the sum of the elements to each, modulo a prime.
ints after_rounds(ints values, int rounds) {
    for (int round = 0; round < rounds; ++round) {
        const int total = std::accumulate(values.begin(), values.end(), 0);
        for (int& each : values) each = (each + total) % 101;
    }
    return values;
}

kiln::expression<int> next_round(const kiln::expression<int>& e) { return (e + kiln::astype<int>(sum(e))) % 101; }

}  // namespace

TEST_CASE("an expression that is reduced in each round of a loop is not computed from its start", "[array]") {
    constexpr int rounds = 200;
    auto x = kiln::to_gpu({1, 2, 4});
    const auto bytes_before = kiln::statistics().bytes_in_use;
    {
        kiln::expression<int> e = x;
        const auto loop = [&] {
            for (int round = 0; round < rounds; ++round) e = next_round(e);
        };
        CHECK(test::growth(loop).kernel_launches < std::uint64_t{3} * rounds / 2);
        CHECK(e.to_host() == after_rounds({1, 2, 4}, rounds));
    }
    kiln::context::current().synchronize();
    CHECK(kiln::statistics().bytes_in_use == bytes_before);

    auto result = kiln::zeros<int>(3);
    auto graph = kiln::capture([&] {
        kiln::expression<int> e = x;
        for (int round = 0; round < rounds; ++round) e = next_round(e);
        result = e;
    });
    x.assign(kiln::to_gpu({5, 6, 9}));
    graph.launch();
    CHECK(result.to_host() == after_rounds({5, 6, 9}, rounds));
}

TEST_CASE("nor is one that each round also rearranges", "[array]") {
    constexpr int rounds = 180;
    kiln::expression<int> e = kiln::to_gpu({1, 2, 4});
    const auto loop = [&] {
        for (int round = 0; round < rounds; ++round) e = next_round(round < 170 ? flip(e) : take(e, {2, 1, 0}));
    };
    CHECK(test::growth(loop).kernel_launches < std::uint64_t{2} * rounds);
    CHECK(e.to_host() == after_rounds({1, 2, 4}, rounds));
}

TEST_CASE("what a long expression keeps is one temporary, and never stands for live or captured values", "[array]") {
    auto x = kiln::ones<int>(1000);
    kiln::expression<int> e = x;
    const auto bytes_before = kiln::statistics().bytes_in_use;
    for (int round = 0; round < 4; ++round) {
        for (int i = 0; i < 400; ++i) e = -e;
        CHECK(max(e).item() == 1);
    }
    CHECK(kiln::statistics().bytes_in_use - bytes_before < 2 * x.size() * sizeof(int));

    auto result = kiln::zeros_like(x);
    for (int i = 0; i < 400; ++i) e = -e;
    const auto never_launched = kiln::capture([&] { result = e; });
    CHECK(max(e).item() == 1);

    const auto current = live(e);
    for (const int value : {2, 3, 4}) {
        x = value;
        CHECK(max(current).item() == value);
    }
}

TEST_CASE("rearranging an expression in a loop copies only its last operations", "[array]") {
    const auto x = kiln::to_gpu({1, 2, 4, 8});
    const auto square = x.reshape({2, 2});
    constexpr int rounds = 400;
    kiln::expression<int> flipped = x;
    kiln::expression<int> turned = square;
    for (int round = 0; round < rounds; ++round) {
        flipped = flip(flipped) + x;
        turned = turned.transpose() + square;
    }
    CHECK(exposed_nodes(flipped) < 330);
    CHECK(flipped.to_host() == ints{1801, 1202, 1204, 1808});
    CHECK(turned.to_host() == ints{401, 1202, 1204, 3208});
}

TEST_CASE("a loop that halves an expression does not double its graph for ever", "[array]") {
    kiln::expression<int> e = kiln::arange<int>(1 << 12);
    while (e.size() > 1) {
        e = e(slice{.step = 2}) + e(slice{.start = 1, .step = 2});
        CHECK(exposed_nodes(e) < 1000);
    }
    CHECK(e.item() == 4096 * 4095 / 2);
}

TEST_CASE("a small part of a long expression is all that is computed", "[array]") {
    kiln::expression<std::int64_t> e = kiln::index_range({1 << 20, 1 << 20});
    for (int i = 0; i < 400; ++i) e = -e;
    CHECK(e(1, slice{0, 2}).to_host() == std::vector<std::int64_t>{1 << 20, (1 << 20) + 1});
}

TEST_CASE("differences of a high order take few kernels", "[array]") {
    auto host = test::table(310, [](int i) { return static_cast<std::uint32_t>(i * i * i) ^ 0x5bd1e995U; });
    const auto x = kiln::to_gpu(host);
    for (int order = 0; order < 300; ++order) {
        std::adjacent_difference(host.begin(), host.end(), host.begin());
        host.erase(host.begin());
    }
    CHECK(test::growth([&] { CHECK(diff(x, 300).to_host() == host); }).kernel_launches < 60);
}

TEST_CASE("live and approximate leave alone what they have been applied to", "[array]") {
    const auto x = kiln::to_gpu({1.0F, 2.0F});
    const kiln::expression<float> inner = live(approximate(x / 2));
    CHECK(graph_of(live(inner + x))->inputs()[0] == graph_of(inner));
    CHECK(graph_of(approximate(inner + x))->inputs()[0]->inputs()[0] == graph_of(inner));
}

TEST_CASE("an expression over a million operations deep is refused", "[array]") {
    const auto x = kiln::ones<int>(1);
    kiln::expression<int> deep = x;
    for (int i = 0; i < 1'000'000; ++i) deep = -deep;
    CHECK_ERROR(-deep, kiln::argument_error, "1000000 operations deep", "eval(");
}
