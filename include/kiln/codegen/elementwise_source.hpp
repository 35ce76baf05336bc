#pragma once

// Device source: the kernel of element-wise assignments and scatters. Each thread computes one chunk, and the grid
// covers them all.

namespace kiln::detail::device_source {

inline constexpr const char* elementwise_kernel = R"($prelude
extern "C" __global__ void __launch_bounds__($threads) $kernel(const parameters given) {
    auto [$names] = given;
    wait_for_earlier_kernels();
    const index thread = index(blockIdx.x) * $threads + index(threadIdx.x);
    if (thread >= inner_count) return;
$coordinates$loads$outputs#pragma unroll
    for (int k = 0; k < width; ++k) {
$statements    }
$stores}
)";

}  // namespace kiln::detail::device_source
