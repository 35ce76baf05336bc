#pragma once

#include <kiln/core/detail/dtype.hpp>

// What a NumPy user writes by habit and kiln spells otherwise. None of it compiles, and each says what to write.

#define KILN_INSTEAD(method, advice)                                                                                   \
    template <class... Arguments>                                                                                      \
    const Derived&(method)(const Arguments&... /*unused*/) const {                                                     \
        static_assert(never<Derived, Arguments...>, advice);                                                           \
        return static_cast<const Derived&>(*this);                                                                     \
    }
#define KILN_IS_FREE(name) KILN_INSTEAD(name, #name " is a free function: write " #name "(a, ...)")

namespace kiln::detail {

// A deleted function and a missing conversion have no message of their own, but the compiler's shows their types. A
// function with a `static_assert` would say more, but traits and overload resolution would take it for a real one.

struct write_assign_to_copy_elements_or_rebind_to_retarget;
struct a_write_to_a_temporary_is_lost_so_name_a_gpu_array_or_write_copyto_or_put;

template <class Array>
using call_item_for_a_host_number = Array;

// NOLINTBEGIN(bugprone-crtp-constructor-accessibility, modernize-use-nodiscard, readability-identifier-naming)
template <class Derived>
struct numpy_habits {
    template <class Index>
    const Derived& operator[](const Index& /*unused*/) const {
        static_assert(never<Index>, "indices go in parentheses: write a(k), or a(i, j)");
        return static_cast<const Derived&>(*this);
    }

    KILN_INSTEAD(T, "write a.transpose()")
    KILN_INSTEAD(astype, "write kiln::astype<T>(a)")
    KILN_INSTEAD(copy, "write eval(a) for a copy")
    KILN_INSTEAD(fill, "write a = value")
    KILN_INSTEAD(flatten, "write eval(ravel(a))")
    KILN_INSTEAD(get, "write a.to_host(), or a.item() for one element")
    KILN_INSTEAD(std, "write stddev(a, ...)")
    KILN_INSTEAD(tolist, "write a.to_host()")

    KILN_IS_FREE(all)
    KILN_IS_FREE(any)
    KILN_IS_FREE(argmax)
    KILN_IS_FREE(argmin)
    KILN_IS_FREE(argsort)
    KILN_IS_FREE(clip)
    KILN_IS_FREE(conj)
    KILN_IS_FREE(cumprod)
    KILN_IS_FREE(cumsum)
    KILN_IS_FREE(diagonal)
    KILN_IS_FREE(dot)
    KILN_IS_FREE(imag)
    KILN_IS_FREE(max)
    KILN_IS_FREE(mean)
    KILN_IS_FREE(min)
    KILN_IS_FREE(prod)
    KILN_IS_FREE(ravel)
    KILN_IS_FREE(real)
    KILN_IS_FREE(reshape)  // of an expression
    KILN_IS_FREE(round)
    KILN_IS_FREE(sort)
    KILN_IS_FREE(squeeze)
    KILN_IS_FREE(sum)
    KILN_IS_FREE(take)
    KILN_IS_FREE(var)
};
// NOLINTEND(bugprone-crtp-constructor-accessibility, modernize-use-nodiscard, readability-identifier-naming)

}  // namespace kiln::detail

#undef KILN_IS_FREE
#undef KILN_INSTEAD
