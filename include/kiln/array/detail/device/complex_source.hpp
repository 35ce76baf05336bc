#pragma once

// Device source: the functions of complex numbers. Zeros, infinities and NaN follow annex G of the C standard, as NumPy
// does, and no step overflows or underflows unless the result does. Division, `pow` and `expm1` instead take the steps
// that NumPy takes. Each part needs `floating_point`, except `complex_order`.

namespace kiln::detail::device_source {

inline constexpr const char* floating_point = R"(
template <class T> struct limits {
    static constexpr bool is_float = sizeof(T) == 4;
    static constexpr T epsilon = is_float ? 0x1p-23 : 0x1p-52;
    static constexpr T tiny = is_float ? 0x1p-100 : 0x1p-960;  // a little above the subnormals
    static constexpr T huge = is_float ? 0x1p125 : 0x1p1021;   // a little below overflow
    static constexpr T log_huge = is_float ? 88 : 709;         // the last integer whose exp is finite
};

constexpr double half_pi = 1.57079632679489661923;
constexpr double log_of_2 = 0.693147180559945309417;
constexpr double log_of_10 = 2.30258509299404568402;

__device__ inline float infinity() { return __uint_as_float(0x7f800000); }
__device__ inline float not_a_number() { return __uint_as_float(0x7fc00000); }

template <class T> __device__ inline T sum_of_products(T a, T b, T c, T d) {
    return rounded_product(a, b) + rounded_product(c, d);
}

template <class T> __device__ inline T largest_part(complex<T> z) { return fmax(fabs(z.re), fabs(z.im)); }

// Exchanging the parts before and after turns sinh into sin, and likewise for the other odd functions.
template <class T> __device__ inline complex<T> exchanged(complex<T> z) { return complex<T>(z.im, z.re); }

// cos(angle) + i sin(angle)
template <class T> __device__ inline complex<T> unit_at(T angle) {
    complex<T> unit;
    sincos(angle, &unit.im, &unit.re);
    return unit;
}
)";

inline constexpr const char* complex_order = R"(
// By the real parts, and then by the imaginary parts. A number with a NaN in either is in no order.
template <class T> __device__ inline bool operator<(complex<T> a, complex<T> b) {
    return a.re == b.re ? a.im < b.im : a.re < b.re && !isnan(a.im) && !isnan(b.im);
}
template <class T> __device__ inline bool operator<=(complex<T> a, complex<T> b) { return a < b || a == b; }
template <class T> __device__ inline bool operator>(complex<T> a, complex<T> b) { return b < a; }
template <class T> __device__ inline bool operator>=(complex<T> a, complex<T> b) { return b <= a; }
)";

inline constexpr const char* complex_division = R"(
// Smith's method: working with the ratio of the divisor's parts avoids their squares, which overflow early.
template <class T> __device__ inline complex<T> operator/(complex<T> a, complex<T> b) {
    if (b.re == 0 && b.im == 0) return complex<T>(a.re / T(0), a.im / T(0));
    if (fabs(b.re) >= fabs(b.im)) {
        const T ratio = b.im / b.re;
        const T scale = 1 / (b.re + rounded_product(b.im, ratio));
        return complex<T>(a.re + rounded_product(a.im, ratio), a.im - rounded_product(a.re, ratio)) * scale;
    }
    const T ratio = b.re / b.im;
    const T scale = 1 / (b.im + rounded_product(b.re, ratio));
    return complex<T>(rounded_product(a.re, ratio) + a.im, rounded_product(a.im, ratio) - a.re) * scale;
}

template <class T> __device__ inline complex<T> reciprocal(complex<T> z) {
    const bool is_wide = fabs(z.re) >= fabs(z.im);
    const T major = is_wide ? z.re : z.im, minor = is_wide ? z.im : z.re;
    const T ratio = minor / major;
    const T divisor = major + rounded_product(minor, ratio);
    return is_wide ? complex<T>(1 / divisor, -ratio / divisor) : complex<T>(ratio / divisor, -1 / divisor);
}
)";

