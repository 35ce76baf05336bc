#pragma once

#include <kiln/array/expression.hpp>

#include <cstddef>
#include <cstdint>

// Positions and coordinates as expressions.

namespace kiln {
namespace detail {

using positions = expression<std::int64_t>;

/// 0, 1, 2, ... in row-major order over the axes in `mask`, and the same along the others, which have extent 1.
[[nodiscard]] inline layout counting(const shape& extents, std::uint32_t mask) {
    shape counted = extents;
    for (std::size_t i = 0; i < counted.size(); ++i) counted[i] = (mask >> i & 1) != 0 ? counted[i] : 1;
    return row_major(counted);
}

/// The coordinate along one axis, in a shape that broadcasts to `extents`.
[[nodiscard]] inline positions coordinate(const shape& extents, std::size_t along) {
    return positions{index_node(counting(extents, 1U << along))};
}

/// The position of the only axis in `axes`. Throws `shape_error` for any other number of them.
[[nodiscard]] inline std::size_t only_axis(const axis& axes, const shape& extents) {
    if (axes.size() != 1) fail<shape_error>("this takes one axis, not {}", to_string(axes));
    return extents.position_of(axes[0]);
}

}  // namespace detail

/// An expression for 0, 1, 2, ... in row-major order. It takes no memory.
[[nodiscard]] inline expression<std::int64_t> index_range(const shape& extents) {
    (void)detail::checked_size(extents);
    return detail::positions{detail::index_node(detail::row_major(extents))};
}

/// An expression that counts along `axes` and repeats along the others: for one axis, each element's coordinate.
[[nodiscard]] inline expression<std::int64_t> index_range(const shape& extents, const axis& axes) {
    (void)detail::checked_size(extents);
    return detail::positions{
        detail::index_node(detail::broadcast(detail::counting(extents, detail::axis_mask(axes, extents)), extents))};
}

}  // namespace kiln
