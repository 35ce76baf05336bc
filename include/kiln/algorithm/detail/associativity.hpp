#pragma once

#include <kiln/array/operation_table.hpp>
#include <kiln/codegen/program.hpp>
#include <kiln/core/detail/arithmetic.hpp>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>

// Trying a traced operator on a few numbers, on the host. It can only find a counterexample: an operator that it
// cannot compute passes.

namespace kiln::detail {

/// Computes a traced operator in double. NaN stands for any value that might be another on the device.
class operator_model {
public:
    explicit operator_model(const program& code) noexcept : code_{code} {}

    [[nodiscard, KILN_COLD]] double operator()(double left, double right) const noexcept {
        double values[max_steps];
        for (std::size_t n = 0; n < code_.steps.size(); ++n) {
            const step& at = code_.steps[n];
            values[n] = unknown;
            if (at.form() == node::form::operand) values[n] = at.inputs[0] == 0 ? left : right;
            if (at.form() == node::form::scalar) values[n] = scalar(*code_.scalars[at.inputs[0]]);
            if (at.form() == node::form::apply) {
                const auto input = [&](std::size_t i) {
                    const std::uint16_t from = code_.operands_of(at)[least_of(i, at.op->arity - 1)];
                    const bool has_wrapped = code_.steps[from].type.kind == kind::unsigned_integer && values[from] < 0;
                    return has_wrapped && !is_modular(at.op) ? unknown : values[from];
                };
                const double a = input(0), b = input(1), c = input(2);
                if (!is_nan(a) && !is_nan(b) && !is_nan(c)) values[n] = computed(at.op, a, b, c);
            }
            values[n] = held_by(at.type, values[n]);
        }
        return values[code_.results[0]];
    }

    /// The constant of the greatest magnitude, about which the operator may change its ways. Not one that only stands
    /// for infinity.
    [[nodiscard, KILN_COLD]] double largest_constant() const noexcept {
        double largest = 0;
        for (const number* each : code_.scalars) {
            const double value = scalar(*each), size = __builtin_fabs(value);
            if (size < 0x1p40 && (size > __builtin_fabs(largest) || value == __builtin_fabs(largest))) largest = value;
        }
        return largest;
    }

private:
    static constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

    /// A real number stands in for the imaginary unit, as arithmetic that is associative is so for any constant.
    [[nodiscard, KILN_COLD]] static double scalar(const number& value) noexcept {
        return value.real() +
               0.375 * std::bit_cast<double>(value.converted(dtype_of<std::complex<double>>).encoded().high);
    }

    /// Whether it may take a small negative number for the unsigned one that this wraps to.
    [[nodiscard]] static bool is_modular(const operation* op) noexcept {
        return op == &operations::add || op == &operations::subtract || op == &operations::multiply;
    }

    [[nodiscard, KILN_COLD]] static double held_by(dtype type, double value) noexcept {
        if (is_nan(value) || type.is_inexact()) return value;
        if (type.kind == kind::boolean) return value != 0 ? 1 : 0;
        if (!(value > -0x1p53 && value < 0x1p53)) return unknown;
        const number whole{static_cast<std::int64_t>(value)};
        return whole.fits(type) || magnitude(static_cast<std::int64_t>(value)) < 64 ? whole.real() : unknown;
    }

    [[nodiscard, KILN_COLD]] static double floored_remainder(double a, double b) noexcept {
        const double rest = __builtin_fmod(a, b);
        return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }

    [[nodiscard, KILN_COLD]] static double computed(const operation* op, double a, double b, double c) noexcept {
        namespace ops = operations;
        if (op == &cast_operation || op == &ops::positive) return a;
        if (op == &ops::negative) return -a;
        if (op == &ops::abs || op == &ops::fabs) return most_of(a, -a);
        if (op == &ops::add) return a + b;
        if (op == &ops::subtract) return a - b;
        if (op == &ops::multiply || op == &ops::square) return a * b;
        if (op == &ops::fma) return a * b + c;
        if (op == &ops::divide && b != 0) return a / b;
        if (op == &ops::reciprocal && a != 0) return 1 / a;
        if (op == &ops::floor_divide && b != 0) return __builtin_round((a - floored_remainder(a, b)) / b);
        if (op == &ops::remainder && b != 0) return floored_remainder(a, b);
        if (op == &ops::fmod && b != 0) return __builtin_fmod(a, b);
        if (op == &ops::floor) return __builtin_floor(a);
        if (op == &ops::ceil) return __builtin_ceil(a);
        if (op == &ops::trunc) return __builtin_trunc(a);
        if (op == &ops::round) return __builtin_nearbyint(a);
        if (op == &ops::bitwise_left_shift && b >= 0) return a * __builtin_exp2(b);
        if (op == &ops::bitwise_right_shift && b >= 0) return __builtin_floor(a / __builtin_exp2(b));
        if (op == &ops::pow && b >= 0) return __builtin_pow(a, b);
        if (op == &ops::sqrt) return __builtin_sqrt(a);
        if (op == &ops::exp) return __builtin_exp(a);
        if (op == &ops::log && a > 0) return __builtin_log(a);
        if (op == &ops::log1p && a > -1) return __builtin_log1p(a);
        if (op == &ops::logaddexp) return most_of(a, b) + __builtin_log1p(__builtin_exp(-__builtin_fabs(a - b)));
        if (op == &ops::atan2) return __builtin_atan2(a, b);
        if (op == &ops::hypot) return __builtin_hypot(a, b);
        if (op == &ops::sin) return __builtin_sin(a);
        if (op == &ops::cos) return __builtin_cos(a);
        if (op == &ops::tanh) return __builtin_tanh(a);
        if (op == &ops::maximum || op == &ops::fmax) return most_of(a, b);
        if (op == &ops::minimum || op == &ops::fmin) return least_of(a, b);
        if (op == &ops::clip) return clamped(a, b, c);
        if (op == &ops::where) return a != 0 ? b : c;
        return op->rule == typing::same ? of_bits(op, a, b) : of_truths(op, a, b);
    }

