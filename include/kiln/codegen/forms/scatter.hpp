#pragma once

#include <kiln/codegen/axes.hpp>
#include <kiln/codegen/forms/elementwise.hpp>

// Plans the element-wise kernel whose body stores each value at a computed position.

namespace kiln::detail {

inline constexpr kernel_form scatter_form{"kiln_scatter", elementwise_source};

/// Completes a plan whose program gives a value, how far to move it from its place in `target`, and whether to write
/// it at all. The code of `write` takes an address and the value.
inline void plan_scatter(kernel_plan& plan, const any_view& target, const operation& write) {
    plan.fold = &write;
    add_operand(plan, target, node::form::gather);
    add_chunk_axes(plan, row_major(target.layout.shape));
    plan_chunks(plan, scatter_form);
}

}  // namespace kiln::detail
