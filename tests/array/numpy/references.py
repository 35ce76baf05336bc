"""For each entry of kiln's table of operations: what gives the right answer, and how close kiln must come."""

import math
import platform
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from elements import Array, from_parts, spacing

REAL_PART = 0


class Expected:
    """The results of one operation, with what is allowed for each part of each."""

    def __init__(self, values: Array, type_name: str, ulps: int) -> None:
        self.values = values
        self.type_name = type_name
        self.ulps = ulps
        self.is_complex = values.dtype.kind == "c"
        parts = np.stack([values.real, values.imag] if self.is_complex else [values], axis=1)
        self.error = np.zeros(parts.shape) if ulps == 0 else ulps * spacing(parts, type_name)
        self.any_sign = np.zeros(parts.shape, bool)

    def measure_against(self, size: Array, part: int | slice = slice(None)) -> None:
        """Counts the error in units in the last place of `size`, where those are larger than a part's own."""
        error = np.minimum(self.ulps * spacing(size, self.type_name), np.finfo(float).max)
        self.error[:, part] = np.maximum(self.error[:, part].T, error).T

    def allow_any_sign(self, where: Array) -> None:
        self.any_sign[where] = True

    def allow_anything(self, where: Array) -> None:
        self.error[where] = np.inf


@dataclass(frozen=True)
class Reference:
    function: Callable[..., Any]
    arity: int = 1
    ulps: tuple[int, int] = (0, 0)  # for float and double, as the CUDA C++ Programming Guide bounds them
    complex_ulps: int = 0  # for each part; CUDA has no such functions, so this is kiln's own bound
    is_formula: bool = False  # whether NumPy's complex answer is that of its steps, which more precision would change
    exceptions: Callable[..., None] | None = None  # takes the `Expected` and the operands


# The functions that NumPy lacks, and those where kiln's manual lists a difference.


def in_type(dtype: np.dtype[Any], *operands: Any) -> tuple[Array, ...]:
    """Arrays of one type and shape. Raises OverflowError for an integer scalar that does not fit."""
    return np.broadcast_arrays(*(np.array(x, dtype) for x in operands))


def on_reals(function: Callable[[float], float], at_pole: Callable[[float], float]) -> Callable[[Any], Array]:
    """A function of `math`, with the types of NumPy's real functions and with C's answers where Python raises."""

    def of_one(x: float) -> float:
        try:
            return function(x)
        except ValueError:
            return at_pole(x)
        except OverflowError:
            return math.copysign(math.inf, x)

    return lambda x: np.array([of_one(float(value.real)) for value in x]).astype(np.cbrt(x).dtype)


def rsqrt(x: Any) -> Any:
    return 1 / np.sqrt(x.astype(np.cbrt(x).dtype))


def fma(a: Any, b: Any, c: Any) -> Any:
    """`a * b + c` of real numbers, rounded once."""
    dtype = np.result_type(a, b, c)
    if dtype.kind == "c":
        raise TypeError
    dtype = np.dtype(np.int8) if dtype.kind == "b" else dtype
    a, b, c = in_type(dtype, a, b, c)
    if dtype.kind != "f":
        return a * b + c
    results = a.astype(np.longdouble) * b + c  # right for zeros, and for what is not finite as a double
    for i in np.flatnonzero(np.isfinite(results.astype(float)) & (a != 0) & (b != 0)):
        results[i] = float(Fraction(float(a[i])) * Fraction(float(b[i])) + Fraction(float(c[i])))
    return results.astype(dtype)


def joined(real: Any, imaginary: Any) -> Array:
    dtype = np.result_type(real, imaginary)
    if dtype.kind != "f":
        raise TypeError
    return from_parts(*in_type(dtype, real, imaginary))


def power(base: Any, exponent: Any) -> Any:
    if np.result_type(base, exponent).kind != "i" or np.ndim(exponent) == 0:
        return np.power(base, exponent)
    # NumPy refuses a negative exponent in an array of integers, and so does kiln, before this operation runs.
    is_negative = exponent < 0
    result = np.power(base, np.where(is_negative, exponent % 2, exponent).astype(exponent.dtype))
    return np.where(is_negative & (base != 1) & (base != -1), 0, result)


