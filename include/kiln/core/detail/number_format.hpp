#pragma once

#include <kiln/core/detail/arithmetic.hpp>
#include <kiln/core/detail/dtype.hpp>
#include <kiln/core/half.hpp>

#include <charconv>
#include <cstddef>
#include <cstdlib>
#include <limits>
#include <string>
#include <string_view>

// Floating-point numbers as NumPy writes them, in any locale. Each comes as a double, with the type that it had.

namespace kiln::detail {

/// `std::to_chars`, as a string.
template <class... Arguments>
[[nodiscard, KILN_COLD]] std::string chars_of(Arguments... arguments) {
    char buffer[48];
    return {buffer, std::to_chars(buffer, buffer + sizeof buffer, arguments...).ptr};
}

[[nodiscard, KILN_COLD]] inline double parsed(std::string_view digits) noexcept {
    double value = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), value);
    return value;
}

[[nodiscard]] inline double rounded_to(dtype type, double value) noexcept {
    if (type.size == 2) return half{value};
    return type.size == 4 ? static_cast<float>(value) : value;
}

/// The decimal with the fewest digits that identifies a finite `value` among the numbers of `type`.
[[nodiscard, KILN_COLD]] inline double shortest_decimal(double value, dtype type) {
    if (type.size == 8) return value;
    if (type.size == 4) return parsed(chars_of(static_cast<float>(value), std::chars_format::scientific));
    for (int precision = 0;; ++precision) {
        // What rounds to a power of two reaches twice as far above it as below, so its middle is tried too.
        for (const double aim : {value, value * (1 + 0x1p-13)}) {
            const double decimal = parsed(chars_of(aim, std::chars_format::scientific, precision));
            if (rounded_to(type, decimal) == value) return decimal;
        }
    }
}

/// The magnitude from which positional notation would show digits that `type` does not have, up to `most`.
[[nodiscard]] inline double positional_limit(dtype type, double most) noexcept {
    return type.size == 2 ? 1e3 : type.size == 4 ? 1e6 : most;
}

[[nodiscard, KILN_COLD]] inline std::string_view non_finite_name(double value) noexcept {
    return is_nan(value) ? "nan" : value < 0 ? "-inf" : "inf";
}

[[nodiscard, KILN_COLD]] inline std::string with_sign(std::string_view number) {
    return text(number.starts_with('-') ? "{}" : "+{}", number);
}

[[nodiscard, KILN_COLD]] inline std::string padded_left(std::string_view word, std::size_t width, char fill = ' ') {
    return std::string(width > word.size() ? width - word.size() : 0, fill).append(word);
}

/// A number on its own, with all the digits that identify it: `1`, `0.25`, `1e+16`.
[[nodiscard, KILN_COLD]] inline std::string format_alone(double value, dtype type) {
    if (!is_finite(value)) return std::string{non_finite_name(value)};
    const double size = std::abs(value);
    const bool is_positional = size == 0 || (size >= 1e-4 && size < positional_limit(type, 1e16));
    return chars_of(shortest_decimal(value, type),
                    is_positional ? std::chars_format::fixed : std::chars_format::scientific);
}

/// Writes the numbers of one array in one notation and one width, with their points aligned.
class aligned_format {
public:
    /// For `count` numbers of `type`, which `value_at(i)` gives.
    template <class Values>
    aligned_format(std::size_t count, const Values& value_at, dtype type, bool shows_plus)
        : type_{type}, shows_plus_{shows_plus} {
        double smallest = std::numeric_limits<double>::infinity();
        double largest = 0;
        for (std::size_t i = 0; i < count; ++i) {
            const double size = std::abs(value_at(i));
            if (size == 0 || !is_finite(size)) continue;
            smallest = least_of(smallest, size);
            largest = most_of(largest, size);
        }
        is_scientific_ = largest >= positional_limit(type, 1e8) || smallest < rounded_to(type, 1e-4) ||
                         rounded_to(type, largest / smallest) > 1000;
        for (std::size_t i = 0; i < count; ++i) make_room_for(value_at(i));
    }

    [[nodiscard, KILN_COLD]] std::string operator()(double value) const {
        const std::size_t finite_width = whole_ + 1 + fraction_ + (is_scientific_ ? 2 + exponent_ : 0);
        const std::size_t width = most_of(finite_width, name_);
        if (!is_finite(value)) return padded_left(signed_as_asked(non_finite_name(value)), width);

        numeral parts = shortest(value);
        if (!is_scientific_) {
            parts.fraction.resize(fraction_, ' ');
            return padded_left(text("{}.{}", parts.whole, parts.fraction), width);
        }
        if (parts.fraction.size() < fraction_) parts = split(chars_of(value, notation(), static_cast<int>(fraction_)));
        return padded_left(text("{}.{}e{}{}", parts.whole, parts.fraction, parts.exponent_sign,
                                padded_left(parts.exponent, exponent_, '0')),
                           width);
    }

private:
    static constexpr int precision = 8;

    struct numeral {
        std::string whole;
        std::string fraction;
        std::string exponent_sign;
        std::string exponent;
    };

    [[nodiscard]] std::chars_format notation() const noexcept {
        return is_scientific_ ? std::chars_format::scientific : std::chars_format::fixed;
    }

    [[nodiscard, KILN_COLD]] std::string signed_as_asked(std::string_view number) const {
        return shows_plus_ ? with_sign(number) : std::string{number};
    }

    [[nodiscard, KILN_COLD]] numeral split(std::string_view number) const {
        numeral parts;
        if (const std::size_t mark = number.find('e'); mark != std::string_view::npos) {
            parts.exponent_sign = number.substr(mark + 1, 1);
            parts.exponent = number.substr(mark + 2);
            number = number.substr(0, mark);
        }
        const std::size_t point = number.find('.');
        if (point != std::string_view::npos) parts.fraction = number.substr(point + 1);
        parts.whole = signed_as_asked(number.substr(0, point));
        return parts;
    }

    /// The digits that identify `value`, but at most `precision` of them after the point.
    [[nodiscard, KILN_COLD]] numeral shortest(double value) const {
        numeral parts = split(chars_of(shortest_decimal(value, type_), notation()));
        if (parts.fraction.size() > precision) parts = split(chars_of(value, notation(), precision));
        parts.fraction.resize(parts.fraction.find_last_not_of('0') + 1);
        return parts;
    }

    [[KILN_COLD]] void make_room_for(double value) {
        if (is_finite(value)) {
            const numeral parts = shortest(value);
            whole_ = most_of(whole_, parts.whole.size());
            fraction_ = most_of(fraction_, parts.fraction.size());
            exponent_ = most_of(exponent_, parts.exponent.size());
        } else {
            name_ = most_of(name_, signed_as_asked(non_finite_name(value)).size());
        }
    }

    dtype type_;
    bool shows_plus_;
    bool is_scientific_ = false;
    // The widths of the widest of each part, and of `nan` and `inf`.
    std::size_t whole_ = 0;
    std::size_t fraction_ = 0;
    std::size_t exponent_ = 0;
    std::size_t name_ = 0;
};

}  // namespace kiln::detail
