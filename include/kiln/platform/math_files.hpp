#pragma once

#include <string_view>

// What each OS calls cuBLAS, cuFFT and the other maths libraries.

namespace kiln::detail {

/// The file name of one of the toolkit's maths libraries, from its stem and its own major version.
#ifdef _WIN32
inline constexpr std::string_view math_library_file = "{}64_{}.dll";
#else
inline constexpr std::string_view math_library_file = "lib{}.so.{}";
#endif

}  // namespace kiln::detail