inline constexpr const char* complex_sign = R"(
template <class T> __device__ inline complex<T> sign(complex<T> z) {
    if (isinf(z.re) != isinf(z.im)) {
        return isinf(z.re) ? complex<T>(copysign(T(1), z.re), 0) : complex<T>(0, copysign(T(1), z.im));
    }
    if (z.re == 0 && z.im == 0) return complex<T>(0);
    const T x = z.re / largest_part(z), y = z.im / largest_part(z);
    const T length = sqrt(sum_of_products(x, x, y, y));
    return complex<T>(x / length, y / length);
}
)";

inline constexpr const char* complex_sqrt = R"(
template <class T> __device__ inline complex<T> sqrt(complex<T> z) {
    if (isinf(z.im)) return complex<T>(fabs(z.im), z.im);
    if (z.re == 0 && z.im == 0) return complex<T>(0, z.im);

    // The larger part of the root is a sum of positive terms, and the smaller follows from their product.
    const T size = largest_part(z);
    const T scale = size > limits<T>::huge ? T(0.5) : size < limits<T>::tiny ? 1 / limits<T>::epsilon : T(1);
    const complex<T> scaled = z * (scale * scale);
    const T major = sqrt((fabs(scaled.re) + rounded(hypot(scaled.re, scaled.im))) / 2) / scale;
    const T minor = fabs(z.im) / (2 * major);
    return z.re < 0 ? complex<T>(minor, copysign(major, z.im)) : complex<T>(major, copysign(minor, z.im));
}
)";

inline constexpr const char* complex_exp = R"(
// unit * share * exp(x), for an x whose own exp may overflow. Two steps outgrow even a subnormal part of the unit.
template <class T> __device__ inline complex<T> times_large_exp(complex<T> unit, T share, T x) {
    constexpr T step = limits<T>::log_huge;
    const complex<T> grown = unit * (share * exp(step));
    return x > 2 * step ? grown * exp(step) * exp(x - 2 * step) : grown * exp(x - step);
}

template <class T> __device__ inline complex<T> exp(complex<T> z) {
    if (z.im == 0) return complex<T>(exp(z.re), z.im);
    if (isinf(z.re) && !isfinite(z.im)) return z.re < 0 ? complex<T>(0) : complex<T>(z.re, not_a_number());
    const complex<T> unit = unit_at(z.im);
    return z.re > limits<T>::log_huge ? times_large_exp(unit, T(1), z.re) : unit * exp(z.re);
}

template <class T> __device__ inline complex<T> exp2(complex<T> z) {
    // The whole powers of two are split off, so that rounding the rest times log(2) costs nothing.
    const T whole = isfinite(z.re) ? fmax(T(-4096), fmin(trunc(z.re), T(4096))) : T(0);
    const T rest = isfinite(z.re) ? z.re - trunc(z.re) : z.re;
    const complex<T> power = exp(complex<T>(rest, z.im) * T(log_of_2));
    return complex<T>(ldexp(power.re, int(whole)), ldexp(power.im, int(whole)));
}

template <class T> __device__ inline complex<T> expm1(complex<T> z) {
    const complex<T> unit = unit_at(z.im);
    const T half_sine = sin(z.im / 2);  // cos(y) - 1 is -2 sin(y / 2)^2, which does not cancel
    return complex<T>(sum_of_products(expm1(z.re), unit.re, -2 * half_sine, half_sine), exp(z.re) * unit.im);
}
)";

inline constexpr const char* complex_log = R"(
template <class T> __device__ inline T log_of_abs(complex<T> z) {
    const T size = largest_part(z);
    if (size > T(0.5) && size < T(1.25)) {
        // Near the unit circle all depends on |z|^2 - 1, so the squares' rounding errors are added back.
        const T xx = rounded_product(z.re, z.re), yy = rounded_product(z.im, z.im);
        const T lost = fma(z.re, z.re, -xx) + fma(z.im, z.im, -yy);
        return log1p((fmax(xx, yy) - 1) + fmin(xx, yy) + lost) / 2;
    }
    const int shift = size > limits<T>::huge ? -1 : size < limits<T>::tiny ? 64 : 0;
    const complex<T> scaled = z * ldexp(T(1), shift);
    return fma(T(-shift), T(log_of_2), log(hypot(scaled.re, scaled.im)));
}

template <class T> __device__ inline complex<T> log(complex<T> z) {
    return complex<T>(log_of_abs(z), atan2(z.im, z.re));
}

