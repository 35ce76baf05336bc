#pragma once

#include <kiln/array/detail/evaluation/evaluate.hpp>
#include <kiln/array/functions/detail/accumulators.hpp>
#include <kiln/array/operation_table.hpp>
#include <kiln/codegen/forms/reduction.hpp>
#include <kiln/codegen/forms/rows.hpp>
#include <kiln/core/detail/arithmetic.hpp>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>

// Reduction nodes, and how they are computed.

namespace kiln::detail {

/// The type of NumPy's sums and products, which widen integers to 64 bits.
[[nodiscard]] constexpr dtype summed_type(dtype input) noexcept {
    if (input.is_inexact()) return input;
    return input.kind == kind::unsigned_integer ? dtype_of<std::uint64_t> : dtype_of<std::int64_t>;
}

/// A way of folding elements into one.
struct reduction {
    enum class start : std::uint8_t { zero, one, lowest, highest };

    const char* name;
    const operation* fold;
    start identity;
    bool widens_integers = false;
    const operation* (*accumulator)(dtype) = nullptr;  ///< may give a fold with more room, to use instead

    [[nodiscard]] constexpr dtype result_type(dtype input) const noexcept {
        if (fold->rule == typing::logical) return dtype_of<bool>;
        return widens_integers ? summed_type(input) : input;
    }

    /// As in NumPy, an extreme of no elements is an error.
    [[nodiscard]] constexpr bool needs_elements() const noexcept {
        return identity == start::lowest || identity == start::highest;
    }

