#pragma once

#include <kiln/array/eval.hpp>
#include <kiln/array/functions/reductions.hpp>
#include <kiln/core/detail/arithmetic.hpp>
#include <kiln/math/sparse.hpp>

#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

// Solving linear systems by conjugate gradients. An operator here is a `csr_matrix`, a dense matrix, or a function that
// takes a `gpu_view<const T>` and returns its product, as an array or an expression.

namespace kiln {

/// As in SciPy, it stops once the residual's norm is at most `max(rtol * norm(b), atol)`.
template <class T>
struct cg_options {
    double rtol = 1e-5;
    double atol = 0;
    std::optional<detail::any_integer> max_iterations = {};  ///< ten times the number of unknowns unless given
    std::optional<expression<T>> x0 = {};                    ///< the first guess, which is zero unless given
};

template <class T>
struct cg_result {
    gpu_array<T> x;
    bool converged;  ///< false if the iterations ran out first
    std::int64_t iterations;
    double residual;  ///< its norm, as the iteration updated it
};

namespace detail {

struct no_preconditioner {};

template <class Operator>
concept matrix_operator = requires(const Operator& a) { a.shape(); };

/// The type in which an operator and a right-hand side are solved.
template <class Operator, class B>
struct iterated : std::type_identity<inexact_for<value_of<B>>> {};

template <matrix_operator Operator, class B>
struct iterated<Operator, B> : std::type_identity<inexact_for<promoted<value_of<Operator>, value_of<B>>>> {};

template <class Operator, class B>
using iterated_in = typename iterated<Operator, B>::type;

/// The product, in memory.
template <class T, class Operator>
[[nodiscard]] gpu_view<const T> applied_to(const Operator& op, const gpu_view<const T>& x) {
    if constexpr (std::same_as<Operator, no_preconditioner>) {
        return x;
    } else if constexpr (matrix_operator<Operator>) {
        return applied_to([&](const gpu_view<const T>& given) { return kiln::matmul(op, given); }, x);
    } else {
        gpu_array<T> product = op(x);
        if (product.shape() != x.shape()) {
            fail<shape_error>("conjugate_gradient takes square operators, and this one makes shape {} of shape {}",
                              to_string(product.shape()), to_string(x.shape()));
        }
        return product;
    }
}

template <class T>
void check_iteration(const shape& b, const cg_options<T>& options) {
    refuse_in_capture("conjugate_gradient, which reads its residual,");
    if (b.size() != 1) fail<shape_error>("conjugate_gradient takes a 1-D right-hand side, not shape {}", to_string(b));
    if (options.x0 && options.x0->shape() != b) {
        fail<shape_error>("a first guess of shape {} does not go with a right-hand side of shape {}",
                          to_string(options.x0->shape()), to_string(b));
    }
    if (!(options.rtol >= 0 && options.atol >= 0) || options.max_iterations.value_or(0) < 0)
        fail<argument_error>("the tolerances and the iterations of conjugate_gradient cannot be negative or NaN");
}

/// A power of two near the largest magnitude in `b`, or else zero. Dividing by it keeps sums of squares in range.
template <class T>
[[nodiscard]] real_of<T> unit_of(const gpu_array<T>& b) {
    const real_of<T> largest = b.size() != 0 ? (kiln::max)(kiln::abs(b)).item() : 0;
    if (!std::isfinite(largest))
        fail<argument_error>("conjugate_gradient was given a right-hand side that is not finite");
    return largest != 0 ? std::ldexp(real_of<T>{1}, std::ilogb(largest)) : 0;
}

}  // namespace detail

/// Solves `a @ x = b` for a Hermitian positive definite operator. `preconditioner` is another such, which approximates
/// the inverse of `a`. It waits for the device once in each iteration, and throws `argument_error` on meeting a
/// direction in which either is not positive or not finite.
template <class Operator, detail::array_like B, class Preconditioner>
    requires(!std::same_as<Preconditioner, cg_options<detail::iterated_in<Operator, B>>>)
[[nodiscard]] auto conjugate_gradient(const Operator& a, const B& b, const Preconditioner& preconditioner,
                                      const cg_options<detail::iterated_in<Operator, B>>& options = {}) {
    using T = detail::iterated_in<Operator, B>;
    using real = detail::real_of<T>;
    detail::check_iteration(b.shape(), options);
    if constexpr (detail::matrix_operator<Operator>) {
        if (a.shape() != shape{b.size(), b.size()}) {
            detail::fail<shape_error>("conjugate_gradient cannot solve shape {} for shape {}", to_string(a.shape()),
                                      to_string(b.shape()));
        }
    }
    gpu_array<T> r = b;
    cg_result<T> result{zeros_like(r), true, 0, 0};
    const real unit = detail::unit_of(r);
    if (unit == 0) return result;

    gpu_array<T>& x = result.x;
    r /= unit;
    // Far below this, the sums of squares would underflow, which would look like a fault in an operator.
    constexpr double least_rtol = std::numeric_limits<real>::epsilon() * std::numeric_limits<real>::epsilon();
    const double goal =
        detail::most_of(detail::most_of(options.rtol, least_rtol) * kiln::norm(r).item(), options.atol / unit);
    if (options.x0) {
        x = *options.x0 / unit;
        r -= detail::applied_to<T>(a, x);
    }
    real residual = kiln::norm(r).item();
    if (!std::isfinite(residual))
        detail::fail<argument_error>("conjugate_gradient was given a first guess whose residual is not finite");

    const std::int64_t limit = options.max_iterations.value_or(10 * b.size());
    gpu_array<T> p = zeros_like(r);
    gpu_array<real> last_rho;
    for (; !(residual <= goal) && result.iterations < limit; ++result.iterations) {
        const gpu_view<const T> z = detail::applied_to<T>(preconditioner, r);
        gpu_array<real> rho = kiln::sum(kiln::real(kiln::conj(r) * z));
        p = result.iterations == 0 ? expression<T>{z} : z + rho / last_rho * p;
        const gpu_view<const T> q = detail::applied_to<T>(a, p);
        const gpu_array<real> curvature = kiln::sum(kiln::real(kiln::conj(p) * q));
        const auto step = rho / curvature;
        kiln::tie(x, r) = std::tuple{x + step * p, r - step * q};

        // One read tells the residual, or else which operator is at fault.
        residual = where(rho > 0, where(curvature > 0, kiln::norm(r), -1), -2).item();
        if (!(residual >= 0)) {
            const bool blames_preconditioner =
                residual == -2 && !std::same_as<Preconditioner, detail::no_preconditioner>;
            detail::fail<argument_error>(
                "conjugate_gradient found in iteration {} that the {} is not positive definite, "
                "or gives values that are not finite",
                result.iterations + 1, blames_preconditioner ? "preconditioner" : "matrix");
        }
        last_rho = std::move(rho);
    }
    x *= unit;
    result.converged = residual <= goal;
    result.residual = static_cast<double>(residual) * unit;
    return result;
}

/// With no preconditioner.
template <class Operator, detail::array_like B>
[[nodiscard]] auto conjugate_gradient(const Operator& a, const B& b,
                                      const cg_options<detail::iterated_in<Operator, B>>& options = {}) {
    return kiln::conjugate_gradient(a, b, detail::no_preconditioner{}, options);
}

/// The preconditioner that divides by the diagonal.
template <class T>
[[nodiscard]] auto jacobi_preconditioner(const csr_matrix<T>& a) {
    const gpu_array<T> inverse = kiln::reciprocal(a.diagonal());
    return [factors = inverse.view()](const auto& r) { return factors * r; };
}

}  // namespace kiln
