#pragma once

#include <kiln/array/approximate_source.hpp>
#include <kiln/array/expression.hpp>
#include <kiln/array/operation_table.hpp>
#include <kiln/codegen/rewrite.hpp>

#include <utility>

namespace kiln {
namespace detail {

/// An operation, and what stands in for it where it computes in float.
struct approximation {
    constexpr approximation(const operation& of, const char* code) noexcept
        : exact{&of}, quick{.name = of.name,
                            .arity = of.arity,
                            .rule = of.rule,
                            .code = code,
                            .helpers = {device_source::approximations}} {}

    const operation* exact;
    operation quick;
};

// clang-format off
inline constexpr approximation approximations[] = {
    {operations::divide,     "$0 * quick_reciprocal($1)"},
    {operations::reciprocal, "quick_reciprocal($0)"},
    {operations::sqrt,       "quick_sqrt($0)"},
    {operations::rsqrt,      "quick_rsqrt($0)"},
    {operations::exp,        "quick_exp2($0 * 1.44269504f)"},
    {operations::exp2,       "quick_exp2($0)"},
    {operations::log,        "quick_log2($0) * 0.693147181f"},
    {operations::log2,       "quick_log2($0)"},
    {operations::log10,      "quick_log2($0) * 0.301029996f"},
    {operations::sin,        "__sinf($0)"},
    {operations::cos,        "__cosf($0)"},
};
// clang-format on

class approximating final : public graph_rewriter {
    [[KILN_COLD]] node_ptr replace(const node_ptr& old, shared_ptr<node> copy) override {
        if (copy->is == node::form::apply && widened(copy->type()) == dtype_of<float>) {
            for (const approximation& each : approximations) {
                if (each.exact == copy->op) copy->op = &each.quick;
            }
        }
        return copy->inputs[0] == nullptr ? old : node_ptr{std::move(copy)};
    }
};

}  // namespace detail

/// The same expression, with the GPU's approximate instructions for division, `reciprocal`, `sqrt`, `rsqrt`, `sin`,
/// `cos`, `exp`, `exp2`, `log`, `log2` and `log10` of float and the 16-bit types. docs/operations.md has their errors.
template <detail::array_like A>
[[nodiscard]] detail::expression_from<detail::value_of<A>, A> approximate(const A& source) {
    detail::node_ptr graph = graph_of(source);
    detail::approximating{}.rewrite({&graph, 1});
    return detail::expression_from<detail::value_of<A>, A>{std::move(graph)};
}

}  // namespace kiln
