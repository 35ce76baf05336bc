#pragma once

#include <kiln/codegen/graph.hpp>
#include <kiln/core/detail/text.hpp>

#include <cstddef>
#include <string>
#include <string_view>

// A graph as its author might have written it, for messages.

namespace kiln::detail {

/// The C++ operator of an operation, or nothing.
[[nodiscard, KILN_COLD]] inline std::string_view operator_for(const operation& op) {
    constexpr std::string_view operators = " add + subtract - multiply * divide / remainder % less < less_equal <= "
                                           "greater > greater_equal >= equal == not_equal != ";
    const std::string key = text(" {} ", op.name);
    const std::size_t found = operators.find(key);
    if (found == std::string_view::npos) return {};
    const std::string_view rest = operators.substr(found + key.size());
    return rest.substr(0, rest.find(' '));
}

/// `name_leaf(node)` spells what reads memory. What lies more than `depth` operations deep is left out.
template <class NameLeaf>
[[nodiscard, KILN_COLD]] std::string spelled(const node& value, const NameLeaf& name_leaf, int depth = 4,
                                             bool is_operand = false) {
    if (const auto* const scalar = value.if_is<nodes::scalar>()) return scalar->value.to_string();
    if (const nodes::load* const read = read_by(value); read != nullptr && read->place.memory != nullptr)
        return name_leaf(value.as<nodes::placed>());
    const operation* const op = operation_of(value);
    if (op == nullptr || depth == 0) return text("...");
    if (op->rule == typing::conversion) return spelled(value.input(0), name_leaf, depth, is_operand);

    const std::string_view symbol = operator_for(*op);
    const auto input = [&](std::size_t i) { return spelled(value.input(i), name_leaf, depth - 1, !symbol.empty()); };
    if (!symbol.empty()) {
        const std::string left = input(0);
        return text(is_operand ? "({} {} {})" : "{} {} {}", left, symbol, input(1));
    }
    std::string operands;
    for (std::size_t i = 0; i < op->arity; ++i) append_item(operands, input(i));
    return text("{}({})", op->name, operands);
}

}  // namespace kiln::detail
