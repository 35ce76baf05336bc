#pragma once

#include <kiln/codegen/axes.hpp>
#include <kiln/codegen/emitter.hpp>
#include <kiln/codegen/forms/elementwise.hpp>

#include <string>

// Plans and writes the kernel that stores each value at a computed position.

namespace kiln::detail {

[[nodiscard, KILN_COLD]] inline std::string scatter_source(const kernel_plan& plan) {
    const auto& results = plan.program.results;
    const dtype type = plan.operands[0].place->type;
    const std::string operands[] = {text("({})", emitter{plan}.moved(0, results[1])),
                                    stored_form(plan.program.steps[results[0]].type, text("v{}", results[0]))};
    const std::string write = operation_code(*plan.fold, type, type, operands);
    return chunk_kernel_source(plan, text("        if (c.has(k) && v{}) {};\n", results[2], write));
}

inline constexpr kernel_form scatter_form{"kiln_scatter", scatter_source};

/// Completes a plan whose program gives a value, how far to move it from its place in `target`, and whether to write
/// it at all. The code of `write` takes an address and the value.
inline void plan_scatter(kernel_plan& plan, const any_view& target, const operation& write) {
    plan.fold = &write;
    add_operand(plan, target, node::form::gather);
    add_chunk_axes(plan, row_major(target.layout.shape));
    plan_chunks(plan, scatter_form);
}

}  // namespace kiln::detail
