#pragma once

// Device source: random numbers as pure functions of a counter and a key.

namespace kiln::detail::device_source {

inline constexpr const char* philox = R"(
struct random_bits { uint64 low, high; };

// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3", 2011).
// The 128-bit counter is `position`, then `attempt`.
__device__ inline random_bits philox(uint64 position, uint64 key, uint64 attempt = 0) {
    uint32 x0 = position, x1 = position >> 32, x2 = attempt, x3 = attempt >> 32;
    uint32 k0 = key, k1 = key >> 32;
#pragma unroll
    for (int round = 0; round < 10; ++round, k0 += 0x9e3779b9, k1 += 0xbb67ae85) {
        const uint64 first = uint64(x0) * 0xd2511f53u, second = uint64(x2) * 0xcd9e8d57u;
        x0 = uint32(second >> 32) ^ x1 ^ k0;
        x1 = second;
        x2 = uint32(first >> 32) ^ x3 ^ k1;
        x3 = first;
    }
    return {x0 | uint64(x1) << 32, x2 | uint64(x3) << 32};
}

// In [0, 1), with as many bits as `T` holds.
template <class T> __device__ inline T unit_interval(uint64 bits) {
    return sizeof(T) == 4 ? T(uint32(bits >> 40)) * T(0x1p-24) : T(bits >> 11) * T(0x1p-53);
}
)";

inline constexpr const char* random_normal = R"(
// Box and Muller's transform. The radius takes all 64 bits, so the tails reach 9.4 standard deviations in float too.
template <class T> __device__ inline T random_normal(random_bits bits) {
    const T above_zero = fma(T(bits.low), T(0x1p-64), T(0x1p-65));
    return sqrt(-2 * log(above_zero)) * cospi(2 * unit_interval<T>(bits.high));
}
)";

inline constexpr const char* random_integer = R"(
// From 0 to `highest`, as the integer part of a 128-bit fraction of their number. The bias is below 2^-64.
__device__ inline uint64 random_integer(random_bits bits, uint64 highest) {
    const uint64 count = highest + 1;
    if (count == 0) return bits.low;
    const uint64 fraction = bits.low * count;
    return __umul64hi(bits.low, count) + (fraction + __umul64hi(bits.high, count) < fraction);
}
)";

inline constexpr const char* random_poisson = R"(
// Inverts the distribution for a small mean, and otherwise uses Hormann's PTRS ("The transformed rejection method for
// generating Poisson random variables", 1993).
__device__ __noinline__ int64 random_poisson(uint64 position, uint64 key, double mean) {
    if (mean < 10) {
        double rest = unit_interval<double>(philox(position, key).low);
        int64 count = 0;
        for (double mass = exp(-mean); rest >= mass && mass > 0x1p-60; mass *= mean / ++count) rest -= mass;
        return count;
    }
    const double b = 0.931 + 2.53 * sqrt(mean), a = -0.059 + 0.02483 * b;
    const double inverse_alpha = 1.1239 + 1.1328 / (b - 3.4), squeeze = 0.9277 - 3.6224 / (b - 2);
    for (uint64 attempt = 0;; ++attempt) {
        const random_bits bits = philox(position, key, attempt);
        const double u = unit_interval<double>(bits.low) - 0.5, v = unit_interval<double>(bits.high);
        const double margin = 0.5 - fabs(u);
        const double count = floor((2 * a / margin + b) * u + mean + 0.43);
        if (margin >= 0.07 && v <= squeeze) return count;
        if (count < 0 || (margin < 0.013 && v > margin)) continue;
        if (log(v * inverse_alpha / (a / (margin * margin) + b)) <= count * log(mean) - mean - lgamma(count + 1)) return count;
    }
}
)";

}  // namespace kiln::detail::device_source
