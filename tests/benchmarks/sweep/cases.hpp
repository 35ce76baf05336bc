#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

// The cases of the sweep. bench.py reads them from `kiln_sweep --list`, and hands them to the peers.
namespace bench {

using extents = std::vector<std::int64_t>;

template <class Numbers>
[[nodiscard]] std::string joined(const Numbers& numbers, const char* separator) {
    std::string all;
    for (const std::int64_t each : numbers) all += (all.empty() ? "" : separator) + std::to_string(each);
    return all;
}

[[nodiscard]] inline std::int64_t product(const extents& shape) {
    std::int64_t size = 1;
    for (const std::int64_t extent : shape) size *= extent;
    return size;
}

struct sweep_case {
    std::string family;
    std::string operation;
    std::string type;  ///< as NumPy names it
    extents shape;     ///< of the first input
    /// In elements from an aligned address: of the two inputs, and of the output.
    std::array<std::int64_t, 3> offsets = {};
    extents order = {};  ///< of the axes, for `permute`

    /// Such as `misaligned/add-float32-100000000+1+2+3` or `permuted/permute-float32-96x96x96x96-0231`.
    [[nodiscard]] std::string name() const {
        return family + '/' + operation + '-' + type + '-' + joined(shape, "x") +
               (offsets == decltype(offsets){} ? "" : '+' + joined(offsets, "+")) +
               (order.empty() ? "" : '-' + joined(order, ""));
    }

    /// The same case on at most `limit` elements. Rows keep their length, and extents their remainder by 16, as long as
    /// they can.
    [[nodiscard]] sweep_case shrunk(std::int64_t limit) const {
        sweep_case small = *this;
        while (product(small.shape) > limit) {
            std::int64_t& extent =
                order.empty() && small.shape[0] > 3 ? small.shape[0] : *std::ranges::max_element(small.shape);
            extent = extent >= 32 ? extent / 32 * 16 + extent % 16 : (extent + 1) / 2;
        }
        return small;
    }
};

[[nodiscard]] inline std::vector<sweep_case> sweep_cases() {
    constexpr std::int64_t large = 100'000'000;
    std::vector<sweep_case> all = {
        {"odd", "add", "float32", {1'000'003}},
        {"odd", "add", "float32", {large + 7}},
        {"odd", "add", "int8", {4 * large + 9}},
        {"odd", "sum", "float32", {large + 7}},
        {"odd", "column_sums", "float32", {10'007, 9'973}},
        {"odd", "permute", "float32", {10'007, 9'973}, {}, {1, 0}},
    };

    for (const std::int64_t by : {1, 2, 3}) {
        all.push_back({"misaligned", "add", "float32", {large}, {by, by, 0}});
        all.push_back({"misaligned", "add", "float32", {large}, {0, 0, by}});
    }
    all.push_back({"misaligned", "add", "float32", {large}, {1, 1, 1}});
    all.push_back({"misaligned", "add", "float32", {large}, {1, 2, 3}});
    all.push_back({"misaligned", "add", "int8", {4 * large}, {1, 1, 0}});
    all.push_back({"misaligned", "add", "int8", {4 * large}, {0, 0, 8}});
    all.push_back({"misaligned", "add", "int8", {4 * large}, {3, 9, 14}});
    all.push_back({"misaligned", "add", "float64", {large / 2}, {0, 1, 1}});
    all.push_back({"misaligned", "sum", "float32", {large}, {3, 0, 0}});

    for (const auto& [type, height] : {std::pair{"int8", 32'768}, {"float64", 4'096}}) {
        const extents shape = {height, 12'288};
        for (const char* operation : {"add", "sum"}) all.push_back({"types", operation, type, {product(shape)}});
        for (const char* operation : {"row_sums", "column_sums", "broadcast"})
            all.push_back({"types", operation, type, shape});
        all.push_back({"types", "permute", type, shape, {}, {1, 0}});
    }

    for (const char* operation : {"row_sums", "column_sums"}) {
        all.push_back({"narrow", operation, "float32", {10'000'000, 3}});
        all.push_back({"narrow", operation, "float32", {3, 10'000'000}});
    }

    for (const char* operation : {"row_sums", "column_sums", "broadcast", "softmax", "layer_norm"}) {
        for (const std::int64_t length : {7, 100, 1'001, 10'000, 100'000, 1'000'000})
            all.push_back({"rows", operation, "float32", {large / length, length}});
    }

    const extents cube = {96, 96, 96, 96};
    const std::pair<extents, extents> permutations[] = {
        {cube, {1, 0, 2, 3}},
        {cube, {0, 1, 3, 2}},
        {cube, {3, 2, 1, 0}},
        {{128, 256, 56, 56}, {0, 2, 3, 1}},   // channels last
        {{32, 2'048, 16, 64}, {0, 2, 1, 3}},  // attention heads
        {{101, 103, 97, 99}, {2, 0, 3, 1}},
        {{128, 512, 512, 3}, {0, 3, 1, 2}},  // colours into planes
        {{128, 3, 512, 512}, {0, 2, 3, 1}},  // and back
        {{128, 512, 512, 3}, {0, 2, 1, 3}},
    };
    for (const auto& [shape, order] : permutations) all.push_back({"permuted", "permute", "float32", shape, {}, order});

    for (std::int64_t size = 1'000; size <= 10 * large; size *= 10) all.push_back({"sizes", "add", "float32", {size}});
    for (std::int64_t size = 1'000; size <= 10 * large; size *= 100) all.push_back({"sizes", "sum", "float32", {size}});
    return all;
}

}  // namespace bench
