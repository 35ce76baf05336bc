#pragma once

// Device source: <kiln/tensor_map.cuh>. It spares a kernel <cuda.h>, where the type is otherwise declared.

namespace kiln::detail::device_source {

inline constexpr const char* tensor_map_header = R"(#pragma once
#ifndef __cuda_cuda_h__
typedef struct alignas(64) CUtensorMap_st { unsigned long long opaque[16]; } CUtensorMap;
#endif
)";

}  // namespace kiln::detail::device_source
