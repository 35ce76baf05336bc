#include "support/support.hpp"

#include <kiln/array/control_flow.hpp>
#include <kiln/driver/enqueue_native.hpp>
#include <kiln/driver/graph/graph.hpp>
#include <kiln/driver/green_context.hpp>

using ints = std::vector<int>;
using kiln::argument_error, kiln::gpu_array, kiln::slice;
using action = std::function<void()>;

namespace {

kiln::graph capture_of(const action& work) { return kiln::capture(work); }

/// `work` itself, or the launch of its capture.
action replayed_if(bool is_captured, const action& work) {
    if (!is_captured) return work;
    return [step = capture_of(work)] { step.launch(); };
}

/// Runs `body` as often as `times` says on the device.
void repeat(const gpu_array<int>& times, const action& body) {
    gpu_array left = times;
    kiln::while_loop([&] { return left > 0; },
                     [&] {
                         body();
                         left -= 1;
                     });
}

}  // namespace

TEST_CASE("conjugate gradients converge in one launch", "[graph][conditional]") {
    constexpr int n = 24;
    auto b = kiln::ones<double>(n);
    auto x = kiln::zeros<double>(n);
    auto steps = kiln::zeros<int>({});
    const auto solve = capture_of([&] {  // the second difference with fixed ends
        x = 0;
        steps = 0;
        gpu_array r = b;
        auto padded = kiln::zeros<double>(n + 2);
        const auto p = padded(slice{1, -1});
        p = r;
        gpu_array rr = sum(r * r);
        kiln::while_loop([&] { return rr > 1e-20 && steps < 1000; },
                         [&] {
                             const gpu_array ap = 2 * p - padded(slice{2}) - padded(slice{0, -2});
                             const gpu_array alpha = rr / sum(p * ap);
                             x += alpha * p;
                             r -= alpha * ap;
                             const gpu_array next = sum(r * r);
                             p = r + next / rr * p;
                             rr = next;
                             steps += 1;
                         });
    });
    for (const double load : {1.0, 0.0, -3.0}) {
        b = load;
        solve.launch();
        CHECK(test::worst_error(x.to_host(), test::table(n, [&](int i) { return load * (i + 1) * (n - i) / 2; })) <
              1e-10);
        CHECK(steps.item() == (load != 0 ? n / 2 : 0));  // a symmetric load has that many eigenvectors in it
    }
}

TEST_CASE("branches nest in a loop, captured or not", "[graph][conditional]") {
    auto n = kiln::zeros<int>({});
    auto steps = kiln::zeros<int>(1);
    auto peak = n;
    const kiln::stream side;
    const action collatz = replayed_if(GENERATE(false, true), [&] {
        steps = 0;
        peak = n;
        kiln::while_loop([&] { return n != 1; },
                         [&] {
                             kiln::if_else(n % 2 == 0, [&] { n = floor_divide(n, 2); }, [&] { n = 3 * n + 1; });
                             kiln::if_then(n > peak, [&] { peak = n; });
                             const kiln::stream_scope on{side};
                             steps += 1;
                         });
        steps *= 10;
    });
    for (const auto [start, count, highest] : {std::array{7, 16, 52}, {1, 0, 1}, {27, 111, 9232}}) {
        n = start;
        collatz();
        CHECK(steps.item() == 10 * count);
        CHECK(peak.item() == highest);
    }
}

TEST_CASE("a switch runs the body that its index names, or none", "[graph][conditional]") {
    auto index = kiln::zeros<std::int64_t>(1);
    auto ran = kiln::zeros<int>(1);
    const action choose = replayed_if(GENERATE(false, true), [&] {
        ran = -1;
        kiln::switch_case(index, [&] { ran = 10; }, [] {}, [&] { ran = 12; });
    });
    for (const auto& [which, wanted] : {std::pair{0LL, 10}, {1, -1}, {2, 12}, {3, -1}, {-1, -1}, {1LL << 32, -1}}) {
        index = which;
        choose();
        CHECK(ran.item() == wanted);
    }
}

