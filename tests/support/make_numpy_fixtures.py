"""Has NumPy print arrays and save files, and writes the results as C++ initialisers for the tests to include.

Run it with NumPy 2.3 or later, which changed where half and float turn to scientific notation.
"""

import io
import json
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy import inf, nan
from numpy.typing import ArrayLike, NDArray

TESTS = Path(__file__).resolve().parent.parent
INTEGERS = ["u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8"]
FLOATS = ["f2", "f4", "f8"]
COMPLEX = ["c8", "c16"]


def literal(data: bytes) -> str:
    """A std::string_view of these bytes."""
    plain = set(range(32, 127)) - set(b'"\\?')
    pieces = []
    for byte, after in pairwise(data + b" "):
        if byte in plain:
            pieces.append(chr(byte))
        else:
            pieces.append(f"\\{byte:03o}" if bytes([after]).isdigit() else f"\\{byte:o}")
    return '"' + "".join(pieces) + '"sv'


def printed(code: str, values: ArrayLike, shape: tuple[int, ...] | None = None) -> str:
    """A case for the values, which are repeated to fill `shape` if that is given."""
    pattern = np.array(values, dtype=code)
    array = pattern if shape is None else np.resize(pattern, shape)
    extents = ", ".join(map(str, array.shape))
    return f'{{"{code}", {{{extents}}}, {literal(pattern.tobytes())}, {json.dumps(str(array))}}}'


def printing_cases() -> Iterator[str]:
    for flags in (True, False, [True, True], [[True, False], [False, True]]):
        yield printed("b1", flags)
    for code in INTEGERS:
        limits = np.iinfo(code)
        yield printed(code, [limits.min, 7, limits.max])
        yield printed(code, limits.min or limits.max)

    for code in FLOATS:
        info = np.finfo(code)
        for scalar in (0.0, -0.0, 3, 0.1, 1e-4, 1.5e-5, 999, 1000, 1e6, 1e15, 1e16, 2**-6, nan, -inf, info.max):
            yield printed(code, scalar)
        for row in (
            [0, -0.0],
            [1, -22.5, 0.125],
            [0.1, 1 / 3, 2 / 3],
            [1, 1000],
            [1, 1001],
            [1e-4, 2e-4],
            [9e-5, 2e-4],
            [999, 998],
            [999999, 1e5],
            [1e6, 1e5],
            [99999999, 1e7],
            [1e8, 1e7],
            [0.1, 1e-5 / 3],
            [0.999999999, 0.001953125],
            [nan, inf],
            [1, nan, -inf],
            [-1.25, nan, inf],
            [1e-6, nan, -inf],
        ):
            yield printed(code, row)
        yield printed(code, np.array([info.smallest_subnormal, 1, info.min]))

    for code in COMPLEX:
        for number in (0j, 2j, complex(-0.0, 1), 1.5 - 0.1j, 1e20 + 1e-7j, complex(nan, nan), complex(1, -inf)):
            yield printed(code, number)
        yield printed(code, [1 + 2j, -0.5 - 10.25j, 0])
        yield printed(code, [1e-7 + 1j, 1 / 3 + 2.5j])
        yield printed(code, [complex(nan, 1), complex(1, nan), complex(-inf, inf)])

    for shape in ((0,), (2, 0, 3), (1, 1), (37,), (38,), (2, 37), (2, 2, 2, 2), (1,) * 15 + (30,), (1000,)):
        yield printed("i1", range(7), shape)
    yield printed("f8", [0.5, 10.125, 3], (2, 14))
    yield printed("c16", [1 / 3 + 1e9j / 7], (1,) * 15 + (3,))

    # Summaries. The last has more axes than one piece of its edges could.
    for shape in ((1001,), (40, 30), (6, 200), (200, 2), (7, 2, 80), (8,) + (1,) * 14 + (130,)):
        yield printed("i2", range(0, 170, 10), shape)
    yield printed("f8", [1, 2, 3, 1e30, nan, 4, 5, 6], (1008,))
    yield printed("f8", [1e9 / 7, -1 / 3], (2000,))


def saved(name: str, array: NDArray[Any], version: tuple[int, int] | None = None) -> str:
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return f'{{"{name}", {literal(file.getvalue())}}}'


def npy_files() -> Iterator[str]:
    counting = np.arange(6).reshape(2, 3)
    for code in ["b1", *INTEGERS, *FLOATS, *COMPLEX]:
        values = counting + (counting + 1) * 1j if code in COMPLEX else counting
        yield saved(code, values.astype(code))
        yield saved(f"{code} big-endian", values.astype(f">{code}"))

    block = np.arange(24, dtype="i2").reshape(2, 3, 4)
    yield saved("version 2", block, (2, 0))
    yield saved("version 3", block, (3, 0))
    yield saved("Fortran", np.asfortranarray(block))
    yield saved("Fortran big-endian", np.asfortranarray(block.astype(">i2")))
    yield saved("stepped", block[:, ::-1, ::2])
    yield saved("0-d", np.array(7, "i2"))
    yield saved("1-d", block[0, 0])
    yield saved("empty", np.zeros((3, 0, 2), "i2"))
    yield saved("16 axes", np.zeros((1,) * 16, "i2"))
    yield saved("already aligned", np.zeros((0, 100) + (1,) * 12, "i2"))
    yield saved("two raw bytes", (counting.astype("f4").view("u4") >> 16).astype("u2").view("V2"))

    yield saved("17 axes", np.zeros((1,) * 17, "i2"))
    yield saved("objects", np.array([None]))
    yield saved("structured", np.zeros(1, [("x", "f4"), ("\N{GREEK SMALL LETTER PI}", "i2")]), (3, 0))
    yield saved("strings", np.array(["abc"]))
    yield saved("dates", np.zeros(1, "M8[ns]"))
    archive = io.BytesIO()
    np.savez(archive, a=np.zeros(1))
    yield f'{{"npz", {literal(archive.getvalue())}}}'
    yield f'{{"pickle", {literal(np.zeros(1).dumps())}}}'


def write(path: str, entries: Iterable[str]) -> None:
    heading = f"// Made by tests/support/{Path(__file__).name} with NumPy {np.__version__}. Do not edit.\n"
    (TESTS / path).write_text(heading + "".join(f"{entry},\n" for entry in entries))


if __name__ == "__main__":
    with np.errstate(over="ignore"):
        write("array/printing_cases.inc", printing_cases())
    write("interop/npy_files.inc", npy_files())
