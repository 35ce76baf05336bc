#pragma once

#include <cuda.h>

#include <array>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

// What every part of the simulator uses: messages, failures and poison.

namespace kiln::simulator {

/// A register's contents, or a device address.
using word = std::uint64_t;

struct hex {
    word value;
};

inline void append(std::string& to, std::string_view part) { to += part; }

inline void append(std::string& to, std::integral auto number) { to += std::to_string(number); }

inline void append(std::string& to, hex number) {
    std::array<char, 16> digits{};
    to += "0x";
    to.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number.value, 16).ptr);
}

template <class... Parts>
[[nodiscard, gnu::cold]] std::string text(const Parts&... parts) {
    std::string joined;
    (append(joined, parts), ...);
    return joined;
}

/// Ends a driver call, or a piece of queued work, with an error code.
struct failure : std::runtime_error {
    failure(CUresult error, const std::string& message) : std::runtime_error{message}, code{error} {}

    CUresult code;
};

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(CUresult code, const Parts&... parts) {
    throw failure{code, text(parts...)};
}

inline void report(const std::string& message) { std::fprintf(stderr, "kiln simulator: %s\n", message.c_str()); }

/// Repeated, this is a NaN in every floating type and an implausible number in every integer type.
inline constexpr word poison_word = 0x7ffa'7ffa'7ffa'7ffa;

inline void poison(std::span<std::byte> bytes) noexcept {
    for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = i % 2 == 0 ? std::byte{0xfa} : std::byte{0x7f};
}

[[nodiscard]] constexpr word round_up(word value, word multiple) noexcept {
    return (value + multiple - 1) / multiple * multiple;
}

struct extent {
    unsigned x = 1;
    unsigned y = 1;
    unsigned z = 1;

    [[nodiscard]] word volume() const noexcept { return word{x} * y * z; }

    /// The coordinates of the element at `index`, with x varying fastest.
    [[nodiscard]] extent position(word index) const noexcept {
        return {static_cast<unsigned>(index % x), static_cast<unsigned>(index / x % y),
                static_cast<unsigned>(index / x / y)};
    }

    bool operator==(const extent&) const = default;
};

inline void append(std::string& to, const extent& size) { to += text("(", size.x, ", ", size.y, ", ", size.z, ")"); }

}  // namespace kiln::simulator
