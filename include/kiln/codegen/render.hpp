#pragma once

#include <kiln/codegen/body.hpp>
#include <kiln/codegen/value_code.hpp>
#include <kiln/core/detail/text.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// Renders a body as CUDA source, in which `v<n>` is the value of statement `n`.

namespace kiln::detail {

/// How the source around a body spells what is its own to decide.
struct surroundings {
    vector<std::string> places;
    const char* is_real;  ///< whether the position is
};

[[nodiscard, KILN_COLD]] inline std::string value_name(std::size_t n) { return text("v{}", n); }

/// The type that picks the code of a statement's operation.
[[nodiscard]] inline dtype computing_type(const kernel_body& body, const statement& at) noexcept {
    const bool applies = at.kind == statement_kind::value || at.kind == statement_kind::call;
    return applies ? body[at.inputs.back()].type : at.type;
}

[[nodiscard, KILN_COLD]] inline std::string render_load(const statement& at, const surroundings& around) {
    const std::string& place = around.places[at.slot];
    const std::string stored = at.inputs.empty() ? text("{}", place)
                                                 : text("({} ? *({} + v{}) : {}())", around.is_real, place,
                                                        at.inputs[0], stored_type_name(at.type));
    return text(at.type.is_float16() ? "value_of({})" : at.type.kind == kind::boolean ? "{} != 0" : "{}", stored);
}

[[nodiscard, KILN_COLD]] inline std::string render_value(const kernel_body& body, const statement& at,
                                                         const surroundings& around) {
    if (at.kind == statement_kind::load) return render_load(at, around);
    if (at.op == nullptr) return text("{}", around.places[at.slot]);
    vector<std::string> operands;
    for (const std::uint16_t input : at.inputs) operands.push_back(value_name(input));
    const dtype computing = computing_type(body, at);
    if (at.op->rule == typing::conversion) return cast_code(computing, at.type, operands[0]);
    return rounded_code(at.type, at.finish, operation_code(*at.op, computing, at.type, operands));
}

/// The statements from `first` up to `last`, but for totals.
[[nodiscard, KILN_COLD]] inline std::string render(const kernel_body& body, std::size_t first, std::size_t last,
                                                   const surroundings& around, std::string_view indent) {
    std::string out;
    for (std::size_t n = first; n < last; n += 1 + body[n].block) {
        const statement& at = body[n];
        const std::string type = value_type_name(at.type);
        switch (at.kind) {
        case statement_kind::input:
        case statement_kind::table:
        case statement_kind::load:
        case statement_kind::value:
            append(out, "{}const {} v{} = {};\n", indent, at.kind == statement_kind::table ? "auto" : type.c_str(), n,
                   render_value(body, at, around));
            break;
        case statement_kind::call:
            append(out, "{}const {} v{} = {} ? {}({}) : {}();\n", indent, type, n, around.is_real, type,
                   render_value(body, at, around), type);
            break;
        case statement_kind::total: break;
        case statement_kind::store:
            append(out, "{}{} = {};\n", indent, around.places[at.slot], stored_form(at.type, value_name(at.inputs[0])));
            break;
        case statement_kind::atomic: {
            const std::string operands[] = {text("({} + v{})", around.places[at.slot], at.inputs[1]),
                                            stored_form(body[at.inputs[0]].type, value_name(at.inputs[0]))};
            append(out, "{}{};\n", indent, operation_code(*at.op, at.type, at.type, operands));
            break;
        }
        case statement_kind::branch:
            append(out, at.block == 1 ? "{}if ({} && v{})\n{}" : "{}if ({} && v{}) {\n{}{}}\n", indent, around.is_real,
                   at.inputs[0], render(body, n + 1, n + 1 + at.block, around, text("{}    ", indent)), indent);
            break;
        }
    }
    return out;
}

}  // namespace kiln::detail
