#pragma once

#include <kiln/algorithm/elementwise_kernel_source.hpp>
#include <kiln/array/array_base.hpp>
#include <kiln/core/slice.hpp>
#include <kiln/jit/source_module.hpp>

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

namespace kiln {

/// A CUDA C++ statement that runs once for each position `i` of its first array argument.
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
                       compile_options options = {})
        : kernel_{source_module{
              detail::substitute(detail::device_source::statement_loop,
                                 {{"preamble", preamble}, {"parameters", parameters}, {"statement", statement}}),
              std::move(options)}
                      .get_kernel("elementwise_kernel")} {}

    /// Queues it for the positions that `range` selects.
    template <class... Arguments>
    void operator()(slice range, Arguments&&... arguments) const {
        static_assert((detail::stored<Arguments> || ...),
                      "an elementwise_kernel takes its size from an array argument");
        const std::size_t wanted = state_of(kernel_)->parameters.size() - 3;
        if (sizeof...(arguments) != wanted) {
            detail::fail<argument_error>("this elementwise_kernel takes {} arguments, and was given {}", wanted,
                                         sizeof...(arguments));
        }
        detail::layout positions;
        detail::push_slice(positions, range, size_of_first_array(arguments...), 1);
        kernel_(cover(positions.size()), std::forward<Arguments>(arguments)..., positions.offset, positions.strides[0],
                positions.size());
    }

    /// Queues it for every position.
    template <class First, class... Rest>
        requires(!std::is_same_v<std::remove_cvref_t<First>, slice>)
    void operator()(First&& first, Rest&&... rest) const {
        (*this)(slice{}, std::forward<First>(first), std::forward<Rest>(rest)...);
    }

private:
    template <class First, class... Rest>
    [[nodiscard]] static std::int64_t size_of_first_array(const First& first, const Rest&... rest) noexcept {
        if constexpr (detail::stored<First>) {
            return window_of(first).layout.size();
        } else {
            return size_of_first_array(rest...);
        }
    }

    kernel kernel_;
};

}  // namespace kiln
