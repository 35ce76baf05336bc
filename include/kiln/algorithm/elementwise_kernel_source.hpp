#pragma once

// Device source: the loop around the statement of an `elementwise_kernel`.

namespace kiln::detail::device_source {

inline constexpr const char* statement_loop = R"(#line 1 "preamble"
$preamble
#line 1 "parameters"
__global__ void elementwise_kernel($parameters
    , long long kiln_first, long long kiln_step, long long kiln_count, long long $length) {
    const long long kiln_thread = blockIdx.x * static_cast<long long>(blockDim.x) + threadIdx.x;
    if (kiln_thread >= kiln_count) return;
    const long long i = kiln_first + kiln_thread * kiln_step;
do {  // for `continue`
#line 1 "statement"
$statement
    ;} while (false);
}
)";

}  // namespace kiln::detail::device_source
