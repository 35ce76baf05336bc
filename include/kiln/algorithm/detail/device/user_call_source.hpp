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
)";

// Generated code comes first, out of reach of the user's macros and pragmas, and in a namespace, clear of the user's
// names. It calls the user's functions through others, which are declared before it and defined after them.
inline constexpr const char* ahead_of_user_code = R"(namespace kiln_signatures {
template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;
template <class T, class... Those> constexpr bool among = (same<T, Those> || ...);

// Tells the types of numbers apart by kind and size, and is 0 for any other type. Plain char is the host's.
template <class T> constexpr int number_kind =
    same<T, char> ? $char :
    among<T, bool> ? 16 + sizeof(T) :
    among<T, unsigned char, unsigned short, unsigned, unsigned long, unsigned long long> ? 32 + sizeof(T) :
    among<T, signed char, short, int, long, long long> ? 48 + sizeof(T) :
    among<T, float, double> ? 64 + sizeof(T) : 0;
template <class T> constexpr int number_kind<const T&> = number_kind<T>;

template <class T> constexpr bool is_pointer = false;
template <class T> constexpr bool is_pointer<T*> = true;

template <bool Agrees, bool PointsToNumber = false> struct kiln_verdict {
    static constexpr bool kiln_agrees = Agrees, kiln_points_to_number = PointsToNumber;
};

template <int... Declared> struct kiln_declared {
    template <int... Found> __device__ static constexpr bool kiln_agrees() {
        const int ours[] = {Declared...}, theirs[] = {Found...};
        for (int i = 0; i < sizeof...(Declared) && i < sizeof...(Found); ++i) {
            if (ours[i] != 0 && theirs[i] != 0 && ours[i] != theirs[i]) return false;
        }
        return true;
    }
    template <class R, class... P> __device__ static auto kiln_judge(R (*)(P...)) {
        return kiln_verdict<kiln_agrees<number_kind<R>, number_kind<P>...>(), !kiln_agrees<0, (is_pointer<P> ? -1 : 0)...>()>{};
    }
};
}
$callers#line 1 "generated"
namespace kiln_generated {
$generated}
)";

// What follows the user's source has odd names, so that its macros leave them alone.
inline constexpr const char* caller_head =
    "template <class Kiln_R, class... Kiln_A> __device__ inline Kiln_R kiln_call_{}(const Kiln_A... kiln_values)";
inline constexpr const char* number_caller = "{} { return ::{}(kiln_values...); }\n";
inline constexpr const char* struct_caller =
    "{} { return kiln_generated::kiln_as_ours<Kiln_R>(::{}(kiln_values...)); }\n";

// It follows the user's source, so that its errors have the function's name. Templates and overloads pass, since the
// call chooses among them.
inline constexpr const char* signature_check = R"(namespace kiln_signatures {
template <class Kiln_D> __device__ auto kiln_check_$id(int) -> decltype(Kiln_D::kiln_judge(&::$function));
template <class Kiln_D> __device__ kiln_verdict<true> kiln_check_$id(long);
static_assert(decltype(kiln_check_$id<kiln_declared<$kinds>>(0))::kiln_agrees, "the types of $function differ from those of its device_function");
static_assert(!decltype(kiln_check_$id<kiln_declared<$kinds>>(0))::kiln_points_to_number, "$function is given one element of each array, not a pointer: pass it kiln::take(array, indices), or write an elementwise_kernel");
}
)";

/// Begins the name of each function through which a kernel calls one that is compiled apart from it.
inline constexpr const char* gate = "kiln_gate_";

// Lets the signature probe see a function's result, as one more parameter.
inline constexpr const char* with_result = R"(

template <class Kiln_R, class... Kiln_P> __device__ auto kiln_with_result(Kiln_R (*)(Kiln_P...)) -> void (*)(Kiln_R, Kiln_P...);
)";

}  // namespace kiln::detail::device_source