TEST_CASE("a loop is ordered against other streams, and keeps what it reads again", "[graph][conditional]") {
    const auto times = kiln::full<int>({}, 3);
    auto step = kiln::zeros<int>(4);
    auto total = step;
    auto after = step;
    const auto adding = [&](int value) {
        return [&, value] {
            const auto elsewhere = [](const action& work) {
                const kiln::stream_scope on{kiln::stream{}};
                work();
            };
            elsewhere([&] { step = value; });
            std::optional<gpu_array<int>> older = kiln::full<int>(4, 100);
            repeat(times, [&] {
                total += step + *older;
                older.reset();
                total += kiln::full<int>(4, 1000);  // which must not take its place
            });
            elsewhere([&] { after = total; });
        };
    };
    const auto whole = capture_of(adding(1));
    whole.launch();
    CHECK(after.to_host() == ints(4, 3303));
    CHECK(whole.update(adding(2)));
    whole.launch();
    CHECK(after.to_host() == ints(4, 6609));
}

TEST_CASE("an index check in a loop or its condition surfaces", "[graph][conditional]") {
    const auto table = kiln::to_gpu(ints{1, 2, 0, 9});
    auto at = kiln::zeros<int>(1);
    auto times = kiln::full<int>({}, 4);
    const auto walk = capture_of([&] { repeat(times, [&] { at = take(table, at); }); });
    walk.launch();
    CHECK(at.item() == 1);
    at = 3;
    walk.launch();
    CHECK_ERROR(at.item(), argument_error, "holds 9");

    at = 5;
    capture_of([&] { kiln::if_then(take(table, at) > 0, [&] { times = 1; }); }).launch();
    CHECK_ERROR(times.item(), argument_error, "holds 5");
}

TEST_CASE("what a captured body cannot do is refused", "[graph][conditional]") {
    auto x = kiln::ones<int>(4);
    const auto once = kiln::ones<int>({});
    const auto with_loop = capture_of([&] { repeat(once, [&] { x += 1; }); });
    const auto with_callback = capture_of([] { kiln::stream::current().call_on_host([] {}); });
    const auto breaks = [](CUstream on) { kiln::detail::api::cuStreamSynchronize.attempt(on); };
    const std::pair<action, const char*> cases[] = {
        {[&] { x = kiln::ones<int>(4); }, "new storage in a loop or branch"},
        {[&] { kiln::stream::current().call_on_host([] {}); }, "a host callback in a captured loop"},
        {[&] { with_callback.launch(); }, "a host callback in a captured loop"},
        {[&] { (void)kiln::stream::current().record(); }, "an event in a captured loop"},
        {[&] { with_loop.launch(); }, "part of another graph"},
        {[&] { (void)x(0).item(); }, "host read"},
        {[&] { kiln::enqueue_native(breaks); }, "the driver has discarded this capture"},
    };
    for (const auto& [illegal, message] : cases) {
        const action loop = [&, &illegal = illegal] { repeat(once, illegal); };
        CHECK_ERROR(capture_of(loop), argument_error, message);
        CHECK_ERROR(capture_of([&] { CHECK_THROWS(loop()); }), argument_error, "incomplete");
    }
    const action replaces_a_temporary = [&] {
        gpu_array total = sum(x);
        repeat(once, [&] { total = sum(x + total); });
    };
    CHECK_ERROR(capture_of(replaces_a_temporary), argument_error, "a.assign");
    CHECK_ERROR(kiln::if_then(x > 0, [] {}), kiln::shape_error, "one element", "any or all");
    with_loop.launch();
    CHECK(x.to_host() == ints(4, 2));
}

TEST_CASE("a loop refuses an older expression whose operand it writes, captured or not", "[graph][conditional]") {
    const bool is_captured = GENERATE(false, true);
    const auto times = kiln::full<int>({}, 3);
    auto x = kiln::ones<int>(2);
    auto y = kiln::zeros<int>(2);
    using reader = std::function<void(const kiln::expression<int>&)>;
    const auto run = [&](const reader& read) {
        replayed_if(is_captured, [&] {
            x = 1;
            y = 0;
            const kiln::expression<int> older = x * 2;
            repeat(times, [&] {
                read(older);
                x += 1;
            });
        })();
        return y.to_host();
    };
    const reader stale[] = {
        [&](const auto& older) { y += older; },
        [&](const auto& older) { y += (x + older)(0); },
        [&](const auto& older) { y += max(older); },
        [&](const auto& older) { repeat(times, [&] { y += older; }); },
    };
    for (const reader& read : stale) CHECK_ERROR(run(read), argument_error, "shape", "eval(e)", "live(e)");
    CHECK(run([&](const auto& older) { y += live(older); }) == ints(2, 12));
    CHECK(run([&](const auto& /*older*/) { y += x * 2; }) == ints(2, 12));
    CHECK(run([&](const auto& /*older*/) {  // the inner loop does not write, and the outer one makes it anew
              const auto fresh = x * 2;
              repeat(times, [&] { y += fresh; });
          }) == ints(2, 36));

    replayed_if(is_captured, [&] {  // a branch does not repeat
        const auto older = x * 2;
        kiln::if_then(times > 0, [&] {
            y = older;
            x = 0;
        });
    })();
    CHECK(y.to_host() == ints(2, 8));
}

