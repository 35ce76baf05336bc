#pragma once

// Device source: stand-ins for the C library's headers, which NVRTC lacks. The host's own would not compile. Each
// forwards to libcu++, and adds what that leaves out. They work in any dialect and inside `extern "C"`, and their
// parameters have odd names so that the user's macros leave them alone.
//
// An older libcu++, known by its folder libcxx/include/, writes `#include "cmath"` for a header of its own, and NVRTC
// gives it the one here. So that has to bring in libcu++'s.

namespace kiln::detail::device_source {

/// Comes before any of libcu++. Its C headers need no newer dialect, though from CUDA 13 they ask for C++17.
#define KILN_ANY_DIALECT                                                                                               \
    "#ifndef CCCL_IGNORE_DEPRECATED_CPP_DIALECT\n#define CCCL_IGNORE_DEPRECATED_CPP_DIALECT\n#endif\n"

// This one forwards to the functions that NVRTC has built in. libcu++ has others by the same names, which would make
// `sqrt(x)` ambiguous after `using namespace std`, and take ten times as long to compile as a small kernel.
inline constexpr const char* built_in_maths =
    R"(#pragma nv_diag_suppress 47  // <cuda/std/cmath> defines two of these again, if it comes later
#undef INFINITY
#undef NAN
#undef HUGE_VAL
#undef HUGE_VALF
#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#define NAN __builtin_bit_cast(float, 0x7fc00000)
#define HUGE_VAL __builtin_bit_cast(double, 0x7ff0000000000000)
#define HUGE_VALF INFINITY
#ifndef KILN_CMATH
#define KILN_CMATH
extern "C++" {
#define MAXFLOAT 3.40282347e+38f
#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#ifndef FP_NAN
#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4
#endif
typedef float float_t;
typedef double double_t;

namespace kiln_math {
// kiln_real_t is the type that a function of a number computes in, and is no type for anything but a number.
__device__ double kiln_real(int), kiln_real(unsigned), kiln_real(long), kiln_real(unsigned long), kiln_real(long long),
    kiln_real(unsigned long long), kiln_real(double), kiln_real(long double);
__device__ float kiln_real(float);
template <class Kiln_T, bool = __is_class(Kiln_T) || __is_union(Kiln_T)> struct kiln_number {};
template <class Kiln_T> struct kiln_number<Kiln_T, false> { typedef Kiln_T kiln_type; };
template <class Kiln_T> using kiln_real_t = decltype(kiln_real(typename kiln_number<Kiln_T>::kiln_type()));
}

// Integers and mixed arguments are taken as doubles. Being variadic, these lose to any other overload that fits as well.
#define KILN_PROMOTED(name) \
    template <class... Kiln_T> __device__ auto name(Kiln_T... kiln_x) \
        -> decltype(::name(double(kiln_math::kiln_real_t<Kiln_T>())...)) { return ::name(double(kiln_x)...); } \
    namespace std { using ::name; }
#define KILN_BOTH(name) KILN_PROMOTED(name) namespace std { using ::name##f; }
KILN_BOTH(acos) KILN_BOTH(acosh) KILN_BOTH(asin) KILN_BOTH(asinh) KILN_BOTH(atan) KILN_BOTH(atan2) KILN_BOTH(atanh)
KILN_BOTH(cbrt) KILN_BOTH(ceil) KILN_BOTH(copysign) KILN_BOTH(cos) KILN_BOTH(cosh) KILN_BOTH(erf) KILN_BOTH(erfc)
KILN_BOTH(exp) KILN_BOTH(exp2) KILN_BOTH(expm1) KILN_BOTH(fabs) KILN_BOTH(fdim) KILN_BOTH(floor) KILN_BOTH(fma)
KILN_BOTH(fmax) KILN_BOTH(fmin) KILN_BOTH(fmod) KILN_BOTH(hypot) KILN_BOTH(ilogb) KILN_BOTH(lgamma) KILN_BOTH(llrint)
KILN_BOTH(llround) KILN_BOTH(log) KILN_BOTH(log10) KILN_BOTH(log1p) KILN_BOTH(log2) KILN_BOTH(logb) KILN_BOTH(lrint)
KILN_BOTH(lround) KILN_BOTH(nearbyint) KILN_BOTH(nextafter) KILN_BOTH(pow) KILN_BOTH(remainder) KILN_BOTH(rint)
KILN_BOTH(round) KILN_BOTH(sin) KILN_BOTH(sinh) KILN_BOTH(sqrt) KILN_BOTH(tan) KILN_BOTH(tanh) KILN_BOTH(tgamma)
KILN_BOTH(trunc) KILN_PROMOTED(isfinite) KILN_PROMOTED(isinf) KILN_PROMOTED(isnan) KILN_PROMOTED(signbit)
#undef KILN_BOTH
#undef KILN_PROMOTED

// These take an exponent or a pointer after the number.
#define KILN_FIRST(name, second) \
    template <class Kiln_T> __device__ kiln_math::kiln_real_t<Kiln_T> name(Kiln_T kiln_x, second kiln_y) { \
        return ::name(kiln_math::kiln_real_t<Kiln_T>(kiln_x), kiln_y); \
    } \
    namespace std { using ::name, ::name##f; }
KILN_FIRST(frexp, int*) KILN_FIRST(ldexp, int) KILN_FIRST(scalbln, long) KILN_FIRST(scalbn, int)
#undef KILN_FIRST

namespace kiln_math {
template <class Kiln_T> __device__ int fpclassify(Kiln_T kiln_x) {
    const kiln_real_t<Kiln_T> kiln_size = ::fabs(kiln_x);
    const double kiln_least = sizeof kiln_size == 4 ? 1.1754943508222875e-38 : 2.2250738585072014e-308;
    return ::isnan(kiln_size) ? FP_NAN : ::isinf(kiln_size) ? FP_INFINITE : kiln_size == 0 ? FP_ZERO :
           kiln_size < kiln_least ? FP_SUBNORMAL : FP_NORMAL;
}
template <class Kiln_T> __device__ bool isnormal(Kiln_T kiln_x) { return kiln_math::fpclassify(kiln_x) == FP_NORMAL; }
#define KILN_ORDER(name, test) \
    template <class Kiln_A, class Kiln_B> __device__ constexpr bool name(Kiln_A kiln_a, Kiln_B kiln_b) { return test; }
KILN_ORDER(isgreater, kiln_a > kiln_b) KILN_ORDER(isgreaterequal, kiln_a >= kiln_b) KILN_ORDER(isless, kiln_a < kiln_b)
KILN_ORDER(islessequal, kiln_a <= kiln_b) KILN_ORDER(islessgreater, kiln_a < kiln_b || kiln_a > kiln_b)
KILN_ORDER(isunordered, kiln_a != kiln_a || kiln_b != kiln_b)
#undef KILN_ORDER
}
#define KILN_ADDED(name) using kiln_math::name; namespace std { using kiln_math::name; }
KILN_ADDED(fpclassify) KILN_ADDED(isnormal) KILN_ADDED(isgreater) KILN_ADDED(isgreaterequal) KILN_ADDED(isless)
KILN_ADDED(islessequal) KILN_ADDED(islessgreater) KILN_ADDED(isunordered)
#undef KILN_ADDED

namespace std { using ::abs, ::double_t, ::float_t, ::modf, ::modff, ::nan, ::nanf, ::remquo, ::remquof; }
}
#endif
)";

// The older libcu++ would undefine a user's `min` and `max`, so where there are any it waits until it is asked for.
inline constexpr const char* cmath =
    R"(#if __has_include(<cuda/std/detail/libcxx/include/limits>) && !defined(min) && !defined(max)
extern "C++" {
#include <cuda/std/cmath>
}
#endif
#include <kiln_maths>
)";

