#pragma once

#include <kiln/kiln.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>

// The inputs of the sweep, and the digest of a result. peers/sweep_data.py defines both, and says why they are so. The
// kernels are written by hand, so that a fault in kiln's generated ones cannot hide itself.
namespace bench {

inline constexpr const char* sweep_source = R"(
__device__ unsigned scrambled(unsigned x) {
    x = (x ^ x >> 16) * 0x9e3779b1u;
    x = (x ^ x >> 15) * 0x85ebca77u;
    return x ^ x >> 16;
}

extern "C" __global__ void repeat(ELEMENT* out, long long size, int period, int seed) {
    const int first = blockIdx.x * blockDim.x + threadIdx.x;
    if (first >= period) return;
    const ELEMENT value = int(scrambled(seed * period + first) % 7) - 3;
    for (long long i = first; i < size; i += period) out[i] = value;
}

extern "C" __global__ void weigh(double* terms, const ELEMENT* values, long long size, int period) {
    const int first = blockIdx.x * blockDim.x + threadIdx.x;
    if (first >= period || first >= size) return;
    double total = 0;
    for (long long i = first; i < size; i += period) total += values[i];
    terms[first] = total * (2 * int(scrambled(first) % 256) - 255);
}
)";

template <class T>
inline constexpr const char* spelling = nullptr;
template <>
inline constexpr const char* spelling<std::int8_t> = "signed char";
template <>
inline constexpr const char* spelling<std::int64_t> = "long long";
template <>
inline constexpr const char* spelling<float> = "float";
template <>
inline constexpr const char* spelling<double> = "double";

struct digest {
    double value = 0;
    double scale = 0;  ///< the 2-norm of the terms that add up to `value`
};

template <class T>
class sweep_data {
public:
    void fill(const kiln::gpu_view<T>& values, int seed) const {
        const auto size = static_cast<long long>(values.size());
        repeat_(kiln::cover(std::min<long long>(size, data_period)), values, size, data_period, seed);
    }

    [[nodiscard]] digest digest_of(const kiln::gpu_view<T>& values) const {
        const auto size = static_cast<long long>(values.size());
        const long long count = std::min<long long>(size, weight_period);
        auto terms = kiln::empty<double>({count});
        weigh_(kiln::cover(count), terms, values, size, weight_period);
        digest sums;
        for (const double term : terms.to_host()) {
            sums.value += term;
            sums.scale += term * term;
        }
        return {sums.value, std::sqrt(sums.scale)};
    }

private:
    static constexpr int data_period = 1'000'003;
    static constexpr int weight_period = 999'983;

    kiln::source_module module_{sweep_source, {.defines = {{"ELEMENT", spelling<T>}}}};
    kiln::kernel repeat_ = module_.get_kernel("repeat");
    kiln::kernel weigh_ = module_.get_kernel("weigh");
};

}  // namespace bench
