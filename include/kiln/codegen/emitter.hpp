#pragma once

#include <kiln/codegen/device/prelude_source.hpp>
#include <kiln/codegen/parameters.hpp>
#include <kiln/codegen/plan.hpp>
#include <kiln/codegen/value_code.hpp>
#include <kiln/core/detail/text.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// Writes the parts that every kernel form is assembled from. In the source, operand `n` is at `p<n>` with strides
// `s<n>_<axis>`, and its elements are in `a<n>`. `i<axis>` is a coordinate, `c<n>` a scalar, and `v<n>` a step's value.

namespace kiln::detail {

[[nodiscard, KILN_COLD, gnu::noinline]] inline std::string name_of(const kernel_parameter& parameter) {
    return text(parameter.name, parameter.which, parameter.axis);
}

class emitter {
public:
    explicit emitter(const kernel_plan& plan) noexcept : plan_{plan}, steps_{plan.program.steps} {}

    /// The types and device functions that the kernel uses.
    [[nodiscard, KILN_COLD]] std::string prelude() const {
        std::string constants;
        for (const extra_parameter& each : plan_.extras) {
            if (each.tag == extra_parameter::use::constant)
                append(constants, "constexpr {} {} = {};\n", name_of(each.type), each.name, each.bits.low);
        }
        std::string out = device_source::prelude;
        out += substitute(
            device_source::chunks,
            {{"index", plan_.is_wide ? "int64" : "int32"}, {"width", plan_.width}, {"constants", constants}});
        const auto require = [&](const char* part) {
            if (part != nullptr && out.find(part) == std::string::npos) out += part;
        };
        if (plan_.is_packed()) require(device_source::packs);
        if (is_peeled()) require(device_source::shifts);
        if (plan_.rank > 1) require(plan_.is_wide ? device_source::wide_division : device_source::narrow_division);
        const auto require_type = [&](dtype type) {
            if (type.is_float16()) require(device_source::float16_types);
            if (type.is_complex()) require(device_source::complex_type);
            if (type.kind == kind::record) require(device_source::records);
        };
        const auto require_code = [&](const operation& op, dtype computing) {
            for (const char* part : computing.is_complex() ? op.complex_helpers : op.helpers) require(part);
        };
        for (const plan_operand& each : plan_.operands) require_type(each.place->type);
        for (const extra_parameter& each : plan_.extras) require_type(each.type);
        for (const step& each : steps_) require_type(each.type);
        for (const step& each : steps_) {
            if (each.form() == node::form::apply) require_code(*each.op, computing_type(each));
            if (each.form() == node::form::reduce) require_code(*each.op, each.type);
        }
        if (plan_.fold != nullptr) require_code(*plan_.fold, steps_[plan_.program.results[0]].type);
        out += "\nstruct alignas(16) parameters {\n";
        for_each_parameter(plan_, [&](const kernel_parameter& each) { out += declaration_of(each); });
        return out += "};\n";
    }

    /// The members of the struct `parameters`, which ends the prelude, as a list to bind them to.
    [[nodiscard, KILN_COLD]] std::string parameter_names() const {
        std::string names;
        for_each_parameter(plan_, [&](const kernel_parameter& each) { append_item(names, name_of(each)); });
        return names;
    }

    /// Takes the coordinates of the outer group or of the inner one from a flat counter.
    [[nodiscard, KILN_COLD]] std::string indices(bool inner_group, std::string_view counter,
                                                 std::string_view indent) const {
        const std::size_t first = inner_group ? plan_.outer_rank : 0;
        const std::size_t last = inner_group ? plan_.rank : plan_.outer_rank;
        std::string out;
        if (first == last) return out;
        append(out, "{}{}index i{} = {};\n", indent, last - first > 1 ? "" : "const ", first, counter);
        for (std::size_t axis = last - 1; axis > first; --axis)
            append(out, "{}const index i{} = peel(i{}, d{});\n", indent, axis, first, axis);
        return out;
    }

    /// The chunk `c` at the innermost coordinate. It has no lanes at or past `limit`, which `is_whole` may follow.
    [[nodiscard, KILN_COLD]] std::string chunk(std::string_view limit, std::string_view indent) const {
        const std::size_t inner = plan_.rank - 1;
        if (is_peeled()) return text("{}const chunk c = peeled({}, i{}, {});\n", indent, row(0), inner, limit);
        return text(plan_.lanes == lane_order::aligned  ? "{}const chunk c = {i{} * width, 1, {}};\n"
                    : plan_.lanes == lane_order::spread ? "{}const chunk c = {i{}, (extent + width - 1) / width, {}};\n"
                                                        : "{}const chunk c = {i{}, 0, {}};\n",
                    indent, inner, limit);
    }

    /// `indices`, and with those of the inner group the chunk.
    [[nodiscard, KILN_COLD]] std::string coordinates(bool inner_group, std::string_view counter,
                                                     std::string_view indent) const {
        return indices(inner_group, counter, indent) += inner_group ? chunk("extent", indent) : "";
    }

