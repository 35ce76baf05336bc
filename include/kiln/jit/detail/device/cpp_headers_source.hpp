#pragma once

// Device source: the stand-ins for C++ headers that do more than forward to libcu++. They name what they bring into
// `std`, since with all of `cuda::std` would come rivals of the built-in maths functions.

namespace kiln::detail::device_source {

/// For a source that wants more of <algorithm> than `min`, `max` and `clamp`. It takes ten times as long to compile as
/// a small kernel, and CUDA 12.4 has none.
inline constexpr const char* whole_algorithm = R"(
#if __has_include(<cuda/std/algorithm>) || __has_include(<cuda/std/__algorithm_>)
#define KILN_ALGORITHM
#if __has_include(<cuda/std/algorithm>)
#include <cuda/std/algorithm>
#else
#include <cuda/std/__algorithm_>
#endif
#define KILN_FOUR(a, b, c, d) using ::cuda::std::a, ::cuda::std::b, ::cuda::std::c, ::cuda::std::d;
namespace std {
KILN_FOUR(adjacent_find, all_of, any_of, binary_search) KILN_FOUR(clamp, copy, copy_backward, copy_if)
KILN_FOUR(copy_n, count, count_if, equal) KILN_FOUR(equal_range, fill, fill_n, find)
KILN_FOUR(find_end, find_first_of, find_if, find_if_not) KILN_FOUR(for_each, for_each_n, generate, generate_n)
KILN_FOUR(includes, is_heap, is_heap_until, is_partitioned) KILN_FOUR(is_permutation, is_sorted, is_sorted_until, iter_swap)
KILN_FOUR(lexicographical_compare, lower_bound, make_heap, max) KILN_FOUR(max_element, merge, min, min_element)
KILN_FOUR(minmax, minmax_element, mismatch, move_backward) KILN_FOUR(next_permutation, none_of, partial_sort, partial_sort_copy)
KILN_FOUR(partition, partition_copy, partition_point, pop_heap) KILN_FOUR(prev_permutation, push_heap, remove, remove_copy)
KILN_FOUR(remove_copy_if, remove_if, replace, replace_copy) KILN_FOUR(replace_copy_if, replace_if, reverse, reverse_copy)
KILN_FOUR(rotate, rotate_copy, search, search_n) KILN_FOUR(set_difference, set_intersection, set_symmetric_difference, set_union)
KILN_FOUR(shift_left, shift_right, sort_heap, swap) KILN_FOUR(swap_ranges, transform, unique, unique_copy)
using ::cuda::std::make_pair, ::cuda::std::pair, ::cuda::std::upper_bound;
}
#undef KILN_FOUR
#endif
)";

inline constexpr const char* algorithm = R"(#ifndef KILN_ALGORITHM
#define KILN_ALGORITHM
namespace std {
template <class Kiln_T> __device__ constexpr const Kiln_T& (min)(const Kiln_T& kiln_a, const Kiln_T& kiln_b) {
    return kiln_b < kiln_a ? kiln_b : kiln_a;
}
template <class Kiln_T> __device__ constexpr const Kiln_T& (max)(const Kiln_T& kiln_a, const Kiln_T& kiln_b) {
    return kiln_a < kiln_b ? kiln_b : kiln_a;
}
template <class Kiln_T>
__device__ constexpr const Kiln_T& (clamp)(const Kiln_T& kiln_x, const Kiln_T& kiln_low, const Kiln_T& kiln_high) {
    return kiln_x < kiln_low ? kiln_low : kiln_high < kiln_x ? kiln_high : kiln_x;
}
}
#endif
)";

inline constexpr const char* complex = R"(#pragma once
#include <cmath>
#include <cuda/std/complex>
namespace kiln_math {
template <class Kiln_T> constexpr bool kiln_is_complex = false;
template <class Kiln_T> constexpr bool kiln_is_complex<::cuda::std::complex<Kiln_T>> = true;
}
// Only for complex numbers. An unqualified call also finds libcu++'s own, which is preferred as it is not variadic.
#define KILN_OF_COMPLEX(name) \
    template <class... Kiln_T, ::cuda::std::enable_if_t<(kiln_math::kiln_is_complex<Kiln_T> || ...), int> = 0> \
    __device__ auto name(const Kiln_T&... kiln_z) { return ::cuda::std::name(kiln_z...); }