// <cuda/std/cfloat> leaves these out under NVRTC.
inline constexpr const char* cfloat = R"(#ifndef KILN_CFLOAT
#define KILN_CFLOAT
#ifndef FLT_DECIMAL_DIG
#define FLT_RADIX 2
#define FLT_EVAL_METHOD 0
#define FLT_MANT_DIG 24
#define FLT_DIG 6
#define FLT_DECIMAL_DIG 9
#define FLT_MIN_EXP (-125)
#define FLT_MIN_10_EXP (-37)
#define FLT_MAX_EXP 128
#define FLT_MAX_10_EXP 38
#define FLT_EPSILON 1.19209290e-7f
#define FLT_TRUE_MIN 1.40129846e-45f
#define FLT_MIN 1.17549435e-38f
#define FLT_MAX 3.40282347e+38f
#define DBL_MANT_DIG 53
#define DBL_DIG 15
#define DBL_DECIMAL_DIG 17
#define DBL_MIN_EXP (-1021)
#define DBL_MIN_10_EXP (-307)
#define DBL_MAX_EXP 1024
#define DBL_MAX_10_EXP 308
#define DBL_EPSILON 2.2204460492503131e-16
#define DBL_TRUE_MIN 4.9406564584124654e-324
#define DBL_MIN 2.2250738585072014e-308
#define DBL_MAX 1.7976931348623157e+308
#endif
#endif
)";

inline constexpr const char* climits = KILN_ANY_DIALECT R"(extern "C++" {
#include <cuda/std/climits>
}
)";

inline constexpr const char* cstddef = KILN_ANY_DIALECT R"(extern "C++" {
#if __cplusplus >= 201402L
#include <cuda/std/cstddef>
namespace std { using ::cuda::std::byte, ::cuda::std::to_integer; }
#endif
#undef offsetof  // libcu++'s is not a constant expression
#define offsetof(type, member) __INTADDR__(&(((type*)0)->member))
namespace std { using ::ptrdiff_t, ::size_t; typedef decltype(nullptr) nullptr_t; }
}
)";

inline constexpr const char* cstdint = KILN_ANY_DIALECT R"(extern "C++" {
#include <cuda/std/cstdint>
#ifndef SIZE_MAX
#define SIZE_MAX UINT64_MAX
#endif
#define KILN_SIGNS(name) using ::name##_t, ::u##name##_t;
#define KILN_SIZES(name) KILN_SIGNS(name##8) KILN_SIGNS(name##16) KILN_SIGNS(name##32) KILN_SIGNS(name##64)
namespace std { KILN_SIZES(int) KILN_SIZES(int_fast) KILN_SIZES(int_least) KILN_SIGNS(intmax) KILN_SIGNS(intptr) using ::size_t; }
#undef KILN_SIZES
#undef KILN_SIGNS
}
)";

inline constexpr const char* cinttypes = R"(#include <stdint.h>
#define PRId32 "d"
#define PRIi32 "i"
#define PRIu32 "u"
#define PRIx32 "x"
#define PRId64 "lld"
#define PRIi64 "lli"
#define PRIu64 "llu"
#define PRIx64 "llx"
)";

// The functions are those that a device has, and are built in. RAND_MAX is the host's, for numbers that were drawn
// there.
inline constexpr const char* cstdlib = R"(#ifndef RAND_MAX
#ifdef __LP64__
#define RAND_MAX 2147483647
#else
#define RAND_MAX 0x7fff
#endif
#endif
#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
namespace std { using ::abs, ::free, ::labs, ::llabs, ::malloc, ::size_t; }
)";

#undef KILN_ANY_DIALECT

}  // namespace kiln::detail::device_source
