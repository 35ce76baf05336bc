#include "instructions/lanewise.hpp"

// Integer arithmetic. All widths compute in 64 bits, and whoever reads a register ignores the bits beyond its type.

namespace kiln::simulator {
namespace {

word add(const modifiers& /*modes*/, word a, word b) { return a + b; }
word subtract(const modifiers& /*modes*/, word a, word b) { return a - b; }
word negate(const modifiers& /*modes*/, word a) { return -a; }
word magnitude(const modifiers& modes, word a) { return modes.type.less(a, 0) ? -a : a; }

word saturating_add(const modifiers& modes, word a, word b) {
    return clamp_to(modes.type, exact_value(modes.type, a) + exact_value(modes.type, b));
}

word saturating_subtract(const modifiers& modes, word a, word b) {
    return clamp_to(modes.type, exact_value(modes.type, a) - exact_value(modes.type, b));
}

word rectify(const modifiers& modes, word a) { return modes.rectifies && modes.type.less(a, 0) ? 0 : a; }
word minimum(const modifiers& modes, word a, word b) { return rectify(modes, modes.type.less(a, b) ? a : b); }
word maximum(const modifiers& modes, word a, word b) { return rectify(modes, modes.type.less(a, b) ? b : a); }

word add_distance(const modifiers& modes, word a, word b, word c) {
    return c + (modes.type.less(a, b) ? b - a : a - b);
}

word low_product(const modifiers& /*modes*/, word a, word b) { return a * b; }
word wide_product(const modifiers& modes, word a, word b) { return modes.type.extend(a) * modes.type.extend(b); }

word high_product(const modifiers& modes, word a, word b) {
    const auto product =
        static_cast<double_word>(exact_value(modes.type, a)) * static_cast<double_word>(exact_value(modes.type, b));
    return static_cast<word>(product >> modes.type.bits);
}

/// `.lo` is the low 32 bits of the 48-bit product, and `.hi` the high 32.
word product_24(const modifiers& modes, word a, word b) {
    const value_type narrow{modes.type.kind, 24};
    return narrow.extend(a) * narrow.extend(b) >> (16 * modes.variant);
}

template <auto Product>
word plus(const modifiers& modes, word a, word b, word c) {
    return Product(modes, a, b) + c;
}

// PTX leaves division by zero unspecified. All ones is what the hardware gives.

word divide(const modifiers& modes, word a, word b) {
    if (modes.type.truncate(b) == 0) return ~word{0};
    if (!modes.type.is_signed()) return modes.type.truncate(a) / modes.type.truncate(b);
    return static_cast<word>(exact_value(modes.type, a) / exact_value(modes.type, b));
}

word remainder(const modifiers& modes, word a, word b) {
    return modes.type.truncate(b) == 0 ? ~word{0} : a - divide(modes, a, b) * b;
}

/// `dp4a` and `dp2a`: the fields of `a` times the bytes of `b`, from byte `variant` on.
word dot_product(const modifiers& modes, word a, word b, word c) {
    const value_type field{modes.type.kind, static_cast<std::uint8_t>(32 / modes.width)};
    const value_type byte{modes.source_type.kind, 8};
    for (unsigned i = 0; i < modes.width; ++i)
        c += field.extend(a >> (field.bits * i)) * byte.extend(b >> (8 * (modes.variant + i)));
    return c;
}

handler decode_dot_product(decoder& in, std::uint8_t fields) {
    in.out.width = fields;
    if (fields == 2) in.out.variant = in.take_one({"lo", "hi"}) == 0 ? 0 : 2;
    in.out.type = in.take_type();
    in.out.source_type = in.take_type();
    return bind_lanewise<dot_product>(in);
}

/// `vabsdiff4`: the distances between bytes, side by side or with `.add` summed onto `c`.
word byte_distances(const modifiers& modes, word a, word b, word c) {
    const value_type byte{modes.type.kind, 8};
    word result = modes.variant != 0 ? c : 0;
    for (unsigned shift = 0; shift < 32; shift += 8) {
        const word x = a >> shift, y = b >> shift;
        const word distance = (byte.less(x, y) ? y - x : x - y) & 0xff;
        result += modes.variant != 0 ? distance : distance << shift;
    }
    return result;
}

handler decode_byte_distances(decoder& in) {
    in.out.variant = in.take("add") ? 1 : 0;
    in.take_type();
    in.out.type = in.take_type();
    return in.take_type() == in.out.type ? bind_lanewise<byte_distances>(in) : nullptr;
}

// Extended precision. As in the hardware, a subtraction adds the complement, so its flag means no borrow.

enum class carry_step : std::uint8_t { add_low_product, add_high_product, add, subtract };

template <bool ReadsCarry, bool WritesCarry>
void step_with_carry(warp& threads, const instruction& at) {
    const auto step = static_cast<carry_step>(at.variant);
    for (const unsigned lane : threads.active()) {
        word a = threads[at.operands[1]][lane];
        word b = threads[at.operands[2]][lane];
        if (step == carry_step::add_low_product || step == carry_step::add_high_product) {
            a = step == carry_step::add_low_product ? a * b : high_product(at, a, b);
            b = threads[at.operands[3]][lane];
        }
        const bool subtracts = step == carry_step::subtract;
        const word carry = as_word(ReadsCarry ? threads.carry[lane] : subtracts);
        const double_word result = double_word{at.type.truncate(a)} + at.type.truncate(subtracts ? ~b : b) + carry;
        threads[at.operands[0]][lane] = static_cast<word>(result);
        if (WritesCarry) threads.carry[lane] = result >> at.type.bits != 0;
    }
}

handler decode_carry(decoder& in, carry_step step, bool reads_carry) {
    const bool writes_carry = in.take("cc") || !reads_carry;
    in.out.type = in.take_type();
    in.out.variant = static_cast<std::uint8_t>(step);
    in.bind(step == carry_step::add || step == carry_step::subtract ? 3 : 4);
    if (!reads_carry) return step_with_carry<false, true>;
    return writes_carry ? step_with_carry<true, true> : step_with_carry<true, false>;
}

carry_step take_product_step(decoder& in) { return static_cast<carry_step>(in.take_one({"lo", "hi"})); }

template <auto Function>
word on_each_half(const modifiers& modes, word a, word b) {
    return Function(modes, a >> 16, b >> 16) << 16 | modes.type.truncate(Function(modes, a, b));
}

/// For the few instructions that also take two 16-bit integers in one register.
template <auto Function>
handler typed_or_paired(decoder& in) {
    const auto pair = in.take_any({"u16x2", "s16x2"});
    if (!pair) return typed<Function>(in);
    in.out.type = {*pair == 0 ? type_kind::unsigned_integer : type_kind::signed_integer, 16};
    return bind_lanewise<on_each_half<Function>>(in);
}

handler decode_add(decoder& in) {
    if (in.take("cc")) return decode_carry(in, carry_step::add, false);
    return in.take("sat") ? typed<saturating_add>(in) : typed_or_paired<add>(in);
}

handler decode_subtract(decoder& in) {
    if (in.take("cc")) return decode_carry(in, carry_step::subtract, false);
    return in.take("sat") ? typed<saturating_subtract>(in) : typed<subtract>(in);
}

handler decode_multiply(decoder& in) {
    constexpr std::array parts{typed<low_product>, typed<high_product>, typed<wide_product>};
    return parts[in.take_one({"lo", "hi", "wide"})](in);
}

handler decode_multiply_add(decoder& in) {
    if (in.take("cc")) return decode_carry(in, take_product_step(in), false);
    constexpr std::array parts{typed<plus<low_product>>, typed<plus<high_product>>, typed<plus<wide_product>>};
    return parts[in.take_one({"lo", "hi", "wide"})](in);
}

template <auto Function>
handler with_half(decoder& in) {
    in.out.variant = in.take_one({"lo", "hi"});
    return typed<Function>(in);
}

template <auto Function>
handler with_relu(decoder& in) {
    in.out.rectifies = in.take("relu");
    return typed_or_paired<Function>(in);
}

constexpr opcode integer_table[] = {
    {"add", decode_add},
    {"sub", decode_subtract},
    {"mul", decode_multiply},
    {"mad", decode_multiply_add},
    {"addc", [](decoder& in) { return decode_carry(in, carry_step::add, true); }},
    {"subc", [](decoder& in) { return decode_carry(in, carry_step::subtract, true); }},
    {"madc", [](decoder& in) { return decode_carry(in, take_product_step(in), true); }},
    {"mul24", with_half<product_24>},
    {"mad24", with_half<plus<product_24>>},
    {"div", typed<divide>},
    {"rem", typed<remainder>},
    {"neg", typed<negate>},
    {"abs", typed<magnitude>},
    {"min", with_relu<minimum>},
    {"max", with_relu<maximum>},
    {"sad", typed<add_distance>},
    {"vabsdiff4", decode_byte_distances},
    {"dp4a", [](decoder& in) { return decode_dot_product(in, 4); }},
    {"dp2a", [](decoder& in) { return decode_dot_product(in, 2); }},
};

}  // namespace

std::span<const opcode> integer_opcodes() noexcept { return integer_table; }

}  // namespace kiln::simulator
