#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

// The two 16-bit floating-point types, for host code that has no CUDA headers.

namespace kiln {
namespace detail {

/// A 16-bit binary floating-point number. It is a storage format: arithmetic happens in float, which it converts to.
template <int FractionBits>
class float16 {
public:
    float16() = default;
    /// Rounds to the nearest value, ties to even. What is too large becomes infinity.
    template <class T>
        requires std::is_arithmetic_v<T>
    constexpr float16(T value) noexcept : bits_{encode(static_cast<double>(value))} {}

    /// Exact.
    constexpr operator float() const noexcept {
        const std::uint32_t magnitude = bits_ & 0x7fffU;
        const std::uint32_t shifted = magnitude << (23 - FractionBits);
        float value = 0;
        if (magnitude >= infinity) {
            value = std::bit_cast<float>(shifted | 0x7f800000U);
        } else if (bias == 127 || magnitude >= 1U << FractionBits) {
            value = std::bit_cast<float>(shifted + (std::uint32_t{127 - bias} << 23));
        } else {
            value = static_cast<float>(magnitude) * 0x1p-24F;  // a half's subnormals are normal floats
        }
        return magnitude == bits_ ? value : -value;
    }

private:
    static constexpr int bias = (1 << (14 - FractionBits)) - 1;
    static constexpr std::uint32_t infinity = 0x7fffU >> FractionBits << FractionBits;

    static constexpr std::uint16_t encode(double value) noexcept {
        const auto source = std::bit_cast<std::uint64_t>(value);
        const std::uint64_t sign = source >> 63 << 15;
        const std::uint64_t fraction = source & 0xf'ffff'ffff'ffffU;
        const int exponent = static_cast<int>(source >> 52 & 0x7ff) - 1023;
        if (exponent == 1024 && fraction != 0) return static_cast<std::uint16_t>(sign | 0x7fff);

        const int kept_exponent = exponent < 1 - bias ? 1 - bias : exponent;
        const int dropped = 52 - FractionBits + (kept_exponent - exponent);
        if (dropped > 53) return static_cast<std::uint16_t>(sign);
        const std::uint64_t significand = fraction | std::uint64_t{1} << 52;
        const std::uint64_t just_under_half = (std::uint64_t{1} << (dropped - 1)) - 1;
        const std::uint64_t rounded = (significand + just_under_half + (significand >> dropped & 1)) >> dropped;
        // The significand's leading bit, and a carry out of it, each add one to the exponent field.
        const std::uint64_t bits = (static_cast<std::uint64_t>(kept_exponent + bias - 1) << FractionBits) + rounded;
        return static_cast<std::uint16_t>(sign | (bits < infinity ? bits : infinity));
    }

    std::uint16_t bits_;
};

}  // namespace detail

/// IEEE binary16: the bits of CUDA's `__half` and NumPy's `float16`.
struct half : detail::float16<10> {
    using float16::float16;
};

/// The upper half of a float: the bits of CUDA's `__nv_bfloat16`.
struct bfloat16 : detail::float16<7> {
    using float16::float16;
};

}  // namespace kiln
