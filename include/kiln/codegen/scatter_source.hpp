#pragma once

// Device source: the kernel that writes each value to a place that is computed with it.

namespace kiln::detail::device_source {

inline constexpr const char* scatter_kernel = R"($prelude
extern "C" __global__ void __launch_bounds__($threads) kiln_scatter(const parameters given) {
    auto [$names] = given;
    wait_for_earlier_kernels();
    const index thread = index(blockIdx.x) * $threads + index(threadIdx.x);
    if (thread >= inner_count) return;
$coordinates$loads#pragma unroll
    for (int k = 0; k < width; ++k) {
$statements        if (c.has(k) && v$condition) $write;
    }
}
)";

}  // namespace kiln::detail::device_source
