#pragma once

#include "support/support.hpp"

#include <kiln/interop/npy.hpp>

#include <algorithm>
#include <complex>

// What make_answers.py saved, and comparisons with it.

namespace test {

using complex_float = std::complex<float>;
using complex_double = std::complex<double>;

/// Any array, on the host.
struct numbers {
    template <kiln::detail::array_like A>
    numbers(const A& array) : extents{array.shape()} {
        for (const auto value : array.to_host()) {
            if constexpr (kiln::detail::complex_type<typename A::value_type>) {
                values.emplace_back(value);
            } else {
                values.emplace_back(static_cast<double>(value));
            }
        }
    }

    kiln::shape extents;
    std::vector<complex_double> values;
};

template <class T = complex_double>
kiln::gpu_array<T> answer(const std::string& name) {
    const auto saved = kiln::load_npy<complex_double>((program_folder() / "numpy/math" / (name + ".npy")).string());
    std::vector<T> values;
    for (const complex_double value : saved.to_host()) {
        if constexpr (kiln::detail::complex_type<T>) {
            values.emplace_back(value);
        } else {
            values.push_back(static_cast<T>(value.real()));
        }
    }
    return kiln::to_gpu(values, saved.shape());
}

/// What the names of the answers for this type begin with.
template <class T>
const std::string kind = kiln::detail::complex_type<T> ? "complex_" : "real_";

/// For a well-conditioned problem of at most about a hundred terms.
template <class T>
constexpr double rounding = kiln::detail::real_type(kiln::detail::dtype_of<T>).size == 8 ? 1e-13 : 5e-5;

/// The largest difference, relative to the largest expected magnitude. Infinite for another shape, or a NaN.
inline double distance(const numbers& actual, const numbers& expected) {
    if (actual.extents != expected.extents) return INFINITY;
    double worst = 0;
    double scale = 0;
    for (std::size_t i = 0; i < actual.values.size(); ++i) {
        const double difference = std::abs(actual.values[i] - expected.values[i]);
        if (std::isnan(difference)) return INFINITY;
        worst = std::max(worst, difference);
        scale = std::max(scale, std::abs(expected.values[i]));
    }
    return worst == 0 ? 0 : worst / scale;
}

inline void check_answer(const numbers& actual, const std::string& name, double tolerance = 0) {
    CAPTURE(name, actual.extents);
    CHECK(distance(actual, answer(name)) <= tolerance);
}

/// Whether an array has elements of this type.
template <class T, class Array>
constexpr bool holds = std::is_same_v<Array, kiln::gpu_array<T>>;

}  // namespace test