    [[nodiscard]] number identity_in(dtype type) const noexcept {
        if (!needs_elements()) return number{identity == start::one ? 1 : 0}.converted(type);
        const bool is_high = identity == start::highest;
        const double infinite = (is_high ? 1 : -1) * std::numeric_limits<double>::infinity();
        if (type.is_inexact())
            return number::complex(dtype_of<std::complex<double>>, infinite, infinite).converted(type);
        if (type.kind != kind::signed_integer) return number{is_high ? ~std::uint64_t{0} : 0}.converted(type);
        const std::int64_t most = largest_of<std::int64_t> >> (64 - 8 * type.size);
        return number{is_high ? most : -most - 1}.converted(type);
    }
};

/// The blocks in a cluster to plan for at first. Whether so many fit depends on the kernel too, so the driver is asked
/// afterwards. A green context may have too few neighbouring multiprocessors.
[[nodiscard]] inline std::int64_t hoped_cluster_blocks(const context_ptr& context) {
    return context->has_clusters && stream_for(context)->part == nullptr ? portable_cluster_blocks : 1;
}

/// The blocks in a cluster to plan again for, if those of `plan` cannot be launched. Otherwise 0.
[[nodiscard]] inline std::int64_t fewer_cluster_blocks(executor& on, const kernel_plan& plan) {
    if (!plan.is_clustered) return 0;
    const std::int64_t most = on.largest_cluster(plan);
    return most < plan.grid_y ? most_of<std::int64_t>(most, 1) : 0;
}

/// Writes a reduction whose input fits one kernel to the contiguous `result`, which the input does not overlap.
inline void reduce_into(executor& on, const nodes::reduce& reducing, const any_view& result,
                        std::int64_t cluster_blocks) {
    if (result.layout.size() == 0) return;
    any_view output{result.memory, result.address(), result.type,
                    row_major(reduced_shape(reducing.input(0).shape(), reducing.fold.axes, true))};
    kernel_plan plan;
    (void)plan.program.add(reducing.input(0));
    plan_reduction(plan, reducing, output,
                   {.multiprocessors = on.context->multiprocessors,
                    .cluster_blocks = cluster_blocks,
                    .is_sum = reducing.fold.op == &operations::add});
    if (const std::int64_t fewer = fewer_cluster_blocks(on, plan)) return reduce_into(on, reducing, result, fewer);
    if (plan.grid_y == 1 || plan.is_clustered) return on.run(plan);

    // Each row of blocks writes its share of every result, and a second reduction folds those.
    const any_view shares =
        on.temporary(partial_type(*reducing.fold.op, result.type), {plan.grid_y, result.layout.size()});
    output = {shares.memory, shares.base, shares.type, output.layout};  // the plan points to it
    on.run(plan);
    fold_rule of_shares = reducing.fold;
    of_shares.axes = 1;
    const node_ptr over_shares{new nodes::reduce{of_shares, reducing.type(), reducing.shape(), load_node(shares)}};
    reduce_into(on, over_shares->as<nodes::reduce>(), result, cluster_blocks);
}

[[nodiscard]] inline any_view run_reduction(executor& on, const nodes::reduce& reducing) {
    any_view result = on.temporary(reducing.type(), reducing.shape());
    reduce_into(on, reducing, result, hoped_cluster_blocks(on.context));
    return result;
}

/// Writes graphs whose reductions are all like `reducing` in one kernel, if their rows suit that.
[[nodiscard]] inline bool write_rows(executor& on, const nodes::reduce& reducing, span<const any_view> targets,
                                     span<const node_ptr> values, std::int64_t cluster_blocks) {
    kernel_plan plan;
    plan.program.row_reduction = &reducing;
    for (std::size_t i = 0; i < targets.size(); ++i) {
        if (targets[i].layout.shape != targets[0].layout.shape || !plan.program.add(*values[i])) return false;
    }
    row_planner planner{plan};
    const row_setting setting{.multiprocessors = on.context->multiprocessors,
                              .l2_bytes = on.context->l2_bytes,
                              .cluster_blocks = cluster_blocks};
    if (!planner.plan(targets, values, setting) || have_hazard(targets, plan.program, planner.writes_whole_rows()))
        return false;
    if (const std::int64_t fewer = fewer_cluster_blocks(on, plan))
        return write_rows(on, reducing, targets, values, fewer);
    any_view mailboxes;
    if (planner.mailbox_words() != 0) {
        mailboxes = on.temporary(dtype_of<std::uint64_t>, planner.mailbox_words());
        on.zero(mailboxes);
        plan.extras.push_back(buffer_parameter("mailboxes", mailboxes, extra_parameter::use::writes));
    }
    on.run(plan);
    return true;
}

/// Writes graphs that contain `reducing` without a temporary for its result, if that can be done.
[[nodiscard]] inline bool write_around_fold(executor& on, const nodes::reduce& reducing, span<const any_view> targets,
                                            span<const node_ptr> values) {
    const std::int64_t cluster_blocks = hoped_cluster_blocks(on.context);
    program input;
    if (values.size() > 1 || values[0].get() != &reducing || !input.add(reducing.input(0)))
        return write_rows(on, reducing, targets, values, cluster_blocks);
    if (reducing.shape() != targets[0].layout.shape || !targets[0].layout.is_contiguous() ||
        have_hazard(targets, input, false))
        return false;
    reduce_into(on, reducing, targets[0], cluster_blocks);
    return true;
}

inline constexpr reducer fold_reducer{run_reduction, write_around_fold};

/// How many elements go into each result.
[[nodiscard]] inline std::int64_t folded_count(const shape& space, std::uint32_t axes) {
    return size_of(reduced_shape(space, ~axes, false));
}

inline void require_elements(const char* name, const shape& space, std::uint32_t axes) {
    if (folded_count(space, axes) == 0)
        fail<shape_error>("{} of no elements has no value: the shape is {}", name, to_string(space));
}

/// `parameter` is the identity of `fold`, or the divisor of its result if it is an accumulator.
[[nodiscard]] inline node_ptr fold_node(const operation& fold, number parameter, node_ptr input, dtype result,
                                        std::uint32_t axes, bool keeps_axes) {
    const shape extents = reduced_shape(input->shape(), axes, keeps_axes);
    return node_ptr{new nodes::reduce{{&fold, parameter, axes, &fold_reducer}, result, extents, std::move(input)}};
}

[[nodiscard]] inline node_ptr reduce_node(const reduction& how, const node_ptr& input, std::uint32_t axes,
                                          bool keeps_axes) {
    if (how.needs_elements()) require_elements(how.name, input->shape(), axes);
    const dtype type = how.result_type(input->type());
    const operation* const roomier = how.accumulator != nullptr ? how.accumulator(type) : nullptr;
    return fold_node(roomier != nullptr ? *roomier : *how.fold,
                     roomier != nullptr ? number{1.0} : how.identity_in(widened(type)), cast_node(input, type), type,
                     axes, keeps_axes);
}

}  // namespace kiln::detail
