#pragma once

#include <kiln/core/detail/dtype.hpp>
#include <kiln/core/detail/text.hpp>

#include <cstddef>
#include <string>
#include <string_view>

// NumPy's spelling of an element type, which .npy files and the CUDA Array Interface share.

namespace kiln::detail {

/// The letter of each `kind`.
inline constexpr std::string_view type_letters = "buifcV";

/// Such as `<f4`: a byte order, a letter and a size. The bfloat16 of the ml_dtypes package is two raw bytes.
[[nodiscard]] inline std::string type_string(dtype type) {
    return text("{}{}{}", type.size == 1 || type.kind == kind::record ? "|" : "<",
                type.brain ? "V" : type_letters.substr(static_cast<std::size_t>(type.kind), 1), type.size);
}

}  // namespace kiln::detail
