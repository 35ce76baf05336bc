#pragma once

#include <kiln/codegen/device/prelude_source.hpp>
#include <kiln/codegen/parameters.hpp>
#include <kiln/codegen/render.hpp>

#include <string>

// What a kernel's source starts with: the types and device functions that it uses, and the struct of its parameters.

namespace kiln::detail {

/// Adds a part of the device source, unless it is null or already there.
[[KILN_COLD]] inline void require_part(std::string& source, const char* part) {
    if (part != nullptr && source.find(part) == std::string::npos) source += part;
}

[[nodiscard, KILN_COLD, gnu::noinline]] inline std::string name_of(const kernel_parameter& parameter) {
    return text(parameter.name, parameter.which, parameter.axis);
}

[[nodiscard, KILN_COLD, gnu::noinline]] inline std::string declaration_of(const kernel_plan& plan,
                                                                          const kernel_parameter& parameter) {
    std::string type = value_type_name(parameter.type);
    if (parameter.role == parameter_role::divisor) type = "divisor";
    if (parameter.role == parameter_role::report) type = "index_report*";
    if (parameter.role == parameter_role::address) {
        type = text(parameter.which < plan.outputs ? "{}*" : "const {}*",
                    stored_type_name(plan.operands[parameter.which].place->type));
    }
    if (parameter.role == parameter_role::buffer) {
        const extra_parameter& buffer = plan.extras[parameter.which];
        type = text(buffer.tag == extra_parameter::use::writes ? "{}*" : "const {}*", stored_type_name(buffer.type));
    }
    return text("    {} {};\n", type, name_of(parameter));
}

[[nodiscard, KILN_COLD]] inline std::string prelude_of(const kernel_plan& plan, const kernel_body& body) {
    std::string constants;
    for (const extra_parameter& each : plan.extras) {
        if (each.tag == extra_parameter::use::constant)
            append(constants, "constexpr {} {} = {};\n", name_of(each.type), each.name, each.bits.low);
    }
    std::string out = device_source::prelude;
    out += substitute(device_source::chunks,
                      {{"index", plan.is_wide ? "int64" : "int32"}, {"width", plan.width}, {"constants", constants}});
    if (plan.is_packed()) require_part(out, device_source::packs);
    if (plan.lanes == lane_order::peeled) require_part(out, device_source::shifts);
    if (plan.rank > 1) require_part(out, plan.is_wide ? device_source::wide_division : device_source::narrow_division);
    const auto require_type = [&](dtype type) {
        if (type.is_float16()) require_part(out, device_source::float16_types);
        if (type.is_complex()) require_part(out, device_source::complex_type);
        if (type.kind == kind::record) require_part(out, device_source::records);
    };
    const auto require_code = [&](const operation* op, dtype computing) {
        if (op == nullptr) return;
        for (const char* part : computing.is_complex() ? op->complex_helpers : op->helpers) require_part(out, part);
    };
    for (const plan_operand& each : plan.operands) require_type(each.place->type);
    for (const extra_parameter& each : plan.extras) require_type(each.type);
    for (const statement& each : body) require_type(each.type);
    for (const statement& each : body) require_code(each.op, computing_type(body, each));
    require_code(plan.fold, body[plan.program.results[0]].type);
    out += "\nstruct alignas(16) parameters {\n";
    for_each_parameter(plan, [&](const kernel_parameter& each) { out += declaration_of(plan, each); });
    return out += "};\n";
}

}  // namespace kiln::detail
