#pragma once

#include "support/support.hpp"

#include <algorithm>
#include <random>

// The inputs that every algorithm is tried on.

namespace test {

/// 0, and around each of these boundaries. The GPU also gets more tiles than a group.
inline std::vector<std::size_t> lengths_around(std::initializer_list<std::size_t> boundaries) {
    std::vector<std::size_t> all{0, 1};
    for (const std::size_t boundary : boundaries) all.insert(all.end(), {boundary - 1, boundary, boundary + 1});
    if (!is_simulated()) all.insert(all.end(), {300'007});
    return all;
}

enum class pattern : std::uint8_t { random, sorted, constant, few_valued };
inline constexpr pattern patterns[] = {pattern::random, pattern::sorted, pattern::constant, pattern::few_valued};

/// Integers of either sign and of at most 24 bits, converted to `T`.
template <class T>
std::vector<T> sample(std::size_t length, pattern kind) {
    std::mt19937 random{static_cast<unsigned>(length)};
    const int variety = kind == pattern::constant ? 1 : kind == pattern::few_valued ? 5 : 1 << 24;
    std::uniform_int_distribution draw{-variety / 2, variety / 2};
    auto values = table(length, [&](int) { return static_cast<T>(draw(random)); });
    if (kind == pattern::sorted) std::sort(values.begin(), values.end());
    return values;
}

/// Calls `check` with a sample of each length. The GPU gets every pattern of each, and the simulator one in turn.
template <class T>
void for_samples(const std::vector<std::size_t>& lengths, const std::function<void(const std::vector<T>&)>& check) {
    for (std::size_t i = 0; i < lengths.size(); ++i) {
        for (std::size_t kind = 0; kind < std::size(patterns); ++kind) {
            if (is_simulated() && kind != i % std::size(patterns)) continue;
            CAPTURE(lengths[i], kind);
            check(sample<T>(lengths[i], patterns[kind]));
        }
    }
}

/// The positions from `first` up to `last`, in the order of a stable sort of the values there.
template <class T>
std::vector<std::int64_t> stable_order(const std::vector<T>& values, bool descending, std::size_t first,
                                       std::size_t last) {
    auto order = table(last - first, [&](int i) { return static_cast<std::int64_t>(first) + i; });
    std::sort(order.begin(), order.end(), [&](std::int64_t i, std::int64_t j) {
        const T a = values[static_cast<std::size_t>(i)], b = values[static_cast<std::size_t>(j)];
        return a == b ? i < j : descending ? b < a : a < b;
    });
    return order;
}

template <class T>
std::vector<std::int64_t> stable_order(const std::vector<T>& values, bool descending = false) {
    return stable_order(values, descending, 0, values.size());
}

template <class T>
std::vector<T> picked(const std::vector<T>& values, const std::vector<std::int64_t>& places) {
    return table(places.size(),
                 [&](int i) { return values[static_cast<std::size_t>(places[static_cast<std::size_t>(i)])]; });
}

/// The map `x * scale + shift`. Composing two is associative and not commutative.
struct affine {
    std::uint32_t scale, shift, depth;
    friend bool operator==(const affine&, const affine&) = default;
};

inline affine then(affine f, affine g) { return {f.scale * g.scale, f.shift * g.scale + g.shift, f.depth + g.depth}; }

inline kiln::device_function<affine(affine, affine)> device_then() {
    return {"then", R"(
        struct affine { unsigned scale, shift, depth; };
        __device__ affine then(affine f, affine g) { return {f.scale * g.scale, f.shift * g.scale + g.shift, f.depth + g.depth}; })"};
}

inline std::vector<affine> affine_maps(std::size_t length) {
    std::mt19937 random{2};
    return table(length, [&](int) {
        return affine{static_cast<std::uint32_t>(random()) | 1, static_cast<std::uint32_t>(random()), 1};
    });
}

}  // namespace test
