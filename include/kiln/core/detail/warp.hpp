#pragma once

#include <cstdint>

namespace kiln::detail {

inline constexpr std::int64_t warp_threads = 32;

}  // namespace kiln::detail
