#include "instructions/floats.hpp"
#include "instructions/special_registers.hpp"

// The instructions that serve every type: moves, conversions, comparisons and selections.

namespace kiln::simulator {
namespace {

/// The offset is that of a local variable within the frame, and otherwise zero.
void move(warp& threads, const instruction& at) {
    for (const unsigned lane : threads.active())
        threads[at.operands[0]][lane] = threads[at.operands[1]][lane] + at.offset;
}

void read_special(warp& threads, const instruction& at) {
    const auto read = special_registers[at.target].read;
    for (const unsigned lane : threads.active()) threads[at.operands[0]][lane] = read(threads, lane);
}

void pack(warp& threads, const instruction& at) {
    const unsigned bits = at.type.bits / at.width;
    for (const unsigned lane : threads.active()) {
        word packed = 0;
        for (unsigned i = 0; i < at.width; ++i)
            packed |= (threads[at.operands[1 + i]][lane] & low_bits(bits)) << (i * bits);
        threads[at.operands[0]][lane] = packed;
    }
}

void unpack(warp& threads, const instruction& at) {
    const unsigned bits = at.type.bits / at.width;
    for (const unsigned lane : threads.active()) {
        const word packed = threads[at.operands[at.width]][lane];
        for (unsigned i = 0; i < at.width; ++i) threads[at.operands[i]][lane] = packed >> (i * bits);
    }
}

handler decode_move(decoder& in) {
    in.out.type = in.take_type();
    const auto* const special = std::ranges::find(special_registers, in.operand(1).name, &special_register::name);
    if (special != std::end(special_registers)) {
        in.out.operands[0] = in.result(in.operand(0));
        in.out.target = static_cast<std::size_t>(special - std::begin(special_registers));
        return read_special;
    }
    const std::size_t results = in.operand(0).parts.size();
    const std::size_t width = std::max({results, in.operand(1).parts.size(), std::size_t{1}});
    if (width > 4) in.reject("a vector has at most four elements");
    in.out.width = static_cast<std::uint8_t>(width);
    in.bind(width + 1, std::max<std::size_t>(results, 1));
    if (in.out.negates) in.reject("the simulator does not support a negated operand here");
    if (width == 1) return move;
    return results > 1 ? unpack : pack;
}

word integer_to_integer(const modifiers& modes, word a) {
    if (modes.saturates) return clamp_to(modes.type, exact_value(modes.source_type, a));
    return modes.type.extend(modes.source_type.extend(a));
}

template <class T>
T integer_as(value_type type, word a) {
    return type.is_signed() ? static_cast<T>(static_cast<std::int64_t>(type.extend(a)))
                            : static_cast<T>(type.extend(a));
}

word integer_to_floating(const modifiers& modes, word a) {
    const value_type from = modes.source_type;
    if (modes.type.bits == 32) return write_float(limit(modes, integer_as<float>(from, a)), false);
    if (modes.type.bits == 64) return std::bit_cast<word>(limit(modes, integer_as<double>(from, a)));
    // Each half of the integer is exact in double.
    const value_type whole{from.kind, 64};
    const word value = from.extend(a);
    const double sum = sum_to_odd(integer_as<double>(whole, value & ~low_bits(32)), low_half(value));
    return write_floating(modes.type, limit(modes, sum), modes.round, false);
}

/// In a conversion, `.ftz` concerns only single precision.
double converted_source(const modifiers& modes, word a) {
    return read_floating(modes.source_type, a, modes.flushes && modes.source_type.bits == 32);
}

word converted_result(const modifiers& modes, double value) {
    return write_floating(modes.type, limit(modes, value), modes.round, modes.flushes && modes.type.bits == 32);
}

word floating_to_integer(const modifiers& modes, word a) {
    const double value = round_to_integer(converted_source(modes, a), modes.round);
    if (std::isnan(value)) {
        const bool gives_top_bit = modes.source_type.bits == 64 || modes.type.bits == 64;
        return gives_top_bit ? modes.type.extend(word{1} << (modes.type.bits - 1)) : 0;
    }
    if (std::abs(value) < 0x1p63) return clamp_to(modes.type, static_cast<std::int64_t>(value));
    return clamp_to(modes.type, static_cast<signed_double_word>(std::clamp(value, -0x1p64, 0x1p64)));
}

/// A quiet NaN with the sign of `nan`, and as much of its payload as fits.
word same_nan(value_type type, double nan) {
    const word bits = std::bit_cast<word>(nan) | word{1} << 51;
    const unsigned exponent_bits = type.bits == 64 ? 11 : type == value_type{type_kind::floating, 16} ? 5 : 8;
    const word exponent_and_fraction = (bits << (11 - exponent_bits)) & low_bits(63);
    return ((bits & ~low_bits(63)) | exponent_and_fraction) >> (64 - type.bits);
}

word floating_to_floating(const modifiers& modes, word a) {
    const double value = converted_source(modes, a);
    // Elsewhere the hardware gives its canonical NaN.
    const bool keeps_nan =
        modes.type.bits == 64 || modes.source_type.bits == 64 || modes.source_type.kind == type_kind::bfloat;
    return std::isnan(value) && keeps_nan && !modes.saturates ? same_nan(modes.type, value)
                                                              : converted_result(modes, value);
}

word floating_to_whole(const modifiers& modes, word a) {
    return converted_result(modes, round_to_integer(converted_source(modes, a), modes.round));
}

word floating_to_pair(const modifiers& modes, word high, word low) {
    return floating_to_floating(modes, high) << 16 | floating_to_floating(modes, low);
}

handler decode_convert(decoder& in) {
    const value_type to = in.out.type = in.take_type();
    const value_type from = in.out.source_type = in.take_type();
    in.out.flushes = in.take("ftz");
    in.out.saturates = in.take("sat");
    in.out.rectifies = in.take("relu");
    if (const auto whole = in.take_any({"rni", "rzi", "rmi", "rpi"}); whole && from.is_floating()) {
        in.out.round = static_cast<rounding>(*whole);
        return to.is_floating() ? bind_lanewise<floating_to_whole>(in) : bind_lanewise<floating_to_integer>(in);
    }
    if (!to.is_floating()) return from.is_floating() ? nullptr : bind_lanewise<integer_to_integer>(in);
    take_rounding(in);
    if (to.elements == 2) return bind_lanewise<floating_to_pair>(in);
    return with_host_rounding(in, from.is_floating() ? bind_lanewise<floating_to_floating>(in)
                                                     : bind_lanewise<integer_to_floating>(in));
}

// A comparison is the set of outcomes for which it holds.
constexpr std::uint8_t below = 1, equal = 2, above = 4, unordered = 8;

void take_comparison(decoder& in) {
    // In the order of the sets that they stand for, from 1 on.
    const auto general =
        in.take_any({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"});
    constexpr std::array<std::uint8_t, 4> unsigned_sets{below, below | equal, above, above | equal};
    in.out.variant =
        general ? static_cast<std::uint8_t>(*general + 1) : unsigned_sets[in.take_one({"lo", "ls", "hi", "hs"})];
    in.out.flushes = in.take("ftz");
    const auto combine = in.take_any({"and", "or", "xor"});
    in.out.combine = combine ? static_cast<std::uint8_t>(*combine + 1) : 0;
    in.bind(combine ? 4 : 3);
}

bool compare(const modifiers& modes, word a, word b) {
    const value_type type = modes.source_type;
    if (!type.is_floating()) return (modes.variant & (type.less(a, b) ? below : type.less(b, a) ? above : equal)) != 0;
    const double x = read_floating(type, a, modes.flushes);
    const double y = read_floating(type, b, modes.flushes);
    return (modes.variant & (x < y ? below : x > y ? above : x == y ? equal : unordered)) != 0;
}

bool combine(const modifiers& modes, bool outcome, word predicate) {
    const bool other = ((predicate & 1) != 0) != modes.negates;
    switch (modes.combine) {
    case 0: return outcome;
    case 1: return outcome && other;
    case 2: return outcome || other;
    default: return outcome != other;
    }
}

/// The second result is for the upper elements of a packed type, and otherwise the opposite outcome.
void set_predicates(warp& threads, const instruction& at) {
    const modifiers modes = at;
    for (const unsigned lane : threads.active()) {
        const word a = threads[at.operands[1]][lane];
        const word b = threads[at.operands[2]][lane];
        const word other = threads[at.operands[3]][lane];
        const bool first = compare(modes, a, b);
        threads[at.operands[0]][lane] = as_word(combine(modes, first, other));
        if (at.second_result == sink_slot) continue;
        const bool second = modes.source_type.elements == 2 ? compare(modes, a >> 16, b >> 16) : !first;
        threads[at.second_result][lane] = as_word(combine(modes, second, other));
    }
}

handler decode_set_predicates(decoder& in) {
    in.out.source_type = in.take_type();
    take_comparison(in);
    return set_predicates;
}

word set_value(const modifiers& modes, word a, word b, word other) {
    const unsigned bits = modes.source_type.elements == 2 ? 16 : modes.type.bits;
    const word truth =
        modes.type.is_floating() ? write_floating(modes.type, 1, rounding::nearest, false) : low_bits(bits);
    word result = 0;
    for (unsigned shift = 0; shift < 16U * modes.source_type.elements; shift += 16) {
        if (combine(modes, compare(modes, a >> shift, b >> shift), other)) result |= truth << shift;
    }
    return result;
}

handler decode_set_value(decoder& in) {
    in.out.type = in.take_type();
    in.out.source_type = in.take_type();
    take_comparison(in);
    return lanewise<set_value>;
}

word select(const modifiers& modes, word a, word b, word predicate) {
    return ((predicate & 1) != 0) != modes.negates ? a : b;
}

word select_by_sign(const modifiers& modes, word a, word b, word c) { return compare(modes, c, 0) ? a : b; }

handler decode_select_by_sign(decoder& in) {
    in.out.type = in.take_type();
    const value_type compared = in.take_type();
    in.out.flushes = in.take("ftz");
    in.out.variant = above | equal;
    const handler run = bind_lanewise<select_by_sign>(in);
    in.out.source_type = compared;  // only now, since the literals among the choices have the first type
    return run;
}

constexpr opcode conversion_table[] = {
    {"mov", decode_move},      {"cvt", decode_convert}, {"setp", decode_set_predicates},
    {"set", decode_set_value}, {"selp", typed<select>}, {"slct", decode_select_by_sign},
};

}  // namespace

std::span<const opcode> conversion_opcodes() noexcept { return conversion_table; }

}  // namespace kiln::simulator
