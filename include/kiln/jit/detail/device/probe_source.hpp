#pragma once

// Device source: appended to a user's source so that the compiler spells out a function's parameters.

namespace kiln::detail::device_source {

/// The symbol of `kiln_spelled<F>` spells the type `F`. `kiln_measured<F>` is a type that holds one number for each
/// parameter: its flags in bits 0 and 1, then the category (from bit 2), alignment (bit 8) and size (bit 24) of its
/// element, which is what it is, points to or refers to, without the extents of an array. The initial value of
/// `kiln_marked<F, N>` has the marks of parameter N's element, as driver/launch/detail/members.hpp defines them.
///
/// It is C++14, and the names are odd so that the user's macros leave them alone.
inline constexpr const char* signature_probe = R"(

#line 1 "kiln signature probe"
template <class Kiln_F> __device__ char kiln_spelled;

template <bool, class = int> struct kiln_if {};
template <class Kiln_T> struct kiln_if<true, Kiln_T> { using kiln_type = Kiln_T; };

// flags: 1 for a pointer or a reference, and 2 more if it leads to const.
template <class Kiln_T, int Kiln_Flags> struct kiln_element { using kiln_type = Kiln_T; static constexpr int kiln_flags = Kiln_Flags; };
template <class Kiln_T> struct kiln_element<const Kiln_T, 1> : kiln_element<Kiln_T, 3> {};
template <class Kiln_T> struct kiln_pointee : kiln_element<Kiln_T, 1> {};
template <class Kiln_T> struct kiln_pointee<Kiln_T[]> : kiln_pointee<Kiln_T> {};
template <class Kiln_T, decltype(sizeof 0) Kiln_N> struct kiln_pointee<Kiln_T[Kiln_N]> : kiln_pointee<Kiln_T> {};
template <class Kiln_T> struct kiln_target : kiln_element<Kiln_T, 0> {};
template <class Kiln_T> struct kiln_target<Kiln_T*> : kiln_pointee<Kiln_T> {};
template <class Kiln_T> struct kiln_target<Kiln_T&> : kiln_pointee<Kiln_T> {};
template <class Kiln_T> struct kiln_target<Kiln_T&&> : kiln_pointee<Kiln_T> {};

// An incomplete type has size 0.
template <class Kiln_T, class = void> struct kiln_extent { static constexpr unsigned long long kiln_size = 0, kiln_alignment = 1; };
template <class Kiln_T> struct kiln_extent<Kiln_T, decltype(void(sizeof(Kiln_T)))> {
    static constexpr unsigned long long kiln_size = sizeof(Kiln_T), kiln_alignment = alignof(Kiln_T);
};

// category: 1 for an unsigned enum, 2 for a signed one, else 0.
template <class Kiln_T, bool = __is_enum(Kiln_T)> struct kiln_category { static constexpr int kiln_value = 0; };
template <class Kiln_T> struct kiln_category<Kiln_T, true> {
    using kiln_type = __underlying_type(Kiln_T);
    static constexpr int kiln_value = kiln_type(-1) < kiln_type(1) ? 2 : 1;
};

template <class Kiln_T, class Kiln_U = typename kiln_target<Kiln_T>::kiln_type> struct kiln_facts {
    static constexpr unsigned long long kiln_word = kiln_target<Kiln_T>::kiln_flags | kiln_category<Kiln_U>::kiln_value << 2 |
                                                    kiln_extent<Kiln_U>::kiln_alignment << 8 | kiln_extent<Kiln_U>::kiln_size << 24;
};

template <class> struct kiln_mark { static constexpr char kiln_value = $opaque; };
struct __half;
struct __nv_bfloat16;
$marks
template <class Kiln_T> __device__ constexpr Kiln_T kiln_filled() {
    struct { char kiln_bytes[sizeof(Kiln_T)]; } kiln_marks = {};
    for (char& kiln_byte : kiln_marks.kiln_bytes) kiln_byte = kiln_mark<Kiln_T>::kiln_value;
    return __builtin_bit_cast(Kiln_T, kiln_marks);
}

// As a template argument, it rules out an overload unless its own argument is a constant.
template <class Kiln_T> __device__ constexpr int kiln_constant(const Kiln_T&) { return 0; }

// A member that no constant bytes can make, such as a pointer, stays blank.
template <class Kiln_T, typename kiln_if<__is_trivially_copyable(Kiln_T) && __is_constructible(Kiln_T, Kiln_T) && !__is_enum(Kiln_T)>::kiln_type = 0,
          int = kiln_constant(kiln_filled<Kiln_T>())>
__device__ constexpr Kiln_T kiln_member(int) { return kiln_filled<Kiln_T>(); }
template <class Kiln_T> __device__ constexpr auto kiln_member(long) -> decltype(Kiln_T()) { return Kiln_T(); }

struct kiln_marker {
    template <class Kiln_T, typename kiln_if<!__is_aggregate(Kiln_T) || __is_union(Kiln_T) || __is_empty(Kiln_T)>::kiln_type = 0,
              int = kiln_constant(kiln_member<Kiln_T>(0))>
    __device__ constexpr operator Kiln_T() const { return kiln_member<Kiln_T>(0); }
};

template <class...> struct kiln_list {};

// NVRTC elides braces in an argument's initialiser, but not always in `T{...}` where that may fail.
template <class Kiln_T> __device__ Kiln_T kiln_passed(Kiln_T);
template <class Kiln_T> __device__ constexpr char kiln_sample(kiln_list<>) { return 0; }
template <class Kiln_T, class Kiln_First, class... Kiln_M>
__device__ constexpr auto kiln_sample(kiln_list<Kiln_First, Kiln_M...>) -> decltype(kiln_passed<Kiln_T>({Kiln_First(), Kiln_M()...})) {
    return {Kiln_First(), Kiln_M()...};
}

// The first list of markers if it makes a constant of the struct, and else the second.
template <class Kiln_T, class Kiln_A, class Kiln_B, int = kiln_constant(kiln_sample<Kiln_T>(Kiln_A()))> __device__ Kiln_A kiln_either(int);
template <class Kiln_T, class Kiln_A, class Kiln_B> __device__ Kiln_B kiln_either(long);
template <class... Kiln_A, class... Kiln_B> __device__ kiln_list<Kiln_A..., Kiln_B...> kiln_joined(kiln_list<Kiln_A...>, kiln_list<Kiln_B...>);

// As many markers as the struct takes: a binary search, with lists of 512, 256 and so on down to 1.
template <class Kiln_T, class Kiln_Step, class = int> struct kiln_markers { using kiln_type = kiln_list<>; };
template <class Kiln_T, class... Kiln_M>
struct kiln_markers<Kiln_T, kiln_list<Kiln_M...>, typename kiln_if<(sizeof...(Kiln_M) <= sizeof(Kiln_T) && sizeof...(Kiln_M) <= $most &&
                                                                    __is_aggregate(Kiln_T) && !__is_union(Kiln_T) && !__is_empty(Kiln_T))>::kiln_type> {
    using kiln_found = typename kiln_markers<Kiln_T, kiln_list<Kiln_M..., Kiln_M...>>::kiln_type;
    using kiln_type = decltype(kiln_either<Kiln_T, decltype(kiln_joined(kiln_found(), kiln_list<Kiln_M...>())), kiln_found>(0));
};

template <int Kiln_N, class Kiln_T, class... Kiln_Rest> struct kiln_nth : kiln_nth<Kiln_N - 1, Kiln_Rest..., void> {};
template <class Kiln_T, class... Kiln_Rest> struct kiln_nth<0, Kiln_T, Kiln_Rest...> : kiln_target<Kiln_T> {};

template <unsigned long long...> struct kiln_words;
template <class> struct kiln_measured;
template <class Kiln_R, class... Kiln_T> struct kiln_measured<Kiln_R (*)(Kiln_T...)> {
    using kiln_type = kiln_words<kiln_facts<Kiln_T>::kiln_word...>;
    template <int Kiln_N> using kiln_at = typename kiln_nth<Kiln_N, Kiln_T..., void>::kiln_type;
};
#ifdef __cpp_noexcept_function_type
template <class Kiln_R, class... Kiln_T> struct kiln_measured<Kiln_R (*)(Kiln_T...) noexcept> : kiln_measured<Kiln_R (*)(Kiln_T...)> {};
#endif

template <class Kiln_F, int Kiln_N, class Kiln_T = typename kiln_measured<Kiln_F>::template kiln_at<Kiln_N>>
__device__ auto kiln_marked = kiln_sample<Kiln_T>(typename kiln_markers<Kiln_T, kiln_list<kiln_marker>>::kiln_type());
)";

inline constexpr const char* mark_of_number =
    "template <> struct kiln_mark<{}> { static constexpr char kiln_value = {}; };\n";

}  // namespace kiln::detail::device_source
