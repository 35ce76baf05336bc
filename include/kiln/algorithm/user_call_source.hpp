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
template <class To, class From> __device__ inline To kiln_as_ours(From value) { return same_bytes<From>{value}.operator To(); }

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

// Generated code comes first, out of reach of the user's macros and pragmas, and in a namespace, clear of the user's
// names. It calls the user's functions through others, which are declared before it and defined after them.
inline constexpr const char* with_user_code = R"(namespace kiln_signatures {
template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;
template <class T, class... Those> constexpr bool among = (same<T, Those> || ...);

// Tells the types of numbers apart by kind and size, and is 0 for any other type.
template <class T> constexpr int number_kind =
    among<T, bool> ? 16 + sizeof(T) :
    among<T, unsigned char, unsigned short, unsigned, unsigned long, unsigned long long> ? 32 + sizeof(T) :
    among<T, char, signed char, short, int, long, long long> ? 48 + sizeof(T) :
    among<T, float, double> ? 64 + sizeof(T) : 0;
template <class T> constexpr int number_kind<const T&> = number_kind<T>;

template <bool Agrees> struct kiln_verdict { static constexpr bool kiln_agrees = Agrees; };

template <int... Declared> struct kiln_declared {
    template <int... Found> __device__ static constexpr bool kiln_agrees() {
        const int ours[] = {Declared...}, theirs[] = {Found...};
        for (int i = 0; i < sizeof...(Declared) && i < sizeof...(Found); ++i) {
            if (ours[i] != 0 && theirs[i] != 0 && ours[i] != theirs[i]) return false;
        }
        return true;
    }
    template <class R, class... P> __device__ static auto kiln_judge(R (*)(P...)) {
        return kiln_verdict<kiln_agrees<number_kind<R>, number_kind<P>...>()>{};
    }
};
}
$callers#line 1 "generated"
namespace kiln_generated {
$generated}
$user)";

// What follows the user's source has odd names, so that its macros leave them alone.
inline constexpr const char* caller_head =
    "template <class Kiln_R, class... Kiln_A> __device__ inline Kiln_R $caller(const Kiln_A... kiln_values)";
inline constexpr const char* number_caller = "{} { return ::{}(kiln_values...); }\n";
inline constexpr const char* struct_caller =
    "{} { return kiln_generated::kiln_as_ours<Kiln_R>(::{}(kiln_values...)); }\n";

// It follows the user's source, so that its errors have the function's name. Templates and overloads pass, since the
// call chooses among them.
inline constexpr const char* signature_check = R"(namespace kiln_signatures {
template <class Kiln_D> __device__ auto kiln_check_$step(int) -> decltype(Kiln_D::kiln_judge(&::$function));
template <class Kiln_D> __device__ kiln_verdict<true> kiln_check_$step(long);
static_assert(decltype(kiln_check_$step<kiln_declared<$kinds>>(0))::kiln_agrees, "the types of $function differ from those of its device_function");
}
)";

}  // namespace kiln::detail::device_source
