#include "support/support.hpp"

#include <kiln/interop/npy.hpp>

#include <random>
#include <set>
#include <sstream>

using array = kiln::gpu_array<int>;
using ints = std::vector<int>;
using kiln::slice;

#define CHECK_BAD_INDEX(statement) CHECK_ERROR(statement, kiln::argument_error, "7", "out of range for 3 elements")

namespace {

struct indices {
    array x = kiln::to_gpu(ints{10, 20, 30});
    array good = kiln::to_gpu(ints{2, 1, 0});
    array bad = kiln::to_gpu(ints{0, 1, 7});
    array y = take(x, bad);
};

}  // namespace

TEST_CASE_METHOD(indices, "an index error reaches every host read, until the array is overwritten", "[array]") {
    const test::scratch_folder folder;
    const kiln::pinned_memory pinned{12};
    const array managed = copy(y, kiln::memory_kind::managed);
    const auto alias = kiln::from_pointer(y.data(), {3});
    std::ostringstream out;
    for (int turn = 0; turn < 2; ++turn) {
        CHECK_BAD_INDEX(y.to_host());
        CHECK_BAD_INDEX(y(0).item());
        CHECK_BAD_INDEX(out << y);
        CHECK_BAD_INDEX(sum(y).item());
        CHECK_BAD_INDEX(kiln::save_npy(folder.path("y.npy"), y));
        CHECK_BAD_INDEX(span_of(managed));
        CHECK_BAD_INDEX(alias.to_host());
        y.copy_to(pinned);
        CHECK_BAD_INDEX(pinned.span<int>());
        y += 1;
        put(y, {0}, 5);
    }
    y = take(x, good);
    y.copy_to(pinned);
    CHECK(y.to_host() == ints{30, 20, 10});
    CHECK(pinned.span<int>()[0] == 30);
}

TEST_CASE_METHOD(indices, "an index error stays with the elements that it touched", "[array]") {
    auto table = kiln::zeros<int>({3, 3});
    kiln::gpu_view<int> lines = table;
    if (GENERATE(false, true)) lines.rebind(table.transpose());
    lines(1) = take(x, bad);
    lines(2) = lines(0) + x;
    CHECK(lines(2).to_host() == ints{10, 20, 30});
    CHECK_BAD_INDEX(lines(1).to_host());
    CHECK_BAD_INDEX(table.to_host());
    lines(1) = take(x, good);
    CHECK(sum(table).item() == 120);
}

TEST_CASE_METHOD(indices, "an index error ends as its elements are overwritten piece by piece", "[array]") {
    array wide = kiln::ones<int>({100, 1}) * y;
    CHECK_BAD_INDEX(wide.to_host());
    for (int column = 0; column < 3; ++column) {
        CHECK_BAD_INDEX(wide.to_host());
        wide(slice{}, column) = column;
        CHECK(sum(wide(slice{}, column)).item() == std::int64_t{100} * column);
    }
    CHECK(sum(wide).item() == 300);

    y = take(x, bad);
    y(slice{0, 2}).copy_from(ints{1, 2});
    y(2) = 3;
    CHECK(y.to_host() == ints{1, 2, 3});
}

TEST_CASE_METHOD(indices, "among many rows, just those with an index error are refused", "[array]") {
    constexpr int rows = 200;
    auto table = kiln::zeros<int>({rows, 3});
    for (int row = 0; row < rows; ++row) table(row) = take(x, row % 2 == 0 ? bad : good);
    CHECK(sum(table(slice{1, rows, 2})).item() == 60 * rows / 2);
    for (int row = 0; row < rows; row += 2) {
        CHECK_THROWS_AS(table(row).to_host(), kiln::argument_error);
        table(row) = 1;
    }
    CHECK(sum(table).item() == 63 * rows / 2);
}

TEST_CASE_METHOD(indices, "a user's kernel ends an index error only once that has been thrown", "[array]") {
    const kiln::source_module module{"__global__ void reset(int* a) { a[threadIdx.x] = 4; }"};
    const auto reset = [&] { module.get_kernel("reset")({1, 3}, y); };
    reset();
    CHECK_BAD_INDEX(y.to_host());
    reset();
    CHECK(y.to_host() == ints(3, 4));
}

TEST_CASE_METHOD(indices, "an index error passes through a module's variable", "[array]") {
    const kiln::source_module module{R"(
        __device__ int kept;
        __global__ void store(const int* a) { kept = *a; }
        __global__ void load(int* a) { *a = kept; })"};
    const auto kept = module.get_global<int>("kept");
    auto loaded = kiln::zeros<int>({});
    module.get_kernel("store")({1, 1}, y);
    module.get_kernel("load")({1, 1}, loaded);
    CHECK_BAD_INDEX(kept.get());
    CHECK_BAD_INDEX(kept.get());
    CHECK_BAD_INDEX(loaded.item());
    kept.set(5);
    module.get_kernel("load")({1, 1}, loaded);
    CHECK(kept.get() == 5);
    CHECK(loaded.item() == 5);
}

