#pragma once

#include <kiln/codegen/emitter.hpp>
#include <kiln/codegen/plan.hpp>
#include <kiln/codegen/reduction_source.hpp>
#include <kiln/core/arithmetic.hpp>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>

namespace kiln::detail {

[[nodiscard, KILN_COLD]] inline std::string reduction_source(const kernel_plan& plan) {
    const emitter emit{plan};
    const bool rows = plan.folds_inner_group;
    const dtype total = plan.program.steps[plan.program.results[0]].type;
    const std::string finish = substitute(rows ? device_source::finish_rows : device_source::finish_columns,
                                          {{"address", rows ? emitter::address(0, 0, plan.outer_rank)
                                                            : emitter::address(0, plan.outer_rank, plan.rank - 1)},
                                           {"stride", text("s0_{}", plan.rank - 1)},
                                           {"stored", stored_form(plan.operands[0].place->type, "total")}});
    return substitute(device_source::reduction_kernel,
                      {{"prelude", emit.prelude()},
                       {"threads", block_threads},
                       {"names", emit.parameter_names()},
                       {"total", value_type_name(total)},
                       {"folds_rows", rows ? "true" : "false"},
                       {"folded_coordinates", emit.coordinates(rows, "folded", "        ")},
                       {"fold", operation_code(*plan.fold, total, total, "a", "b")},
                       {"kept_coordinates", emit.coordinates(!rows, "kept", "    ")},
                       {"loads", emit.loads("        ")},
                       {"statements", emit.statements("            ")},
                       {"result", plan.program.results[0]},
                       {"finish", finish}});
}

inline constexpr kernel_form reduction_form{"kiln_reduce", reduction_source, true};

/// The source with the most bytes, whose order in memory the loops follow.
[[nodiscard]] inline const window* largest_source(const program& code) noexcept {
    const window* largest = nullptr;
    std::int64_t most = -1;
    for (const node* source : code.sources) {
        const layout& place = source->place.layout;
        std::int64_t bytes = source->is == node::form::index ? 0 : source->type().size;
        for (std::size_t axis = 0; axis < place.rank(); ++axis)
            bytes *= place.strides[axis] == 0 ? 1 : place.shape.begin()[axis];
        if (bytes > most) largest = &source->place;
        most = most_of(most, bytes);
    }
    return largest;
}

/// Whether the axis along which `guide` is densest is one of `axes`.
[[nodiscard]] inline bool folds_densest_axis(const layout& guide, const shape& space, std::uint32_t axes) noexcept {
    bool folds = true;
    std::uint64_t least = ~std::uint64_t{0};
    for (std::size_t axis = 0; axis < space.size(); ++axis) {
        const auto spacing = static_cast<std::uint64_t>(magnitude(guide.broadcast_stride(axis, space.size()))) - 1;
        if (space.begin()[axis] == 1 || spacing > least) continue;
        least = spacing;
        folds = (axes >> axis & 1) != 0;
    }
    return folds;
}

/// Completes a plan whose program is the input of `reduction`. `output` has the input's rank, with extent 1 along the
/// folded axes, and is not empty. If `grid_y` comes out above 1, the kernel writes that many partial results for each
/// element, `share_stride` apart. They total under 1% of the input.
inline void plan_reduction(kernel_plan& plan, const node& reduction, const window& output, int multiprocessors) {
    const shape& space = reduction.inputs[0]->shape();
    const window* const largest = largest_source(plan.program);
    const window& guide = largest != nullptr ? *largest : output;
    const bool rows = folds_densest_axis(guide.layout, space, reduction.axes);
    plan.form = &reduction_form;
    plan.fold = reduction.op;
    plan.folds_inner_group = rows;
    add_operand(plan, output);
    add_sources(plan);
    add_axes(plan, space, rows ? ~reduction.axes : reduction.axes, guide.layout);
    plan.outer_rank = plan.rank;
    add_axes(plan, space, rows ? reduction.axes : ~reduction.axes, guide.layout);
    choose_access(plan, 1);

    const auto power_of_two = [](std::int64_t least) {
        return static_cast<std::int64_t>(
            std::bit_ceil(static_cast<std::uint64_t>(clamped<std::int64_t>(least, 1, block_threads))));
    };
    constexpr std::int64_t warp = 32;
    constexpr std::int64_t least_turns = 4;  // of a thread's loop, to be worth its part in the team's fold
    const std::int64_t kept = rows ? plan.outer_count() : plan.inner_count();
    const std::int64_t folded = rows ? plan.inner_count() : plan.outer_count();
    const std::int64_t members =
        rows ? power_of_two(most_of(least_of(folded, warp), folded / least_turns))
             : least_of(block_threads / power_of_two(least_of(kept, warp)), power_of_two(folded / least_turns));
    plan.grid_x = divide_up(kept, block_threads / members);

    constexpr std::int64_t blocks_per_multiprocessor = 2048 / block_threads;
    const std::int64_t elements_each = size_of(space) / output.layout.size();
    const std::int64_t affordable =
        elements_each * guide.type.size / (std::int64_t{128} * widened(reduction.type()).size);
    plan.grid_y = most_of<std::int64_t>(
        least_of(least_of(multiprocessors * blocks_per_multiprocessor / plan.grid_x, folded / (members * least_turns)),
                 affordable),
        1);

    const auto pass = [&](const char* name, const number& value) {
        plan.extras.push_back(value_parameter(name, value));
    };
    pass("identity", reduction.value);
    pass("team_bits", number{std::countr_zero(static_cast<std::uint64_t>(members))});
    pass("share_stride", number{output.layout.size()});
}

}  // namespace kiln::detail
