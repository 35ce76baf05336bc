#pragma once

#include <kiln/array/detail/evaluation/executor.hpp>
#include <kiln/array/detail/evaluation/placement.hpp>
#include <kiln/codegen/apply.hpp>
#include <kiln/codegen/schedule/scheduler.hpp>
#include <kiln/core/detail/containers/span.hpp>
#include <kiln/core/detail/containers/vector.hpp>

#include <cstddef>
#include <cstdint>

// Evaluation: checks an assignment, has it scheduled, and has that carried out.

namespace kiln::detail {

/// With `most_kernels`, it returns false and does nothing if the assignment takes more than those.
[[gnu::noinline]] inline bool carry_out(const context_ptr& context, const assignment& whole,
                                        std::size_t most_kernels = ~std::size_t{0}) {
    for (schedule_setting setting = setting_of(context);;) {
        schedule steps{setting};
        add_assignments(steps, {&whole, 1});
        if (steps.kernels() > most_kernels) return false;
        executor running{context, steps};
        setting.cluster_blocks = running.fewer_cluster_blocks();
        if (setting.cluster_blocks == 0) return running.run(), true;
    }
}

/// Computes the reductions and the oversized parts of graphs, so that each then fits one kernel.
[[KILN_COLD]] inline void compute_inputs(const context_ptr& context, span<node_ptr> graphs) {
    for (schedule_setting setting = setting_of(context);;) {
        schedule steps{setting};
        vector<node_ptr> lowered{span<const node_ptr>{graphs}};
        add_inputs(steps, lowered);
        executor running{context, steps};
        setting.cluster_blocks = running.fewer_cluster_blocks();
        if (setting.cluster_blocks != 0) continue;
        running.run();
        running.bind(lowered);
        for (std::size_t i = 0; i < graphs.size(); ++i) graphs[i].swap(lowered[i]);
        return;
    }
}

/// Assigns each value, which has its target's type. Throws before any target is touched.
[[gnu::noinline]] inline void assign(span<const any_view> targets, span<const node_ptr> values,
                                     bool targets_are_new = false) {
    const allocation* home = nullptr;
    for (std::size_t i = 0; i < targets.size(); ++i) {
        if (!assigns_to(values[i]->shape(), targets[i].layout.shape)) {
            fail<shape_error>("cannot assign shape {} to shape {}", to_string(values[i]->shape()),
                              to_string(targets[i].layout.shape));
        }
        home = common_home(home, targets[i].memory.get());
    }
    common_home(values, home);
    if (home != nullptr) carry_out(home->context, {targets, values, targets_are_new});
}

/// New storage that holds `value`, broadcast to `extents`.
[[nodiscard, KILN_UNHURRIED]] inline any_view filled_storage(const context_ptr& context, const node_ptr& value,
                                                             const shape& extents) {
    any_view result = new_storage(context, value->type(), extents);
    assign({&result, 1}, {&value, 1}, true);
    return result;
}

/// A graph's value in new storage.
[[nodiscard, KILN_UNHURRIED]] inline any_view evaluated(const node_ptr& value) {
    return filled_storage(context_of(*value), value, value->shape());
}

/// A graph's value in row-major order: where it already is, if it is there.
[[nodiscard, KILN_UNHURRIED]] inline any_view contiguous(const node_ptr& value) {
    const auto* const load = value->if_is<nodes::load>();
    if (load == nullptr || !load->place.layout.is_contiguous()) return evaluated(value);
    check_unchanged(*load);
    return load->place;
}

/// As `contiguous`, where a graph with no context of its own belongs to this one.
[[nodiscard]] inline any_view contiguous_in(const context_ptr& context, const node_ptr& value) {
    return value->home != nullptr ? contiguous(value) : filled_storage(context, value, value->shape());
}

/// Computes ever more of the inputs of an algorithm's own kernel until `accepts()` is true: first their reductions and
/// oversized parts, then each whole graph in turn. Returns false if even that is not enough.
template <class Accepts>
bool simplify_until(const context_ptr& context, span<node_ptr> graphs, const Accepts& accepts) {
    if (accepts()) return true;
    compute_inputs(context, graphs);
    for (node_ptr& each : graphs) {
        if (accepts()) return true;
        each = load_node(filled_storage(context, each, each->shape()));
    }
    return accepts();
}

}  // namespace kiln::detail