    /// Reads the chunk of each source that `wanted` has a bit for. All loads come together and before any store, since
    /// operands may alias.
    [[nodiscard, KILN_COLD]] std::string loads(std::string_view indent, std::uint32_t wanted = ~0U) const {
        std::string out;
        std::string whole;
        std::string partial;
        for (std::size_t n = plan_.outputs; n < plan_.operands.size(); ++n) {
            const plan_operand& source = plan_.operands[n];
            const std::string type = stored_type_name(source.place->type);
            if (source.tag != node::form::load || (wanted >> (n - plan_.outputs) & 1) == 0) continue;
            if (source.pattern == access_pattern::repeated) {
                append(out, "{}const {} a{} = *({});\n", indent, type, n, row(n));
            } else if (source.pattern == access_pattern::staged) {
                append(out, "{}const lanes<{}> a{} = gather(tile{} + slot, 1, {0, 1, width, true});\n", indent, type, n,
                       n);
            } else if (source.pattern == access_pattern::strided) {
                const bool saves_registers = plan_.fold != nullptr && plan_.fold->accumulator != nullptr;
                const std::string start = saves_registers ? text("p{}, {}", n, offset(n, 0, plan_.rank - 1)) : row(n);
                append(out, "{}const lanes<{}> a{} = gather({}, s{}_{}, c);\n", indent, type, n, start, n,
                       plan_.rank - 1);
            } else {
                append(out, "{}lanes<{}> a{};\n", indent, type, n);
                append(whole, "{}    a{} = load{}({} + c.first);\n", indent, n, is_peeled() ? "_shifted" : "", row(n));
                append(partial, "{}    a{} = gather({}, 1, c);\n", indent, n, row(n));
            }
        }
        return out += by_fullness(whole, partial, indent);
    }

    /// The statement for step `n`, in lane `k`.
    [[nodiscard, KILN_COLD]] std::string statement(std::size_t n, std::string_view indent) const {
        const std::string type = type_of_step(n);
        // A user's function may hang or assert on the zeros that lanes past the end hold.
        const bool is_guarded = n >= plan_.operator_steps && steps_[n].op != nullptr && steps_[n].op->user != nullptr;
        const std::string value = expression_of(n);
        return text("{}const {} v{} = {};\n", indent, type, n,
                    is_guarded ? text("c.has(k) ? {}({}) : {}()", type, value, type) : value);
    }

    /// One statement for each step; or else one for each step of the traced operator.
    [[nodiscard, KILN_COLD]] std::string statements(std::string_view indent, bool of_operator = false) const {
        std::string out;
        const std::size_t last = of_operator ? plan_.operator_steps : steps_.size();
        for (std::size_t n = of_operator ? 0 : plan_.operator_steps; n < last; ++n) out += statement(n, indent);
        return out;
    }

    [[nodiscard, KILN_COLD]] std::string type_of_step(std::size_t n) const {
        return steps_[n].form() == node::form::pointer ? text("auto") : value_type_name(steps_[n].type);
    }

    /// Declares the chunk `a<n>` of each output.
    [[nodiscard, KILN_COLD]] std::string outputs(std::string_view indent) const {
        std::string out;
        for (std::size_t n = 0; n < plan_.outputs; ++n)
            append(out, "{}lanes<{}> a{};\n", indent, stored_type_name(plan_.operands[n].place->type), n);
        return out;
    }

    /// Puts each result in lane `k` of its output's chunk.
    [[nodiscard, KILN_COLD]] std::string results(std::string_view indent) const {
        std::string out;
        for (std::size_t n = 0; n < plan_.outputs; ++n) append(out, "{}a{}.lane[k] = {};\n", indent, n, result(n));
        return out;
    }

    /// Result `n` as memory holds it.
    [[nodiscard, KILN_COLD]] std::string result(std::size_t n) const {
        return stored_form(plan_.operands[n].place->type, text("v{}", plan_.program.results[n]));
    }

    /// Writes the chunk of each output.
    [[nodiscard, KILN_COLD]] std::string stores(std::string_view indent) const {
        std::string whole;
        std::string partial;
        for (std::size_t n = 0; n < plan_.outputs; ++n) {
            if (plan_.is_packed()) {
                append(whole, "{}    store{}({} + c.first, a{});\n", indent, is_peeled() && n > 0 ? "_shifted" : "",
                       row(n), n);
                append(partial, "{}    scatter({}, 1, c, a{});\n", indent, row(n), n);
            } else {
                append(partial, "{}scatter({}, s{}_{}, c, a{});\n", indent, row(n), n, plan_.rank - 1, n);
            }
        }
        return plan_.is_packed() ? by_fullness(whole, partial, indent) : partial;
    }

    /// How many elements into operand `n` the coordinates of the axes from `first` up to `last` lead.
    [[nodiscard, KILN_COLD]] static std::string offset(std::size_t n, std::size_t first, std::size_t last) {
        std::string terms = text(first == last ? "0" : "");
        for (std::size_t axis = first; axis < last; ++axis)
            append(terms, axis == first ? "i{} * s{}_{}" : " + i{} * s{}_{}", axis, n, axis);
        return terms;
    }

