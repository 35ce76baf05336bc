#pragma once

#include <kiln/codegen/plan.hpp>

#include <bit>
#include <cstddef>
#include <cstdint>

namespace kiln::detail {

enum class parameter_role : std::uint8_t {
    operand,
    stride,
    scalar,
    divisor,
    row_extent,
    inner_count,
    outer_count,
    report
};

inline constexpr std::size_t max_parameters = (max_results + max_sources + 1) * (max_rank + 1) + max_scalars + 8;

/// The bits of the device's `divisor`. For 32-bit indices its upper half is the multiplier that replaces the division
/// (Granlund and Montgomery, "Division by invariant integers using multiplication", 1994).
[[nodiscard]] constexpr std::uint64_t divisor_bits(std::int64_t extent, bool is_wide) noexcept {
    const auto value = static_cast<std::uint64_t>(extent < 1 ? 1 : extent);
    return is_wide ? value : value | (((std::bit_ceil(value) - value) << 32) / value + 1) << 32;
}

/// Calls `visit(role, which, axis, bits)` for each parameter of a plan's kernel but its extras. Both the declaration
/// and the launch come from this one walk, so they cannot disagree.
template <class Visit>
void for_each_parameter(const kernel_plan& plan, const Visit& visit) {
    using role = parameter_role;
    const auto bits = [](std::int64_t value) { return parameter_bits{static_cast<std::uint64_t>(value), 0}; };
    for (std::size_t i = 0; i < plan.operands.size(); ++i) {
        const plan_operand& each = plan.operands[i];
        visit(role::operand, i, 0,
              each.is == node::form::index ? bits(each.place->layout.offset)
                                           : parameter_bits{each.place->address(), 0});
        const std::size_t strides = each.by == reach::strided ? plan.rank : plan.rank - 1;
        for (std::size_t axis = 0; axis < strides; ++axis) visit(role::stride, i, axis, bits(each.strides[axis]));
    }
    for (std::size_t i = 0; i < plan.program.scalars.size(); ++i)
        visit(role::scalar, i, 0, plan.program.scalars[i]->value.encoded());
    for (std::size_t axis = 1; axis < plan.rank; ++axis) {
        if (axis != plan.outer_rank)
            visit(role::divisor, 0, axis, parameter_bits{divisor_bits(plan.steps_along(axis), plan.is_wide), 0});
    }
    visit(role::row_extent, 0, 0, bits(plan.extents[plan.rank - 1]));
    visit(role::inner_count, 0, 0, bits(plan.inner_count()));
    if (plan.form->has_outer_group) visit(role::outer_count, 0, 0, bits(plan.outer_count()));
    if (plan.program.reports) visit(role::report, 0, 0, bits(0));  // the executor knows the address
}

}  // namespace kiln::detail
