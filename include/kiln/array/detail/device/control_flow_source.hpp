#pragma once

// Device source: steering a graph's conditional node.

namespace kiln::detail::device_source {

inline constexpr const char* set_condition = R"(
// The driver supplies this.
extern "C" __device__ void cudaGraphSetConditional(unsigned long long handle, unsigned value);

// A value beyond 32 bits must not wrap round to the number of a body.
__device__ inline bool set_condition(uint64 handle, uint64 value, bool is_real) {
    if (is_real) cudaGraphSetConditional(handle, value < 0xffffffffu ? uint32(value) : 0xffffffffu);
    return true;
}
)";

}  // namespace kiln::detail::device_source