def reciprocal(x: Any) -> Any:
    # NumPy's reciprocal of an integer zero depends on the processor, and kiln's is zero like any such quotient.
    return np.reciprocal(x) if x.dtype.kind in "fc" else np.where(x == 0, 0, np.reciprocal(x))


def rounded(x: Any) -> Any:
    if x.dtype.kind == "b":
        raise TypeError  # NumPy makes halves of bools, and kiln refuses them
    return np.round(x)


def where(condition: Any, a: Any, b: Any) -> Any:
    # NumPy's where wraps a scalar that does not fit, and kiln's refuses it as every other operation does.
    return np.where(condition, *in_type(np.result_type(a, b), a, b))


def clip(*operands: Any) -> Any:
    dtype = np.result_type(*operands)
    if dtype.kind in "iu":  # NumPy lets a scalar bound exceed the type only on its own side
        info = np.iinfo(dtype)
        limits = [(info.min, info.max), (info.min, math.inf), (-math.inf, info.max)]
        operands = tuple(x if np.ndim(x) else min(max(x, a), b) for x, (a, b) in zip(operands, limits, strict=False))
    x, low, high = in_type(dtype, *operands)
    # The definition in NumPy's manual. Its own loop also drops a complex bound that has a NaN.
    return np.minimum(np.maximum(x, low), high).astype(np.clip(x, low, high).dtype)


def next_bfloat16(start: Array, goal: Array) -> Array:
    """NumPy's step in float32, lengthened to the next value whose low 16 bits are zero."""
    step = np.nextafter(start, goal)
    bits = step.view(np.uint32) + np.where(abs(step) > abs(start), 0xFFFF, 0).astype(np.uint32)
    return np.asarray((bits & 0xFFFF0000).view(np.float32))


# Where one exact answer cannot be asked for.


def tied_zeros(expected: Expected, *operands: Array) -> None:
    """Which of two zeros NumPy picks depends on the processor."""
    expected.allow_any_sign(np.sum([x == 0 for x in operands], axis=0) > 1)


def equal_halves(expected: Expected, start: Array, goal: Array) -> None:
    """From one zero to the other, NumPy's half stays put. Its other types, and C, take the goal."""
    expected.allow_any_sign((start == goal) & (expected.type_name == "half"))


def beside_nan(expected: Expected, z: Array) -> None:
    """C leaves open the sign of a zero or an infinity that is computed from a NaN."""
    expected.allow_any_sign(np.isnan(z))


def periodic_in(angle_of: Callable[[Array], Array]) -> Callable[[Expected, Array], None]:
    def exceptions(expected: Expected, z: Array) -> None:
        """C also leaves those signs open at an infinite angle."""
        expected.allow_any_sign(np.isnan(z) | (np.isinf(angle_of(z)) & expected.is_complex))

    return exceptions


def fused_products(expected: Expected, a: Array, b: Array | None = None) -> None:
    """Either side may fuse a complex product. That moves its last place, and shows if a term leaves the range."""
    if not expected.is_complex:
        return
    b = a if b is None else b
    a, b = (x.astype(expected.values.dtype).astype(np.clongdouble) for x in (a, b))
    info = np.finfo(expected.values.dtype)
    terms = abs(np.array([x * y for x in (a.real, a.imag) for y in (b.real, b.imag)]))
    expected.measure_against(abs(a * b))
    expected.allow_any_sign(((terms > 0) & (terms < info.smallest_subnormal)).any(axis=0))
    expected.allow_anything((np.isfinite(terms) & (terms > info.max)).any(axis=0))


def fused_quotient(expected: Expected, *_operands: Array) -> None:
    """NumPy's complex division is fused on some processors, which moves the last place of the larger part."""
    if expected.is_complex:
        expected.measure_against(abs(expected.values))


def complex_power(expected: Expected, base: Array, exponent: Array) -> None:
    """A complex power is exp(exponent * log(base)) or a chain of products, and the error grows with either."""
    if not expected.is_complex:
        return
    base, exponent = base.astype(np.clongdouble), exponent.astype(np.clongdouble)
    is_trivial = (base == 0) | (exponent == 0) | (exponent == 1)
    growth = np.where(is_trivial, 0, abs(exponent) * np.maximum(abs(np.log(base)), 1))
    expected.measure_against(abs(expected.values) * np.maximum(growth, 1))
    expected.allow_any_sign(~is_trivial & (expected.values == 0))
    if platform.machine() != "x86_64":  # elsewhere NumPy fuses the products, which shows once one overflows
        expected.allow_anything(np.isfinite(growth) & ~np.isfinite(expected.values))
    expected.allow_anything(np.isfinite(growth) & (growth * np.finfo(expected.values.dtype).eps >= 1))  # no digit left


