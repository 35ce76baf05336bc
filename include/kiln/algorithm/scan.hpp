#pragma once

#include <kiln/array/gathers.hpp>
#include <kiln/array/gpu_array.hpp>
#include <kiln/array/reductions.hpp>
#include <kiln/codegen/scan.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

// Scans and reductions with the user's operator, which must be associative and need not be commutative. It is a generic
// lambda over kiln's functions, which is traced into the kernel, or a `device_function`. Numbers that it captures
// become kernel arguments. Each returns an array, reads its input once, and fuses it. Floating scans may round
// differently from run to run.

namespace kiln {
namespace detail {

/// An operator, what it runs over, and perhaps a value to start from, all of one type.
struct fold_request {
    node_ptr combined;
    node_ptr values;
    node_ptr start;
};

/// Puts a request into a plan's program. Returns false if the values do not fit beside the operator.
[[nodiscard]] inline bool add_request(kernel_plan& plan, const fold_request& request) {
    plan.program.takes_operands = true;
    if (!plan.program.add(*request.combined) || !plan.program.sources.empty()) {
        fail<argument_error>(
            "an operator must be one small formula of its two operands and host numbers, and read no array");
    }
    plan.program.takes_operands = false;
    plan.operator_steps = plan.program.steps.size();
    return plan.program.add(*request.values) && (request.start == nullptr || plan.program.add(*request.start));
}

/// Computes whatever keeps a request from fitting one kernel.
inline void make_fit(executor& on, fold_request& request) {
    const auto fits = [&] {
        kernel_plan trial;
        return add_request(trial, request);
    };
    if (fits()) return;
    graph_lowering{on, nullptr, nullptr}.rewrite({&request.values, 1});
    if (request.start != nullptr) request.start = load_node(evaluated(request.start));
    if (!fits()) request.values = load_node(stage(on, request.values));
    if (!fits()) fail<argument_error>("this operator is too large for one kernel");
}

template <scan_output Output>
[[nodiscard]] window scanned(fold_request request, std::size_t along, dtype stored) {
    const context_ptr context = context_of(*request.values);
    window result = new_window(context, stored, request.values->shape());
    device_executor on{context};
    make_fit(on, request);
    if (result.layout.size() == 0) return result;

    kernel_plan plan;
    (void)add_request(plan, request);
    plan_scan<Output>(plan, result, result.layout.shape, along);
    if (plan.grid_x > most_blocks_x)
        fail<shape_error>("cannot scan {} lines at once: the limit is {}", plan.outer_count(), most_blocks_x);
    const std::int64_t linked_tiles = plan.grid_x > plan.outer_count() ? plan.grid_x : 0;
    const window states =
        new_window(context, dtype_of<std::uint8_t>, linked_tiles * tile_state_bytes(request.values->type()));
    fill_bytes(bytes_of(states), 0, 1);
    plan.scratch = states.memory.get();
    plan.extras.push_back(value_parameter("states", number{states.address()}));
    on.run(plan);
    return result;
}

/// Folds tiles, then the tiles' totals, and so on. The order is fixed, so the bits are the same on every run.
[[nodiscard]] inline node_ptr folded_in_order(fold_request request) {
    const context_ptr context = context_of(*request.values);
    device_executor on{context};
    make_fit(on, request);
    if (request.values->shape()[0] == 0) return load_node(stage(on, request.start));
    while (true) {
        window totals{nullptr, 0, request.values->type(), {}};
        kernel_plan plan;
        (void)add_request(plan, request);
        plan_scan<scan_output::tile_totals>(plan, totals, request.values->shape(), 0);
        totals = new_window(context, totals.type, plan.grid_x == 1 ? shape{} : shape{plan.grid_x});
        plan.extras.push_back(value_parameter("states", number{std::uint64_t{0}}));
        on.run(plan);
        if (plan.grid_x == 1) return load_node(totals);
        request = {request.combined, load_node(totals), nullptr};
    }
}

/// The type that values of `T` are combined in.
template <class T>
using combined_type = std::conditional_t<float16_type<T>, float, T>;

template <class T, class Operator>
[[nodiscard]] fold_request request_for(const expression<T>& values, const Operator& op) {
    using total = combined_type<T>;
    const auto operand = [](std::uint32_t side) {
        auto made = make_node(node::form::operand, dtype_of<total>, {});
        made->axes = side;
        return expression<total>{node_ptr{std::move(made)}};
    };
    return {assignable_as<total>(op(operand(0), operand(1))), assignable_as<total>(values), nullptr};
}

template <class T, source_for<T> Start, class Operator>
[[nodiscard]] fold_request request_for(const expression<T>& values, const Start& start, const Operator& op) {
    fold_request request = request_for(values, op);
    request.start = graph_for<combined_type<T>>(start, request.values->home);
    if (!request.start->shape().empty())
        fail<shape_error>("the value to start from has shape {}, and must be 0-d", to_string(request.start->shape()));
    check_same_context(request.values->home, request.start->home);
    return request;
}

/// `source` in the type that NumPy's `sum` gives.
template <array_like A>
[[nodiscard]] auto as_summed(const A& source) {
    return astype<typename result_type<code_of(reductions::sum.result_type(dtype_of<value_of<A>>)), A>::type>(source);
}

}  // namespace detail

/// Each element combined with all before it along an axis. The type is the input's.
template <detail::array_like A, class Operator>
[[nodiscard]] auto inclusive_scan(const A& source, const Operator& op, const axis& axes) {
    using T = detail::value_of<A>;
    return gpu_array<T>{detail::scanned<detail::scan_output::inclusive>(
        detail::request_for(expression<T>{source}, op), detail::only_axis(axes, source.shape()), detail::dtype_of<T>)};
}

/// In row-major order, in one dimension.
template <detail::array_like A, class Operator>
[[nodiscard]] auto inclusive_scan(const A& source, const Operator& op) {
    return kiln::inclusive_scan(kiln::ravel(source), op, axis(0));
}

/// `start` combined with all the elements before each one along an axis. It is a number, a struct or a 0-d array.
template <detail::array_like A, detail::source_for<detail::value_of<A>> Start, class Operator>
[[nodiscard]] auto exclusive_scan(const A& source, const Start& start, const Operator& op, const axis& axes) {
    using T = detail::value_of<A>;
    return gpu_array<T>{
        detail::scanned<detail::scan_output::exclusive>(detail::request_for(expression<T>{source}, start, op),
                                                        detail::only_axis(axes, source.shape()), detail::dtype_of<T>)};
}

/// In row-major order, in one dimension.
template <detail::array_like A, detail::source_for<detail::value_of<A>> Start, class Operator>
[[nodiscard]] auto exclusive_scan(const A& source, const Start& start, const Operator& op) {
    return kiln::exclusive_scan(kiln::ravel(source), start, op, axis(0));
}

/// `start` combined with every element in row-major order, as a 0-d array. It gives the same bits on every run.
template <detail::array_like A, detail::source_for<detail::value_of<A>> Start, class Operator>
[[nodiscard]] auto reduce(const A& source, const Start& start, const Operator& op) {
    using T = detail::value_of<A>;
    const detail::node_ptr total = detail::folded_in_order(detail::request_for(kiln::ravel(source), start, op));
    return gpu_array<T>{detail::contiguous(detail::cast_node(total, detail::dtype_of<T>))};
}

/// Running sums, along an axis or else in row-major order. Small integers widen as in `sum`.
template <detail::array_like A, std::same_as<axis>... Axis>
[[nodiscard]] auto cumsum(const A& source, const Axis&... axes) {
    return kiln::inclusive_scan(detail::as_summed(source), [](const auto& a, const auto& b) { return a + b; }, axes...);
}

/// Running products, as `cumsum` gives sums.
template <detail::array_like A, std::same_as<axis>... Axis>
[[nodiscard]] auto cumprod(const A& source, const Axis&... axes) {
    return kiln::inclusive_scan(detail::as_summed(source), [](const auto& a, const auto& b) { return a * b; }, axes...);
}

}  // namespace kiln
