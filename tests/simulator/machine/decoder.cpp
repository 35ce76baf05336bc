#include "machine/decoder.hpp"

#include "machine/symbols.hpp"

#include <algorithm>

namespace kiln::simulator {
namespace {

using syntax::operand_kind;

const opcode* find_opcode(std::string_view name, bool is_floating) {
    for (const std::span<const opcode> part :
         {is_floating ? floating_opcodes() : integer_opcodes(), bit_opcodes(), conversion_opcodes(), memory_opcodes(),
          control_opcodes(), collective_opcodes()}) {
        const auto found = std::ranges::find(part, name, &opcode::name);
        if (found != part.end()) return &*found;
    }
    return nullptr;
}

}  // namespace

decoder::decoder(const syntax::statement& source, function_symbols& symbols, program& output)
    : source_{source}, symbols_{symbols}, output_{output} {
    std::string_view rest = source.opcode;
    name_ = rest.substr(0, rest.find('.'));
    rest.remove_prefix(name_.size());
    while (!rest.empty()) {
        modifiers_.push_back(rest.substr(1, rest.find('.', 1) - 1));
        rest.remove_prefix(modifiers_.back().size() + 1);
    }
}

instruction decoder::decode() {
    const opcode* const row = find_opcode(name_, is_floating());
    if (row == nullptr) unsupported();
    out.run = row->decode(*this);
    if (out.run == nullptr || !modifiers_.empty()) unsupported();
    if (!source_.guard.name.empty()) {
        out.guard = result(source_.guard);
        out.guard_is_negated = source_.guard.is_negated;
    }
    return out;
}

bool decoder::take(std::string_view modifier) {
    const auto found = std::ranges::find(modifiers_, modifier);
    if (found == modifiers_.end()) return false;
    modifiers_.erase(found);
    return true;
}

std::optional<std::uint8_t> decoder::take_any(names choices) {
    std::uint8_t position = 0;
    for (const std::string_view choice : choices) {
        if (take(choice)) return position;
        ++position;
    }
    return std::nullopt;
}

std::uint8_t decoder::take_one(names choices) {
    const auto position = take_any(choices);
    if (!position) unsupported();
    return *position;
}

void decoder::ignore(names modifiers) {
    for (const std::string_view modifier : modifiers) take(modifier);
}

value_type decoder::take_type() {
    for (const std::string_view modifier : modifiers_) {
        if (const auto type = type_named(modifier)) {
            take(modifier);
            return *type;
        }
    }
    unsupported();
}

state_space decoder::take_space() {
    for (const std::string_view modifier : modifiers_) {
        if (const auto space = space_named(modifier)) {
            take(modifier);
            return *space;
        }
    }
    return state_space::generic;
}

bool decoder::is_floating() const {
    value_type last;
    for (const std::string_view modifier : modifiers_) last = type_named(modifier).value_or(last);
    return last.is_floating();
}

const syntax::operand& decoder::operand(std::size_t index) const {
    if (index >= operands().size()) reject("too few operands");
    return operands()[index];
}

void decoder::bind(std::size_t count, std::size_t results) {
    if (!modifiers_.empty()) unsupported();  // which says more than a complaint about its operands would
    std::size_t bound = 0;
    const auto add = [&](const syntax::operand& next) {
        if (bound == count) reject("too many operands");
        out.operands.at(bound) = bound < results ? result(next) : value(next);
        ++bound;
    };
    for (const syntax::operand& each : operands()) {
        if (each.kind == operand_kind::list) {
            std::ranges::for_each(each.parts, add);
        } else if (each.kind == operand_kind::pair) {
            add(each.parts[0]);
            out.second_result = result(each.parts[1]);
        } else {
            add(each);
        }
    }
    if (bound != count) reject("too few operands");
}

slot decoder::literal(word value) { return symbols_.literal(value); }

slot decoder::result(const syntax::operand& destination) {
    if (destination.kind != operand_kind::name) reject("expected a register");
    if (destination.name == "_") return sink_slot;
    const auto found = symbols_.find_register(source_.scope, destination.name);
    if (!found) reject(text("there is no register '", destination.name, "'"));
    return *found;
}

slot decoder::value(const syntax::operand& source) {
    if (!source.parts.empty()) reject("expected a single operand");
    if (!source.name.empty()) return named_value(source);
    return literal(source.literal_as(out.source_type.bits != 0 ? out.source_type : out.type));
}

slot decoder::named_value(const syntax::operand& source) {
    if (source.name == "WARP_SZ") return literal(32);
    out.negates = out.negates || source.is_negated;
    const bool takes_offset = source.kind == operand_kind::address || name_ == "mov" || name_ == "cvta";
    if (const auto found = symbols_.find_register(source_.scope, source.name)) {
        if (source.value != 0 && !takes_offset) reject("an offset is not allowed here");
        out.offset += source.value;
        // A device function's parameters are in its frame.
        if (out.space == state_space::parameter && source.kind == operand_kind::address && !symbols_.in_kernel())
            out.space = state_space::local;
        return *found;
    }
    const symbol* const named = symbols_.find_symbol(source_.scope, source.name);
    if (named == nullptr) reject(text("'", source.name, "' is not declared, or is not supported by the simulator"));
    if (source.kind == operand_kind::address) out.space = named->space;
    if (named->space != state_space::local) return literal(named->address + source.value);
    if (!takes_offset) reject("the address of a local variable is not allowed here");
    out.offset += named->address + source.value;
    return frame_slot;
}

std::size_t decoder::label(const syntax::operand& name) const {
    const auto found = symbols_.find_label(source_.scope, name.name);
    if (!found) reject(text("there is no label '", name.name, "'"));
    return *found;
}

std::vector<std::size_t> decoder::branch_table(const syntax::operand& name) const {
    const auto* const labels = symbols_.find_branch_table(source_.scope, name.name);
    if (labels == nullptr) reject(text("there is no list of branch targets '", name.name, "'"));
    std::vector<std::size_t> targets;
    for (const syntax::operand& each : *labels) targets.push_back(label(each));
    return targets;
}

std::vector<byte_range> decoder::frame_ranges(const syntax::operand& list) {
    std::vector<byte_range> ranges;
    for (const syntax::operand& each : list.parts) {
        const symbol* const named = symbols_.find_symbol(source_.scope, each.name);
        if (named == nullptr || named->space != state_space::local)
            reject("the simulator passes arguments only in .param variables");
        ranges.push_back({named->address, named->bytes});
    }
    return ranges;
}

const function* decoder::callee(const syntax::operand& name) {
    const symbol* const named = symbols_.find_symbol(source_.scope, name.name);
    if (named == nullptr || named->space != state_space::generic) return nullptr;
    return &output_.functions[named->address - function_window];
}

void decoder::unsupported() const {
    syntax::reject(source_.where.ptx_line, "the simulator does not support the instruction '", source_.opcode, "'");
}

void decoder::reject(std::string_view problem) const {
    syntax::reject(source_.where.ptx_line, source_.opcode, ": ", problem);
}

}  // namespace kiln::simulator
