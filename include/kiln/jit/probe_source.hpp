#pragma once

// Device source: appended to a user's source so that the compiler spells out a kernel's parameters in two symbols.

namespace kiln::detail::device_source {

/// The symbol of `kiln_spelled<F>` spells the type `F`. `kiln_measured<F>` is a type that holds one number for each
/// parameter: its flags in bits 0 and 1, then the category (from bit 2), alignment (bit 8) and size (bit 24) of what it
/// is or points to. The names are odd so that the user's macros leave them alone.
inline constexpr const char* signature_probe = R"(

#line 1 "kiln signature probe"
template <class Kiln_F> __device__ char kiln_spelled;

// flags: 1 for a pointer, and 2 more if it points to const.
template <class Kiln_T> struct kiln_target { using kiln_type = Kiln_T; static constexpr int kiln_flags = 0; };
template <class Kiln_T> struct kiln_target<Kiln_T*> { using kiln_type = Kiln_T; static constexpr int kiln_flags = 1; };
template <class Kiln_T> struct kiln_target<const Kiln_T*> { using kiln_type = Kiln_T; static constexpr int kiln_flags = 3; };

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

template <unsigned long long...> struct kiln_words;
template <class> struct kiln_measured;
template <class... Kiln_T> struct kiln_measured<void (*)(Kiln_T...)> { using kiln_type = kiln_words<kiln_facts<Kiln_T>::kiln_word...>; };
template <class... Kiln_T> struct kiln_measured<void (*)(Kiln_T...) noexcept> : kiln_measured<void (*)(Kiln_T...)> {};
)";

}  // namespace kiln::detail::device_source
