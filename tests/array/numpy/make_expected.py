"""Records what NumPy 2 makes of every element-wise operation and cast, for conformance_test.cpp to replay.

    make_expected.py path/to/operation_table.hpp output-folder

A recording is its number of cases, and then for each case, in words that end in one white space:

    <elements> <operands> <results>
    array <type> <bytes> | scalar <type> <bytes>                                  for each operand
    <operation> refused | <operation> throws | <operation> <type> <bytes> <allowances>   for each result

An allowance is for one part of one element: a double that bounds the absolute error, and a 64-bit flag that lets a
zero or an infinity have either sign. A case of no elements records types alone.
"""

import itertools
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from elements import COMPLEX, DTYPES, FLOATS, INTEGERS, NAMES, TYPES, Array, converted, edge_values, encoded
from references import REFERENCES, Expected, Reference, next_bfloat16

Scalar = bool | int | float | complex
Signature = Sequence[str | Scalar]  # for each operand, the type of an array or a host scalar

# One pair for each way in which two types meet in a third, or in one of them that changes the other's values.
MIXED: list[Signature] = [
    ("bool", "int8"),
    ("int8", "uint8"),
    ("uint16", "int32"),
    ("uint32", "int16"),
    ("uint64", "int64"),
    ("int8", "uint64"),
    ("uint8", "half"),
    ("int16", "bfloat16"),
    ("int32", "float"),
    ("half", "bfloat16"),
    ("double", "float"),
    ("int64", "complex<float>"),
    ("complex<float>", "double"),
    ("int64", "bfloat16"),
    ("half", "complex<float>"),
    ("float", "int8", "uint8"),
    ("complex<float>", "int32", "float"),
]

INTEGER_SCALARS: list[Scalar] = [0, 3, -1, 300, -(2**63)]
FLOATING_SCALARS: list[Scalar] = [0.1, -0.0, 2.0, 1e300, np.nan]
SCALARS: list[Scalar] = [True, *INTEGER_SCALARS, *FLOATING_SCALARS, 0.1 - 2.5j]

# Scalars of one kind share their kernels, so more values cost little.
WITH_SCALARS: list[Signature] = [
    ("bool", True),
    *((array, scalar) for array in ("bool", "uint8", "int64", "half") for scalar in INTEGER_SCALARS),
    *((array, scalar) for array in ("int32", "bfloat16", "float") for scalar in FLOATING_SCALARS),
    *((scalar, array) for array in ("int8", "uint64", "float") for scalar in INTEGER_SCALARS),
    *((scalar, "half") for scalar in FLOATING_SCALARS),
    ("float", 0.1 - 2.5j),
    ("complex<double>", 3),
    *((array, low, high) for array in ("uint8", "int16") for low, high in [(-5, 300), (3, 7), (2**40, 2**41)]),
    ("float", -0.375, 1),
]

# For casts: where the 16-bit floats round either way, and where the integer types end.
NEAR_TIES = [257, 257.0000001, 2049, 2049.0000001, 65519.9, 65520, 2.0**-25, 1.0000001 * 2.0**-25]
NEAR_LIMITS = [value for bits in (7, 8, 15, 16, 31, 32, 63) for value in (2.0**bits - 0.5, 2.0**bits, -(2.0**bits))]