def rounded_angle(expected: Expected, z: Array) -> None:
    """The angle of a complex exp2 is a rounded product, so its error grows with the imaginary part."""
    if not expected.is_complex:
        return
    info = np.finfo(expected.values.dtype)
    periodic_in(np.imag)(expected, z)
    expected.measure_against(np.exp2(z.real) * np.maximum(abs(z.imag), info.smallest_normal))
    expected.allow_anything(np.isfinite(z.imag) & (abs(z.imag) * info.eps >= 1))


def cancelling_expm1(expected: Expected, z: Array) -> None:
    """The real part of a complex expm1 is a difference of terms as large as the whole."""
    if expected.is_complex:
        expected.measure_against(abs(expected.values), REAL_PART)


def naive_log1p(expected: Expected, z: Array) -> None:
    """NumPy adds 1 before it takes a complex logarithm, so its real part is good only beside 1."""
    if expected.is_complex:
        expected.measure_against(np.ones(z.shape), REAL_PART)
        expected.allow_any_sign(np.isnan(z) | ((expected.values.real == 0) & (z != 0)))


def cancelling_logaddexp(expected: Expected, a: Array, b: Array) -> None:
    """The last step adds a logarithm to the larger operand, and may cancel it."""
    expected.measure_against(np.maximum(a, b))


def zeros_of_lgamma(expected: Expected, x: Array) -> None:
    """CUDA gives no bound among the negative zeros, and Python's own error is absolute where the result is below 1."""
    if expected.type_name == "double":
        expected.measure_against(x != np.trunc(x))
    expected.allow_anything((x > -23.0001) & (x < -2.2637) & (x != np.trunc(x)))


HYPERBOLIC = periodic_in(np.imag)
CIRCULAR = periodic_in(np.real)

