#pragma once

// Declares `std::complex`. <complex> brings the streams and all of <cmath>, so where the standard library's spelling is
// known, only a program that has complex numbers includes it.

#include <version>

#if defined(__GLIBCXX__) && !_GLIBCXX_INLINE_VERSION
namespace std {  // NOLINT(cert-dcl58-cpp)
template <class>
class complex;
}
#else
#include <complex>
#endif
