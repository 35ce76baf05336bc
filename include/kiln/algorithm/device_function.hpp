#pragma once

#include <kiln/algorithm/user_operations.hpp>
#include <kiln/array/array_base.hpp>

#include <string_view>

namespace kiln {

template <class Signature>
class device_function;

/// A `__device__` function in CUDA C++ that is called inside expressions as `sin` is, and fuses with them. It also
/// serves as the operator of `reduce` and the scans.
///
///     kiln::device_function<float(float, int)> power{"power", "__device__ float power(float x, int n) { ... }"};
///
/// Numbers must have the types that the source gives them, and a 16-bit float is a float there. A struct or a complex
/// number matches any type of its size. The source is compiled with each kernel that uses it, and a `compile_error` has
/// its own line numbers.
template <detail::element Result, detail::element... Parameters>
class device_function<Result(Parameters...)> {
    static_assert(sizeof...(Parameters) >= 1, "a device_function takes at least one parameter");

public:
    device_function(std::string_view name, std::string_view source)
        : op_{&detail::immortal<detail::user_operations>().find(name, source, detail::dtype_of<Result>,
                                                                parameter_types)} {}

    /// An expression. The operands broadcast, and convert to the parameters' types as in an assignment.
    template <detail::operand... Operands>
        requires(sizeof...(Operands) == sizeof...(Parameters) && (detail::array_like<Operands> || ...))
    [[nodiscard]] detail::expression_from<Result, Operands...> operator()(const Operands&... operands) const {
        detail::node_ptr inputs[] = {detail::assignable_as<Parameters>(operands)...};
        return detail::expression_from<Result, Operands...>{detail::call_node(*op_, detail::dtype_of<Result>, inputs)};
    }

private:
    static constexpr detail::dtype parameter_types[] = {detail::dtype_of<Parameters>...};

    const detail::operation* op_;
};

}  // namespace kiln
