// Writes to some elements, beside other threads' writes to the rest.

#include "support/support.hpp"

namespace {

/// Calls `step(thread)` that many times in each of four threads.
void in_threads(int rounds, const std::function<void(int)>& step) {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int thread = 0; thread < 4; ++thread) {
        threads.emplace_back([&, thread] {
            for (int round = 0; round < rounds; ++round) step(thread);
        });
    }
}

}  // namespace

TEMPLATE_TEST_CASE("threads that add to narrow elements of one array lose nothing", "[array]", std::int8_t,
                   std::uint16_t, kiln::half) {
    auto totals = kiln::zeros<TestType>(5);
    in_threads(30, [&](int thread) { scatter_add(totals, {thread, 4}, 1); });
    CHECK(kiln::astype<float>(totals).to_host() == std::vector<float>{30, 30, 30, 30, 120});
}

TEST_CASE("threads that write under masks of their own lose nothing", "[array]") {
    auto values = kiln::zeros<int>(8);
    // Each reads the element opposite its own, which nobody writes and which makes the source overlap the target.
    in_threads(100,
               [&](int thread) { copyto(values, live(values + flip(values) + 1), kiln::index_range(8) == thread); });
    CHECK(values.to_host() == std::vector{100, 100, 100, 100, 0, 0, 0, 0});
}
