#pragma once

#include <kiln/array/array_base.hpp>
#include <kiln/array/expression.hpp>
#include <kiln/array/operation_source.hpp>
#include <kiln/codegen/operation.hpp>

#include <utility>

// The table of element-wise operations. An entry is all that an operation needs: it defines the description that the
// planner and the emitter work from (see `detail::operation`), and the public function.
//
// Each function takes arrays, views, expressions and host numbers, at least one of them not a number. It returns an
// expression, with the values and the type that the NumPy function of its name gives.

#define KILN_FUNCTION(function, count, types, ...)                                                                     \
    namespace detail::operations {                                                                                     \
    inline constexpr operation function{.name = #function, .arity = (count), .rule = typing::types, __VA_ARGS__};      \
    }                                                                                                                  \
    template <detail::operand... Operands>                                                                             \
        requires(sizeof...(Operands) == (count) && (detail::array_like<Operands> || ...))                              \
    [[nodiscard]] auto function(const Operands&... operands) {                                                         \
        return detail::applied<detail::operations::function, Operands...>{operands...};                                \
    }

/// A function of floating values that CUDA has under the same name.
#define KILN_MATH(name) KILN_FUNCTION(name, 1, floating, .code = #name "($0)")

#define KILN_PREFIX(symbol, name)                                                                                      \
    template <detail::array_like A>                                                                                    \
    [[nodiscard]] auto operator symbol(const A& a) {                                                                   \
        return kiln::name(a);                                                                                          \
    }

#define KILN_INFIX(symbol, name)                                                                                       \
    template <detail::operand A, detail::operand B>                                                                    \
        requires(detail::array_like<A> || detail::array_like<B>)                                                       \
    [[nodiscard]] auto operator symbol(const A& a, const B& b) {                                                       \
        return kiln::name(a, b);                                                                                       \
    }

/// An infix operator and its compound assignment, which writes in place.
#define KILN_COMPOUND(symbol, name)                                                                                    \
    KILN_INFIX(symbol, name)                                                                                           \
    template <detail::writable A, detail::operand B>                                                                   \
    A operator symbol##=(A&& target, const B& b) {                                                                     \
        target.assign(kiln::name(target, b));                                                                          \
        return std::forward<A>(target);                                                                                \
    }

