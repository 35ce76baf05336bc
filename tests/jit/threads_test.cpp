#include "support/support.hpp"

#include <kiln/driver/launch/detail/generated_kernel.hpp>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <future>
#include <mutex>

// The two caches in memory: of compiled code, and of the kernels loaded in a context.

using kiln::detail::compile_cache, kiln::detail::compiled_code, kiln::detail::kernel_table;

namespace {

/// Holds each thread until all have come, which they cannot if one waits for another's lock.
class meeting {
public:
    explicit meeting(int threads) : missing_{threads} {}

    [[nodiscard]] bool attend() {
        std::unique_lock lock{mutex_};
        --missing_;
        changed_.notify_all();
        return changed_.wait_for(lock, std::chrono::seconds{30}, [&] { return missing_ == 0; });
    }

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    int missing_;
};

template <class Work>
auto on_threads(std::size_t count, const Work& work) {
    auto running = test::table(count, [&](int i) { return std::async(std::launch::async, work, i); });
    return test::table(count, [&](int i) { return running[static_cast<std::size_t>(i)].get(); });
}

struct stand_in_work final : kiln::detail::cached_work {
    stand_in_work(int id, std::function<std::string()> what) : number{id}, make{std::move(what)} {}

    [[nodiscard]] std::string key() const override { return std::to_string(number); }
    [[nodiscard]] compiled_code run() const override { return {{}, make(), {}, {}}; }
    [[nodiscard]] std::string report(const char* outcome) const override { return outcome; }

    int number;
    std::function<std::string()> make;
};

/// Generated kernels in a context of their own. Kernel `n` adds `n` to a total.
struct adders {
    explicit adders(std::size_t capacity) { state_of(context)->kernels.capacity = capacity; }

    [[nodiscard]] kernel_table::lease find(int n) {
        const std::uint64_t description = static_cast<unsigned>(n);
        return generated_kernel(state_of(context), {&description, 1}, [&] {
            ++loads;
            const kiln::detail::context_guard guard{context.native_handle()};
            kernel_table::loaded kernel{kiln::detail::load_image(kiln::detail::text(ptx, n))};
            kiln::detail::api::cuModuleGetFunction(&kernel.function, kernel.owner, "add");
            return kernel;
        });
    }

    void launch(const kernel_table::lease& kernel) const {
        CUdeviceptr address = any_view_of(total).address();
        void* parameters[] = {&address};
        kiln::detail::access written{any_view_of(total).memory.get(), true};
        kiln::detail::launch(kiln::detail::stream_for(state_of(context)), kernel.function, {}, parameters,
                             {&written, 1});
    }

    void add_each(int first, int last) {
        for (int n = first; n <= last; ++n) launch(find(n));
    }

    static constexpr const char* ptx = R"(.version 7.0
        .target sm_70
        .address_size 64
        .visible .entry add(.param .u64 total) {
            .reg .b64 %rd<2>;
            ld.param.u64 %rd1, [total];
            red.add.s32 [%rd1], {};
            ret;
        })";

    kiln::context context = kiln::context::create(kiln::device{});
    kiln::stream stream{context};
    kiln::stream_scope on{stream};
    kiln::gpu_array<int> total = kiln::to_gpu({0});
    std::atomic<int> loads = 0;
};

}  // namespace

TEST_CASE("threads that need the same code compile it once", "[jit]") {
    const test::scratch_folder unique;
    const std::string source = "__device__ int eight(int n) { return 8 * n; } // " + unique.path();
    const kiln::device_function<int(int)> eight{"eight", source};
    const kiln::context contexts[] = {kiln::context::current(), kiln::context::create(kiln::device{})};
    meeting start{6};
    const auto counts = test::growth([&] {
        CHECK(on_threads(6, [&](int i) {
                  const kiln::stream_scope on{kiln::stream{contexts[i % 2]}};
                  const auto x = kiln::to_gpu({i});
                  return start.attend() ? eight(x).item() : -1;
              }) == std::vector{0, 8, 16, 24, 32, 40});
    });
    CHECK(counts.compilations == 1);
}