TEST_CASE("an array that outlives a captured body cannot get its storage there", "[graph][conditional]") {
    const auto never = kiln::zeros<int>({});
    auto x = kiln::ones<int>(4);
    gpu_array<int> kept;
    std::optional<gpu_array<int>> late;
    for (const action& body : {action{[&] { kept = x + 1; }}, action{[&] { late = eval(x + 1); }}}) {
        CHECK_ERROR(capture_of([&] { kiln::if_then(never > 0, body); }), argument_error, "(4,)", "outlives");
        CHECK_ERROR(capture_of([&] { repeat(never, body); }), argument_error, "outlives", "a.assign");
    }
    CHECK(kept.size() == 0);
    CHECK(late->size() == 0);

    capture_of([&] {
        repeat(never + 2, [&] {
            gpu_array<int> local;
            local = x + 1;
            kiln::if_then(never == 0, [&] { x = local; });
        });
    }).launch();
    CHECK(x.to_host() == ints(4, 3));
}

TEST_CASE("nested loops may be destroyed while their launch is queued", "[graph][conditional]") {
    const test::delay delay;
    const auto times = kiln::full<int>({}, 3);
    auto x = kiln::zeros<int>(4);
    for (int round = 0; round < 8; ++round) {
        const auto loops = capture_of([&] { repeat(times, [&] { repeat(times, [&] { x += round; }); }); });
        delay();
        loops.launch();
    }
    CHECK(x.to_host() == ints(4, 9 * 28));
}

TEST_CASE("a graph draws what a loop would", "[graph][conditional]") {
    auto times = kiln::zeros<int>({});
    const int scenario = GENERATE(0, 1, 2, 3);
    const auto history_of = [&](bool is_captured) {
        kiln::random_generator random{7};
        std::optional<kiln::random_generator> late;
        auto sums = kiln::zeros<std::uint64_t>(5);
        const auto draw_from = [&](kiln::random_generator& source) {
            sums = sums * 3 + source.integers<std::uint64_t>({5});
        };
        const action draw = [&] { draw_from(random); };
        const action child = replayed_if(is_captured, draw);
        const action scenarios[] = {
            [&] {
                draw();
                random.skip(3);
                draw();
            },
            [&] {
                child();
                draw();
                repeat(times, child);
            },
            [&] {
                const auto early = random.integers<std::uint64_t>({5});
                repeat(times, [&] {
                    const auto outer = random.integers<std::uint64_t>({5});
                    repeat(times, draw);
                    sums += early ^ outer;
                });
                draw();
            },
            [&] {
                kiln::random_generator local{1};
                draw_from(local);
                repeat(times + 1, [&] {
                    kiln::random_generator innermost{2};
                    repeat(times, [&] { draw_from(innermost); });
                    draw_from(local);
                    draw_from(late ? *late : late.emplace(3));  // as a function's static one would be made
                });
            },
        };
        const action step = replayed_if(is_captured, scenarios[scenario]);
        std::vector<std::uint64_t> history{random.position()};
        for (const int count : {2, 0, 3}) {
            times = count;
            step();
            step();
            draw();
            history.push_back(random.position());
            if (count == 0) random = kiln::random_generator{8};
            for (const std::uint64_t each : sums.to_host()) history.push_back(each);
        }
        return history;
    };
    CHECK(history_of(true) == history_of(false));
}

