#pragma once

#include "machine/decoder.hpp"
#include "machine/warp.hpp"

#include <utility>

// Most instructions are a pure function of their modifiers and of a few registers. These make a handler of one.

namespace kiln::simulator {

__extension__ using double_word = unsigned __int128;
__extension__ using signed_double_word = __int128;

template <class... Sources>
constexpr std::size_t count_sources(word (* /*function*/)(const modifiers&, Sources...)) noexcept {
    return sizeof...(Sources);
}

template <auto Function>
void lanewise(warp& threads, const instruction& at) {
    [&]<std::size_t... Source>(std::index_sequence<Source...>) {
        const modifiers modes = at;  // a copy, which the compiler knows that no result overwrites
        per_lane<word>& result = threads[at.operands[0]];
        const std::array sources{threads[at.operands[Source + 1]].data()...};
        for (const unsigned lane : threads.active()) result[lane] = Function(modes, sources[Source][lane]...);
    }(std::make_index_sequence<count_sources(Function)>{});
}

/// Binds a result and the function's sources.
template <auto Function>
handler bind_lanewise(decoder& in) {
    in.bind(1 + count_sources(Function));
    return lanewise<Function>;
}

/// Decodes an instruction whose only remaining modifier is its type.
template <auto Function>
handler typed(decoder& in) {
    in.out.type = in.take_type();
    return bind_lanewise<Function>(in);
}

inline void do_nothing(warp& /*threads*/, const instruction& /*at*/) {}

[[nodiscard]] constexpr word low_bits(word count) noexcept { return count >= 64 ? ~word{0} : (word{1} << count) - 1; }

[[nodiscard]] constexpr std::uint32_t low_half(word value) noexcept { return static_cast<std::uint32_t>(value); }

[[nodiscard]] constexpr word as_word(bool truth) noexcept { return truth ? 1 : 0; }

/// The mathematical value of an integer.
[[nodiscard]] constexpr signed_double_word exact_value(value_type type, word bits) noexcept {
    if (type.is_signed()) return static_cast<std::int64_t>(type.extend(bits));
    return type.truncate(bits);
}

/// The nearest value that an integer type has.
[[nodiscard]] constexpr word clamp_to(value_type type, signed_double_word value) noexcept {
    const signed_double_word highest = low_bits(type.is_signed() ? type.bits - 1U : type.bits);
    const signed_double_word lowest = type.is_signed() ? -highest - 1 : 0;
    return static_cast<word>(value < lowest ? lowest : value > highest ? highest : value);
}

}  // namespace kiln::simulator
