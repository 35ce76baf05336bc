#include "support/support.hpp"

#include <kiln/array/texture/cuda_array.hpp>

using array = kiln::gpu_array<int>;
using ints = std::vector<int>;

#define CHECK_UNLAUNCHED(statement) CHECK_ERROR(statement, kiln::argument_error, "before the graph's first launch")

namespace {

struct unlaunched {
    array x = kiln::to_gpu(ints{1, 2});
    array made;
    kiln::graph step = kiln::capture([this] { made = eval(x * 2) + 1; });
};

}  // namespace

TEST_CASE_METHOD(unlaunched, "an array that a capture made cannot be read before the first launch", "[graph]") {
    const kiln::source_module module{"__global__ void move(int* to, int* from) { *to = *from; }"};
    const kiln::pinned_memory pinned{8};
    ints host(2);
    CHECK_UNLAUNCHED(made.to_host());
    CHECK_UNLAUNCHED(made(1).item());
    CHECK_UNLAUNCHED(eval(made + 1));
    CHECK_UNLAUNCHED(made += 1);
    CHECK_UNLAUNCHED(array{made});
    CHECK_UNLAUNCHED(made.copy_to(pinned));
    CHECK_UNLAUNCHED(memory_of(made).copy_to(host));
    CHECK_UNLAUNCHED(sort(made));

    array copy = x;
    kiln::capture([&] { copy = made; }).launch();
    CHECK_UNLAUNCHED(copy.to_host());

    array more;
    const auto other = kiln::capture([&] { more = x + 1; });
    copy = 0;
    module.get_kernel("move")({1, 1}, copy, more);
    CHECK_UNLAUNCHED(copy.to_host());

    step.launch();
    CHECK(made.to_host() == ints{3, 5});
}

TEST_CASE_METHOD(unlaunched, "what is written before the first launch can be read", "[graph]") {
    made(0) = 7;
    CHECK(made(0).item() == 7);
    CHECK_UNLAUNCHED(made.to_host());
    made(1) = 8;
    CHECK(made.to_host() == ints{7, 8});
}

TEST_CASE_METHOD(unlaunched, "a launch within another graph fills a capture's arrays", "[graph][conditional]") {
    const bool is_in_branch = GENERATE(false, true);
    const auto outer = kiln::capture([&] {
        if (!is_in_branch) return step.launch();
        kiln::if_then(x(0) > 0, [&] { step.launch(); });
    });
    CHECK_UNLAUNCHED(made.to_host());
    outer.launch();
    CHECK(made.to_host() == ints{3, 5});
}

TEST_CASE_METHOD(unlaunched, "a launch through the native handle fills a capture's arrays", "[graph]") {
    KILN_DRIVER(cuGraphLaunch)(step.native_handle(), kiln::stream::current().native_handle());
    CHECK(made.to_host() == ints{3, 5});
}

TEST_CASE_METHOD(unlaunched, "a CUDA array that a capture made cannot be read before the first launch", "[graph]") {
    std::optional<kiln::cuda_array<int>> texels;
    const auto fill = kiln::capture([&] {
        const kiln::cuda_array<int> unused{{4}};
        texels.emplace(x);
    });
    CHECK_UNLAUNCHED(texels->to_host());
    fill.launch();
    CHECK(texels->to_host() == ints{1, 2});
}

TEST_CASE("a builder's arrays cannot be read between its steps, nor through a span", "[graph]") {
    const kiln::memory_scope managed{kiln::memory_kind::managed};
    kiln::graph_builder builder;
    array made;
    builder.add({}, [&] { made = kiln::ones<int>(2); });
    CHECK_UNLAUNCHED(made.to_host());
    CHECK_UNLAUNCHED(span_of(made));
    builder.build().launch();
    CHECK(span_of(made)[1] == 1);
}

TEST_CASE_METHOD(unlaunched, "an array cannot outlive the captured branch that constructs it", "[graph]") {
    std::optional<array> result;
    CHECK_ERROR(kiln::capture([&] { kiln::if_then(x(0) > 5, [&] { result.emplace(x * 2); }); }), kiln::argument_error,
                "would hold nothing", "a.assign(value)");
}
