#pragma once

#include <kiln/jit/detail/device/c_headers_source.hpp>
#include <kiln/jit/detail/device/cpp_headers_source.hpp>
#include <kiln/jit/detail/device/tensor_map_source.hpp>
#include <kiln/jit/detail/device/texture_source.hpp>

// The headers that every source of a user's is given in memory.

namespace kiln::detail::device_source {

struct standard_header {
    const char* name;
    const char* source;
};

// A header that this libcu++ lacks is empty, and a name from it is then undefined.
#define KILN_FROM_CCCL(name)                                                                                           \
    {#name, "#if __has_include(<cuda/std/" #name ">)\n#include <cuda/std/" #name                                       \
            ">\nnamespace std { using namespace ::cuda::std; }\n#endif\n"}

inline constexpr standard_header standard_headers[] = {
    {"algorithm", algorithm},
    {"assert.h", ""},
    {"cassert", ""},
    {"cfloat", cfloat},
    {"cinttypes", cinttypes},
    {"climits", climits},
    {"cmath", cmath},
    {"complex", complex},
    {"cstdarg", ""},
    {"cstddef", cstddef},
    {"cstdint", cstdint},
    {"cstdio", "namespace std { using ::printf, ::size_t; }\n"},
    {"cstdlib", "#if __has_include(<cuda/std/detail/libcxx/include/limits>)\n#include <cuda/std/detail/__config>\n"
                "#include <cuda/std/detail/libcxx/include/cstdlib>\n#endif\n#include <stdlib.h>\n"},
    {"cstring", "namespace std { using ::memcpy, ::memset, ::size_t; }\n"},
    {"cub/cub.cuh", cub},
    {"float.h", cfloat},
    {"inttypes.h", cinttypes},
    {"kiln_maths", built_in_maths},
    {"kiln/tensor_map.cuh", tensor_map_header},
    {"kiln/texture.cuh", texture_header},
    {"limits", "#include <cuda/std/limits>\nnamespace std { using ::cuda::std::numeric_limits; }\n"},
    {"limits.h", climits},
    {"math.h", cmath},
    {"stdarg.h", ""},
    {"stdbool.h", ""},
    {"stddef.h", cstddef},
    {"stdint.h", cstdint},
    {"stdio.h", ""},
    {"stdlib.h", cstdlib},
    {"string.h", ""},
    KILN_FROM_CCCL(array),
    KILN_FROM_CCCL(atomic),
    KILN_FROM_CCCL(bit),
    KILN_FROM_CCCL(bitset),
    KILN_FROM_CCCL(chrono),
    KILN_FROM_CCCL(concepts),
    KILN_FROM_CCCL(functional),
    KILN_FROM_CCCL(iterator),
    KILN_FROM_CCCL(memory),
    KILN_FROM_CCCL(numbers),
    KILN_FROM_CCCL(numeric),
    KILN_FROM_CCCL(optional),
    KILN_FROM_CCCL(ratio),
    KILN_FROM_CCCL(span),
    KILN_FROM_CCCL(tuple),
    KILN_FROM_CCCL(type_traits),
    KILN_FROM_CCCL(utility),
    KILN_FROM_CCCL(variant),
};

#undef KILN_FROM_CCCL

}  // namespace kiln::detail::device_source
