#pragma once

#include <kiln/core/number.hpp>
#include <kiln/core/statistics.hpp>
#include <kiln/driver/enqueue.hpp>

#include <cstdint>
#include <span>

namespace kiln {

/// Up to three extents of a grid or a block, from integers of any type: `128`, `{16, 16}`.
struct dimensions {
    constexpr dimensions() = default;
    template <detail::integer X>
    constexpr dimensions(X along_x) noexcept : x{detail::any_integer{along_x}} {}
    constexpr dimensions(detail::any_integer along_x, detail::any_integer along_y,
                         detail::any_integer along_z = 1) noexcept
        : x{along_x}, y{along_y}, z{along_z} {}

    std::int64_t x = 1;
    std::int64_t y = 1;
    std::int64_t z = 1;
};

struct launch_config {
    dimensions grid = {};                  ///< in blocks; with none, the arguments are checked and nothing runs
    dimensions block = {};                 ///< in threads
    detail::any_integer shared_bytes = 0;  ///< for `extern __shared__` arrays
};

/// The fewest blocks that give at least `threads` threads along each axis. The kernel must ignore the surplus.
[[nodiscard]] inline launch_config cover(const dimensions& threads, const dimensions& block = 256) {
    const auto blocks = [](std::int64_t wanted, std::int64_t each) {
        if (wanted < 0 || each < 1)
            detail::fail<argument_error>("cannot cover {} threads with blocks of {}", wanted, each);
        return wanted / each + (wanted % each != 0 ? 1 : 0);
    };
    return {.grid = {blocks(threads.x, block.x), blocks(threads.y, block.y), blocks(threads.z, block.z)},
            .block = block};
}

namespace detail {

inline constexpr std::int64_t most_blocks_x = 0x7fff'ffff;
inline constexpr std::int64_t most_blocks_yz = 0xffff;

/// Queues a launch whose `config` is within the device's limits. A kernel that `starts_early` may be scheduled while
/// the one before it is finishing, and must itself wait before it touches memory.
inline void launch(const stream_ptr& stream, CUfunction function, const launch_config& config, void** parameters,
                   std::span<access> accesses, bool starts_early = false) {
    CUlaunchAttribute early{};
    early.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    early.value.programmaticStreamSerializationAllowed = 1;
    const auto narrow = [](std::int64_t value) { return static_cast<unsigned>(value); };
    const auto& [grid, block, shared_bytes] = config;
    const CUlaunchConfig native{narrow(grid.x),  narrow(grid.y),        narrow(grid.z),       narrow(block.x),
                                narrow(block.y), narrow(block.z),       narrow(shared_bytes), stream->handle,
                                &early,          starts_early ? 1U : 0U};
    enqueue(stream, accesses, [&](CUstream) { api::cuLaunchKernelEx(&native, function, parameters, nullptr); });
    tallies::kernel_launches.add();
}

}  // namespace detail
}  // namespace kiln
