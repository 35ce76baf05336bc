#include "instructions/lanewise.hpp"

#include <algorithm>

// Logic, shifts and bit fields. A predicate is the lowest bit of its register, so the logic serves predicates too.

namespace kiln::simulator {
namespace {

word bit_and(const modifiers& /*modes*/, word a, word b) { return a & b; }
word bit_or(const modifiers& /*modes*/, word a, word b) { return a | b; }
word bit_xor(const modifiers& /*modes*/, word a, word b) { return a ^ b; }
word bit_not(const modifiers& /*modes*/, word a) { return ~a; }
word is_zero(const modifiers& modes, word a) { return as_word(modes.type.truncate(a) == 0); }

/// The logic instructions cannot tell which of their operands was written `!p`.
template <auto Function>
handler logic(decoder& in) {
    const handler run = typed<Function>(in);
    if (in.out.negates) in.reject("the simulator does not support a negated operand here");
    return run;
}

word look_up_logic(const modifiers& /*modes*/, word a, word b, word c, word truth_table) {
    word result = 0;
    for (unsigned row = 0; row < 8; ++row) {
        if ((truth_table >> row & 1) == 0) continue;
        result |= ((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) & ((row & 1) != 0 ? c : ~c);
    }
    return result;
}

word shift_left(const modifiers& /*modes*/, word a, word count) {
    return low_half(count) >= 64 ? 0 : a << low_half(count);
}

word shift_right(const modifiers& modes, word a, word count) {
    if (modes.type.is_signed())
        return static_cast<word>(static_cast<std::int64_t>(modes.type.extend(a)) >> std::min(low_half(count), 63U));
    return low_half(count) >= 64 ? 0 : modes.type.truncate(a) >> low_half(count);
}

/// A bit position after `.clamp` or `.wrap`.
unsigned position(const modifiers& modes, word value) {
    return modes.saturates ? std::min(low_half(value), 32U) : low_half(value) % 32;
}

template <auto Function>
handler clamped_or_wrapped(decoder& in) {
    in.out.saturates = in.take_one({"wrap", "clamp"}) == 1;
    return typed<Function>(in);
}

word join(word low, word high) { return high << 32 | low_half(low); }

word funnel_left(const modifiers& modes, word low, word high, word count) {
    return join(low, high) << position(modes, count) >> 32;
}

word funnel_right(const modifiers& modes, word low, word high, word count) {
    return join(low, high) >> position(modes, count);
}

handler decode_funnel(decoder& in) {
    return in.take_one({"l", "r"}) == 0 ? clamped_or_wrapped<funnel_left>(in) : clamped_or_wrapped<funnel_right>(in);
}

word bit_mask(const modifiers& modes, word start, word length) {
    return low_bits(position(modes, length)) << position(modes, start);
}

word extend_field(const modifiers& modes, word a, word length) {
    const auto bits = static_cast<std::uint8_t>(position(modes, length));
    return bits == 0 ? 0 : value_type{modes.type.kind, bits}.extend(a);
}

word count_ones(const modifiers& modes, word a) { return static_cast<word>(std::popcount(modes.type.truncate(a))); }

word significant_bits(value_type type, word a) { return 64 - static_cast<word>(std::countl_zero(type.truncate(a))); }

word count_leading_zeros(const modifiers& modes, word a) { return modes.type.bits - significant_bits(modes.type, a); }

/// The highest bit that is not a sign bit, or with `.shiftamt` its distance from the top.
word find_highest(const modifiers& modes, word a) {
    const word length = significant_bits(modes.type, modes.type.less(a, 0) ? ~a : a);
    return length != 0 && modes.variant != 0 ? modes.type.bits - length : length - 1;
}

handler decode_find_highest(decoder& in) {
    in.out.variant = in.take("shiftamt") ? 1 : 0;
    return typed<find_highest>(in);
}

/// The position of the n-th set bit, counted upwards or downwards from `base`.
word find_nth(const modifiers& /*modes*/, word mask, word base, word nth) {
    const auto signed_nth = static_cast<std::int32_t>(nth);
    std::int64_t left = std::max<std::int64_t>(std::abs(std::int64_t{signed_nth}), 1);
    for (std::uint32_t at = low_half(base); at < 32; at = signed_nth > 0 ? at + 1 : at - 1) {
        if ((mask >> at & 1) != 0 && --left == 0) return at;
        if (signed_nth == 0) break;
    }
    return ~word{0};
}

word reverse(const modifiers& modes, word a) {
    word reversed = 0;
    for (unsigned bit = 0; bit < modes.type.bits; ++bit) reversed = reversed << 1 | (a >> bit & 1);
    return reversed;
}

/// The 32-bit forms read only the low byte of a field's position and length.
word field_bound(const modifiers& modes, word value) { return modes.type.bits == 32 ? value & 0xff : low_half(value); }

word extract_field(const modifiers& modes, word a, word start, word length) {
    const auto bits = static_cast<std::uint8_t>(std::min<word>(field_bound(modes, length), 64));
    if (bits == 0) return 0;
    return value_type{modes.type.kind, bits}.extend(shift_right(modes, a, field_bound(modes, start)));
}

word insert_field(const modifiers& modes, word field, word into, word start, word length) {
    const word mask = shift_left(modes, low_bits(field_bound(modes, length)), field_bound(modes, start));
    return (into & ~mask) | (shift_left(modes, field, field_bound(modes, start)) & mask);
}

word permute_bytes(const modifiers& modes, word a, word b, word selectors) {
    // Each named mode is a shorthand for four values of the general selector.
    static constexpr std::uint16_t shorthands[][4] = {
        {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123}, {0x0000, 0x1111, 0x2222, 0x3333},
        {0x3210, 0x3211, 0x3222, 0x3333}, {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232},
    };
    if (modes.variant < std::size(shorthands)) selectors = shorthands[modes.variant][selectors % 4];
    word result = 0;
    for (unsigned i = 0; i < 4; ++i, selectors >>= 4) {
        const word byte = join(a, b) >> (8 * (selectors & 7)) & 0xff;
        const bool spreads_sign = (selectors & 8) != 0;
        result |= (spreads_sign ? (byte >> 7) * 0xff : byte) << (8 * i);
    }
    return result;
}

handler decode_permute(decoder& in) {
    in.out.variant = in.take_any({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"}).value_or(UINT8_MAX);
    return typed<permute_bytes>(in);
}

constexpr opcode bit_table[] = {
    {"and", logic<bit_and>},
    {"or", logic<bit_or>},
    {"xor", logic<bit_xor>},
    {"not", logic<bit_not>},
    {"cnot", typed<is_zero>},
    {"lop3", typed<look_up_logic>},
    {"shl", typed<shift_left>},
    {"shr", typed<shift_right>},
    {"shf", decode_funnel},
    {"bmsk", clamped_or_wrapped<bit_mask>},
    {"szext", clamped_or_wrapped<extend_field>},
    {"popc", typed<count_ones>},
    {"clz", typed<count_leading_zeros>},
    {"bfind", decode_find_highest},
    {"fns", typed<find_nth>},
    {"brev", typed<reverse>},
    {"bfe", typed<extract_field>},
    {"bfi", typed<insert_field>},
    {"prmt", decode_permute},
};

}  // namespace

std::span<const opcode> bit_opcodes() noexcept { return bit_table; }

}  // namespace kiln::simulator
