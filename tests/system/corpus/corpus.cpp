#include "transcript.hpp"

#include <kiln/kiln.hpp>

#include <complex>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <functional>
#include <iostream>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

// kiln_corpus [GROUP] runs a fixed list of statements on the simulator, and prints all that kiln does for each. It uses
// only the public API, so that it builds against other commits: see `compare`.

/// Evaluates an expression, or takes the one or two arrays that a call returns.
#define VALUE(...) (corpus::begin_statement(#__VA_ARGS__), report(evaluated(__VA_ARGS__)))

/// Runs statements that leave their result in `target`.
#define EFFECT(target, ...)                                                                                            \
    corpus::begin_statement(#__VA_ARGS__);                                                                             \
    __VA_ARGS__;                                                                                                       \
    report(target)

namespace {

using namespace kiln;

template <class T>
auto evaluated(T&& value) {
    if constexpr (requires { value.to_host(); } && !requires { value.data(); }) {
        return eval(value);
    } else {
        return std::forward<T>(value);
    }
}

template <class T>
void report(const T& result) {
    corpus::end_statement();
    if constexpr (requires { result.to_host(); }) {
        const auto bytes = view_as<std::uint8_t>(result.reshape({result.size()})).to_host();
        std::string extents;
        for (const auto each : result.shape()) extents += (extents.empty() ? "" : ", ") + std::to_string(each);
        corpus::print_result("(" + extents + ")", bytes.data(), bytes.size());
    } else {
        const auto& [first, second] = result;
        report(first);
        report(second);
    }
}

/// Scrambled numbers from 0 up to `limit`, which no kernel has made.
template <class T = float>
gpu_array<T> data(const shape& extents, double limit = 1) {
    std::size_t size = 1;
    for (const auto each : extents) size *= static_cast<std::size_t>(each);
    std::vector<T> values(size);
    auto state = static_cast<std::uint32_t>(size);
    for (T& each : values) {
        state = state * 1664525 + 1013904223;
        each = static_cast<T>(limit * (state >> 8) / (1 << 24));
    }
    return to_gpu(values, extents);
}

/// The operands, new for each group. Statements write only to the arrays that their own group makes.
struct statements {
    const gpu_array<float> few = data({100}), x = data({8192}), y = data({8192}, 3), many = data({300'000});
    const gpu_array<float> square = data({96, 96}), wide = data({24, 512}), narrow = data({500, 3});
    const gpu_array<int> keys = data<int>({8192}, 50), places = data<int>({100}, 96);
    const gpu_array<int> offsets = to_gpu({0, 10, 10, 700, 8000});

    template <class A>
    static auto softmax(const A& a) {
        const auto powers = exp(a - max(a, axis(-1), keepdims));
        return powers / sum(powers, axis(-1), keepdims);
    }

    /// Each kernel form once, and each thing that the driver does without one.
    void forms() const {
        auto out = data({8192});
        EFFECT(out, out = x);
        EFFECT(out, out = 1.5f);
        EFFECT(out, out = 2.5f * x + y);
        EFFECT(out, scatter_add(out, keys, x));
        VALUE(square.transpose() + square);
        VALUE(sum(x));
        VALUE(sum(many(slice{.stop = 65'536})));
        VALUE(softmax(square));
        VALUE(cumsum(keys));
        VALUE(cumsum(narrow, axis(1)));
        VALUE(extract(x > 0.5f, y));
        VALUE(sort(keys));
        VALUE(segmented_sort(x, offsets));
        VALUE(segmented_reduce(x, offsets, 0.0f, std::plus{}));
        VALUE(bincount(keys, {.length = 50}));
    }

    void elementwise() const {
        auto out = data({8192});
        auto grid = data({96, 96});
        auto other = data({96, 96}, 2);
        VALUE(few * few + 1);
        VALUE(x(slice{.start = 1}) - x(slice{.stop = -1}));
        VALUE(x(slice{.step = -1}) + y);
        VALUE(square - square(0));
        VALUE(wide(slice{.start = 2}, slice{1, -1}) + wide(slice{.stop = -2}, slice{1, -1}));
        VALUE(transpose(data({48, 48, 3}), {1, 0, 2}) * 2);
        VALUE(where(few > 0.5f && places != 3, pow(few, 2), -few));
        VALUE(pow(places, places % 3));
        VALUE(approximate(exp(-few) * few + 1) / 3);
        VALUE(astype<half>(x) * astype<bfloat16>(y));
        VALUE(data<half>({8192}) + 1);
        VALUE(exp(few * std::complex<float>{0, 1}) / few);
        VALUE(linspace<float>(0, 1, 100));
        VALUE(eye<int>(5, 6, 1));
        VALUE(eval(few + 1, few * places));
        EFFECT(grid, grid(slice{}, slice{.stop = 40}) = 0);
        EFFECT(grid, grid(slice{}, slice{.stop = 40}) = square(slice{}, slice{.start = 56}));
        EFFECT(grid, grid += grid.transpose());
        EFFECT(out, out(slice{.start = 1}) = out(slice{.stop = -1}));
        EFFECT(std::tie(grid, other), kiln::tie(grid, other) = std::tuple{other + grid, grid * 2});
        EFFECT(std::tie(grid, other), kiln::tie(grid, other) = std::tuple{flip(other), flip(grid)});
        EFFECT(out, const auto twice = live(out * 2); out = y; out = twice);

        corpus::begin_statement("explain, of more elements than 32 bits can count");
        corpus::print_source(explain(broadcast_to(x, {1 << 20, 8192}) + 1));
        corpus::end_statement();
    }

    void reductions() const {
        auto totals = data({96});
        VALUE(sum(many));
        VALUE(sum(square * square, axis(1)));
        VALUE(max(square, axis(0)));
        VALUE(sum(many.reshape({-1, 4}), axis(0)));
        VALUE(sum(data({6, 10, 12}), axis(0, 2)));
        VALUE(sum(data<std::uint8_t>({8192}, 256)));
        VALUE(mean(data<half>({8192})));
        VALUE(sum(few * std::complex<float>{1, 2}));
        VALUE(argmin(many));
        VALUE(argmax(square, axis(0)));
        VALUE(var(square, axis(1), ddof(1)));
        VALUE(norm(few));
        VALUE(prod(few + 0.5f));
        VALUE(any(few > 2));
        VALUE(sum(square, axis(1))(slice{.step = 2}) + 1);
        VALUE(reshape(sum(square, axis(0)), {8, 12}).transpose());
        VALUE(sum(max(data({6, 10, 12}), axis(0)), axis(0)));
        VALUE((square - mean(square, axis(0))) / mean(square, axis(0)));
        EFFECT(totals, totals = sum(square * totals, axis(1)));
    }

    void rows() const {
        const auto centred = [](const auto& a) { return a - max(a, axis(-1), keepdims); };
        VALUE(centred(narrow));
        VALUE(centred(data({4, 2049})));
        VALUE(centred(data({2, 40'000})));
        VALUE(centred(many.reshape({1, -1})));
        VALUE((wide - mean(wide, axis(1), keepdims)) * rsqrt(var(wide, axis(1), keepdims) + 1e-5f));
        VALUE(max(wide, axis(1)) - min(wide, axis(1)));
        VALUE(sum(centred(wide), axis(1)));
        VALUE(eval(centred(wide), wide / sum(wide, axis(1), keepdims)));
    }

    void rearrangements() const {
        auto out = data({100});
        auto bytes = data<std::uint8_t>({100}, 9);
        VALUE(take(square, places, axis(0)) + 1);
        VALUE(take(few * 2, places)(slice{.stop = 10}));
        VALUE(take(sum(square, axis(0)), take(places, places)));
        VALUE(take_along_axis(square, places(slice{.stop = 96}, newaxis), axis(1)));
        VALUE(pad(narrow + 1, {{1, 2}, {0, 1}}, 7));
        VALUE(pad(few, 3, pad_mode::reflect));
        VALUE(pad(sum(square, axis(0)), 1, 0));
        VALUE(roll(few * few, 3, axis(0)) + few);
        VALUE(reshape(narrow.transpose() + 1, {30, 50}));
        VALUE(tile(few, 3));
        VALUE(diff(few, 2));
        VALUE(diagonal(outer(few, few), 1));
        VALUE(repeat(few(slice{.stop = 3}), std::vector{2, 0, 5}, axis(0)));
        VALUE(concatenate(narrow, narrow * 2, axis(1)));
        VALUE(stack(few, few, -few));
        EFFECT(out, put(out, places, few));
        EFFECT(out, put(out, {1, 5}, 0.0f));
        EFFECT(out, copyto(out, few, places > 40));
        EFFECT(bytes, scatter_add(bytes, places, 1));
    }

    void large_graphs() const {
        const auto chain = [&](int rounds, const auto& next) {
            expression<float> e = few * 1.0f;
            for (int i = 0; i < rounds; ++i) e = next(e, i);
            return e;
        };
        VALUE(chain(40, [&](auto e, int i) { return e + x(slice{i, i + 100}); }));
        VALUE(chain(120, [](auto e, int i) { return e + static_cast<float>(i); }));
        VALUE(chain(400, [](auto e, int) { return -e; }));
        VALUE(chain(30, [&](auto e, int) { return flip(e) + few; }));
        VALUE(chain(6, [](auto e, int) { return e + roll(e, 1, axis(0)); }));
        VALUE(chain(20, [](auto e, int) { return e / sum(e); }));

        auto out = data({100});
        expression<float> kept = few * 1.0f;
        EFFECT(out, for (int i = 0; i < 20; ++i) out = kept = kept / sum(kept));
    }

    void algorithms() const {
        VALUE(cumsum(x));
        VALUE(cumprod(square, axis(0)));
        VALUE(exclusive_scan(x, 0.0f, [floor = 0.25f](auto a, auto b) { return maximum(maximum(a, b), floor); }));
        VALUE(reduce(keys, 0, [](auto a, auto b) { return a ^ b; }));
        VALUE(reduce_by_key(keys / 25, x));
        VALUE(argsort(few));
        VALUE(sort_by_key(keys, x));
        VALUE(sort(few, [](auto a, auto b) { return abs(a - 0.5f) < abs(b - 0.5f); }));
        VALUE(top_k(x, 5));
        VALUE(unique(keys, return_counts));
        VALUE(median(few));
        VALUE(nonzero(narrow > 0.9f));
        VALUE(stable_partition(x > 0.5f, y));
        VALUE(histogram(x, 10));
        VALUE(histogram(x, to_gpu({0.0f, 0.1f, 1.0f}), y));
        VALUE(searchsorted(offsets, places));
        VALUE(interp(places, offsets, few(slice{.stop = 5})));
    }

    void draws() const {
        random_generator random{42};
        VALUE(random.uniform<float>({8192}) * x);
        VALUE(random.normal<float>({10, 10}).transpose());
        VALUE(random.integers({100}, 0, 6));
        VALUE(random.poisson({100}, 4.0));
        VALUE(permutation(random, 100));
        VALUE(choice(random, few, {10}));
    }

    struct bounds {
        float low, high;
    };

    void user_code() const {
        const char* const source = R"(
            struct bounds { float low, high; };
            __device__ bounds around(float a) { return {a, a}; }
            __device__ bounds both(bounds a, bounds b) { return {fminf(a.low, b.low), fmaxf(a.high, b.high)}; }
            __device__ float three(float a, float b, float c) { return a * b - c; }
            __device__ float four(float a, float b, float c, int d) { return d > 40 ? a + b : c; }
            __device__ double six(float a, int b, bounds c, double d, bool e, bounds f) {
                return e ? a + b + c.low : d * f.high;
            })";
        const device_function<bounds(float)> around{"around", source};
        const device_function<bounds(bounds, bounds)> both{"both", source};
        const device_function<float(float, float, float)> three{"three", source};
        const device_function<float(float, float, float, int)> four{"four", source};
        const device_function<double(float, int, bounds, double, bool, bounds)> six{"six", source};
        const device_function<float(float)> one{"one", "__device__ float one(float a) { return a * a; }"};
        auto out = data({100});
        VALUE(one(few) + 1);
        VALUE(three(few, 2.0f, few));
        VALUE(four(few, few, 1.0f, places));
        VALUE(six(few, places, around(few), 2.0, few > 0.5f, around(-few)));
        VALUE(one(three(few, few, few)));
        VALUE(reduce(around(x), bounds{9, -9}, both));
        EFFECT(out, elementwise_kernel{"float a, const float* x, float* z", "z[i] += a * x[i]"}(2, few, out));
    }

    void captures() const {
        auto out = data({100});
        random_generator random{7};
        EFFECT(out, capture([&] { out = out / sum(out) + random.uniform<float>({100}); }).launch());
        EFFECT(out, capture([&] { out = take(few, places) + flip(out); }).launch());
        EFFECT(out, capture([&] { while_loop([&] { return max(out) < 50; }, [&] { out *= 2; }); }).launch());
    }
};

struct group {
    std::string_view name;
    void (statements::*run)() const;
};

constexpr group groups[] = {
    {"forms", &statements::forms},
    {"elementwise", &statements::elementwise},
    {"reductions", &statements::reductions},
    {"rows", &statements::rows},
    {"rearrangements", &statements::rearrangements},
    {"large_graphs", &statements::large_graphs},
    {"algorithms", &statements::algorithms},
    {"draws", &statements::draws},
    {"user_code", &statements::user_code},
    {"captures", &statements::captures},
};

}  // namespace

int main(int count, char** arguments) try {
    // NOLINTBEGIN(concurrency-mt-unsafe): there is one thread
    setenv("KILN_CACHE_SIZE", "0", 1);  // a source is seen only if it is compiled
    setenv("KILN_SIM_CLUSTER", "8", 0);
    // NOLINTEND(concurrency-mt-unsafe)
    if (kiln::device{}.name().find("Simulated") == std::string::npos) {
        std::cerr << "kiln_corpus needs the simulator: put its folder in LD_LIBRARY_PATH\n";
        return 1;
    }
    bool has_run = false;
    for (const auto& [name, run] : groups) {
        if (count > 1 && name != arguments[1]) continue;
        std::cout << (has_run ? "\n# " : "# ") << name << '\n';
        (statements{}.*run)();
        has_run = true;
    }
    if (!has_run) std::cerr << "there is no group named " << arguments[1] << '\n';
    return has_run ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << "kiln_corpus: " << error.what() << '\n';
    return 1;
}
