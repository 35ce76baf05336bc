#pragma once

#include <cstdint>

// The size of a warp, for host code.

namespace kiln::detail {

inline constexpr std::int64_t warp_threads = 32;

}  // namespace kiln::detail
