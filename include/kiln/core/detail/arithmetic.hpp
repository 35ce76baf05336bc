#pragma once

#include <bit>
#include <cstdint>
#include <limits>

// The little that kiln's host code needs of <algorithm> and <cmath>, which would cost every user file far more.

namespace kiln::detail {

/// <windows.h> has macros for `min(` and `max(`, so kiln's headers use these three, or put the name in parentheses.
template <class T>
inline constexpr T largest_of = (std::numeric_limits<T>::max)();

template <class T>
[[nodiscard]] constexpr T least_of(T a, T b) noexcept {
    return b < a ? b : a;
}

template <class T>
[[nodiscard]] constexpr T most_of(T a, T b) noexcept {
    return a < b ? b : a;
}

template <class T>
[[nodiscard]] constexpr T clamped(T value, T low, T high) noexcept {
    return least_of(most_of(value, low), high);
}

[[nodiscard]] constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) noexcept { return (a + b - 1) / b; }
[[nodiscard]] constexpr std::int64_t magnitude(std::int64_t a) noexcept { return a < 0 ? -a : a; }

/// The exponent of the least power of two that is at least `count`.
[[nodiscard]] constexpr int bits_to_count(std::int64_t count) noexcept {
    return std::countr_zero(std::bit_ceil(static_cast<std::uint64_t>(count)));
}

// These read the bits, so that they hold under -ffast-math too.

[[nodiscard]] constexpr bool is_finite(double value) noexcept {
    return std::bit_cast<std::uint64_t>(value) << 1 < 0xffe0'0000'0000'0000U;
}

[[nodiscard]] constexpr bool is_nan(double value) noexcept {
    return std::bit_cast<std::uint64_t>(value) << 1 > 0xffe0'0000'0000'0000U;
}

[[nodiscard]] constexpr bool has_sign_bit(double value) noexcept { return std::bit_cast<std::int64_t>(value) < 0; }

}  // namespace kiln::detail