template <class T> __device__ inline complex<T> log2(complex<T> z) { return log(z) * T(1 / log_of_2); }
template <class T> __device__ inline complex<T> log10(complex<T> z) { return log(z) * T(1 / log_of_10); }

template <class T> __device__ inline complex<T> log1p(complex<T> z) {
    const complex<T> sum(1 + z.re, z.im);
    const bool is_small = largest_part(z) < T(0.5);  // then the sum has lost digits of z
    const T real = is_small ? log1p(sum_of_products(z.re, 2 + z.re, z.im, z.im)) / 2 : log_of_abs(sum);
    return complex<T>(real, atan2(sum.im, sum.re));
}
)";

inline constexpr const char* complex_power = R"(
// An infinite number as 1 in each infinite part, and any other with zero for NaN.
template <class T> __device__ inline complex<T> direction_of(complex<T> z) {
    const bool is_infinite = isinf(z.re) || isinf(z.im);
    const auto part = [=](T x) { return is_infinite || isnan(x) ? copysign(T(isinf(x)), x) : x; };
    return complex<T>(part(z.re), part(z.im));
}

// C's product, in which an infinite factor outweighs a NaN.
template <class T> __device__ inline complex<T> product_keeping_infinity(complex<T> a, complex<T> b) {
    const complex<T> plain = a * b;
    const bool has_infinity = isinf(largest_part(a)) || isinf(largest_part(b));
    if (!has_infinity || !isnan(plain.re) || !isnan(plain.im)) return plain;
    return direction_of(a) * direction_of(b) * T(infinity());
}

template <class T> __device__ inline complex<T> pow(complex<T> base, complex<T> exponent) {
    const complex<T> zero(0), one(1);
    if (exponent == zero) return one;
    if (base == zero) return exponent.re > 0 ? zero : complex<T>(not_a_number(), not_a_number());
    const bool is_small_integer = exponent.im == 0 && fabs(exponent.re) < 100 && exponent.re == trunc(exponent.re);
    if (!is_small_integer) return exp(product_keeping_infinity(exponent, log(base)));

    // Multiplying keeps what is exact so. The first powers leave out the factor 1, which makes NaN of an infinity.
    const int count = int(exponent.re);
    if (count == 1) return base;
    if (count == 2) return base * base;
    if (count == 3) return base * (base * base);
    complex<T> power = one;
    for (int bits = abs(count); bits != 0; bits >>= 1, base = base * base) {
        if (bits & 1) power = power * base;
    }
    return count < 0 ? one / power : power;
}
)";

inline constexpr const char* complex_sine = R"(
// (cosh(x) * unit.re, sinh(x) * unit.im)
template <class T> __device__ inline complex<T> stretched(complex<T> unit, T x) {
    if (fabs(x) > limits<T>::log_huge) {
        return times_large_exp(complex<T>(unit.re, x < 0 ? -unit.im : unit.im), T(0.5), fabs(x));
    }
    return complex<T>(cosh(x) * unit.re, sinh(x) * unit.im);
}

template <class T> __device__ inline complex<T> sinh(complex<T> z) {
    if (z.im == 0) return complex<T>(sinh(z.re), z.im);
    if (!isfinite(z.im) && (z.re == 0 || isinf(z.re))) return complex<T>(z.re, not_a_number());
    return exchanged(stretched(exchanged(unit_at(z.im)), z.re));
}

template <class T> __device__ inline complex<T> cosh(complex<T> z) {
    if (z.im == 0) return complex<T>(cosh(z.re), copysign(T(0), z.re) * z.im);
    if (!isfinite(z.im) && z.re == 0) return complex<T>(not_a_number(), 0);
    if (!isfinite(z.im) && isinf(z.re)) return complex<T>(fabs(z.re), not_a_number());
    return stretched(unit_at(z.im), z.re);
}

template <class T> __device__ inline complex<T> sin(complex<T> z) { return exchanged(sinh(exchanged(z))); }
template <class T> __device__ inline complex<T> cos(complex<T> z) { return cosh(complex<T>(-z.im, z.re)); }
)";

