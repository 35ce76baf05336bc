#pragma once

// Device source: the loop around the statement of an `elementwise_kernel`.

namespace kiln::detail::device_source {

inline constexpr const char* statement_loop = R"(__device__ inline long long kiln_thread_number() {
    // Not blockIdx.x and the others, which a macro `x` of the user's would rewrite.
    unsigned kiln_block, kiln_width, kiln_place;
    asm("mov.u32 %0, %%ctaid.x; mov.u32 %1, %%ntid.x; mov.u32 %2, %%tid.x;"
        : "=r"(kiln_block), "=r"(kiln_width), "=r"(kiln_place));
    return kiln_block * static_cast<long long>(kiln_width) + kiln_place;
}
#line 1 "preamble"
$preamble

#line 1 "parameters"
__global__ void elementwise_kernel($parameters
    , long long kiln_first, long long kiln_step, long long kiln_count, long long $length) {
    const long long kiln_thread = kiln_thread_number();
    if (kiln_thread >= kiln_count) return;
    const long long i = kiln_first + kiln_thread * kiln_step;
do {  // for `continue`
#line 1 "statement"
$statement
    ;} while (false);
}
)";

}  // namespace kiln::detail::device_source
