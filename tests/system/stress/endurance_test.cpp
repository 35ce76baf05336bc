#include "support/support.hpp"
#include "system/stress/saboteur.hpp"
#include "system/stress/workload.hpp"

#include <unistd.h>

#include <fstream>
#include <future>

namespace {

/// Taken while the device is idle.
struct footprint {
    long blocks = test::heap::live_blocks();
    long heap = test::heap::live_bytes();
    std::uint64_t in_use = kiln::statistics().bytes_in_use;
    kiln::pool_statistics pool = kiln::memory_pool{}.statistics();
    kiln::simulator::census objects = test::driver_objects();
    long resident = resident_bytes();  // which has the real driver's objects in it

    static long resident_bytes() {
        long pages[2] = {};
        std::ifstream{"/proc/self/statm"} >> pages[0] >> pages[1];
        return pages[1] * sysconf(_SC_PAGESIZE);
    }
};

struct outcome {
    footprint working;  ///< with the arrays, streams and module that all the operations used
    footprint after;
};

footprint mix_operations(long count) {
    const bool is_simulated = test::is_simulated();
    std::minstd_rand random{static_cast<unsigned>(test::stress_setting("SEED", 1))};
    const kiln::stream streams[] = {kiln::stream{}, kiln::stream::legacy(), kiln::stream::per_thread()};
    const test::toolkit tools;
    test::sample own{0};
    for (long i = 0; i < count; ++i) {
        const kiln::stream_scope scope{streams[i / 50 % 3]};
        // The first three are the bulk of most programs. The others take up to a hundred times as long.
        const std::size_t choices = i % (is_simulated ? 10 : 50) == 0 ? std::size(test::operations) : 3;
        test::operations[random() % choices].run(own, tools, static_cast<int>(1 + random() % 31));
        // The simulator runs only what the host waits for, and would never get to what was dropped.
        if (is_simulated && i % 500 == 0) tools.context.synchronize();
    }
    own.check();
    tools.context.synchronize();
    return {};
}

outcome measure(long count) {
    outcome result;
    // On a thread of its own, which takes the nodes that kiln keeps for it along at its end.
    result.working = std::async(std::launch::async, mix_operations, count).get();
    kiln::context::current().synchronize();
    result.after = {};
    return result;
}

}  // namespace

TEST_CASE("a long mix of operations leaves host and device memory flat", "[stress][unsanitized]") {
    const test::saboteur only_counting;
    const long count = test::stress_setting("OPERATIONS", test::is_simulated() ? 20'000 : 100'000);
    const outcome brief = measure(test::is_simulated() ? 4000 : 20'000);
    const outcome lengthy = measure(count);

    INFO(count << " operations. Heap " << brief.working.heap << " to " << lengthy.working.heap << " bytes, resident "
               << brief.working.resident << " to " << lengthy.working.resident << ", pool "
               << brief.working.pool.reserved << " to " << lengthy.working.pool.reserved);
    CHECK(lengthy.after.blocks == brief.after.blocks);
    CHECK(lengthy.after.objects == brief.after.objects);
    CHECK(lengthy.after.in_use == brief.after.in_use);
    CHECK(lengthy.after.pool.used == brief.after.pool.used);
    // Live objects remember their latest uses, and lists have room for the longest queue so far.
    CHECK(lengthy.working.heap <= brief.working.heap + (16 << 10));
    CHECK(lengthy.working.in_use == brief.working.in_use);
    CHECK(lengthy.working.pool.reserved <= brief.working.pool.reserved + (16 << 10));
    CHECK(lengthy.working.resident <= brief.working.resident + (4 << 20));
}
