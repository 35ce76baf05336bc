#pragma once

#include <kiln/array/functions/detail/requirement.hpp>
#include <kiln/array/operation_table.hpp>

// `pow`: the operation in the table, with a check on integer exponents.

namespace kiln {

/// An expression of `base` to the power `exponent`. As in NumPy, an integer to a negative integer is an
/// `argument_error`: at once for a scalar exponent, and otherwise at a host read of anything made from the result.
template <detail::offered_operand Base, detail::offered_operand Exponent>
    requires(detail::array_like<Base> || detail::array_like<Exponent>)
[[nodiscard]] auto pow(const Base& base, const Exponent& exponent) {
    using namespace detail;
    constexpr bool may_be_negative =
        array_like<Exponent> && operand_type_of<Exponent>().type.kind == kind::signed_integer;
    if constexpr (may_be_negative && types_for<operations::pow, Base, Exponent>.computing.is_integer()) {
        const expression_from<value_of<Exponent>, Exponent> checked{
            graph_of(requiring(exponent, exponent >= 0,
                               "pow of integers cannot take the exponent {}: make one of the operands floating"))};
        return applied<operations::pow, Base, expression_from<value_of<Exponent>, Exponent>>{base, checked};
    } else {
        return applied<operations::pow, Base, Exponent>{base, exponent};
    }
}

}  // namespace kiln
