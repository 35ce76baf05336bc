"""kiln's element types as NumPy holds them, and the edge values of each."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

INTEGERS = ["bool", "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64"]
FLOATS = ["half", "bfloat16", "float", "double"]
COMPLEX = ["complex<float>", "complex<double>"]
TYPES = INTEGERS + FLOATS + COMPLEX

# NumPy has no bfloat16, so its values are held in float32.
DTYPES = {name: np.dtype(code) for name, code in zip(TYPES, "?BHIQbhiqeffdFD", strict=True)}
NAMES = {dtype: name for name, dtype in DTYPES.items()}

BFLOAT16_MAX = float.fromhex("0x1.fep127")

# How many of a type's edge values, from the first, an operation of three operands is tried on.
CORE_VALUES = 11


def spacing(values: Array, name: str) -> Array:
    """The unit in the last place of each value, in the floating type `name` or the parts of a complex one."""
    info = np.finfo(DTYPES[name])
    fraction_bits = 7 if name == "bfloat16" else info.nmant
    _, exponent = np.frexp(np.maximum(abs(values.astype(np.longdouble)), info.smallest_normal))
    return np.asarray(np.ldexp(np.longdouble(1), exponent - 1 - fraction_bits))


def converted(values: Array, name: str) -> Array:
    """`values.astype`, for any of kiln's types."""
    if name == "bfloat16":
        unit = spacing(values, name)
        values = np.rint(values / unit) * unit
    return values.astype(DTYPES[name])


def encoded(values: Array, name: str) -> bytes:
    """The bytes that device memory holds."""
    return ((values.view(np.uint32) >> 16).astype(np.uint16) if name == "bfloat16" else values).tobytes()


def from_parts(real: Any, imaginary: Any) -> Array:
    """Complex numbers with exactly these parts, which `real + 1j * imaginary` does not give for infinities."""
    joined = np.empty(np.broadcast(real, imaginary).shape, np.result_type(real, imaginary, 1j))
    joined.real, joined.imag = real, imaginary
    return joined


def edge_values(name: str, arity: int) -> Array:
    """The values to try for one of `arity` operands: the more operands, the fewer."""
    if name == "bool":
        return np.array([False, True])
    if name in COMPLEX:
        return _complex_edges(name, arity)
    values = _integer_edges(name) if name in INTEGERS else _floating_edges(name)
    if arity == 1 and name in FLOATS:
        return np.concatenate([values, converted(_spiral().real, name)])
    return values[:CORE_VALUES] if arity == 3 else values


def _spiral() -> Array:
    """Ordinary complex numbers at all angles, from 1e-4 to 500 in magnitude, and densest around the unit circle."""
    steps = np.linspace(-2.1, 1.84, 500)
    golden_angle = np.pi * (3 - np.sqrt(5))
    return np.asarray(np.exp(steps**3 + 1j * golden_angle * np.arange(steps.size)))


def _integer_edges(name: str) -> Array:
    info = np.iinfo(DTYPES[name])
    values = [0, 1, -1, 2, info.min, info.max, 7, -7, 100, 3, -2, info.min + 1, info.max - 1, info.bits - 1, info.bits]
    values += [info.max // 2 + 1, 2049, 2**24 + 1, 2**53 + 1]  # the sign bit, and the first that each float rounds
    return np.array([value for value in dict.fromkeys(values) if info.min <= value <= info.max], DTYPES[name])


def _floating_edges(name: str) -> Array:
    highest = BFLOAT16_MAX if name == "bfloat16" else float(np.finfo(DTYPES[name]).max)
    normal = float(np.finfo(DTYPES[name]).smallest_normal)
    subnormal, epsilon = map(float, spacing(np.array([0, 1]), name))
    values = [0, -0.0, 1, -2.5, 0.1, 10, np.nan, np.inf, -np.inf, highest, subnormal]
    values += [-1, 0.5, -0.375, 1.5, 2, 3, 0.6, 0.8, -30.5, 200.75, 1 + epsilon, 1 - epsilon / 2, epsilon / 8]
    values += [-highest, -3 * subnormal, normal, np.log(highest) + 0.25, 2 * np.log(highest), 1 / epsilon]
    return converted(np.array(values), name)


def _complex_edges(name: str, arity: int) -> Array:
    parts = _floating_edges("float" if name == "complex<float>" else "double")
    if arity == 1:
        return np.concatenate([from_parts(parts[:, np.newaxis], parts).ravel(), converted(_spiral(), name)])
    highest, subnormal = np.finfo(parts.dtype).max, np.finfo(parts.dtype).smallest_subnormal
    values = [(0, 0), (-0.0, -0.0), (1, 0), (1, -2.5), (1, 0.1), (-2.5, 1), (np.nan, 1), (1, np.nan), (np.inf, 1)]
    if arity == 2:
        values += [(0, -0.0), (-0.0, 1), (0, -1), (-1, 0), (-1, -0.0), (2, 0), (3, 0), (-2, 0), (7, 0), (0.5, 0)]
        values += [(100, 0), (0.6, 0.8), (10, -30.5), (-np.inf, 0), (0, np.inf), (np.inf, -np.inf), (np.inf, np.nan)]
        values += [(np.nan, np.nan), (highest, highest), (highest / 8, -highest / 4), (subnormal, 0), (3e-30, 4e-30)]
    return from_parts(*np.array(values, parts.dtype).T)
