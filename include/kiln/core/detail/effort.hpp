#pragma once

#include <kiln/core/detail/boundary.hpp>

// How hard the compiler should work on a function. Every user file compiles all of kiln that it reaches, and g++ takes
// twice as long over a function at -O2 as at -O1. These go where an attribute does: `[[nodiscard, KILN_COLD]]`.

// Before g++ 12, the attribute also resets the user's other flags.
#if defined(__OPTIMIZE__) && __GNUC__ >= 12 && !defined(__clang__) && !defined(__EDG__) && !defined(__CUDACC__)
#define KILN_LITTLE_EFFORT , gnu::optimize("O1")
// -O1 without the passes that do little for code that mostly calls other functions. -Og is no quicker than -O1.
#define KILN_DETAIL_LEAST_EFFORT                                                                                       \
    , gnu::optimize(                                                                                                   \
          "O1,no-tree-pta,no-tree-dominator-opts,no-thread-jumps,no-tree-dse,no-dse,"                                  \
          "no-tree-loop-optimize,no-move-loop-invariants,no-if-conversion,no-if-conversion2,"                          \
          "no-tree-reassoc,no-tree-sink,no-tree-bit-ccp,no-cprop-registers,no-forward-propagate,no-ipa-modref")
#else
#define KILN_LITTLE_EFFORT
#define KILN_DETAIL_LEAST_EFFORT
#endif

/// It runs rarely, and so do the branches that call it.
#define KILN_COLD gnu::cold KILN_DETAIL_LEAST_EFFORT

/// It may run often, but only beside something far slower, such as an allocation or a wait.
#define KILN_UNHURRIED KILN_NOINLINE KILN_LITTLE_EFFORT