namespace std {
using ::cuda::std::arg, ::cuda::std::complex, ::cuda::std::conj, ::cuda::std::imag, ::cuda::std::norm,
    ::cuda::std::polar, ::cuda::std::proj, ::cuda::std::real;
KILN_OF_COMPLEX(abs) KILN_OF_COMPLEX(acos) KILN_OF_COMPLEX(acosh) KILN_OF_COMPLEX(asin) KILN_OF_COMPLEX(asinh)
KILN_OF_COMPLEX(atan) KILN_OF_COMPLEX(atanh) KILN_OF_COMPLEX(cos) KILN_OF_COMPLEX(cosh) KILN_OF_COMPLEX(exp)
KILN_OF_COMPLEX(log) KILN_OF_COMPLEX(log10) KILN_OF_COMPLEX(pow) KILN_OF_COMPLEX(sin) KILN_OF_COMPLEX(sinh)
KILN_OF_COMPLEX(sqrt) KILN_OF_COMPLEX(tan) KILN_OF_COMPLEX(tanh)
#pragma nv_diag_suppress 2506, 20208  // these suffixes are reserved, and a literal's long double is a double here
#define KILN_IMAGINARY(name, type) \
    __device__ constexpr complex<type> name(long double kiln_x) { return {0, type(kiln_x)}; } \
    __device__ constexpr complex<type> name(unsigned long long kiln_x) { return {0, type(kiln_x)}; }
inline namespace literals { inline namespace complex_literals {
KILN_IMAGINARY(operator""i, double) KILN_IMAGINARY(operator""if, float)
} }
#undef KILN_IMAGINARY
#pragma nv_diag_default 2506, 20208
}
#undef KILN_OF_COMPLEX
)";

// A device has no streams, but headers declare how their types are written to one.
inline constexpr const char* streams = R"(#ifndef KILN_STREAMS
#define KILN_STREAMS
extern "C++" namespace std {
template <class Kiln_C> struct char_traits;
template <class Kiln_C, class = char_traits<Kiln_C>> class basic_istream;
template <class Kiln_C, class = char_traits<Kiln_C>> class basic_ostream;
typedef basic_istream<char> istream;
typedef basic_ostream<char> ostream;
}
#endif
)";

// With -default-device, this makes host code device code that no kernel calls, which is dropped.
inline constexpr const char* host_code = R"(#undef __host__
#define __host__
)";

// Thrust's CUDA system launches kernels from the host. Its sequential one is what a thread runs in any case.
inline constexpr const char* sequential_thrust = R"(#define THRUST_DEVICE_SYSTEM THRUST_DEVICE_SYSTEM_CPP
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <iterator>
#include <type_traits>
#include <utility>
namespace std {
template <class Kiln_T> struct iterator_traits : ::cuda::std::iterator_traits<Kiln_T> {};
// Its headers define exceptions and allocators in terms of these, which a thread never uses.
template <class> class allocator;
template <class> struct allocator_traits;
struct string {
    __device__ string(const char* = "") {}
    __device__ string& operator+=(const string&) { return *this; }
    __device__ const char* c_str() const { return ""; }
};
struct bad_alloc { __device__ const char* what() const { return ""; } };
struct runtime_error { __device__ explicit runtime_error(const char*) {} };
}
// A sort that cannot allocate its scratch memory stops the kernel, as it does in the CUDA system.
#include <thrust/memory.h>
#include <thrust/system/detail/bad_alloc.h>
#define throw __trap(),
#include <thrust/detail/allocator/temporary_allocator.h>
#undef throw
)";

// All of CUB that a kernel can call. The rest is for the host.
inline constexpr const char* cub = R"(#pragma once
#include <cub/block/block_adjacent_difference.cuh>
#include <cub/block/block_discontinuity.cuh>
#include <cub/block/block_exchange.cuh>
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/thread/thread_load.cuh>
#include <cub/thread/thread_store.cuh>
#include <cub/warp/warp_exchange.cuh>
#include <cub/warp/warp_load.cuh>
#include <cub/warp/warp_merge_sort.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
#include <cub/warp/warp_store.cuh>
)";

}  // namespace kiln::detail::device_source