    [[nodiscard, KILN_COLD]] static std::string address(std::size_t n, std::size_t first, std::size_t last) {
        return text(first == last ? "p{}" : "p{} + ({})", n, offset(n, first, last));
    }

    /// The start of operand `n`'s innermost row.
    [[nodiscard]] std::string row(std::size_t n) const { return address(n, 0, plan_.rank - 1); }

    /// The address of operand `n` at the coordinates of every axis. A packed one has no parameter for its last stride.
    [[nodiscard, KILN_COLD]] std::string element_address(std::size_t n) const {
        return plan_.operands[n].pattern == access_pattern::packed ? text("{} + i{}", row(n), plan_.rank - 1)
                                                                   : address(n, 0, plan_.rank);
    }

    /// The address of lane `k` of operand `n`, moved by the value of a step.
    [[nodiscard, KILN_COLD]] std::string moved(std::size_t n, std::size_t by) const {
        return text("{} + c.at(k) * s{}_{} + v{}", row(n), n, plan_.rank - 1, by);
    }

private:
    [[nodiscard]] bool is_peeled() const noexcept { return plan_.lanes == lane_order::peeled; }

    [[nodiscard]] dtype computing_type(const step& applying) const noexcept {
        return steps_[plan_.program.operands_of(applying).back()].type;
    }

    /// Runs `whole` for a chunk whose vectors all lie within the row, and `partial` for one at its end.
    [[nodiscard, KILN_COLD]] std::string by_fullness(std::string_view whole, std::string_view partial,
                                                     std::string_view indent) const {
        return text(whole.empty() ? "" : "{}if ({}) {\n{}{}} else {\n{}{}}\n", indent,
                    is_peeled() ? "c.has(1 - width) && c.has(2 * width - 2)" : "c.has(width - 1)", whole, indent,
                    partial, indent);
    }

    [[nodiscard, KILN_COLD, gnu::noinline]] std::string declaration_of(const kernel_parameter& parameter) const {
        std::string type = value_type_name(parameter.type);
        if (parameter.role == parameter_role::divisor) type = "divisor";
        if (parameter.role == parameter_role::report) type = "index_report*";
        if (parameter.role == parameter_role::address) {
            type = text(parameter.which < plan_.outputs ? "{}*" : "const {}*",
                        stored_type_name(plan_.operands[parameter.which].place->type));
        }
        if (parameter.role == parameter_role::buffer) {
            const extra_parameter& buffer = plan_.extras[parameter.which];
            type =
                text(buffer.tag == extra_parameter::use::writes ? "{}*" : "const {}*", stored_type_name(buffer.type));
        }
        return text("    {} {};\n", type, name_of(parameter));
    }

    /// Whether anything that takes the value of step `n` might be contracted with it.
    [[nodiscard, KILN_COLD]] bool may_be_contracted(std::size_t n) const noexcept {
        for (const std::uint16_t result : plan_.program.results) {
            if (result == n && (plan_.fold == nullptr || plan_.fold->may_contract)) return true;
        }
        for (const step& user : steps_) {
            const bool applies = user.form() == node::form::apply;
            const std::size_t folded = user.form() == node::form::reduce ? 1 : 0;
            for (const std::uint16_t input : applies ? plan_.program.operands_of(user) : span{user.inputs, folded}) {
                if (input == n && user.op->may_contract) return true;
            }
        }
        return false;
    }

    [[nodiscard, KILN_COLD]] std::string expression_of(std::size_t position) const {
        const step& at = steps_[position];
        if (at.form() == node::form::operand) return text(at.inputs[0] == 0 ? "left" : "right");
        if (at.form() == node::form::scalar) return text("c{}", at.inputs[0]);
        const std::size_t n = plan_.outputs + at.inputs[0];
        if (at.form() == node::form::pointer) return text("p{}", n);
        if (at.form() == node::form::index) return text("{} + int64(c.at(k)) * s{}_{}", row(n), n, plan_.rank - 1);
        if (at.form() != node::form::apply) {
            const std::string stored =
                at.form() == node::form::gather
                    ? text("(c.has(k) ? *({}) : {}())", moved(n, at.inputs[1]), stored_type_name(at.type))
                    : text(plan_.operands[n].pattern == access_pattern::repeated ? "a{}" : "a{}.lane[k]", n);
            return text(at.type.is_float16()            ? "value_of({})"
                        : at.type.kind == kind::boolean ? "{} != 0"
                                                        : "{}",
                        stored);
        }
        vector<std::string> operands;
        for (const std::uint16_t input : plan_.program.operands_of(at)) operands.push_back(text("v{}", input));
        if (at.op->rule == typing::conversion) return cast_code(computing_type(at), at.type, operands[0]);
        std::string code = operation_code(*at.op, computing_type(at), at.type, operands);
        if (at.type.is_floating() && !at.type.is_float16() && !may_be_contracted(position)) return code;
        return rounded_code(at.type, at.op->finish, code);
    }

    const kernel_plan& plan_;
    const bounded_vector<step, max_steps>& steps_;
};

}  // namespace kiln::detail
