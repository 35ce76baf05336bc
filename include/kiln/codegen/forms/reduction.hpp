#pragma once

#include <kiln/codegen/axes.hpp>
#include <kiln/codegen/forms/reduction_emitter.hpp>
#include <kiln/core/detail/arithmetic.hpp>

#include <cstddef>
#include <cstdint>

// Plans a reduction's kernel: the order of its loops, its teams and its grid.

namespace kiln::detail {

[[nodiscard]] inline shape reduced_shape(const shape& from, std::uint32_t axes, bool keeps_axes) {
    shape result;
    for (std::size_t i = 0; i < from.size(); ++i) {
        const bool is_folded = (axes >> i & 1) != 0;
        if (!is_folded || keeps_axes) result.push_back(is_folded ? 1 : from[i]);
    }
    return result;
}

/// The source with the most bytes, whose order in memory the loops follow.
[[nodiscard]] inline const any_view* largest_source(const program& code) noexcept {
    const any_view* largest = nullptr;
    std::int64_t most = -1;
    for (const nodes::placed* source : code.sources) {
        const layout& place = source->place.layout;
        std::int64_t bytes = source->tag == node::form::index ? 0 : source->type().size;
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
        const auto spacing = spacing_along(guide, axis, space.size());
        if (space.begin()[axis] == 1 || spacing > least) continue;
        least = spacing;
        folds = (axes >> axis & 1) != 0;
    }
    return folds;
}

/// Whether a program ends by making 64-bit integers of those with at most 16 bits. 2^15 of them add up within an int32.
[[nodiscard]] inline bool widens_short_integers(const program& code) noexcept {
    const step& last = code.steps[code.results[0]];
    if (last.op != &cast_operation || !last.type.is_integer() || last.type.size < 8) return false;
    const dtype from = code.steps[last.inputs[0]].type;
    return !from.is_inexact() && from.size <= 2;
}

/// The most blocks along a grid's first axis.
inline constexpr std::int64_t longest_grid = (std::int64_t{1} << 31) - 1;

struct reduction_setting {
    int multiprocessors;
    std::int64_t cluster_blocks;  ///< the most in a cluster; 1 without clusters
    bool is_sum;
};

/// Picks a grid that fills the device, with at most `most_shares` blocks for each result. Returns the size of a team.
[[nodiscard]] inline std::int64_t choose_reduction_grid(kernel_plan& plan, const reduction_setting& setting,
                                                        std::int64_t most_shares) noexcept {
    const auto power_of_two = [](std::int64_t least) {
        return std::int64_t{1} << bits_to_count(clamped<std::int64_t>(least, 1, block_threads));
    };
    constexpr std::int64_t line_chunks = 8;  // fill a cache line
    const bool rows = plan.folds_inner_group;
    // With fewer turns, a thread is not worth its part in the team's fold.
    const auto least_turns = most_of<std::int64_t>(4, plan.width);
    const std::int64_t full_grid = setting.multiprocessors * (2048 / block_threads);
    const std::int64_t kept = rows ? plan.outer_count() : plan.inner_count();
    const std::int64_t folded = rows ? plan.inner_count() : plan.outer_count();

    std::int64_t members = power_of_two(folded / least_turns);
    if (!rows) {
        std::int64_t across = power_of_two(least_of(kept, warp_threads));
        while (across > line_chunks && divide_up(kept, across) * most_shares < full_grid) across /= 2;
        members = least_of(members, block_threads / across);
    } else if (folded > 2) {
        members = most_of(members, power_of_two(least_of(folded, line_chunks)));
    }
    while (members > 1 && divide_up(kept, block_threads / members) > longest_grid) members /= 2;
    plan.grid_x = divide_up(kept, block_threads / members);
    plan.grid_y =
        clamped<std::int64_t>(least_of(full_grid / plan.grid_x, folded / (members * least_turns)), 1, most_shares);

    // Up to here, a few blocks that finish the job are done before a second kernel could be launched.
    constexpr std::int64_t most_clustered_turns = 16;
    plan.is_clustered = setting.cluster_blocks > 1 && rows && members == block_threads && plan.grid_y > 1 &&
                        folded <= setting.cluster_blocks * members * most_clustered_turns;
    if (plan.is_clustered) plan.grid_y = least_of(plan.grid_y, setting.cluster_blocks);
    return members;
}

/// Completes a plan whose program is the input of `reduction`. `output` has the input's rank, with extent 1 along the
/// folded axes, and is not empty. If `grid_y` comes out above 1 and is no cluster, the kernel writes that many partial
/// results for each element, `share_stride` apart. They total under 2% of the input.
inline void plan_reduction(kernel_plan& plan, const nodes::reduce& reduction, const any_view& output,
                           const reduction_setting& setting) {
    const shape& space = reduction.input(0).shape();
    const any_view* const largest = largest_source(plan.program);
    const any_view& guide = largest != nullptr ? *largest : output;
    const bool rows = folds_densest_axis(guide.layout, space, reduction.fold.axes);
    plan.form = &reduction_form;
    plan.fold = reduction.fold.op;
    plan.folds_inner_group = rows;
    add_operand(plan, output);
    add_sources(plan);
    add_axes(plan, space, rows ? ~reduction.fold.axes : reduction.fold.axes, guide.layout);
    plan.outer_rank = plan.rank;
    add_axes(plan, space, rows ? reduction.fold.axes : ~reduction.fold.axes, guide.layout);
    choose_access(plan, 1);

    const std::int64_t share_bytes =
        most_of(widened(reduction.type()).size, partial_type(*reduction.fold.op, reduction.type()).size / 2);
    const std::int64_t affordable = size_of(space) / output.layout.size() * guide.type.size / (128 * share_bytes);
    const std::int64_t members = choose_reduction_grid(plan, setting, most_of<std::int64_t>(affordable, 1));

    const std::int64_t turns = divide_up(rows ? plan.inner_count() : plan.outer_count(), members * plan.grid_y);
    const bool is_narrow = setting.is_sum && widens_short_integers(plan.program) && turns < 1 << 15;
    plan.extras.push_back(constant_parameter("is_narrow", is_narrow ? 1 : 0));
    plan.extras.push_back(value_parameter("fold_parameter", reduction.fold.parameter));
    plan.extras.push_back(value_parameter("team_bits", number{bits_to_count(members)}));
    plan.extras.push_back(value_parameter("share_stride", number{output.layout.size()}));
}

}  // namespace kiln::detail
