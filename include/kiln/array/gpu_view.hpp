#pragma once

#include <kiln/array/detail/array_base.hpp>

#include <concepts>
#include <type_traits>
#include <utility>

// What slicing an array gives. Most of its members are in detail/array_base.hpp.

namespace kiln {
namespace detail {

/// An array or a view of `T`.
template <class A, class T>
concept stored_as = stored<A> && std::same_as<value_of<A>, T>;

}  // namespace detail

/// A view of an array's storage, with any strides. It shares ownership of the storage, so it never dangles.
/// `gpu_view<const T>` is the parameter type for any array or view of `T`.
template <detail::element T>
class gpu_view : public detail::array_base<T, T> {
    using base = detail::array_base<T, T>;
    using plain = std::remove_const_t<T>;

public:
    /// Of shape `{0}`.
    gpu_view() noexcept = default;
    explicit gpu_view(detail::any_view place) noexcept : base{std::move(place)} {}
    gpu_view(const gpu_view&) = default;

    /// A view of all of an array, or of another view.
    template <detail::stored_as<plain> A>
        requires(std::is_const_v<T> || detail::writable<A>) && (!std::same_as<std::remove_cvref_t<A>, gpu_view>)
    gpu_view(A&& array) noexcept(noexcept(any_view_of(array))) : base{any_view_of(array)} {}

    /// Writes the elements, with broadcasting, as if all of `source` were read first.
    template <detail::source_for<plain> A>
    void assign(const A& source) const {
        static_assert(!std::is_const_v<T>, "a view of const elements cannot be assigned to");
        detail::assign_to<plain>(this->place_, source);
    }

    /// Points this view at other elements, and writes nothing.
    void rebind(const gpu_view& other) noexcept { this->place_ = other.place_; }

    // NOLINTBEGIN(misc-unconventional-assign-operator): assignment writes through the view, so it is const

    /// `assign(source)`.
    template <detail::source_for<plain> A>
        requires(!std::same_as<A, gpu_view>)
    const gpu_view& operator=(const A& source) const {
        assign(source);
        return *this;
    }

    /// `u(0) = u(1)` writes.
    const gpu_view& operator=(const gpu_view& source) const&& {
        assign(source);
        return *this;
    }

    /// Write `v.assign(w)` or `v.rebind(w)`, since `v = w` might mean either. Were it allowed, `current = next` and
    /// `std::swap(v, w)` would overwrite data.
    template <detail::stored_as<plain> A>
    detail::write_assign_to_copy_elements_or_rebind_to_retarget operator=(const A&) & = delete;
    detail::write_assign_to_copy_elements_or_rebind_to_retarget operator=(const gpu_view&) const& = delete;
    // NOLINTEND(misc-unconventional-assign-operator)
};

template <detail::stored A>
gpu_view(A&&) -> gpu_view<detail::element_of<A>>;

}  // namespace kiln
