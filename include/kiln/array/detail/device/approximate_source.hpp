#pragma once

// Device source: the GPU's approximate instructions, which take and give zero for a subnormal.

namespace kiln::detail::device_source {

inline constexpr const char* approximations = R"(
__device__ inline float quick_reciprocal(float x) { asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
__device__ inline float quick_sqrt(float x) { asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
__device__ inline float quick_rsqrt(float x) { asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
__device__ inline float quick_exp2(float x) { asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
__device__ inline float quick_log2(float x) { asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
)";

}  // namespace kiln::detail::device_source
