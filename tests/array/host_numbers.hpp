#pragma once

#include <kiln/core/half.hpp>

#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <random>
#include <type_traits>

// Arithmetic in each element type, written from IEEE 754 and two's complement, with nothing of kiln's.

namespace test {

/// The significant bits, and the exponent of the largest finite value.
struct floating_format {
    int bits;
    int top;

    [[nodiscard]] double highest() const { return std::ldexp(2 - std::ldexp(1, 1 - bits), top); }
    [[nodiscard]] double least_normal() const { return std::ldexp(1, 1 - top); }
    [[nodiscard]] double least() const { return std::ldexp(1, 2 - top - bits); }

    /// To the nearest value, and a tie to the even one.
    [[nodiscard]] double round(double exact) const {
        if (!std::isfinite(exact) || exact == 0) return exact;
        const int unit = std::max(std::ilogb(exact), 1 - top) + 1 - bits;
        const double near = std::ldexp(std::nearbyint(std::ldexp(exact, -unit)), unit);
        return std::abs(near) > highest() ? std::copysign(INFINITY, exact) : near;
    }
};

template <class T>
inline constexpr floating_format format_of{std::numeric_limits<T>::digits, std::numeric_limits<T>::max_exponent - 1};
template <>
inline constexpr floating_format format_of<kiln::half>{11, 15};
template <>
inline constexpr floating_format format_of<kiln::bfloat16>{8, 127};

/// Holds any `T`. A double has over twice the bits of each narrower type, so a sum, a product, a quotient or a root
/// that is rounded to it first still comes out right.
template <class T>
using wide = std::conditional_t<std::integral<T>, std::int64_t, double>;

template <class T>
[[nodiscard]] wide<T> rounded(auto exact) {
    if constexpr (std::integral<T>) {
        return static_cast<T>(exact);
    } else {
        return format_of<T>.round(exact);
    }
}

/// Whether the bits are equal, or both are NaN.
template <class Wide>
[[nodiscard]] bool is_same_number(Wide a, Wide b) {
    return std::bit_cast<std::uint64_t>(a) == std::bit_cast<std::uint64_t>(b) || (std::isnan(a) && std::isnan(b));
}

/// Mostly a modest value with all its digits in use, and else one at an end of the range or next to it.
template <class T>
[[nodiscard]] wide<T> any_number(std::mt19937_64& random) {
    const bool is_modest = random() % 4 != 0;
    if constexpr (std::integral<T>) {
        const std::uint64_t end = random() % 2 == 0 ? std::numeric_limits<T>::max() : 0;
        return rounded<T>(is_modest ? random() % 200 - 100 : end + random() % 5 - 2);
    } else {
        constexpr floating_format format = format_of<T>;
        const double ends[] = {0,
                               format.least(),
                               format.least_normal(),
                               std::sqrt(format.least_normal()),
                               1,
                               std::sqrt(format.highest()),
                               format.highest(),
                               INFINITY,
                               NAN};
        const double fraction = std::ldexp(static_cast<double>(random() >> 11), -53);
        const double size = is_modest ? 8 * fraction : ends[random() % std::size(ends)];
        return rounded<T>((random() % 2 == 0 ? size : -size) * (random() % 2 == 0 ? 1 : 1 - fraction / 64));
    }
}

}  // namespace test