namespace kiln {

// clang-format off
KILN_FUNCTION(add,          2, same,     .code = "$0 + $1", .on_bool = "$0 || $1", .on_integer = "$U($0) + $U($1)",
              .on_complex = "$0 + $1")
KILN_FUNCTION(subtract,     2, same,     .code = "$0 - $1", .on_bool = nullptr, .on_integer = "$U($0) - $U($1)",
              .on_complex = "$0 - $1")
KILN_FUNCTION(multiply,     2, same,     .code = "$0 * $1", .on_bool = "$0 && $1", .on_integer = "$U($0) * $U($1)",
              .on_complex = "$0 * $1")
KILN_FUNCTION(divide,       2, division, .code = "$0 / $1")
KILN_FUNCTION(negative,     1, same,     .code = "-$0", .on_bool = nullptr, .on_integer = "-$U($0)")
KILN_FUNCTION(positive,     1, same,     .code = "$0", .on_bool = nullptr)
KILN_FUNCTION(abs,          1, same,     .code = "fabs($0)", .on_bool = "$0", .on_integer = "$0 < 0 ? -$U($0) : $U($0)")
KILN_FUNCTION(square,       1, numeric,  .code = "$0 * $0", .on_bool = nullptr, .on_integer = "$U($0) * $U($0)")
KILN_FUNCTION(floor_divide, 2, numeric,  .on_integer = "floored_quotient($0, $1)",
              .on_floating = "floored_real_quotient($0, $1)", .helpers = {device_source::division})
KILN_FUNCTION(remainder,    2, numeric,  .on_integer = "floored_remainder($0, $1)",
              .on_floating = "floored_real_remainder($0, $1)", .helpers = {device_source::division})
KILN_FUNCTION(fmod,         2, numeric,  .on_integer = "truncated_remainder($0, $1)",
              .on_floating = "fmod($0, $1)", .helpers = {device_source::division})
KILN_FUNCTION(pow,          2, numeric,  .on_integer = "integer_power<$U>($0, $1)",
              .on_floating = "$1 == 2 ? $0 * $0 : pow($0, $1)", .helpers = {device_source::integer_power},
              .negative_scalar_allowed = false)

KILN_FUNCTION(maximum, 2, same, .code = "$0 > $1 || $0 != $0 ? $0 : $1")
KILN_FUNCTION(minimum, 2, same, .code = "$0 < $1 || $0 != $0 ? $0 : $1")
KILN_FUNCTION(where,   3, selection, .code = "$0 ? $1 : $2", .on_complex = "$0 ? $1 : $2")

KILN_FUNCTION(equal,         2, comparison, .code = "$0 == $1")
KILN_FUNCTION(not_equal,     2, comparison, .code = "$0 != $1")
KILN_FUNCTION(less,          2, comparison, .code = "$0 < $1")
KILN_FUNCTION(less_equal,    2, comparison, .code = "$0 <= $1")
KILN_FUNCTION(greater,       2, comparison, .code = "$0 > $1")
KILN_FUNCTION(greater_equal, 2, comparison, .code = "$0 >= $1")

KILN_FUNCTION(isnan,    1, predicate, .code = "isnan($0)", .on_bool = "false", .on_integer = "false")
KILN_FUNCTION(isinf,    1, predicate, .code = "isinf($0)", .on_bool = "false", .on_integer = "false")
KILN_FUNCTION(isfinite, 1, predicate, .code = "isfinite($0)", .on_bool = "true", .on_integer = "true")

KILN_FUNCTION(logical_and, 2, logical, .code = "$0 && $1")
KILN_FUNCTION(logical_or,  2, logical, .code = "$0 || $1")
KILN_FUNCTION(logical_xor, 2, logical, .code = "$0 != $1")
KILN_FUNCTION(logical_not, 1, logical, .code = "!$0")

KILN_FUNCTION(bitwise_and,         2, same,    .on_bool = "$0 & $1", .on_integer = "$0 & $1")
KILN_FUNCTION(bitwise_or,          2, same,    .on_bool = "$0 | $1", .on_integer = "$0 | $1")
KILN_FUNCTION(bitwise_xor,         2, same,    .on_bool = "$0 ^ $1", .on_integer = "$0 ^ $1")
KILN_FUNCTION(bitwise_invert,      1, same,    .on_bool = "!$0", .on_integer = "~$0")
KILN_FUNCTION(bitwise_left_shift,  2, numeric, .on_integer = "uint64($1) < 8 * sizeof($T) ? $U($0) << $1 : 0")
KILN_FUNCTION(bitwise_right_shift, 2, numeric, .on_integer = "uint64($1) < 8 * sizeof($T) ? $0 >> $1 : $0 < 0 ? -1 : 0")

KILN_FUNCTION(floor, 1, same, .code = "$0", .on_floating = "floor($0)")
KILN_FUNCTION(ceil,  1, same, .code = "$0", .on_floating = "ceil($0)")
KILN_FUNCTION(trunc, 1, same, .code = "$0", .on_floating = "trunc($0)")
KILN_FUNCTION(round, 1, same, .code = "$0", .on_bool = nullptr, .on_floating = "rint($0)")

KILN_MATH(sqrt)  KILN_MATH(rsqrt) KILN_MATH(cbrt)
KILN_MATH(exp)   KILN_MATH(exp2)  KILN_MATH(expm1)
KILN_MATH(log)   KILN_MATH(log2)  KILN_MATH(log10) KILN_MATH(log1p)
KILN_MATH(sin)   KILN_MATH(cos)   KILN_MATH(tan)
KILN_MATH(asin)  KILN_MATH(acos)  KILN_MATH(atan)
KILN_MATH(sinh)  KILN_MATH(cosh)  KILN_MATH(tanh)
KILN_MATH(asinh) KILN_MATH(acosh) KILN_MATH(atanh)
KILN_MATH(erf)   KILN_MATH(erfc)
KILN_FUNCTION(atan2, 2, floating, .code = "atan2($0, $1)")
KILN_FUNCTION(hypot, 2, floating, .code = "hypot($0, $1)")

KILN_PREFIX(-, negative)
KILN_PREFIX(+, positive)
KILN_PREFIX(!, logical_not)
KILN_PREFIX(~, bitwise_invert)

KILN_COMPOUND(+,  add)
KILN_COMPOUND(-,  subtract)
KILN_COMPOUND(*,  multiply)
KILN_COMPOUND(/,  divide)
KILN_COMPOUND(%,  remainder)
KILN_COMPOUND(&,  bitwise_and)
KILN_COMPOUND(|,  bitwise_or)
KILN_COMPOUND(^,  bitwise_xor)
KILN_COMPOUND(<<, bitwise_left_shift)
KILN_COMPOUND(>>, bitwise_right_shift)

KILN_INFIX(==, equal)
KILN_INFIX(!=, not_equal)
KILN_INFIX(<,  less)
KILN_INFIX(<=, less_equal)
KILN_INFIX(>,  greater)
KILN_INFIX(>=, greater_equal)
KILN_INFIX(&&, logical_and)
KILN_INFIX(||, logical_or)
    // clang-format on

    /// An expression of the elements converted to `T`. A floating value is truncated toward zero to make an integer,
    /// and the result is unspecified if that is out of range.
    template <detail::arithmetic T, detail::array_like A>
    [[nodiscard]] expression<T> astype(const A& source) {
    static_assert(detail::element<T> && detail::dtype_of<detail::value_of<A>>.kind != detail::kind::record,
                  "astype converts between numbers");
    static_assert(!detail::complex_type<detail::value_of<A>> || detail::complex_type<T> || std::same_as<T, bool>,
                  "this would drop the imaginary part: write real(a) or abs(a)");
    return expression<T>{detail::cast_node(graph_of(source), detail::dtype_of<T>)};
}

}  // namespace kiln

#undef KILN_COMPOUND
#undef KILN_INFIX
#undef KILN_PREFIX
#undef KILN_MATH
#undef KILN_FUNCTION
