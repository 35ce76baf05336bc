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
inline constexpr const char* behind_user_code = R"(namespace kiln_signatures {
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

template <bool Agrees> struct verdict { static constexpr bool agrees = Agrees; };

template <int... Declared> struct declared {
    template <int... Found> __device__ static constexpr bool agrees() {
        const int ours[] = {Declared...}, theirs[] = {Found...};
        for (int i = 0; i < sizeof...(Declared) && i < sizeof...(Found); ++i) {
            if (ours[i] != 0 && theirs[i] != 0 && ours[i] != theirs[i]) return false;
        }
        return true;
    }
    template <class R, class... P> __device__ static auto judge(R (*)(P...)) {
        return verdict<agrees<number_kind<R>, number_kind<P>...>()>{};
    }
};
}
$user
$ends#line 1 "generated"
namespace kiln_generated {
$generated}
)";

// It follows the user's source, so that its errors have the function's name. Templates and overloads pass, since the
// call chooses among them.
inline constexpr const char* signature_check = R"(namespace kiln_signatures {
template <class Declared> __device__ auto check_$step(int) -> decltype(Declared::judge(&::$function));
template <class Declared> __device__ verdict<true> check_$step(long);
static_assert(decltype(check_$step<declared<$kinds>>(0))::agrees, "the types of $function differ from those of its device_function");
}
)";

}  // namespace kiln::detail::device_source
