#pragma once

#include <kiln/array/detail/evaluation/computed_parts.hpp>
#include <kiln/array/detail/evaluation/executor.hpp>
#include <kiln/array/detail/evaluation/placement.hpp>
#include <kiln/codegen/apply.hpp>
#include <kiln/codegen/forms/tiles.hpp>
#include <kiln/codegen/rewrite.hpp>
#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/core/detail/containers/span.hpp>
#include <kiln/core/detail/containers/vector.hpp>

#include <cstddef>
#include <cstdint>
#include <utility>

// Evaluation: from graphs and the views that they are assigned to, to the kernels and temporaries that it takes.

namespace kiln::detail {

/// Whether two views lie in allocations that have a byte in common.
[[nodiscard]] inline bool share_memory(const any_view& a, const any_view& b) noexcept {
    return a.memory != nullptr && b.memory != nullptr && a.memory->address < b.memory->address + b.memory->bytes &&
           b.memory->address < a.memory->address + a.memory->bytes;
}

/// Whether a source of a program may read a byte of `output`.
[[nodiscard]] inline bool may_read(const node& source, const any_view& output, bool allows_in_place = false) noexcept {
    const nodes::load* const read = read_by(source);
    if (read == nullptr || !share_memory(read->place, output)) return false;
    return !(allows_in_place && read == &source && same_elements(output, read->place, output.layout.rank())) &&
           may_overlap(output, read->place);
}

/// Whether outputs overlap, or `code` may read one. With `allows_in_place` it may do so element for element, as each
/// thread reads before it writes.
[[nodiscard, gnu::noinline]] inline bool have_hazard(span<const any_view> outputs, const program& code,
                                                     bool allows_in_place) noexcept {
    for (const any_view& output : outputs) {
        for (const node* source : code.sources) {
            if (may_read(*source, output, allows_in_place)) return true;
        }
        for (const any_view* earlier = outputs.begin(); earlier != &output; ++earlier) {
            if (may_overlap(output, *earlier)) return true;
        }
    }
    return false;
}

/// Writes each value to its target in one kernel. Returns false, having done nothing, if one kernel cannot do that.
[[gnu::noinline]] inline bool write_in_one_pass(executor& on, span<const any_view> targets,
                                                span<const node_ptr> values) {
    kernel_plan plan;
    for (std::size_t i = 0; i < targets.size(); ++i) {
        if (targets[i].layout.shape != targets[0].layout.shape || !plan.program.add(*values[i])) return false;
        add_operand(plan, targets[i]);
    }
    if (targets[0].layout.size() == 0) return true;
    if (have_hazard(targets, plan.program, true)) return false;
    plan_elementwise(plan);
    on.run(plan);
    return true;
}

/// Computes a graph that fits one kernel into a new temporary.
[[nodiscard, KILN_COLD]] inline any_view stage(executor& on, const node_ptr& value) {
    any_view staged = on.temporary(value->type(), value->shape());
    write_in_one_pass(on, {&staged, 1}, {&value, 1});
    return staged;
}

/// Computes the reductions in graphs, and enough of any oversized part that each root then fits one kernel.
class graph_lowering final : graph_rewriter {
public:
    explicit graph_lowering(executor& on) noexcept : on_{on} {}

    [[KILN_COLD]] void rewrite(span<node_ptr> roots) {
        for (const node_ptr& root : roots) is_deep_ = is_deep_ || root->depth >= computed_parts::least_depth;
        if (!is_deep_ || !on_.computes()) return graph_rewriter::rewrite(roots);
        const vector<node_ptr> originals(roots.begin(), roots.end());  // which own the parts
        graph_rewriter::rewrite(roots);
        program last;
        for (const node_ptr& root : roots) (void)last.add(*root);
        if (!is_live_) parts_.keep_for(last);
    }

private:
    [[KILN_COLD]] node_ptr shortcut(const node_ptr& old) override { return is_deep_ ? parts_.recall(*old) : nullptr; }

    [[KILN_COLD]] node_ptr replace(const node_ptr& old, span<node_ptr> inputs) override {
        if (const auto* const load = old->if_is<nodes::load>())
            is_live_ = is_live_ || (load->place.memory != nullptr && load->watch == nullptr);
        if (old->tag == node::form::operand)
            fail<argument_error>(
                "an operator's operands have no value on the host: write where(condition, a, b) instead of branching");
        if (old->tag == node::form::reduce) return noted(*old, reduced(old->rebuilt(inputs)));
        if (const auto* const view = old->if_is<nodes::view>())
            return in_temporary(*view->whole, inputs[0])->as<nodes::load>().with_layout(view->place.layout, {});
        if (old->tag == node::form::gather) inputs[1] = in_temporary(old->input(1), inputs[1]);
        for (node_ptr made = old->rebuilt(inputs);; made = old->rebuilt(inputs)) {
            if (program{}.add(*made)) return made;
            for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = made->inputs()[i];
            const std::size_t largest = largest_input(*made);
            inputs[largest] = in_temporary(old->input(largest), inputs[largest]);
        }
    }

    /// A leaf with the value of `old`, which has been replaced by `lowered`. A load is such a leaf already.
    [[nodiscard, KILN_COLD]] node_ptr in_temporary(const node& old, const node_ptr& lowered) {
        if (lowered->tag == node::form::load) return lowered;
        const node_ptr known = parts_.find(old);
        return known != nullptr ? known : noted(old, load_node(stage(on_, lowered)));
    }