@dataclass(frozen=True)
class Operand:
    type_name: str
    values: Any  # an array, or a Python scalar, which NumPy takes as weak

    @property
    def is_scalar(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    def record(self, size: int) -> bytes:
        if self.is_scalar:
            return f"scalar {self.type_name} ".encode() + np.array(self.values).tobytes()
        return f"array {self.type_name} ".encode() + encoded(self.values[:size], self.type_name)


def operands_of(signature: Signature, with_values: bool) -> list[Operand]:
    """Every combination of the arrays' edge values, or else a single one."""
    arrays = [each for each in signature if isinstance(each, str)]
    axes = [edge_values(name, len(signature)) if with_values else np.ones(1, DTYPES[name]) for name in arrays]
    grids = iter(np.meshgrid(*axes, indexing="ij"))
    return [
        Operand(each, next(grids).ravel()) if isinstance(each, str) else Operand(NAMES[np.array(each).dtype], each)
        for each in signature
    ]


def result_type(name: str, operands: Sequence[Operand]) -> str:
    """What NumPy gives. A bfloat16 promotes as a half does, except that the two meet in float."""
    typed = [each.type_name for each in operands[1 if name == "where" else 0 :]]
    stand_in = np.float32 if "half" in typed else np.float16
    values = [each.values.astype(stand_in) if each.type_name == "bfloat16" else each.values for each in operands]
    result = NAMES[REFERENCES[name].function(*values).dtype]
    return "bfloat16" if result == "half" and "bfloat16" in typed else result


def values_of(operands: Sequence[Operand]) -> list[Any]:
    """The operands for NumPy, with a floating scalar rounded as it is beside a bfloat16."""
    if all(each.type_name != "bfloat16" for each in operands):
        return [each.values for each in operands]
    return [
        float(converted(np.array(each.values), "bfloat16")) if isinstance(each.values, float) else each.values
        for each in operands
    ]


def error_bound(reference: Reference, type_name: str, is_complex: bool) -> int:
    if is_complex:
        return reference.complex_ulps
    if type_name in ("half", "bfloat16"):
        return min(reference.ulps[0], 1)  # an error in float can at most tip the rounding
    return 0 if type_name in INTEGERS else reference.ulps[type_name == "double"]


def expected_of(name: str, operands: Sequence[Operand], type_name: str) -> Expected:
    reference = REFERENCES[name]
    values = values_of(operands)
    is_complex = any(each.type_name in COMPLEX for each in operands)
    ulps = error_bound(reference, type_name, is_complex)
    if ulps > 0 and not (is_complex and reference.is_formula):
        # The bounds are from the correctly rounded result, which NumPy gives by working in more precision.
        computing = np.result_type(*values) if is_complex else DTYPES[type_name]
        values = [np.array(x, computing).astype(np.clongdouble if is_complex else np.longdouble) for x in values]
    if name == "nextafter" and type_name == "bfloat16":
        results = next_bfloat16(*(np.asarray(x, np.float32) for x in values))
    else:
        results = reference.function(*values)
    expected = Expected(converted(results, type_name), type_name, ulps)
    if reference.exceptions is not None:
        reference.exceptions(expected, *np.broadcast_arrays(*values))
    return expected


def result_record(name: str, expected: Expected) -> bytes:
    allowances = np.empty(expected.error.shape, [("error", np.float64), ("any_sign", np.uint64)])
    allowances["error"], allowances["any_sign"] = expected.error, expected.any_sign
    return (
        f"{name} {expected.type_name} ".encode() + encoded(expected.values, expected.type_name) + allowances.tobytes()
    )


def outcome_record(name: str, operands: Sequence[Operand], with_values: bool) -> bytes:
    try:
        type_name = result_type(name, operands)
    except TypeError:
        return f"{name} refused ".encode()
    except (OverflowError, ValueError):
        return f"{name} throws ".encode()
    return (
        result_record(name, expected_of(name, operands, type_name)) if with_values else f"{name} {type_name} ".encode()
    )


def case_record(size: int, operands: Sequence[Operand], results: Sequence[bytes]) -> bytes:
    header = f"\n{size} {len(operands)} {len(results)} ".encode()
    return b"".join([header, *(each.record(size) for each in operands), *results])


def ldexp_takes(exponent: Operand, x: Operand) -> bool:
    """The function refuses the rest before it reaches the table: NumPy's refusals, and an integer scalar to scale."""
    return bool(np.can_cast(DTYPES[exponent.type_name], np.int64)) and not isinstance(x.values, int)


def operation_cases(signatures: Iterable[Signature], with_values: bool = True) -> Iterator[bytes]:
    for signature in signatures:
        operands = operands_of(signature, with_values)
        names = [name for name, reference in REFERENCES.items() if reference.arity == len(operands)]
        names = [name for name in names if name != "scale" or ldexp_takes(*operands)]
        size = max(np.size(each.values) for each in operands) if with_values else 0
        yield case_record(size, operands, [outcome_record(name, operands, with_values) for name in names])


def cast_result(values: Array, type_name: str) -> bytes:
    expected = Expected(converted(values, type_name), type_name, 0)
    if values.dtype.kind == "f" and DTYPES[type_name].kind in "iu":
        # A floating value outside an integer type converts as the processor likes.
        whole, info = np.trunc(values.astype(np.longdouble)), np.iinfo(DTYPES[type_name])
        expected.allow_anything(~((whole >= info.min) & (whole <= info.max)))
    return result_record("astype", expected)


def cast_cases() -> Iterator[bytes]:
    for source in TYPES:
        values = edge_values(source, 1)
        if source in FLOATS:
            values = np.concatenate([values, converted(np.array(NEAR_TIES + NEAR_LIMITS), source)])
        targets = ["bool", *COMPLEX] if source in COMPLEX else TYPES  # astype refuses to drop an imaginary part
        yield case_record(values.size, [Operand(source, values)], [cast_result(values, each) for each in targets])


def alike(types: Sequence[str]) -> list[Signature]:
    return [(name,) * arity for name in types for arity in (1, 2, 3)]


def all_signatures() -> Iterator[Signature]:
    for arity in (1, 2, 3):
        yield from itertools.product(TYPES, repeat=arity)
    for array, scalar in itertools.product(TYPES, SCALARS):
        yield from [(array, scalar), (scalar, array), (array, scalar, scalar), (array, array, scalar)]


def check_complete(table: Path) -> None:
    entries = set(re.findall(r"^KILN_\w+\((\w+)", table.read_text(), re.MULTILINE))
    if unmatched := entries ^ REFERENCES.keys():
        sys.exit(f"{table.name} and references.py must have the same entries, and differ in {sorted(unmatched)}")


def main(table: Path, folder: Path) -> None:
    if np.lib.NumpyVersion(np.__version__) < "2.4.0":
        sys.exit(f"this needs NumPy 2.4 or later, and found {np.__version__}")
    check_complete(table)
    warnings.simplefilter("ignore", RuntimeWarning)  # overflow and NaN are what is being recorded
    recordings = {
        "types": operation_cases(all_signatures(), with_values=False),
        "casts": cast_cases(),
        "integers": operation_cases(alike(INTEGERS)),
        "floats": operation_cases([*alike(FLOATS), *(("int32", name) for name in ("half", "double"))]),
        "complex": operation_cases(alike(COMPLEX)),
        "mixed": operation_cases(MIXED),
        "scalars": operation_cases(WITH_SCALARS),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, cases in recordings.items():
        records = list(cases)
        (folder / name).write_bytes(str(len(records)).encode() + b"".join(records))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
