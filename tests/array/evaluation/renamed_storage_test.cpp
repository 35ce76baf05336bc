#include "support/support.hpp"

#include <kiln/array/texture/texture.hpp>

// What keeps an array for later, after the program has given that array other storage.

using array = kiln::gpu_array<int>;
using ints = std::vector<int>;
using action = std::function<void()>;

#define CHECK_OTHER_STORAGE(statement) CHECK_ERROR(statement, kiln::argument_error, "other storage", "a.assign(value)")

namespace {

struct arrays {
    array x = kiln::to_gpu(ints{1, 2});
    array y = kiln::zeros<int>(2);
    array other = kiln::to_gpu(ints{10, 20});

    [[nodiscard]] kiln::graph doubling() {
        return kiln::capture([&] { y = x * 2; });
    }

    /// Each gives `target` other storage.
    [[nodiscard]] action any_change_to(array& target) {
        const action changes[] = {
            [&] { target = kiln::to_gpu(ints{5, 6}); }, [&] { target = kiln::arange<int>(3) + 1; },
            [&] { target = std::move(other); },         [&] { swap(target, other); },
            [&] { std::swap(other, target); },          [&] { other = std::exchange(target, kiln::ones<int>(2)); }};
        return changes[GENERATE(0, 1, 2, 3, 4, 5)];
    }
};

}  // namespace

TEST_CASE_METHOD(arrays, "a launch is refused once an input or an output has other storage", "[graph]") {
    const auto step = doubling();
    step.launch();
    any_change_to(GENERATE(false, true) ? x : y)();
    CHECK_OTHER_STORAGE(step.launch());
    CHECK_OTHER_STORAGE(kiln::capture([&] { step.launch(); }));
}

TEST_CASE_METHOD(arrays, "a graph follows an array however its work names it", "[graph]") {
    const kiln::source_module module{"__global__ void touch(const int*) {}"};
    const kiln::pinned_memory pinned{8};
    const auto inner = doubling();
    const auto reused = live(x + 1);
    const action uses[] = {[&] { y(0) = x(1); },
                           [&] { y = x; },
                           [&] { x.assign(3); },
                           [&] { y = cumsum(x.transpose()) > 0; },
                           [&] { x.copy_from(pinned); },
                           [&] { module.get_kernel("touch")({1, 1}, x); },
                           [&] { kiln::enqueue_native([](CUstream) {}, x); },
                           [&] { inner.launch(); },
                           [&] { y = reused; }};
    std::vector<kiln::graph> graphs;
    for (const action& use : uses) graphs.push_back(kiln::capture(use));
    kiln::graph_builder builder;
    builder.add_copy({}, y, x);
    x = kiln::ones<int>(2);
    graphs.push_back(builder.build());
    for (const kiln::graph& each : graphs) CHECK_OTHER_STORAGE(each.launch());
}

TEST_CASE_METHOD(arrays, "a graph follows an array that got its storage in the capture", "[graph]") {
    array made;
    const auto step = kiln::capture([&] { made = x * 2; });
    step.launch();
    made = kiln::zeros<int>(2);
    CHECK_OTHER_STORAGE(step.launch());
    step.update([&] { made = x * 3; });
    step.launch();
    CHECK(made.to_host() == ints{3, 6});
}

TEST_CASE_METHOD(arrays, "an array that is destroyed, emptied or moved to a new home stays the graph's", "[graph]") {
    const auto step = doubling();
    std::vector<array> homes;
    homes.push_back(std::move(x));
    for (int i = 0; i < 20; ++i) homes.emplace_back();
    other = std::move(y);
    homes[0] += 1;
    step.launch();
    CHECK(other.to_host() == ints{4, 6});

    SECTION("and is followed there") {
        any_change_to(homes[0])();
        CHECK_OTHER_STORAGE(step.launch());
    }
    SECTION("to its end") {
        homes[0] = array{};
        homes.clear();
        other = 0;
        step.launch();
        CHECK(other.to_host() == ints{4, 6});
    }
}

TEST_CASE("an object that holds arrays and their graph can be replaced", "[graph]") {
    struct solver {
        array x = kiln::ones<int>(2);
        kiln::graph step = kiln::capture([this] { x *= 3; });
    };
    solver kept;
    kept = solver{};
    kept.step.launch();
    CHECK(kept.x.to_host() == ints{3, 3});
}

TEST_CASE("objects that each hold an array and its graph can be erased and reordered", "[graph]") {
    struct counter {
        explicit counter(int start) : x{kiln::full(1, start)} {}
        array x;
        kiln::graph step = kiln::capture([this] { x += 1; });
    };
    std::vector<counter> all;
    for (const int start : {10, 20, 30, 40}) all.emplace_back(start);
    all.erase(all.begin());
    std::swap(all.front(), all.back());
    all.emplace(all.begin(), 50);
    ints counts;
    for (const counter& each : all) {
        each.step.launch();
        kiln::capture([&] { each.step.launch(); }).launch();
        counts.push_back(each.x.item());
    }
    CHECK(counts == ints{52, 42, 32, 22});
    all[1].x = kiln::zeros<int>(1);
    CHECK_OTHER_STORAGE(all[1].step.launch());
}

