#pragma once

#include <kiln/array/detail/element_view.hpp>
#include <kiln/array/functions/views.hpp>
#include <kiln/driver/memory/device_memory.hpp>

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

// Views that give bytes a type: parts of elements, another type altogether, and untyped memory.

namespace kiln {
namespace detail {

/// `Part`, const if the elements of `A` are.
template <class Part, class A>
using part_of = std::conditional_t<std::is_const_v<element_of<A>>, const Part, Part>;

inline void check_alignment(const any_view& place) {
    if (place.address() % place.type.alignment == 0) return;
    fail<argument_error>("a view of {} must start at a multiple of {} bytes", name_of(place.type),
                         place.type.alignment);
}

/// `place` with strides that count elements of `type`, from `skipped` bytes into each old element.
[[nodiscard]] inline any_view retyped(any_view place, dtype type, std::size_t skipped) {
    for (std::size_t i = 0; i < place.layout.rank(); ++i) {
        const std::int64_t bytes = place.layout.strides[i] * place.type.size;
        if (bytes % type.size != 0 && place.layout.shape[i] > 1) {
            fail<shape_error>("a stride of {} bytes is no whole number of {} elements", bytes, name_of(type));
        }
        place.layout.strides[i] = bytes / type.size;
    }
    place.base = place.address() + skipped;
    place.layout.offset = 0;
    place.type = type;
    if (place.layout.size() != 0) check_alignment(place);
    return place;
}

[[nodiscard]] inline any_view reinterpreted(any_view place, dtype type) {
    if (type.size == place.type.size) return retyped(std::move(place), type, 0);
    layout& arranged = place.layout;
    const std::size_t last = arranged.rank() - 1;
    if (arranged.rank() == 0 || (arranged.shape[last] > 1 && arranged.strides[last] != 1) ||
        arranged.shape[last] * place.type.size % type.size != 0) {
        fail<shape_error>(
            "to see {} of shape {} as {}, the last axis must be contiguous and hold a whole number of them",
            name_of(place.type), to_string(arranged.shape), name_of(type));
    }
    arranged.shape[last] = arranged.shape[last] * place.type.size / type.size;
    arranged.strides[last] = 0;
    any_view result = retyped(std::move(place), type, 0);
    result.layout.strides[last] = 1;
    return result;
}

template <class Struct, class Member>
[[nodiscard]] std::size_t offset_of(Member Struct::* member) noexcept {
    union holder {
        holder() noexcept {}  // NOLINT(modernize-use-equals-default): only its address is taken
        Struct object;
    } const unset;
    return static_cast<std::size_t>(reinterpret_cast<const char*>(&(unset.object.*member)) -
                                    reinterpret_cast<const char*>(&unset));
}

/// Adds the axes of a C array, if `T` is one.
template <class T>
void push_axes_of(layout& arranged) {
    if constexpr (std::is_array_v<T>) {
        arranged.push_axis(std::extent_v<T>, sizeof(T) / std::extent_v<T> / sizeof(std::remove_all_extents_t<T>));
        push_axes_of<std::remove_extent_t<T>>(arranged);
    }
}

}  // namespace detail

/// A view of the same bytes as elements of `T`. If the sizes differ, the last axis is rescaled, and must be contiguous.
/// Throws `shape_error` if the elements do not fit, and `argument_error` if they would be misaligned.
template <detail::element T, detail::stored A>
[[nodiscard]] auto view_as(A&& array) {
    return detail::view_within<detail::part_of<T, A>>(array,
                                                      detail::reinterpreted(any_view_of(array), detail::dtype_of<T>));
}

/// A 1-D view of untyped memory, which it keeps alive.
template <detail::element T>
[[nodiscard]] gpu_view<T> view_as(const device_memory& bytes) {
    detail::expose(state_of(bytes).get());
    return view_as<T>(gpu_view<std::uint8_t>{
        {state_of(bytes), bytes.native_handle(), detail::dtype_of<std::uint8_t>, detail::row_major(bytes.size())}});
}

/// A view of one member of each struct: `field(particles, &particle::mass)`. A member that is a C array adds its axes.
/// Strides count elements, so the struct's size must be a multiple of theirs.
template <detail::stored A, detail::element Member, class Struct>
    requires std::is_base_of_v<Struct, detail::value_of<A>>
[[nodiscard]] auto field(A&& array, Member Struct::* member) {
    using part = std::remove_all_extents_t<Member>;
    static_assert(sizeof(detail::value_of<A>) % sizeof(part) == 0,
                  "field needs the struct's size to be a multiple of the member's: pad the struct, or make the member "
                  "a C array such as float[3]");
    detail::any_view place = detail::retyped(any_view_of(array), detail::dtype_of<part>,
                                             detail::offset_of<detail::value_of<A>, Member>(member));
    detail::push_axes_of<Member>(place.layout);
    if constexpr (std::is_array_v<Member>) {  // which is a view in NumPy too, even of one element
        return gpu_view<detail::part_of<part, A>>{std::move(place)};
    } else {
        return detail::view_within<detail::part_of<part, A>>(array, std::move(place));
    }
}

/// A view of the real parts.
template <detail::stored A>
[[nodiscard]] auto real(A&& array) {
    using part = detail::type_of<detail::code_of(detail::real_type(detail::dtype_of<detail::value_of<A>>))>;
    static_assert(detail::arithmetic<detail::value_of<A>>, "only numbers have a real part");
    return detail::view_within<detail::part_of<part, A>>(
        array, detail::retyped(any_view_of(array), detail::dtype_of<part>, 0));
}

/// A view of the imaginary parts. For an array that is not complex, an expression of zeros.
template <detail::stored A>
[[nodiscard]] auto imag(A&& array) {
    if constexpr (detail::complex_type<detail::value_of<A>>) {
        using part = typename detail::value_of<A>::value_type;
        return detail::view_within<detail::part_of<part, A>>(
            array, detail::retyped(any_view_of(array), detail::dtype_of<part>, sizeof(part)));
    } else {
        return imag(expression{array});
    }
}

}  // namespace kiln
