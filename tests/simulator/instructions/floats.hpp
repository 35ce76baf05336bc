#pragma once

#include "instructions/lanewise.hpp"

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <limits>

// The floating formats, and rounding. The 16-bit formats compute in double and are rounded once, in software.

namespace kiln::simulator {

[[nodiscard]] inline double round_to_integer(double value, rounding mode) noexcept {
    switch (mode) {
    case rounding::zero: return std::trunc(value);
    case rounding::down: return std::floor(value);
    case rounding::up: return std::ceil(value);
    default: return std::nearbyint(value);
    }
}

/// `.f16` or `.bf16`.
class short_format {
public:
    explicit short_format(value_type type) noexcept : fraction_bits_{type.kind == type_kind::bfloat ? 7 : 10} {}

    [[nodiscard]] double widen(word bits) const noexcept {
        const word magnitude = bits & (sign - 1);
        const auto exponent = static_cast<int>(magnitude >> fraction_bits_);
        const word fraction = magnitude & (hidden_bit() - 1);
        auto value = std::bit_cast<double>(std::bit_cast<word>(HUGE_VAL) | fraction << (52 - fraction_bits_));
        if (magnitude < infinity()) {
            value = static_cast<double>(exponent == 0 ? fraction : fraction | hidden_bit()) *
                    power_of_two(std::max(exponent, 1) - bias() - fraction_bits_);
        }
        return (bits & sign) != 0 ? -value : value;
    }

    [[nodiscard]] word narrow(double value, rounding mode) const noexcept {
        if (std::isnan(value)) return sign - 1;
        const bool is_negative = std::signbit(value);
        const word sign_bit = is_negative ? sign : 0;
        if (std::isinf(value)) return sign_bit | infinity();
        if (value == 0) return sign_bit;
        const int exponent = std::max(std::ilogb(value), 1 - bias());
        const double units = std::abs(round_to_integer(value * power_of_two(fraction_bits_ - exponent), mode));
        // The hidden bit, and any carry out of the fraction, add to the exponent field.
        const word magnitude = (static_cast<word>(exponent + bias() - 1) << fraction_bits_) + static_cast<word>(units);
        const bool may_overflow = mode == rounding::nearest || mode == (is_negative ? rounding::down : rounding::up);
        return sign_bit | std::min(magnitude, may_overflow ? infinity() : infinity() - 1);
    }

    [[nodiscard]] word flush(word bits) const noexcept { return (bits & infinity()) == 0 ? bits & sign : bits; }

private:
    static constexpr word sign = 0x8000;

    [[nodiscard]] static double power_of_two(int exponent) noexcept {
        return std::bit_cast<double>(static_cast<word>(exponent + 1023) << 52);
    }
    [[nodiscard]] word hidden_bit() const noexcept { return word{1} << fraction_bits_; }
    [[nodiscard]] word infinity() const noexcept { return sign - hidden_bit(); }
    [[nodiscard]] int bias() const noexcept { return (1 << (14 - fraction_bits_)) - 1; }

    int fraction_bits_;
};

template <std::floating_point T>
[[nodiscard]] T flush(T value) noexcept {
    return std::abs(value) < std::numeric_limits<T>::min() ? std::copysign(T{0}, value) : value;
}

/// Applies `.sat` and `.relu`.
template <std::floating_point T>
[[nodiscard]] T limit(const modifiers& modes, T value) noexcept {
    if (modes.saturates) return value > 0 ? std::min(value, T{1}) : T{0};
    return modes.rectifies && value <= 0 ? T{0} : value;
}

[[nodiscard]] inline float read_float(word bits, bool flushes) noexcept {
    const auto value = std::bit_cast<float>(low_half(bits));
    return flushes ? flush(value) : value;
}

/// The GPU gives one NaN for every invalid single-precision result.
[[nodiscard]] inline word write_float(float value, bool flushes) noexcept {
    return std::isnan(value) ? 0x7fff'ffff : std::bit_cast<std::uint32_t>(flushes ? flush(value) : value);
}

/// The value in the low bits of a register, for any floating type.
[[nodiscard]] inline double read_floating(value_type type, word bits, bool flushes) noexcept {
    if (type.bits == 64) return std::bit_cast<double>(bits);
    if (type.bits == 32) return read_float(bits, flushes);
    const short_format format{type};
    return format.widen(flushes ? format.flush(bits) : bits);
}

/// For `.f32` this rounds as the host does at present, and `mode` must agree with that.
[[nodiscard]] inline word write_floating(value_type type, double value, rounding mode, bool flushes) noexcept {
    if (type.bits == 64) return std::bit_cast<word>(value);
    if (type.bits == 32) return write_float(static_cast<float>(value), flushes);
    const short_format format{type};
    const word bits = format.narrow(value, mode);
    return flushes ? format.flush(bits) : bits;
}

/// `a + b`, with an odd last bit unless it is exact, so that rounding it again to a short format is not misled.
[[nodiscard]] inline double sum_to_odd(double a, double b) noexcept {
    const double sum = a + b;
    const double b_part = sum - a;
    const double error = (a - (sum - b_part)) + (b - b_part);
    if (!std::isfinite(sum) || error == 0 || (std::bit_cast<word>(sum) & 1) != 0) return sum;
    return std::nextafter(sum, std::copysign(HUGE_VAL, error));
}

inline bool take_rounding(decoder& in) {
    const auto mode = in.take_any({"rn", "rz", "rm", "rp"});
    in.out.round = static_cast<rounding>(mode.value_or(0));
    return mode.has_value();
}

inline void run_with_host_rounding(warp& threads, const instruction& at) {
    constexpr std::array host_modes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    std::fesetround(host_modes[static_cast<std::size_t>(at.round)]);
    at.inner(threads, at);
    std::fesetround(FE_TONEAREST);
}

/// Has the host's arithmetic round as the instruction says.
[[nodiscard]] inline handler with_host_rounding(decoder& in, handler compute) noexcept {
    if (in.out.round == rounding::nearest || in.out.type.bits == 16) return compute;
    in.out.inner = compute;
    return run_with_host_rounding;
}

}  // namespace kiln::simulator