    [[nodiscard, KILN_COLD]] node_ptr noted(const node& old, node_ptr leaf) {
        parts_.note(old, loaded_view(*leaf)->memory);
        return leaf;
    }

    /// An expression may ask for the same reduction twice in a row, as `(x - mean(x, ...)) / mean(x, ...)` does.
    [[nodiscard, KILN_COLD]] node_ptr reduced(node_ptr reducing) {
        if (last_ != nullptr && are_equal(*reducing, *last_)) return last_result_;
        const auto& folded = reducing->as<nodes::reduce>();
        node_ptr result = load_node(folded.fold.how->compute(on_, folded));
        if (folded.input(0).tag == node::form::load &&
            folded.is_watched) {  // so not a temporary, which must not linger
            last_ = std::move(reducing);
            last_result_ = result;
        }
        return result;
    }

    [[nodiscard, KILN_COLD]] static std::size_t largest_input(const node& parent) {
        std::size_t largest = 0;
        std::size_t most = 0;
        for (std::size_t i = 0; i < parent.inputs().size(); ++i) {
            program part;
            if (!part.add(parent.input(i)) || part.visited.size() <= most) continue;
            largest = i;
            most = part.visited.size();
        }
        return largest;
    }

    executor& on_;
    computed_parts parts_;
    bool is_deep_ = false;
    bool is_live_ = false;  // whether it reads memory that may have other values the next time
    node_ptr last_;         // the last reduction of an array, and its result
    node_ptr last_result_;
};

/// Computes ever more of `graphs` into temporaries until `accepts()` is true: first their reductions and oversized
/// parts, then each whole graph in turn. Returns false if even that is not enough.
template <class Accepts>
bool simplify_until(executor& on, span<node_ptr> graphs, const Accepts& accepts) {
    if (accepts()) return true;
    graph_lowering{on}.rewrite(graphs);
    for (node_ptr& each : graphs) {
        if (accepts()) return true;
        each = load_node(stage(on, each));
    }
    return accepts();
}

/// Lets the first reduction in `graphs` write them all. Returns false if there is none, or it has done nothing.
[[nodiscard, KILN_UNHURRIED]] inline bool write_around_reduction(executor& on, span<const any_view> targets,
                                                                 span<const node_ptr> graphs) {
    program code;
    for (const node_ptr& each : graphs) {
        if (!code.add(*each)) break;
    }
    const nodes::reduce* const first = code.row_reduction;
    return first != nullptr && first->fold.how->write_around(on, *first, targets, graphs);
}

[[KILN_COLD, gnu::noinline]] inline void write_in_steps(executor& on, span<const any_view> targets,
                                                        span<const node_ptr> graphs, bool targets_are_new) {
    if (write_around_reduction(on, targets, graphs)) return;
    vector<node_ptr> values(graphs.begin(), graphs.end());
    // A reduction that is the whole value may still go straight to its target, once its input is ready.
    if (values.size() == 1 && values[0]->tag == node::form::reduce) {
        node_ptr input = values[0]->inputs()[0];
        graph_lowering{on}.rewrite({&input, 1});
        values[0] = values[0]->rebuilt({&input, 1});
        if (write_around_reduction(on, targets, values)) return;
    }
    graph_lowering{on}.rewrite(values);
    if (write_in_one_pass(on, targets, values)) return;

    // Everything is read before anything is written.
    if (!targets_are_new) {
        for (node_ptr& value : values) value = load_node(stage(on, value));
    }
    for (std::size_t i = 0; i < targets.size(); ++i) write_in_one_pass(on, targets.subspan(i, 1), {&values[i], 1});
}

/// Writes each value, which has its target's type and broadcasts to its shape, as if all were read first.
inline void write(executor& on, span<const any_view> targets, span<const node_ptr> values, bool targets_are_new) {
    if (!write_in_one_pass(on, targets, values)) write_in_steps(on, targets, values, targets_are_new);
}

[[nodiscard]] inline bool is_plain_copy(const any_view& target, const node& value) {
    const any_view* const source = loaded_view(value);
    return source != nullptr && source->layout.size() == target.layout.size() && target.layout.is_contiguous() &&
           source->layout.is_contiguous() && !may_overlap(target, *source);
}

/// Does a plain copy or fill through the driver, which needs no compiler. Returns whether `value` was one.
[[nodiscard, KILN_UNHURRIED]] inline bool write_without_kernel(const any_view& target, const node& value) {
    if (is_plain_copy(target, value)) {
        check_unchanged(value.as<nodes::load>());
        copy_on_device(bytes_of(target), bytes_of(*loaded_view(value)));
        return true;
    }
    if (value.tag != node::form::scalar || !target.layout.is_contiguous()) return false;
    const auto [bits, high_bits] = value.as<nodes::scalar>().value.converted(target.type).encoded();
    if ((bits | high_bits) != 0 && target.type.size > 4) return false;
    fill_bytes(bytes_of(target), static_cast<std::uint32_t>(bits), bits != 0 ? target.type.size : 1);
    return true;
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
    if (home == nullptr) return;
    if (targets.size() == 1 && values[0]->tag != node::form::apply && write_without_kernel(targets[0], *values[0]))
        return;
    device_executor on{home->context};
    write(on, targets, values, targets_are_new);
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

}  // namespace kiln::detail
