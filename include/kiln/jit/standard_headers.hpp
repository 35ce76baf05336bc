#pragma once

#include <kiln/jit/tensor_map_source.hpp>
#include <kiln/jit/texture_source.hpp>

// Device source: the everyday C and C++ headers, which NVRTC lacks. The host's own would not compile. The
// parameters have odd names so that the user's macros leave them alone.
//
// An older libcu++, known by its folder libcxx/include/, writes `#include "cmath"` for a header of its own, and NVRTC
// gives it the one here. So that has to bring in libcu++'s.

namespace kiln::detail::device_source {

// NVRTC has the functions built in. <cuda/std/cmath> has them too, but takes over a second to compile.
inline constexpr const char* cmath = R"(#pragma once
#include <cuda/std/limits>
#if __has_include(<cuda/std/detail/libcxx/include/limits>)
#include <cuda/std/cmath>
#undef INFINITY  // there it is a double, and not a constant
#undef NAN
#undef HUGE_VAL
#undef HUGE_VALF
#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#define NAN __builtin_bit_cast(float, 0x7fc00000)
#define HUGE_VAL __builtin_bit_cast(double, 0x7ff0000000000000)
#define HUGE_VALF INFINITY
#elif !defined(INFINITY) && defined(_CUDA_VSTD)  // spelled as <cuda/std/cmath> will, if it comes later
#define INFINITY _CUDA_VSTD::numeric_limits<float>::infinity()
#define NAN _CUDA_VSTD::numeric_limits<float>::quiet_NaN()
#elif !defined(INFINITY)
#define INFINITY ::cuda::std::numeric_limits<float>::infinity()
#define NAN ::cuda::std::numeric_limits<float>::quiet_NaN()
#endif
#ifndef HUGE_VAL
#define HUGE_VAL ::cuda::std::numeric_limits<double>::infinity()
#define HUGE_VALF INFINITY
#endif
#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LOG10E 0.4342944819032518
#define M_LN2 0.6931471805599453
#define M_LN10 2.302585092994046
#define M_PI 3.141592653589793
#define M_PI_2 1.5707963267948966
#define M_PI_4 0.7853981633974483
#define M_1_PI 0.3183098861837907
#define M_2_PI 0.6366197723675814
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476

namespace std {
// The template takes integers and mixed arguments, as doubles.
#define KILN_BOTH(name) \
    using ::name, ::name##f; \
    template <class... Kiln_T> __device__ auto name(Kiln_T... kiln_x) -> decltype(::name(double(kiln_x)...)) { \
        return ::name(double(kiln_x)...); \
    }
KILN_BOTH(acos) KILN_BOTH(acosh) KILN_BOTH(asin) KILN_BOTH(asinh) KILN_BOTH(atan) KILN_BOTH(atan2) KILN_BOTH(atanh)
KILN_BOTH(cbrt) KILN_BOTH(ceil) KILN_BOTH(copysign) KILN_BOTH(cos) KILN_BOTH(cosh) KILN_BOTH(erf) KILN_BOTH(erfc)
KILN_BOTH(exp) KILN_BOTH(exp2) KILN_BOTH(expm1) KILN_BOTH(fabs) KILN_BOTH(fdim) KILN_BOTH(floor) KILN_BOTH(fma)
KILN_BOTH(fmax) KILN_BOTH(fmin) KILN_BOTH(fmod) KILN_BOTH(frexp) KILN_BOTH(hypot) KILN_BOTH(ilogb) KILN_BOTH(ldexp)
KILN_BOTH(lgamma) KILN_BOTH(llrint) KILN_BOTH(llround) KILN_BOTH(log) KILN_BOTH(log10) KILN_BOTH(log1p) KILN_BOTH(log2)
KILN_BOTH(logb) KILN_BOTH(lrint) KILN_BOTH(lround) KILN_BOTH(modf) KILN_BOTH(nearbyint) KILN_BOTH(nextafter)
KILN_BOTH(pow) KILN_BOTH(remainder) KILN_BOTH(remquo) KILN_BOTH(rint) KILN_BOTH(round) KILN_BOTH(scalbn) KILN_BOTH(sin)
KILN_BOTH(sinh) KILN_BOTH(sqrt) KILN_BOTH(tan) KILN_BOTH(tanh) KILN_BOTH(tgamma) KILN_BOTH(trunc)
#undef KILN_BOTH
using ::abs, ::isfinite, ::isinf, ::isnan, ::signbit;
}
)";