TEST_CASE_METHOD(arrays, "a view, and an expression of the old values, name their storage", "[graph]") {
    const kiln::gpu_view<int> seen = x;
    const auto old = x * 100;
    const auto reused = live(seen + 1);
    const auto step = kiln::capture([&] { y = seen + old; });
    any_change_to(x)();
    step.launch();
    CHECK(y.to_host() == ints{101, 202});
    CHECK(reused.to_host() == ints{2, 3});
}

TEST_CASE_METHOD(arrays, "a swap back makes a graph and a live expression good again", "[graph]") {
    const auto step = doubling();
    const auto reused = live(x + 1);
    swap(x, other);
    CHECK_OTHER_STORAGE(step.launch());
    std::swap(x, other);
    CHECK_THROWS(kiln::capture([&] { y = x + other, swap(x, other); }));  // which is taken back
    step.launch();
    CHECK(y.to_host() == ints{2, 4});
    CHECK(reused.to_host() == ints{2, 3});
}

TEST_CASE_METHOD(arrays, "the two graphs of a ping-pong launch with or without swaps between them", "[graph]") {
    std::vector<kiln::graph> halves;
    for (int i = 0; i < 2; ++i, swap(x, y)) halves.push_back(doubling());
    const bool swaps = GENERATE(false, true);
    for (std::size_t i = 0; i < 4; ++i) {
        halves[i % 2].launch();
        if (swaps) std::swap(x, y);
    }
    kiln::capture([&] { halves[0].launch(), halves[1].launch(); }).launch();
    CHECK(x.to_host() == ints{64, 128});
}

TEST_CASE_METHOD(arrays, "a step may be captured once for each of two input buffers", "[graph]") {
    const auto first = doubling();
    swap(x, other);
    const auto second = doubling();
    first.launch();
    CHECK(y.to_host() == ints{2, 4});
    swap(x, other);
    second.launch();
    CHECK(y.to_host() == ints{20, 40});
}

TEST_CASE_METHOD(arrays, "a graph that was assigned to a variable still refuses a swap", "[graph]") {
    auto step = doubling();
    step = doubling();
    swap(x, other);
    CHECK_OTHER_STORAGE(step.launch());
}

TEST_CASE_METHOD(arrays, "one graph is no ping-pong, nor is one that only reads what was swapped", "[graph]") {
    const auto step = doubling();
    if (GENERATE(false, true)) {
        x = std::move(y);
        CHECK_OTHER_STORAGE(step.launch());
        return;
    }
    swap(x, y);
    const auto measure = kiln::capture([&] { other = x - y; });
    CHECK_OTHER_STORAGE(step.launch());
}

TEST_CASE_METHOD(arrays, "a builder's steps may swap between them", "[graph]") {
    kiln::graph_builder builder;
    for (int i = 0; i < 3; ++i, swap(x, y)) builder.add({}, [&] { y = x * 2; });
    builder.build().launch();
    CHECK(x.to_host() == ints{8, 16});
}

TEST_CASE_METHOD(arrays, "a live expression is refused once an operand has other storage", "[array]") {
    const auto plain = x * 2;
    const auto reused = live(plain);
    const auto alone = live(x);
    x.assign(3);
    kiln::tie(x, y) = std::tuple{x + 1, x};
    CHECK(live(plain).to_host() == ints{8, 8});
    any_change_to(x)();
    CHECK_OTHER_STORAGE(reused.to_host());
    CHECK_OTHER_STORAGE(sum(reused(kiln::slice{1})).item());
    CHECK_OTHER_STORAGE(live(reused + 1).to_host());
    CHECK_OTHER_STORAGE(alone.to_host());
    CHECK_OTHER_STORAGE(live(plain).to_host());
}

TEST_CASE_METHOD(arrays, "a texture may be swapped along with its array, but not left behind", "[texture]") {
    const kiln::source_module module{"__global__ void touch(cudaTextureObject_t) {}"};
    auto texels = kiln::ones<float>({2, 128});
    auto spare = texels;
    const kiln::texture sampled{texels};
    const auto use = [&] { module.get_kernel("touch")({1, 1}, sampled); };
    const auto step = kiln::capture(use);
    swap(texels, spare);
    use();
    spare = kiln::zeros<float>({2, 128});
    CHECK_OTHER_STORAGE(use());
    CHECK_OTHER_STORAGE(step.launch());
}
