#pragma once

// Device source: <kiln/tensor_map.cuh>. NVRTC cannot compile <cuda.h>, where the type is otherwise declared.

namespace kiln::detail::device_source {

inline constexpr const char* tensor_map_header = R"(#pragma once
typedef struct alignas(64) CUtensorMap_st { unsigned long long opaque[16]; } CUtensorMap;
)";

}  // namespace kiln::detail::device_source
