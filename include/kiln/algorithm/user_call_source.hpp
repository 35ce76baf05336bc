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
)";

// The user's names stay clear of the generated ones, and the other way round.
inline constexpr const char* behind_user_code = R"($user
#line 1 "generated"
namespace kiln_generated {
$generated}
)";

}  // namespace kiln::detail::device_source
