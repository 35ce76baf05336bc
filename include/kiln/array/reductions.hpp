#pragma once

#include <kiln/array/gpu_array.hpp>
#include <kiln/array/operations.hpp>
#include <kiln/codegen/reduction.hpp>

#include <cstddef>
#include <cstdint>
#include <limits>

namespace kiln {

struct keepdims_t {};
/// Makes a reduction leave its axes in, with extent 1, so that the result broadcasts against the input.
inline constexpr keepdims_t keepdims;

namespace detail {

/// A way of folding elements into one.
struct reduction {
    enum class start : std::uint8_t { zero, one, lowest, highest };

    const char* name;
    const operation* fold;
    start identity;
    bool widens_integers = false;  ///< to 64 bits

    [[nodiscard]] constexpr dtype result_type(dtype input) const noexcept {
        if (!widens_integers || input.is_inexact()) return input;
        return input.kind == kind::unsigned_integer ? dtype_of<std::uint64_t> : dtype_of<std::int64_t>;
    }

    /// As in NumPy, an extreme of no elements is an error.
    [[nodiscard]] constexpr bool needs_elements() const noexcept {
        return identity == start::lowest || identity == start::highest;
    }

    [[nodiscard]] number identity_in(dtype type) const noexcept {
        if (!needs_elements()) return number{identity == start::one ? 1 : 0}.converted(type);
        const bool is_high = identity == start::highest;
        const double infinite = (is_high ? 1 : -1) * std::numeric_limits<double>::infinity();
        if (type.is_inexact()) return number{std::complex{infinite, infinite}}.converted(type);
        if (type.kind != kind::signed_integer) return number{is_high ? ~std::uint64_t{0} : 0}.converted(type);
        const std::int64_t most = std::numeric_limits<std::int64_t>::max() >> (64 - 8 * type.size);
        return number{is_high ? most : -most - 1}.converted(type);
    }
};

[[nodiscard]] inline shape reduced_shape(const shape& from, std::uint32_t axes, bool keeps_axes) {
    shape result;
    for (std::size_t i = 0; i < from.size(); ++i) {
        const bool is_folded = (axes >> i & 1) != 0;
        if (!is_folded || keeps_axes) result.push_back(is_folded ? 1 : from[i]);
    }
    return result;
}

/// Writes a reduction whose input fits one kernel to the contiguous `result`, which the input does not overlap.
inline void reduce_into(executor& on, const node& reducing, const window& result) {
    window output{result.memory, result.address(), result.type,
                  row_major(reduced_shape(reducing.inputs[0]->shape(), reducing.axes, true))};
    kernel_plan plan;
    (void)plan.program.add(*reducing.inputs[0]);
    plan_reduction(plan, reducing, output, on.context->multiprocessors);
    if (plan.grid_y == 1) return on.run(plan);

    const window shares = on.temporary(widened(result.type), {plan.grid_y, result.layout.size()});
    output = {shares.memory, shares.base, shares.type, output.layout};
    on.run(plan);
    node over_shares = reducing;
    over_shares.axes = 1;
    over_shares.set_input(0, load_node(shares));
    reduce_into(on, over_shares, result);
}

[[nodiscard]] inline window run_reduction(executor& on, const node& reducing, const window* preferred) {
    bool is_direct = preferred != nullptr && preferred->layout.is_contiguous();
    if (is_direct) {
        program input;
        (void)input.add(*reducing.inputs[0]);
        for (const node* source : input.sources)
            is_direct = is_direct && (source->place.memory == nullptr || !may_overlap(*preferred, source->place));
    }
    window result = is_direct ? *preferred : on.temporary(reducing.type(), reducing.shape());
    if (result.layout.size() != 0) reduce_into(on, reducing, result);
    return result;
}

[[nodiscard]] inline node_ptr reduce_node(const reduction& how, const node_ptr& input, std::uint32_t axes,
                                          bool keeps_axes) {
    const shape& space = input->shape();
    for (std::size_t i = 0; i < space.size() && how.needs_elements(); ++i) {
        if ((axes >> i & 1) != 0 && space[i] == 0)
            fail<shape_error>("{} of no elements has no value: the shape is {}", how.name, to_string(space));
    }
    const dtype type = how.result_type(input->type());
    auto made = make_node(node::form::reduce, type);
    made->place.layout = row_major(reduced_shape(space, axes, keeps_axes));
    made->op = how.fold;
    made->axes = axes;
    made->value = how.identity_in(widened(type));
    made->reduce = run_reduction;
    made->set_input(0, cast_node(input, type));
    return made;
}

template <const reduction& How, array_like A>
[[nodiscard]] auto reduced(const A& source, const axis* axes, bool keeps_axes) {
    constexpr dtype type = How.result_type(dtype_of<value_of<A>>);
    static_assert(dtype_of<value_of<A>>.kind != kind::record, "this reduction is not defined for this element type");
    return expression<type_of<code_of(type)>>{
        reduce_node(How, graph_of(source), axes != nullptr ? axis_mask(*axes, source.shape()) : ~0U, keeps_axes)};
}

template <class...>
inline constexpr bool never = false;

}  // namespace detail

// The table of reductions. Each fuses its input, and gives the same bits on every run.
//
//     sum(a)                     a 0-d array, queued at once; with `keepdims`, an array of one element
//     sum(a, axis(1), keepdims)  an expression, computed once for each assignment
//
// An axis that is missing or repeated is a `shape_error`, and so is the `min` or `max` of no elements.

#define KILN_REDUCTION(function, combining, ...)                                                                       \
    namespace detail::reductions {                                                                                     \
    inline constexpr reduction function{.name = #function, .fold = &operations::combining, __VA_ARGS__};               \
    }                                                                                                                  \
    template <detail::array_like A, std::same_as<keepdims_t>... Keep>                                                  \
        requires(sizeof...(Keep) <= 1)                                                                                 \
    [[nodiscard]] auto function(const A& source, Keep... keep) {                                                       \
        return gpu_array(detail::reduced<detail::reductions::function>(source, nullptr, sizeof...(keep) != 0));        \
    }                                                                                                                  \
    template <detail::array_like A, std::same_as<keepdims_t>... Keep>                                                  \
        requires(sizeof...(Keep) <= 1)                                                                                 \
    [[nodiscard]] auto function(const A& source, const axis& axes, Keep... keep) {                                     \
        return detail::reduced<detail::reductions::function>(source, &axes, sizeof...(keep) != 0);                     \
    }

// clang-format off
KILN_REDUCTION(sum,  add,      .identity = reduction::start::zero, .widens_integers = true)
KILN_REDUCTION(prod, multiply, .identity = reduction::start::one,  .widens_integers = true)
KILN_REDUCTION(min,  minimum,  .identity = reduction::start::highest)
KILN_REDUCTION(max,  maximum,  .identity = reduction::start::lowest)
// clang-format on

#undef KILN_REDUCTION

/// Does not compile: in NumPy the second argument is an axis, and in C++ it is a value.
template <detail::operand A, detail::operand B>
    requires(detail::array_like<A> || detail::array_like<B>)
auto max(const A& a, const B& /*b*/) {
    static_assert(detail::never<A, B>,
                  "write maximum(a, b) for the larger of two, or max(a, axis(0)) to reduce along an axis");
    return a;
}

/// Does not compile, as `max` does not.
template <detail::operand A, detail::operand B>
    requires(detail::array_like<A> || detail::array_like<B>)
auto min(const A& a, const B& /*b*/) {
    static_assert(detail::never<A, B>,
                  "write minimum(a, b) for the smaller of two, or min(a, axis(0)) to reduce along an axis");
    return a;
}

}  // namespace kiln
