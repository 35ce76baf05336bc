#pragma once

#include <kiln/core/detail/dtype.hpp>
#include <kiln/core/detail/text.hpp>

#include <bit>
#include <concepts>
#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>

// Spelling a host number in device source.

namespace kiln::detail {

/// What CUDA C++ has a constant for.
template <class T>
concept spellable = real_number<T> && sizeof(T) <= 8;

/// CUDA C++ for a number, with exactly its value and its type. That of an integer also serves in `#if`.
template <spellable T>
[[nodiscard, KILN_COLD]] std::string literal_of(T number) {
    if constexpr (std::same_as<T, bool>) {
        return text(number ? "true" : "false");
    } else if constexpr (float16_type<T>) {
        return text("__ushort_as_{}({})", std::same_as<T, half> ? "half" : "bfloat16",
                    std::bit_cast<std::uint16_t>(number));
    } else if constexpr (sizeof(T) == 4 && std::floating_point<T>) {
        return text("__builtin_bit_cast(float, {}U)", std::bit_cast<std::uint32_t>(number));
    } else if constexpr (std::floating_point<T>) {
        return text("__builtin_bit_cast(double, {}ULL)", std::bit_cast<std::uint64_t>(number));
    } else if constexpr (sizeof(T) < sizeof(int)) {
        // The type is one word and the value has a sign, so that `#if` sees `(0) + value`.
        const char* const type = std::same_as<T, char> ? "char"
                                 : std::is_signed_v<T> ? (sizeof(T) == 1 ? "int8_t" : "short")
                                                       : (sizeof(T) == 1 ? "uint8_t" : "uint16_t");
        return text("(({}){}{})", type, +number < 0 ? "" : "+", +number);
    } else {
        using counterpart = std::make_signed_t<T>;
        const std::string suffix = text("{}{}", std::is_signed_v<T> ? "" : "U",
                                        std::same_as<counterpart, long long> ? "LL"
                                        : std::same_as<counterpart, long>    ? "L"
                                                                             : "");
        // A literal has no sign, and the least number has no positive counterpart.
        if (std::is_signed_v<T> && number == (std::numeric_limits<T>::min)())
            return text("({}{} - 1)", number + 1, suffix);
        return text("{}{}", number, suffix);
    }
}

}  // namespace kiln::detail
