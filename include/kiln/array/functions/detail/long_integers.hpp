#pragma once

#include <kiln/array/expression.hpp>

// Integers that a double may not hold, for the functions that NumPy computes in double.

namespace kiln::detail {

/// The element type of an array, or the type of a host number.
template <operand A>
using own_type = type_of<code_of(operand_type_of<A>().type)>;

template <class A, class B>
concept long_integers =
    integer<own_type<A>> && integer<own_type<B>> && (sizeof(own_type<A>) == 8 || sizeof(own_type<B>) == 8);

inline constexpr operation difference_operation{
    "difference", 2, typing::same,
    "(int64(($0 + 0ll) >> 32) - int64(($1 + 0ll) >> 32)) * 0x1p32 + (int64(uint32($0)) - uint32($1))"};

/// `a - b` for integers of any two types, rounded once.
template <operand A, operand B>
[[nodiscard]] expression<double> integer_difference(const A& a, const B& b) {
    node_ptr inputs[] = {assignable_as<own_type<A>>(a), assignable_as<own_type<B>>(b)};
    common_home(inputs);
    return expression<double>{apply_node(difference_operation, dtype_of<double>, inputs)};
}

}  // namespace kiln::detail