// <cuda/std/cfloat> leaves these out under NVRTC.
inline constexpr const char* cfloat = R"(#pragma once
#ifndef FLT_MAX
#define FLT_RADIX 2
#define FLT_MANT_DIG 24
#define FLT_DIG 6
#define FLT_MIN_EXP (-125)
#define FLT_MAX_EXP 128
#define FLT_EPSILON 0x1p-23f
#define FLT_TRUE_MIN 0x1p-149f
#define FLT_MIN 0x1p-126f
#define FLT_MAX 0x1.fffffep127f
#define DBL_MANT_DIG 53
#define DBL_DIG 15
#define DBL_MIN_EXP (-1021)
#define DBL_MAX_EXP 1024
#define DBL_EPSILON 0x1p-52
#define DBL_TRUE_MIN 0x1p-1074
#define DBL_MIN 0x1p-1022
#define DBL_MAX 0x1.fffffffffffffp1023
#endif
)";

inline constexpr const char* cstddef = R"(#pragma once
#include <cuda/std/cstddef>
#undef offsetof  // CCCL's is not a constant expression
#define offsetof(type, member) __INTADDR__(&(((type*)0)->member))
namespace std { using ::cuda::std::byte, ::cuda::std::nullptr_t, ::ptrdiff_t, ::size_t; }
)";

inline constexpr const char* cstdint = R"(#pragma once
#include <cuda/std/cstdint>
namespace std { using namespace ::cuda::std; }
)";

inline constexpr const char* cstdlib = R"(#pragma once
#if __has_include(<cuda/std/detail/libcxx/include/limits>)
#include <cuda/std/detail/__config>
#include <cuda/std/detail/libcxx/include/cstdlib>
#endif
namespace std { using ::abs, ::free, ::labs, ::llabs, ::malloc, ::size_t; }
)";

inline constexpr const char* algorithm = R"(#pragma once
namespace std {
template <class Kiln_T> __device__ constexpr const Kiln_T& min(const Kiln_T& kiln_a, const Kiln_T& kiln_b) {
    return kiln_b < kiln_a ? kiln_b : kiln_a;
}
template <class Kiln_T> __device__ constexpr const Kiln_T& max(const Kiln_T& kiln_a, const Kiln_T& kiln_b) {
    return kiln_a < kiln_b ? kiln_b : kiln_a;
}
template <class Kiln_T>
__device__ constexpr const Kiln_T& clamp(const Kiln_T& kiln_x, const Kiln_T& kiln_low, const Kiln_T& kiln_high) {
    return kiln_x < kiln_low ? kiln_low : kiln_high < kiln_x ? kiln_high : kiln_x;
}
}
)";

struct standard_header {
    const char* name;
    const char* source;
};

#define KILN_FROM_CCCL(name) {#name, "#include <cuda/std/" #name ">\nnamespace std { using namespace ::cuda::std; }\n"}

inline constexpr standard_header standard_headers[] = {
    {"algorithm", algorithm},
    {"assert.h", ""},
    {"cassert", ""},
    {"cfloat", cfloat},
    {"climits", "#include <cuda/std/climits>\n"},
    {"cmath", cmath},
    {"cstddef", cstddef},
    {"cstdint", cstdint},
    {"cstdio", "namespace std { using ::printf, ::size_t; }\n"},
    {"cstdlib", cstdlib},
    {"cstring", "namespace std { using ::memcpy, ::memset, ::size_t; }\n"},
    {"float.h", "#include <cfloat>\n"},
    {"kiln/tensor_map.cuh", tensor_map_header},
    {"kiln/texture.cuh", texture_header},
    {"limits.h", "#include <climits>\n"},
    {"math.h", "#include <cmath>\n"},
    {"stdbool.h", ""},
    {"stddef.h", "#include <cstddef>\n"},
    {"stdint.h", "#include <cstdint>\n"},
    {"stdio.h", ""},
    {"stdlib.h", ""},
    {"string.h", ""},
    KILN_FROM_CCCL(array),
    KILN_FROM_CCCL(bit),
    KILN_FROM_CCCL(limits),
    KILN_FROM_CCCL(tuple),
    KILN_FROM_CCCL(type_traits),
    KILN_FROM_CCCL(utility),
};

#undef KILN_FROM_CCCL

}  // namespace kiln::detail::device_source
