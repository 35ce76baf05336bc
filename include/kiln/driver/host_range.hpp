#pragma once

#include <kiln/core/dtype.hpp>
#include <kiln/core/span.hpp>

#include <type_traits>
#include <utility>
#include <vector>  // for std::begin, std::data and std::size, as <iterator> is heavy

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

template <host_range Range>
[[nodiscard]] auto host_span(Range& range) noexcept {
    return span<host_element<Range>>{std::data(range), std::size(range)};
}

}  // namespace kiln::detail
