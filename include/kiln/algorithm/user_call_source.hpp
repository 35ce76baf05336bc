#pragma once

// Device source: calling a user's function from a generated kernel.

namespace kiln::detail::device_source {

inline constexpr const char* user_call = R"(
// Generated code knows a struct only by its bytes. This becomes whichever type of that size the user's function takes.
template <class From> struct same_bytes {
    From value;
    template <class To> __device__ operator To() const {
        static_assert(sizeof(To) == sizeof(From), "a struct has different sizes on the host and on the device");
        To converted;
        memcpy(&converted, &value, sizeof converted);
        return converted;
    }
};

template <class From> __device__ inline same_bytes<From> as_users(From value) { return {value}; }
template <class To, class From> __device__ inline To as_ours(From value) { return same_bytes<From>{value}.operator To(); }

// Several values as one, each at a multiple of 8 bytes.
template <class Bundle, class A, class B> __device__ inline Bundle bundled(A first, B second) {
    Bundle both = {};
    memcpy(both.words, &first, sizeof first);
    memcpy(both.words + (sizeof first + 7) / 8, &second, sizeof second);
    return both;
}

template <class T, class Bundle> __device__ inline T unbundled(Bundle bundle, int offset) {
    T value;
    memcpy(&value, bundle.words + offset / 8, sizeof value);
    return value;
}
)";

// The user's names stay clear of the generated ones, and the other way round.
inline constexpr const char* behind_user_code = R"($user
#line 1 "generated"
namespace kiln_generated {
$generated}
)";

}  // namespace kiln::detail::device_source