inline constexpr const char* complex_tangent = R"(
template <class T> __device__ inline complex<T> tanh(complex<T> z) {
    if (z.im == 0) return complex<T>(tanh(z.re), z.im);
    if (!isfinite(z.im) && z.re == 0) return complex<T>(z.re, not_a_number());
    if (!isfinite(z.im) && isinf(z.re)) return complex<T>(copysign(T(1), z.re), copysign(T(0), z.im));
    const complex<T> unit = unit_at(z.im);
    if (fabs(z.re) > limits<T>::log_huge / 4 && isfinite(z.im)) {  // the real part has reached 1 by then
        const T decay = exp(-fabs(z.re));
        return complex<T>(copysign(T(1), z.re), 4 * unit.im * unit.re * decay * decay);
    }
    const T sinh_x = sinh(z.re);
    const T divisor = sum_of_products(sinh_x, sinh_x, unit.re, unit.re);
    return complex<T>(sinh_x * cosh(z.re) / divisor, unit.im * unit.re / divisor);
}

template <class T> __device__ inline complex<T> tan(complex<T> z) { return exchanged(tanh(exchanged(z))); }
)";

inline constexpr const char* complex_arcsine = R"(
// Both inverses follow from the roots of 1 - z and 1 + z with no cancellation (Kahan, "Branch cuts for complex
// elementary functions", 1987). Their imaginary parts differ only in sign.
template <class T> struct arcs { T sine, cosine, imaginary; };

template <class T> __device__ inline arcs<T> arcs_of(complex<T> z) {
    if (largest_part(z) > 1 / limits<T>::epsilon) {  // beside which 1 is nothing
        return {atan2(z.re, fabs(z.im)), atan2(fabs(z.im), z.re), copysign(log_of_abs(z) + T(log_of_2), z.im)};
    }
    if (z.re == 0) return {z.re, T(half_pi), asinh(z.im)};
    const complex<T> below = sqrt(complex<T>(1 - z.re, -z.im)), above = sqrt(complex<T>(1 + z.re, z.im));
    return {atan2(z.re, sum_of_products(below.re, above.re, -below.im, above.im)), 2 * atan2(below.re, above.re),
            copysign(asinh(sum_of_products(below.re, above.im, -below.im, above.re)), z.im)};
}

template <class T> __device__ inline complex<T> asin(complex<T> z) {
    const arcs<T> arc = arcs_of(z);
    return complex<T>(arc.sine, arc.imaginary);
}

template <class T> __device__ inline complex<T> acos(complex<T> z) {
    const arcs<T> arc = arcs_of(z);
    return complex<T>(arc.cosine, -arc.imaginary);
}

template <class T> __device__ inline complex<T> acosh(complex<T> z) {
    const arcs<T> arc = arcs_of(z);
    return complex<T>(fabs(arc.imaginary), copysign(arc.cosine, z.im));
}

template <class T> __device__ inline complex<T> asinh(complex<T> z) { return exchanged(asin(exchanged(z))); }
)";

inline constexpr const char* complex_arctangent = R"(
template <class T> __device__ inline complex<T> atanh(complex<T> z) {
    const T x = fabs(z.re), y = z.im;
    if (largest_part(z) > 1 / limits<T>::epsilon) {  // where it is 1 / z, a quarter turn away
        const T half_length = hypot(x / 2, y / 2);
        const T real = isinf(half_length) ? T(0) : x / half_length / 4 / half_length;
        const bool has_angle = !isnan(y) && (!isnan(x) || isinf(y));
        return complex<T>(copysign(real, z.re), has_angle ? copysign(T(half_pi), y) : T(not_a_number()));
    }
    const bool is_at_pole = x == 1 && fabs(y) < limits<T>::epsilon;  // where y * y may underflow
    const T real = x == 0       ? x
                   : is_at_pole ? (T(log_of_2) - log(fabs(y))) / 2
                                : log1p(4 * x / sum_of_products(1 - x, 1 - x, y, y)) / 4;
    return complex<T>(copysign(real, z.re), atan2(2 * y, sum_of_products(1 - x, 1 + x, -y, y)) / 2);
}

template <class T> __device__ inline complex<T> atan(complex<T> z) { return exchanged(atanh(exchanged(z))); }
)";

}  // namespace kiln::detail::device_source