TEST_CASE_METHOD(indices, "a host callback behind a bad result makes the next wait throw", "[array]") {
    const kiln::stream side;
    const kiln::stream_scope on{side};
    const kiln::pinned_memory pinned{12};
    array chosen = bad;
    const std::function<void()> work = [&] {
        take(x, chosen).copy_to(pinned);
        side.call_on_host([] {});
    };
    const auto step = kiln::capture(work);
    const std::function<void()> run = GENERATE(false, true) ? work : [&] { step.launch(); };
    run();
    CHECK_BAD_INDEX(side.synchronize());
    side.call_on_host([] {});
    side.synchronize();
    chosen = good;
    run();
    side.synchronize();
}

TEST_CASE_METHOD(indices, "the next launch of a graph ends the error of the last", "[graph][conditional]") {
    auto table = kiln::zeros<int>({40, 3});
    auto total = kiln::zeros<std::int64_t>({});
    array chosen = bad;
    const auto fill_rows = [&](int count) {
        for (int row = 0; row < count; ++row) table(row) = take(x, chosen);
        total.assign(sum(table));
    };
    const std::function<void()> ways[] = {[&] { fill_rows(1); }, [&] { fill_rows(30); },
                                          [&] { kiln::if_then(x(0) > 0, [&] { fill_rows(1); }); }};
    const auto step = kiln::capture(ways[GENERATE(0, 1, 2)]);
    step.launch();
    CHECK_BAD_INDEX(total.item());
    CHECK_BAD_INDEX(total.item());
    chosen = good;
    step.launch();
    CHECK(total.item() % 60 == 0);
    CHECK(table(0).to_host() == ints{30, 20, 10});
}

TEST_CASE_METHOD(indices, "indices on the host are checked at once", "[array]") {
    CHECK_BAD_INDEX(take(x, {0, 1, 7}));
    CHECK_BAD_INDEX(take(x, 7));
    CHECK_BAD_INDEX(take(x, ints{-7}, kiln::axis(0)));
    CHECK_BAD_INDEX(put(x, {0, 7}, 1));
    CHECK_BAD_INDEX(scatter_add(x, std::vector<std::size_t>{0, 7}, 1));
    CHECK(take(x, {-1, 0, -3}).to_host() == ints{30, 10, 10});
}

TEST_CASE_METHOD(indices, "a part of a lazy take checks all its indices", "[array]") {
    CHECK_BAD_INDEX(take(x, bad)(slice{0, 2}).to_host());
    CHECK_BAD_INDEX((take(x, bad) + 1)(0).item());
    CHECK_BAD_INDEX(take(take(x, bad), {0, 0, 1}).to_host());
    CHECK_BAD_INDEX(diagonal(take(x, stack(good, bad))).to_host());
    CHECK(take(x, good)(slice{1}).to_host() == ints{20, 10});

    auto many = kiln::zeros<int>(2000);
    many(1000) = 7;
    std::ostringstream out;
    CHECK_BAD_INDEX(out << take(x, many));
}

TEST_CASE("a set of bytes loses exactly those of a strided footprint", "[driver]") {
    namespace detail = kiln::detail;
    std::mt19937 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    const auto below = [&](unsigned limit) { return static_cast<std::int64_t>(random() % limit); };
    for (int round = 0; round < 200; ++round) {
        std::set<std::int64_t> expected;
        std::optional<detail::byte_set> actual;
        for (int part = 0; part < 3; ++part) {
            detail::layout runs{.shape = {}};
            for (int axis = 0; axis < 2; ++axis) runs.push_axis(1 + below(4), below(13) - 6);
            const std::int64_t first = 100 + below(10);
            const detail::byte_set next{{static_cast<std::uint64_t>(first), 2, &runs}};
            for (std::int64_t i = 0; i < 2 * runs.size(); ++i) {
                const std::int64_t row = i / 2 / runs.shape[1];
                const std::int64_t column = i / 2 % runs.shape[1];
                const std::int64_t byte = first + 2 * (row * runs.strides[0] + column * runs.strides[1]) + i % 2;
                actual ? void(expected.erase(byte)) : void(expected.insert(byte));
            }
            actual ? actual->remove(next) : void(actual.emplace(next));
        }
        std::set<std::int64_t> found;
        for (std::int64_t byte = 1; byte < 200; ++byte) {
            if (actual->meets(detail::footprint::of(static_cast<std::uint64_t>(byte), 1))) found.insert(byte);
        }
        CHECK(found == expected);
    }
}
