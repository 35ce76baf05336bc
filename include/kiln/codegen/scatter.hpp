#pragma once

#include <kiln/codegen/emitter.hpp>
#include <kiln/codegen/plan.hpp>
#include <kiln/codegen/scatter_source.hpp>

#include <string>

namespace kiln::detail {

[[nodiscard, gnu::cold]] inline std::string scatter_source(const kernel_plan& plan) {
    const emitter emit{plan};
    const auto& results = plan.program.results;
    const dtype type = plan.operands[0].place->type;
    const std::string write = operation_code(*plan.fold, type, type, text("({})", emit.moved(0, results[1])),
                                             stored_form(type, text("v{}", results[0])));
    return substitute(device_source::scatter_kernel, {{"prelude", emit.prelude()},
                                                      {"threads", block_threads},
                                                      {"names", emit.parameter_names()},
                                                      {"coordinates", emit.coordinates(true, "thread", "    ")},
                                                      {"loads", emit.loads("    ")},
                                                      {"statements", emit.statements("        ")},
                                                      {"condition", results[2]},
                                                      {"write", write}});
}

inline constexpr kernel_form scatter_form{"kiln_scatter", scatter_source};

/// Completes a plan whose program gives a value, how far to move it from its place in `target`, and whether to write
/// it at all. The code of `write` takes an address and the value.
inline void plan_scatter(kernel_plan& plan, const window& target, const operation& write) {
    plan.form = &scatter_form;
    plan.fold = &write;
    add_operand(plan, target, node::form::gather);
    add_sources(plan);
    add_axes(plan, target.layout.shape, ~0U, row_major(target.layout.shape));
    choose_access(plan, 0);
    plan.grid_x = divide_up(plan.inner_count(), block_threads);
}

}  // namespace kiln::detail