REFERENCES = {
    "add": Reference(np.add, 2),
    "subtract": Reference(np.subtract, 2),
    "multiply": Reference(np.multiply, 2, complex_ulps=2, is_formula=True, exceptions=fused_products),
    "divide": Reference(np.divide, 2, complex_ulps=2, is_formula=True, exceptions=fused_quotient),
    "negative": Reference(np.negative),
    "positive": Reference(np.positive),
    "square": Reference(np.square, complex_ulps=2, is_formula=True, exceptions=fused_products),
    "reciprocal": Reference(reciprocal, complex_ulps=2, is_formula=True),
    "fma": Reference(fma, 3),
    "floor_divide": Reference(np.floor_divide, 2),
    "remainder": Reference(np.remainder, 2),
    "fmod": Reference(np.fmod, 2),
    "pow": Reference(power, 2, (4, 2), 8, is_formula=True, exceptions=complex_power),
    "abs": Reference(np.abs, complex_ulps=3),
    "fabs": Reference(np.fabs),
    "sign": Reference(np.sign, complex_ulps=3),
    "signbit": Reference(np.signbit),
    "copysign": Reference(np.copysign, 2),
    "conj": Reference(np.conj),
    "nextafter": Reference(np.nextafter, 2, exceptions=equal_halves),
    "real_part": Reference(np.real),
    "imaginary_part": Reference(np.imag),
    "from_parts": Reference(joined, 2),
    "integral_part": Reference(lambda x: np.modf(x)[1]),
    "fractional_part": Reference(lambda x: np.modf(x)[0]),
    "significand": Reference(lambda x: np.frexp(x)[0]),
    "binary_exponent": Reference(lambda x: np.frexp(x)[1]),
    "scale": Reference(lambda exponent, x: np.ldexp(x, np.asarray(exponent, np.int64)), 2),
    "maximum": Reference(np.maximum, 2, exceptions=tied_zeros),
    "minimum": Reference(np.minimum, 2, exceptions=tied_zeros),
    "fmax": Reference(np.fmax, 2, exceptions=tied_zeros),
    "fmin": Reference(np.fmin, 2, exceptions=tied_zeros),
    "clip": Reference(clip, 3, exceptions=tied_zeros),
    "where": Reference(where, 3),
    "equal": Reference(np.equal, 2),
    "not_equal": Reference(np.not_equal, 2),
    "less": Reference(np.less, 2),
    "less_equal": Reference(np.less_equal, 2),
    "greater": Reference(np.greater, 2),
    "greater_equal": Reference(np.greater_equal, 2),
    "isnan": Reference(np.isnan),
    "isinf": Reference(np.isinf),
    "isfinite": Reference(np.isfinite),
    "logical_and": Reference(np.logical_and, 2),
    "logical_or": Reference(np.logical_or, 2),
    "logical_xor": Reference(np.logical_xor, 2),
    "logical_not": Reference(np.logical_not),
    "bitwise_and": Reference(np.bitwise_and, 2),
    "bitwise_or": Reference(np.bitwise_or, 2),
    "bitwise_xor": Reference(np.bitwise_xor, 2),
    "bitwise_invert": Reference(np.invert),
    "bitwise_left_shift": Reference(np.left_shift, 2),
    "bitwise_right_shift": Reference(np.right_shift, 2),
    "floor": Reference(np.floor),
    "ceil": Reference(np.ceil),
    "trunc": Reference(np.trunc),
    "round": Reference(rounded),
    "sqrt": Reference(np.sqrt, 1, (0, 0), 3, exceptions=beside_nan),
    "exp": Reference(np.exp, 1, (2, 1), 8, exceptions=HYPERBOLIC),
    "exp2": Reference(np.exp2, 1, (2, 1), 8, exceptions=rounded_angle),
    "expm1": Reference(np.expm1, 1, (1, 1), 8, is_formula=True, exceptions=cancelling_expm1),
    "log": Reference(np.log, 1, (1, 1), 8),
    "log2": Reference(np.log2, 1, (1, 1), 8),
    "log10": Reference(np.log10, 1, (2, 1), 8),
    "log1p": Reference(np.log1p, 1, (1, 1), 8, exceptions=naive_log1p),
    "sin": Reference(np.sin, 1, (2, 2), 8, exceptions=CIRCULAR),
    "cos": Reference(np.cos, 1, (2, 2), 8, exceptions=CIRCULAR),
    "tan": Reference(np.tan, 1, (4, 2), 8, exceptions=CIRCULAR),
    "sinh": Reference(np.sinh, 1, (3, 2), 8, exceptions=HYPERBOLIC),
    "cosh": Reference(np.cosh, 1, (2, 1), 8, exceptions=HYPERBOLIC),
    "tanh": Reference(np.tanh, 1, (2, 1), 8, exceptions=HYPERBOLIC),
    "asin": Reference(np.arcsin, 1, (2, 2), 8, exceptions=beside_nan),
    "acos": Reference(np.arccos, 1, (2, 2), 8, exceptions=beside_nan),
    "atan": Reference(np.arctan, 1, (2, 2), 8, exceptions=beside_nan),
    "asinh": Reference(np.arcsinh, 1, (3, 3), 8, exceptions=beside_nan),
    "acosh": Reference(np.arccosh, 1, (4, 3), 8),
    "atanh": Reference(np.arctanh, 1, (3, 2), 8, exceptions=beside_nan),
    "cbrt": Reference(np.cbrt, 1, (1, 1)),
    "erf": Reference(on_reals(math.erf, math.erf), 1, (2, 2)),
    "erfc": Reference(on_reals(math.erfc, math.erfc), 1, (4, 5)),
    "lgamma": Reference(on_reals(math.lgamma, lambda _: math.inf), 1, (6, 4), exceptions=zeros_of_lgamma),
    "tgamma": Reference(on_reals(math.gamma, lambda x: math.copysign(math.inf, x) if x == 0 else math.nan), 1, (5, 10)),
    "atan2": Reference(np.arctan2, 2, (3, 2)),
    "hypot": Reference(np.hypot, 2, (3, 2)),
    "rsqrt": Reference(rsqrt, 1, (2, 1)),
    # The bounds of exp and log1p, and a unit for the subtraction and the addition.
    "logaddexp": Reference(np.logaddexp, 2, (4, 3), exceptions=cancelling_logaddexp),
}
