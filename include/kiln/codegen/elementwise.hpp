#pragma once

#include <kiln/codegen/elementwise_source.hpp>
#include <kiln/codegen/emitter.hpp>
#include <kiln/codegen/plan.hpp>

#include <cstddef>
#include <string>

namespace kiln::detail {

[[nodiscard, gnu::cold]] inline std::string elementwise_source(const kernel_plan& plan) {
    const emitter emit{plan};
    std::string outputs;
    std::string statements = emit.statements("        ");

    for (std::size_t n = 0; n < plan.outputs; ++n) {
        const dtype type = plan.operands[n].place->type;
        append(outputs, "    lanes<{}> a{};\n", stored_type_name(type), n);
        append(statements, "        a{}.lane[k] = {};\n", n, stored_form(type, text("v{}", plan.program.results[n])));
    }
    return substitute(device_source::elementwise_kernel, {{"prelude", emit.prelude()},
                                                          {"threads", block_threads},
                                                          {"names", emit.parameter_names()},
                                                          {"coordinates", emit.coordinates(true, "thread", "    ")},
                                                          {"loads", emit.loads("    ")},
                                                          {"outputs", outputs},
                                                          {"statements", statements},
                                                          {"stores", emit.stores("    ")}});
}

inline constexpr kernel_form elementwise_form{"kiln_elementwise", elementwise_source};

/// Completes a plan that has its program and its outputs, which are of one shape and not empty.
inline void plan_elementwise(kernel_plan& plan) noexcept {
    const layout& first = plan.operands[0].place->layout;
    plan.form = &elementwise_form;
    add_sources(plan);
    add_axes(plan, first.shape, ~0U, first);
    choose_access(plan, 0);
    plan.grid_x = divide_up(plan.inner_count(), block_threads);
}

}  // namespace kiln::detail