    [[nodiscard, KILN_COLD]] static double of_bits(const operation* op, double a, double b) noexcept {
        namespace ops = operations;
        const auto whole = [](double value) { return static_cast<std::int64_t>(value); };
        if (op == &ops::bitwise_and) return static_cast<double>(whole(a) & whole(b));
        if (op == &ops::bitwise_or) return static_cast<double>(whole(a) | whole(b));
        return op == &ops::bitwise_xor ? static_cast<double>(whole(a) ^ whole(b)) : unknown;
    }

    [[nodiscard, KILN_COLD]] static double of_truths(const operation* op, double a, double b) noexcept {
        namespace ops = operations;
        const struct {
            const operation* op;
            bool holds;
        } truths[] = {{&ops::less, a < b},
                      {&ops::less_equal, a <= b},
                      {&ops::greater, a > b},
                      {&ops::greater_equal, a >= b},
                      {&ops::equal, a == b},
                      {&ops::not_equal, a != b},
                      {&ops::logical_xor, a != b},
                      {&ops::logical_not, a == 0},
                      {&ops::logical_and, a != 0 && b != 0},
                      {&ops::logical_or, a != 0 || b != 0},
                      {&ops::isnan, false}};
        for (const auto& each : truths) {
            if (each.op == op) return each.holds ? 1 : 0;
        }
        return unknown;
    }

    const program& code_;
};

/// Numbers on which an operator may be associative, though it is not on all.
struct operator_domain {
    static constexpr double unbounded = std::numeric_limits<double>::infinity();

    double low = -unbounded;
    double high = unbounded;
    const char* refusal = nullptr;  ///< for an element that lies outside
};

/// Whether `op` of type `type` is associative on samples of `domain`: small ones, and those beyond its constants.
[[nodiscard, KILN_COLD]] inline bool is_associative_on(const operator_model& op, dtype type, operator_domain domain) {
    const bool is_real = type.is_inexact();
    if (!is_real && type.kind != kind::signed_integer) domain.low = 0;
    if (domain.low >= domain.high) return false;
    const bool is_bounded = is_finite(domain.high - domain.low);
    const double low = most_of(domain.low, -2.0), high = is_finite(domain.high) ? domain.high : 2;
    const double largest = __builtin_fabs(op.largest_constant());
    const double beyond = __builtin_floor(largest) * (type.size == 1 ? 1 : 2) + 3;  // a byte has little room
    const double samples[] = {low, high, is_real ? low + 0.75 * (high - low) : most_of(high - 1, low),
                              most_of(domain.low, -beyond), least_of(domain.high, beyond)};
    const span<const double> tried{samples, largest < 2 || is_bounded ? 3U : 5U};
    for (const double a : tried) {
        for (const double b : tried) {
            const double pair = op(a, b);
            // Totals are operands too, so they must stay where the operator was tried.
            if (is_bounded && (pair < -1e-5 || pair > high + 1e-5)) return false;
            for (const double c : tried) {
                const double first = op(pair, c), gap = __builtin_fabs(first - op(a, op(b, c)));
                double scale = 1;
                for (const double each : {a, b, c, first}) scale = most_of(scale, __builtin_fabs(each));
                if (is_finite(gap) && gap > (is_real ? 1e-5 * scale : 0)) return false;
            }
        }
    }
    return true;
}

/// The widest domain on whose samples `op` is associative. Throws `argument_error` if there is none.
[[nodiscard, KILN_COLD]] KILN_BOUNDARY operator_domain domain_of(const node& op) {
    program code;
    code.takes_operands = true;
    if (op.type().kind == kind::record || !code.add(op)) return {};
    const operator_model model{code};
    const double limit = model.largest_constant();
    const operator_domain upward{
        .low = 0, .refusal = "this operator is not associative on negative numbers, and the input has one"};
    const operator_domain downward{
        .high = 0, .refusal = "this operator is not associative on positive numbers, and the input has one"};
    // A sum that saturates is meant for the side of its limit, and one that wraps for the numbers below its modulus.
    const operator_domain domains[] = {
        {},
        limit < 0 ? downward : upward,
        {0, most_of(limit, 1.0),
         "this operator is not associative beyond the range from 0 to its largest constant or 1, and the input has {}"},
        limit < 0 ? upward : downward,
        {0, 1, "this operator is associative only from 0 to 1, and the input has {}"}};
    for (const operator_domain& domain : domains) {
        if (is_associative_on(model, op.type(), domain)) return domain;
    }
    fail<argument_error>(
        "this operator is not associative: op(op(a, b), c) must equal op(a, op(b, c)), since elements are "
        "combined in parallel. For a recurrence, scan its steps as structs with a device_function");
}

}  // namespace kiln::detail
