#pragma once

#include <kiln/array/detail/device/indexing_source.hpp>
#include <kiln/array/detail/evaluation/evaluate.hpp>
#include <kiln/array/functions/index_range.hpp>

#include <cstdint>

// Scratch space for the elements that an index array names, in proportion to the indices and not to the indexed array.

namespace kiln::detail {

/// A slot for each of some places. Equal places share one, and others do not.
struct slot_table {
    positions numbers;  ///< of each place
    positions owners;   ///< the place that each slot is for, or -1
};

inline constexpr operation claim_slot_operation{.name = "claim_slot",
                                                .arity = 2,
                                                .rule = typing::same,
                                                .code = "c.has(k) ? claim_slot($0, table, $1) : 0",
                                                .helpers = {device_source::claim_slot}};

/// `places`, of which there are some, are from 0 up to `extent`. There are at most eight slots for each.
[[nodiscard]] inline slot_table slots_for(const positions& places, std::int64_t extent, const context_ptr& context) {
    const std::int64_t count = size_of(places.shape());
    if (extent / 8 <= count) return {places, index_range(extent)};

    constexpr dtype int64 = dtype_of<std::int64_t>;
    const any_view table = new_storage(context, int64, 2 * count);
    const any_view numbers = new_storage(context, int64, places.shape());
    fill_bytes(bytes_of(table), 0xff, 1);
    node_ptr keys = graph_of(places);
    simplify_until(context, {&keys, 1}, [&] {
        node_ptr inputs[] = {keys, scalar_node(number{2 * count}, int64)};
        const node_ptr claimed = apply_node(claim_slot_operation, int64, inputs);
        kernel_plan plan;
        if (!plan.program.add(*claimed)) return false;
        plan.extras.push_back(
            {"table", dtype_of<std::uint64_t>, {table.address(), 0}, extra_parameter::use::writes, table.memory.get()});
        add_operand(plan, numbers);
        plan_elementwise(plan);
        launch_kernel(context, plan);
        return true;
    });
    return {positions{load_node(numbers)}, positions{load_node(table)}};
}

}  // namespace kiln::detail