TEST_CASE("a kernel that was captured on a green context's stream stays on its multiprocessors",
          "[graph][hardware][conditional]") {
    test::require_hardware();
    const kiln::kernel mark = kiln::source_module{R"(
        __global__ void mark(int* used) {
            unsigned multiprocessor;
            asm("mov.u32 %0, %%smid;" : "=r"(multiprocessor));
            used[multiprocessor] = 1;
            for (const long long start = clock64(); clock64() - start < 20000;) {}
        })"}
                                  .get_kernel("mark");
    auto used = kiln::zeros<int>(1024);
    const auto twice = kiln::full<int>({}, 2);
    const action everywhere = [&] { mark({.grid = 2048, .block = 1024}, used); };
    const bool loops = GENERATE(false, true);
    int share = 0;
    const auto step = [&] {
        const kiln::green_context part{kiln::split_multiprocessors(kiln::device{}, {.size = 16}).groups.front()};
        share = part.multiprocessors();
        const kiln::stream_scope on{part.create_stream()};
        return capture_of([&] { loops ? repeat(twice, everywhere) : everywhere(); });
    }();
    step.launch();
    CHECK(sum(used).item() == share);
}

TEST_CASE("replay is faster than launching each kernel", "[graph][hardware][unsanitized]") {
    test::require_hardware();
    constexpr int total = 10'000;
    const int length = GENERATE(10, 100, 10'000);
    const kiln::stream own;
    const kiln::stream_scope scope{own};
    auto x = kiln::zeros<int>(1024);
    const action kernels = [&] {
        for (int i = 0; i < length; ++i) x += 1;
    };
    const auto microseconds_each = [&](const action& all) {
        std::vector<double> times(9);
        for (double& time : times) {
            x = 0;
            const kiln::event start = own.record();
            all();
            time = (own.record() - start).count() * 1000 / total;
            CHECK(x.to_host() == ints(1024, total));
        }
        std::ranges::sort(times);
        return times[times.size() / 2];
    };
    const auto in_turn = [&](const action& step) {
        return microseconds_each([&] {
            for (int i = 0; i < total / length; ++i) step();
        });
    };
    const double launched = in_turn(kernels);
    const double replayed = in_turn(replayed_if(true, kernels));
    const double looped =
        microseconds_each(replayed_if(true, [&] { kiln::while_loop([&] { return x(0) < total; }, kernels); }));
    std::printf("%d kernels at a time, microseconds each: %.2f launched, %.2f replayed, %.2f in a while_loop\n", length,
                launched, replayed, looped);
    CHECK(replayed < launched);
}

TEST_CASE("child: branch under a CUDA 12.4 driver", "[.child]") {
    const auto yes = kiln::to_gpu(std::array{true});
    const auto one = kiln::to_gpu(ints{1});
    std::string taken;
    const action first = [&] { taken += "first "; };
    const action second = [&] { taken += "second "; };
    const action branch = [&] { kiln::if_else(yes, first, second); };
    const action choose = [&] { kiln::switch_case(one, first, second); };
    CHECK_ERROR(capture_of(branch), kiln::unavailable_error, "if_else", "CUDA 12.8", "if_then");
    CHECK_ERROR(capture_of(choose), kiln::unavailable_error, "switch_case", "CUDA 12.8");
    branch();
    choose();
    CHECK(taken == "first second ");
}

TEST_CASE("an older driver refuses to capture a branch of several bodies, and runs it uncaptured", "[graph]") {
    test::pass_child("child: branch under a CUDA 12.4 driver", test::on_simulator({{"KILN_SIM_VERSION", "12040"}}));
}

TEST_CASE("two threads that launch loops on one generator draw different numbers", "[graph][conditional]") {
    constexpr int launches = 40;
    kiln::random_generator random{5};
    const auto yes = kiln::ones<bool>({});
    std::vector<double> drawn[2];
    kiln::gpu_array<double> latest[] = {kiln::zeros(1), kiln::zeros(1)};
    std::vector<kiln::graph> graphs;
    for (auto& each : latest)
        graphs.push_back(capture_of([&] { kiln::if_then(yes, [&] { each = random.uniform<double>(1); }); }));
    const auto run = [&](std::size_t which) {
        for (int i = 0; i < launches; ++i) {
            graphs[which].launch();
            drawn[which].push_back(latest[which].item());
        }
    };
    std::thread other{run, 1};
    run(0);
    other.join();
    for (const double value : drawn[0]) CHECK(std::ranges::count(drawn[1], value) == 0);
}