TEST_CASE("child: compile different code at the same time", "[.child]") {
    // As an assignment does it: through the context's table, and then through the cache of code.
    kernel_table table;
    compile_cache cache;
    meeting compiling{4};
    std::atomic<int> loads = 0;
    const auto met = on_threads(12, [&](int i) {
        const stand_in_work work{i % 4, [&] { return compiling.attend() ? "together" : "alone"; }};
        const std::uint64_t description = static_cast<unsigned>(work.number);
        const auto load = [&] {
            ++loads;
            return kernel_table::loaded{.starts_early = cache.get(work)->image == "together"};
        };
        return table.find({&description, 1}, load).starts_early;
    });
    CHECK(met == std::vector<bool>(12, true));
    CHECK(loads == 4);
}

TEST_CASE("child: fill the cache of code", "[.child]") {
    compile_cache cache;
    const auto get = [&](int number) { return cache.get(stand_in_work{number, [] { return "code"; }}); };
    const auto results =
        test::table(1000, [&](int i) { return kiln::detail::weak_ptr<const kiln::detail::compiled_code>{get(i)}; });
    CHECK(std::ranges::count_if(results, [](const auto& each) { return !each.expired(); }) == 256);
    CHECK(get(999) == results.back().lock());
}

TEST_CASE("threads that need different kernels compile at the same time", "[jit]") {
    test::pass_child("child: compile different code at the same time", {{"KILN_CACHE_SIZE", "0"}});
}

TEST_CASE("only the latest compiled code is kept in memory", "[jit]") {
    test::pass_child("child: fill the cache of code", {{"KILN_CACHE_SIZE", "0"}});
}

TEST_CASE("a context keeps a bounded number of kernels, and those in use stay", "[jit]") {
    adders all{8};
    const test::delay delay{all.context};
    delay();  // so that kernels are evicted with their launches still queued
    for (int n = 1; n <= 40; ++n) {
        all.add_each(n, n);
        all.add_each(1000, 1000);
    }
    CHECK(all.total.item() == 820 + 40'000);
    CHECK(all.loads <= 42);  // the first eviction may take any kernel
    all.loads = 0;
    all.add_each(1, 40);
    CHECK(all.loads >= 40 - 8);
}

TEST_CASE("a kernel outlasts eviction while it is being launched, and while a graph has it", "[jit]") {
    adders all{4};
    std::optional<kiln::graph> outer;
    {
        const kernel_table::lease in_hand = all.find(100);
        const kiln::graph inner = kiln::capture([&] { all.add_each(1, 10); });  // more than there is room for
        outer = kiln::capture([&] { inner.launch(); });
        all.add_each(11, 30);
        all.launch(in_hand);
    }
    all.add_each(31, 40);
    outer->launch();
    outer.reset();  // with its launch still queued
    all.add_each(41, 50);
    CHECK(all.total.item() == 1275 + 100);
    all.loads = 0;
    all.add_each(1, 10);
    CHECK(all.loads >= 10 - 4);
}

TEST_CASE("a failure to load or to wait leaves the table whole", "[jit]") {
    adders all{4};
    kernel_table& table = state_of(all.context)->kernels;
    const auto fail = [](auto...) -> kernel_table::loaded { throw kiln::error{"no luck"}; };
    all.add_each(1, 3);
    const std::uint64_t four = 4;
    CHECK_ERROR(table.find({&four, 1}, fail), kiln::error, "no luck");
    CHECK_ERROR(table.make_room(fail), kiln::error, "no luck");
    all.add_each(1, 10);
    CHECK(all.total.item() == 6 + 55);
}

TEST_CASE("threads launch kernels while others evict them", "[jit]") {
    adders all{6};
    const auto sums = on_threads(4, [&](int thread) {
        const kiln::stream_scope on{kiln::stream{all.context}};
        int sum = 0;
        for (int i = 0; i < 150; ++i) {
            const int n = 1 + i * (thread + 1) % 13;
            all.add_each(n, n);
            sum += n;
        }
        return sum;
    });
    CHECK(all.total.item() == std::accumulate(sums.begin(), sums.end(), 0));
    CHECK(all.loads > 13);
}

TEST_CASE("a graph of assignments replays after all other kernels have been evicted", "[jit]") {
    adders all{4};
    const kiln::graph step = kiln::capture([&] { all.total += 1000; });
    all.add_each(1, 20);
    all.total *= 2;
    all.add_each(1, 20);
    all.total *= 2;
    step.launch();
    CHECK(all.total.item() == (2 * 210 + 210) * 2 + 1000);
}
