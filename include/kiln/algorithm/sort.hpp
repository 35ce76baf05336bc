#pragma once

#include <kiln/algorithm/radix_sort.hpp>
#include <kiln/array/gathers.hpp>
#include <kiln/array/gpu_array.hpp>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

// Sorts are stable, and in NumPy's order: the two zeros are equal, NaN is highest, and complex numbers go by their
// real part first. As in NumPy the axis is the last unless given; `sort(ravel(a))` sorts everything.

namespace kiln {

struct sort_options {
    bool descending = false;  ///< equal elements still keep their order
};

namespace detail {

/// An order of the row-major positions of a graph, made by sorting on one key after another, the least important first.
class ordering {
public:
    template <array_like A>
    void sort_by(const A& keys, bool descending, std::size_t bytes = sizeof(value_of<A>)) {
        const node_ptr flat = flattened(graph_of(keys));
        const radix_sort sorted{order_ ? taken(flat, *order_, 0) : flat, bytes, descending, true};
        const positions moves{cast_node(load_node(sorted.positions), dtype_of<std::int64_t>)};
        order_ = order_ ? positions{load_node(evaluated(taken(graph_of(*order_), moves, 0)))} : moves;
    }

    [[nodiscard]] const positions& result() const { return *order_; }

private:
    std::optional<positions> order_;
};

/// The position along the last axis of each element of the sorted lines.
template <class T>
[[nodiscard]] positions sorted_positions(const expression<T>& lines, bool descending) {
    ordering order;
    if constexpr (complex_type<T>) {
        order.sort_by(imag(lines), descending);
        order.sort_by(real(lines), descending);
        order.sort_by(astype<std::uint8_t>(isnan(real(lines))) * 2 + isnan(imag(lines)), descending);
    } else {
        order.sort_by(lines, descending);
    }
    const std::int64_t length = lines.shape()[-1];
    if (length == 0 || lines.size() == static_cast<std::size_t>(length))
        return positions{reshaped_graph(graph_of(order.result()), lines.shape())};

    // Sorting by line last brings each line together again.
    const std::uint64_t line_count = lines.size() / static_cast<std::size_t>(length);
    const auto line =
        broadcast_to(positions{index_node(counting(lines.shape(), (1U << (lines.ndim() - 1)) - 1))}, lines.shape());
    order.sort_by(astype<std::uint64_t>(line), false, (static_cast<std::size_t>(std::bit_width(line_count)) + 7) / 8);
    return positions{reshaped_graph(graph_of(order.result() % length), lines.shape())};
}

/// `value` with one axis and the last exchanged.
template <class T>
[[nodiscard]] expression<T> with_axis_last(const expression<T>& value, std::size_t along) {
    axis_list order;
    for (std::size_t i = 0; i < value.ndim(); ++i) order.push_back(i);
    std::swap(order[along], order[-1]);
    return value.transpose(order);
}

}  // namespace detail

/// The indices along an axis that would sort it, as an array.
template <detail::array_like A>
[[nodiscard]] gpu_array<std::int64_t> argsort(const A& source, const axis& axes, const sort_options& options = {}) {
    static_assert(detail::arithmetic<detail::value_of<A>>, "this operation is not defined for this element type");
    const std::size_t along = detail::only_axis(axes, source.shape());
    return detail::with_axis_last(
        detail::sorted_positions(detail::with_axis_last(expression{source}, along), options.descending), along);
}

template <detail::array_like A>
[[nodiscard]] gpu_array<std::int64_t> argsort(const A& source, const sort_options& options = {}) {
    return kiln::argsort(source, axis(-1), options);
}

/// A sorted copy.
template <detail::array_like A>
[[nodiscard]] gpu_array<detail::value_of<A>> sort(const A& source, const axis& axes, const sort_options& options = {}) {
    using T = detail::value_of<A>;
    static_assert(detail::arithmetic<T>, "this operation is not defined for this element type");
    (void)detail::only_axis(axes, source.shape());
    if (source.ndim() == 1 && !detail::complex_type<T>) {
        return gpu_array<T>{detail::radix_sort{graph_of(source), sizeof(T), options.descending, false}.keys};
    }
    const expression<T> values{detail::load_node(detail::contiguous(graph_of(source)))};
    return kiln::take_along_axis(values, kiln::argsort(values, axes, options), axes);
}

template <detail::array_like A>
[[nodiscard]] gpu_array<detail::value_of<A>> sort(const A& source, const sort_options& options = {}) {
    return kiln::sort(source, axis(-1), options);
}

}  // namespace kiln
