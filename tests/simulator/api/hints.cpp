#include "api/entry_point.hpp"

// Calls that only advise a cache, and there is none.

namespace kiln::simulator {
namespace {

void prefer_function_cache(CUfunction handle, CUfunc_cache /*preference*/) {
    std::ignore = driver().kernels.at(handle);
}

}  // namespace

KILN_ENTRY_POINT(cuFuncSetCacheConfig, 3000, "", prefer_function_cache);

}  // namespace kiln::simulator
