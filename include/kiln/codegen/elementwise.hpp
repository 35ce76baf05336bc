#pragma once

#include <kiln/codegen/elementwise_source.hpp>
#include <kiln/codegen/emitter.hpp>
#include <kiln/codegen/plan.hpp>

#include <cstddef>
#include <string>
#include <string_view>

namespace kiln::detail {

/// A kernel that computes the program for each lane of one chunk, with code to go before, within and after that loop.
[[nodiscard, KILN_COLD]] inline std::string chunk_kernel_source(const kernel_plan& plan, std::string_view before,
                                                                std::string_view within, std::string_view after) {
    const emitter emit{plan};
    return substitute(device_source::elementwise_kernel, {{"prelude", emit.prelude()},
                                                          {"threads", block_threads},
                                                          {"kernel", plan.form->name},
                                                          {"names", emit.parameter_names()},
                                                          {"coordinates", emit.coordinates(true, "thread", "    ")},
                                                          {"loads", emit.loads("    ")},
                                                          {"outputs", before},
                                                          {"statements", emit.statements("        ") += within},
                                                          {"stores", after}});
}

/// Completes a plan for such a kernel, over the shape of `guide` and in the order in which that lies in memory.
inline void plan_chunks(kernel_plan& plan, const kernel_form& form, const layout& guide) noexcept {
    plan.form = &form;
    add_sources(plan);
    add_axes(plan, guide.shape, ~0U, guide);
    choose_access(plan, 0);
    plan.grid_x = divide_up(plan.inner_count(), block_threads);
}

[[nodiscard, KILN_COLD]] inline std::string elementwise_source(const kernel_plan& plan) {
    std::string outputs;
    std::string results;
    for (std::size_t n = 0; n < plan.outputs; ++n) {
        const dtype type = plan.operands[n].place->type;
        append(outputs, "    lanes<{}> a{};\n", stored_type_name(type), n);
        append(results, "        a{}.lane[k] = {};\n", n, stored_form(type, text("v{}", plan.program.results[n])));
    }
    return chunk_kernel_source(plan, outputs, results, emitter{plan}.stores("    "));
}

inline constexpr kernel_form elementwise_form{"kiln_elementwise", elementwise_source};

/// Completes a plan that has its program and its outputs, which are of one shape and not empty.
inline void plan_elementwise(kernel_plan& plan) noexcept {
    plan_chunks(plan, elementwise_form, plan.operands[0].place->layout);
}

}  // namespace kiln::detail
