#pragma once

#include <kiln/algorithm/elementwise_kernel_source.hpp>
#include <kiln/array/array_base.hpp>
#include <kiln/core/arithmetic.hpp>
#include <kiln/core/slice.hpp>
#include <kiln/jit/source_module.hpp>

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

namespace kiln {
namespace detail {

[[nodiscard, KILN_COLD]] inline bool has_identifier(std::string_view source, std::string_view name) noexcept {
    for (std::size_t at = 0; at < source.size(); at += identifier_at(source, at).size() + 1) {
        if (identifier_at(source, at) == name) return true;
    }
    return false;
}

}  // namespace detail

/// A CUDA C++ statement that runs once for each position `i` of its first array argument, of which there are `n`.
///
///     kiln::elementwise_kernel blend{"float a, const float* x, float* z", "z[i] = a * x[i] + z[i]"};
///     blend(0.5, x, z);
///     blend(kiln::slice{1, -1, 2}, 0.5, x, z);  // only these positions
///
/// Arguments are checked as a `kernel`'s are. The sizes of the other arrays are not, since the statement may index them
/// freely.
class elementwise_kernel {
public:
    /// `preamble` comes first in the source. Throws `compile_error`, with line numbers within each part.
    elementwise_kernel(std::string_view parameters, std::string_view statement, std::string_view preamble = "",
                       const compile_options& options = {})
        : kernel_{
              source_module{detail::substitute(detail::device_source::statement_loop,
                                               {{"preamble", preamble},
                                                {"parameters", parameters},
                                                {"statement", statement},
                                                {"length", detail::has_identifier(parameters, "n") ? "kiln_n" : "n"}}),
                            options}
                  .get_kernel("elementwise_kernel")} {}

    /// Queues it for the positions that `range` selects.
    template <class... Arguments>
    void operator()(slice range, Arguments&&... arguments) const {
        static_assert((detail::stored<Arguments> || ...),
                      "an elementwise_kernel takes its size from an array argument");
        const std::size_t wanted = state_of(kernel_)->parameters.size() - 4;
        if (sizeof...(arguments) != wanted) {
            detail::fail<argument_error>("this elementwise_kernel takes {} arguments, and was given {}", wanted,
                                         sizeof...(arguments));
        }
        detail::layout positions;
        const std::int64_t length = length_of_first_array(0, arguments...);
        detail::push_slice(positions, range, length, 1);
        kernel_(cover(positions.size()), std::forward<Arguments>(arguments)..., positions.offset, positions.strides[0],
                positions.size(), length);
    }

    /// Queues it for every position.
    template <class First, class... Rest>
        requires(!std::is_same_v<std::remove_cvref_t<First>, slice>)
    void operator()(First&& first, Rest&&... rest) const {
        (*this)(slice{}, std::forward<First>(first), std::forward<Rest>(rest)...);
    }

private:
    /// In the units that its parameter points to, which for a `float4*` are four of its elements.
    template <class First, class... Rest>
    [[nodiscard]] std::int64_t length_of_first_array(std::size_t place, const First& first,
                                                     const Rest&... rest) const noexcept {
        if constexpr (detail::stored<First>) {
            const detail::window& array = window_of(first);
            const std::uint32_t pointee = state_of(kernel_)->parameters[place].type.size;
            return array.layout.size() / detail::most_of(pointee / array.type.size, 1U);
        } else {
            return length_of_first_array(place + 1, rest...);
        }
    }

    kernel kernel_;
};

}  // namespace kiln
