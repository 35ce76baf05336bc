#pragma once

// Device source: the element-wise kernel, whose grid covers all chunks.

namespace kiln::detail::device_source {

inline constexpr const char* elementwise_kernel = R"($prelude
extern "C" __global__ void __launch_bounds__($threads) $kernel(const parameters given) {
    auto [$names] = given;
    wait_for_earlier_kernels();
    const index first = index(blockIdx.x) * $block_steps + index(threadIdx.x);
    if (first >= inner_count) return;
$chunk}
)";

inline constexpr const char* lane_loop = R"(#pragma unroll
{}for (int k = 0; k < width; ++k) {
{}{}{}}
)";

}  // namespace kiln::detail::device_source
