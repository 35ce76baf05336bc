#pragma once

#include <kiln/algorithm/line_kernel.hpp>
#include <kiln/array/array_base.hpp>
#include <kiln/array/operation_table.hpp>

#include <concepts>
#include <cstdint>
#include <type_traits>
#include <utility>

// A user's operator is a generic lambda over kiln's functions, or a `device_function`. It is called once, on two
// stand-ins, and the graph that it makes of them goes into the kernel. Numbers that it captures become arguments.

namespace kiln::detail {

/// The graph of `op` on two values of `T`, as a `Result`.
template <class Result, class T, class Operator>
[[nodiscard]] node_ptr trace(const Operator& op) {
    const auto operand = [](std::uint32_t side) {
        auto made = make_node(node::form::operand, dtype_of<T>, {});
        made->axes = side;
        return traced<T>{std::move(made)};
    };
    return assignable_as<Result>(op(operand(0), operand(1)));
}

/// The type that values of `T` are combined in.
template <class T>
using combined_type = std::conditional_t<float16_type<T>, float, T>;

/// Values to combine with an associative operator.
template <array_like A, class Operator>
[[nodiscard]] line_inputs folding_inputs(const A& values, const Operator& op) {
    using total = combined_type<value_of<A>>;
    return {.first = assignable_as<total>(values), .op = trace<total, total>(op)};
}

template <class A, class Start>
struct total_of : std::type_identity<value_of<A>> {};

template <class A, operand Start>
    requires arithmetic<value_of<A>>
struct total_of<A, Start> {
    static constexpr bool is_wider_integer = std::integral<value_of<A>> && integer<Start> &&
                                             sizeof(Start) > sizeof(int) && sizeof(Start) > sizeof(value_of<A>);
    using type = std::conditional_t<is_wider_integer, Start, value_of<applied<operations::add, A, Start>>>;
};

/// The type of totals that begin with a `Start`: that of `values + start`. But an integer of a type wider than `int`
/// was chosen to hold them, as for `std::reduce`, so it does.
template <class A, class Start>
using total_type = typename total_of<A, Start>::type;

/// Values to combine, with a value to start from as the second input.
template <array_like A, source_for<value_of<A>> Start, class Operator>
[[nodiscard]] line_inputs folding_inputs(const A& values, const Start& start, const Operator& op) {
    using total = combined_type<total_type<A, Start>>;
    line_inputs inputs = folding_inputs(expression<total>{cast_node(graph_of(values), dtype_of<total>)}, op);
    inputs.second = graph_for<total>(start, inputs.first->home);
    if (!inputs.second->shape().empty())
        fail<shape_error>("the value to start from has shape {}, and must be 0-d", to_string(inputs.second->shape()));
    return inputs;
}

}  // namespace kiln::detail
