#pragma once

#include <kiln/core/detail/containers/span.hpp>
#include <kiln/core/detail/dtype.hpp>
#include <kiln/core/errors.hpp>

#include <cstddef>
#include <type_traits>
#include <utility>
#include <vector>  // for std::begin, std::data and std::size, as <iterator> is heavy

// Which host containers kiln copies to and from, and how it sees their elements.

namespace kiln::detail {

template <class Range>
using host_element = std::remove_pointer_t<decltype(std::data(std::declval<Range&>()))>;

/// Adjacent elements in host memory: a vector, an array, a span, a string.
template <class Range>
concept host_range = requires(Range& range) {
    std::begin(range);
    std::size(range);
    requires element<host_element<Range>>;
};

template <class T>
concept character = std::is_same_v<T, char> || std::is_same_v<T, wchar_t> || std::is_same_v<T, char8_t> ||
                    std::is_same_v<T, char16_t> || std::is_same_v<T, char32_t>;

/// The size of a range that gives an array its shape. Throws `argument_error` for what may be a string literal, since
/// nothing tells whether its last zero is meant.
template <class Range>
[[nodiscard]] std::size_t element_count(Range& range) {
    using item = std::remove_extent_t<Range>;
    if constexpr (std::is_array_v<Range> && std::is_const_v<item> && character<std::remove_const_t<item>>) {
        if (range[std::size(range) - 1] == 0) {
            fail<argument_error>("a string literal ends in a zero: write std::string_view{text} for its letters, or "
                                 "std::span{text} to keep the zero");
        }
    }
    return std::size(range);
}

template <host_range Range>
[[nodiscard]] auto host_span(Range& range) noexcept {
    return span<host_element<Range>>{std::data(range), std::size(range)};
}

}  // namespace kiln::detail
