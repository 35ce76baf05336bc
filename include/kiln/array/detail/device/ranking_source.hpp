#pragma once

// Device source: argmin and argmax, as the largest of pairs that compare as 128-bit integers.

namespace kiln::detail::device_source {

inline constexpr const char* ranking = R"(
using ranked = record<16, 8>;

// Unsigned keys in the order of the values. The two zeros are equal.
template <class T> __device__ inline uint64 key_of(T x) { return T(-1) < 0 ? uint64(x) ^ 1ull << 63 : uint64(x); }
__device__ inline uint64 key_of(double x) { return x < 0 ? ~__double_as_longlong(x) : __double_as_longlong(x) | 1ull << 63; }
__device__ inline uint64 key_of(float x) { return x < 0 ? ~__float_as_uint(x) : __float_as_uint(x) | 1u << 31; }

// NaN beats everything, and of equal values the first wins.
template <bool Largest, class T> __device__ inline ranked rank(int64 position, T x) {
    return {{x != x ? ~0ull : Largest ? key_of(x) : ~key_of(x), ~uint64(position)}};
}

__device__ inline ranked better(ranked a, ranked b) {
    return a.words[0] > b.words[0] || (a.words[0] == b.words[0] && a.words[1] > b.words[1]) ? a : b;
}
)";

}  // namespace kiln::detail::device_source
