#pragma once

#include <kiln/array/functions/makers.hpp>
#include <kiln/array/functions/reinterpret.hpp>
#include <kiln/array/gpu_array.hpp>
#include <kiln/core/detail/containers/span.hpp>
#include <kiln/driver/detail/storage/memory_kinds.hpp>
#include <kiln/driver/memory/growable_memory.hpp>
#include <kiln/driver/memory/pitched_memory.hpp>

#include <cstddef>
#include <cstdint>
#include <type_traits>

// Arrays in other memory than the pool's. The kind stays with the storage: an array keeps it through assignments in
// place and moves, and results and plain copies are ordinary arrays.

namespace kiln {
namespace detail {

[[nodiscard, KILN_COLD]] inline any_view new_storage(const context_ptr& context, dtype type, const shape& extents,
                                                     memory_kind kind) {
    const source_scope from{context, kind_source::of(kind)};
    any_view place = new_storage(context, type, extents);
    place.memory->kind = kind;  // also if it is empty
    return place;
}

/// The bytes from a view's lowest element to its highest.
[[nodiscard, KILN_COLD]] inline device_memory memory_under(const any_view& place) {
    if (place.memory == nullptr) return device_memory{0};
    expose(place.memory.get());
    const device_memory whole{place.memory, 0};
    if (place.layout.size() == 0) return whole.subrange(0, 0);
    std::int64_t lowest = 0;
    std::int64_t highest = 0;
    for (std::size_t i = 0; i < place.layout.rank(); ++i)
        (place.layout.strides[i] < 0 ? lowest : highest) += place.layout.strides[i] * (place.layout.shape[i] - 1);
    const auto first = static_cast<std::int64_t>(place.address() - whole.native_handle());
    return whole.subrange(first + lowest * place.type.size, (highest - lowest + 1) * place.type.size);
}

}  // namespace detail

/// Uninitialised, in memory of a given kind.
template <detail::element T = double>
[[nodiscard]] gpu_array<T> empty(const shape& extents, memory_kind kind) {
    return gpu_array<T>{detail::new_storage(detail::default_context(), detail::dtype_of<T>, extents, kind)};
}

/// All bytes are zero, in memory of a given kind.
template <detail::element T = double>
[[nodiscard]] gpu_array<T> zeros(const shape& extents, memory_kind kind) {
    return detail::zeroed(kiln::empty<T>(extents, kind));
}

/// A new array with the values of an array, a view or an expression, in its context and in memory of a given kind.
template <detail::array_like A>
[[nodiscard]] gpu_array<detail::value_of<A>> copy(const A& source, memory_kind kind) {
    using T = detail::value_of<A>;
    gpu_array<T> result{
        detail::new_storage(detail::context_of(*graph_of(source)), detail::dtype_of<T>, source.shape(), kind)};
    result.assign(source);
    return result;
}

/// The bytes under an array or a view, from its lowest element to its highest. They can be written, so its elements
/// must not be const.
template <detail::writable A>
[[nodiscard]] device_memory memory_of(A&& array) {
    return detail::memory_under(any_view_of(array));
}

/// The kind of memory that an array or a view is in.
template <detail::stored A>
[[nodiscard]] memory_kind memory_kind_of(const A& array) noexcept {
    const detail::allocation_ptr& memory = any_view_of(array).memory;
    return memory != nullptr ? memory->kind : memory_kind::device;
}

/// Waits for the work queued so far on a managed or mapped array or view, and gives its elements for the host to use in
/// place. Ask again after queueing more. Throws `argument_error` for another kind, or if they are not contiguous.
template <detail::stored A>
[[nodiscard]] auto span_of(A&& array) {
    static_assert(!detail::temporary_array<A>, "a span of a temporary array would dangle: give the array a name");
    if (!array.is_contiguous())
        detail::fail<argument_error>("a span needs contiguous elements: take span_of the whole array, and index that");
    return detail::memory_under(any_view_of(array)).template span<detail::element_of<A>>();
}

/// A view of shape `(height, columns)`, or `(depth, height, columns)` if its extent has a depth, that skips the gaps.
/// Throws `shape_error` unless the width and the pitch are whole elements.
template <detail::element T>
[[nodiscard]] gpu_view<T> view_as(const pitched_memory& rows) {
    detail::layout bytes{.shape = {}};
    if (rows.has_depth()) bytes.push_axis(detail::any_integer{rows.depth()}, detail::any_integer{rows.slice_pitch()});
    bytes.push_axis(detail::any_integer{rows.height()}, detail::any_integer{rows.pitch()});
    bytes.push_axis(detail::any_integer{rows.width_bytes()}, 1);
    const device_memory memory = rows.memory();
    return view_as<T>(
        gpu_view<std::uint8_t>{{state_of(memory), memory.native_handle(), detail::dtype_of<std::uint8_t>, bytes}});
}

/// A 1-D view of the bytes that it has now, which stays valid as it grows.
template <detail::element T>
[[nodiscard]] gpu_view<T> view_as(const growable_memory& bytes) {
    return view_as<T>(bytes.memory());
}

}  // namespace kiln
