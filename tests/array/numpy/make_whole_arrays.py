"""Saves NumPy's answer for each maker, view, reduction, scan, sort and rearrangement: FOLDER/TYPE/NAME.npy.

Each row of the input is ordinary values around one edge value, so that no answer depends on the order of a sum.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

type_codes = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
picks = np.array([4, -1, 0, 2, 2])


def written(a: Any, write: Callable[[Any], object]) -> Any:
    copy = a.copy()
    write(copy)
    return copy


def unless_overflowing(call: Callable[[Any], Any], values: Any) -> Any:
    """For a result in proportion to the values. Where NumPy overflows on the way to it, it is given smaller ones."""
    result = call(values)
    scale = 2.0 ** (np.finfo(result.dtype).maxexp * 3 // 4)
    return np.where(np.isfinite(result), result, call(values / scale) * scale)


def mean(a: Any) -> Any:
    """NumPy's division of a complex sum would carry a NaN from one part to the other."""
    result = a.mean(axis=1)
    if a.dtype.kind == "c":
        result.real, result.imag = a.real.mean(axis=1), a.imag.mean(axis=1)
    return result


def linspace(start: float, stop: float, count: int, endpoint: bool, dtype: Any) -> Any:
    scale = 2 if np.isinf(stop - start) else 1
    values = np.linspace(start / scale, stop / scale, count, endpoint=endpoint) * scale
    return (np.floor(values) if dtype.kind == "i" else values).astype(dtype)


# These only move or compare values.
exact: dict[str, Callable[[Any], Any]] = {
    "min": lambda a: a.min(axis=1),
    "max": lambda a: a.max(axis=1),
    "argmin": lambda a: a.argmin(axis=1),
    "argmax": lambda a: a.argmax(axis=0),
    "any": lambda a: a[:, 2:3].any(axis=1),
    "all": lambda a: a.all(axis=1),
    "count_nonzero": lambda a: np.count_nonzero(a, axis=1),
    "sort": lambda a: np.sort(a, axis=0, kind="stable"),
    "argsort": lambda a: np.argsort(a, axis=0, kind="stable"),
    "roll": lambda a: np.roll(a, 7),
    "pad": lambda a: np.pad(np.pad(a, 2, mode="reflect"), 1),
    "tile": lambda a: np.tile(a, (2, 2)),
    "take": lambda a: np.take(a, picks, axis=1),
    "repeat": lambda a: np.repeat(a, 2, axis=1),
    "concatenate": lambda a: np.concatenate([np.flip(a), a], axis=1),
    "put": lambda a: written(a, lambda copy: np.put(copy[1:], picks, a[:, 2])),
    "copyto": lambda a: written(a, lambda copy: np.copyto(copy, a[:, 2:3], where=picks > 0)),
    "take_along_axis": lambda a: np.take_along_axis(a, picks[np.newaxis], axis=1),
    "stack": lambda a: np.stack([a[:, 2], a[::-1, 2]], axis=1),
    "eye": lambda a: np.eye(3, 5, -1, dtype=a.dtype),
    "full": lambda a: np.full((2, 3), a[-1, 2]),
    "zeros_like": lambda a: np.zeros_like(a.T),
    "ones_like": lambda a: np.ones_like(a[::2]),
    "meshgrid": lambda a: np.stack([*np.meshgrid(a[:, 2], a[0]), *np.meshgrid(a[0], a[:, 2], indexing="ij")]),
    "slice": lambda a: a[-2::-2, np.newaxis, ..., 1:99],
    "broadcast_to": lambda a: np.broadcast_to(a[:, 2:3], (2, len(a), 3)),
    "permute_dims": lambda a: np.permute_dims(np.expand_dims(a, (0, -1)), (2, 0, 3, 1)),
    "squeeze": lambda a: np.squeeze(np.flip(a[:, 2:3], 0)),
    "diagonal": lambda a: np.diagonal(a, 1),
    "reshape": lambda a: a.T.reshape(-1, 5),
    "real": np.real,
    "imag": np.imag,
}

arithmetic: dict[str, Callable[[Any], Any]] = {
    "sum": lambda a: a.sum(axis=1),
    "prod": lambda a: a.prod(axis=1),
    "mean": mean,
    "var": lambda a: a.var(axis=1, ddof=1),
    "stddev": lambda a: unless_overflowing(lambda b: b.std(axis=1), a),
    "norm": lambda a: unless_overflowing(lambda b: np.linalg.norm(b, axis=1), a),
    "vdot": lambda a: np.vdot(a[0], a[1]),
    "dot": lambda a: np.dot(a[0], a[-1]),
    "cumsum": lambda a: a.cumsum(axis=1),
    "cumprod": lambda a: a.cumprod(axis=1),
    "diff": lambda a: np.diff(a),
    "outer": lambda a: np.outer(a[:, 2], a[0]),
    "scatter_add": lambda a: written(a, lambda copy: np.add.at(copy.T, picks, a[:, 0])),
}


def rows_around(edges: list[Any], dtype: Any) -> Any:
    ordinary: list[Any] = [1, 2, 3, 2] if dtype.kind in "bu" else [1, 2, -3, 2]
    if dtype.kind == "c":
        ordinary = [1 + 1j, 2, -3j, 2 - 1j]
    return np.array([[*ordinary[:2], edge, *ordinary[2:]] for edge in [1, 3, 0, *edges]], dtype=dtype)


def inputs_of(dtype: Any, brain: bool) -> tuple[Any, Any]:
    """The inputs for the exact and for the arithmetic operations."""
    if dtype.kind == "b":
        return (rows_around([], dtype),) * 2
    if dtype.kind in "iu":
        return (rows_around([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype),) * 2
    most, least = (255 * 2.0**120, 2.0**-133) if brain else (np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal)
    edges = [-0.0, np.nan, np.inf, -np.inf, least, -most]
    if dtype.kind == "f":
        return (rows_around(edges, dtype),) * 2
    # Where a complex product of infinities has NaN depends on the order of its factors.
    return rows_around([*edges, *(complex(2, edge) for edge in edges)], dtype), rows_around([-0.0, np.nan], dtype)


def as_bfloat16(values: Any) -> Any:
    bits = values.view("u4").astype("u8")
    return np.where(np.isnan(values), 0x7FFF, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype("u2").view("V2")


def save_all(folder: Path, dtype: Any, narrow: Callable[[Any], Any] | None = None) -> None:
    """With `narrow`, the values are computed in float32 and then rounded, as kiln's 16-bit floats are."""
    folder.mkdir(parents=True, exist_ok=True)
    values, terms = inputs_of(dtype, brain=narrow is as_bfloat16)
    if narrow:
        values, terms = values.astype("f4"), terms.astype("f4")
    results = {"values": values, "terms": terms}
    results |= {name: call(values) for name, call in exact.items()}
    results |= {name: call(terms) for name, call in arithmetic.items()}
    for name, result in results.items():
        array = np.asarray(result)
        np.save(folder / name, narrow(array) if narrow and array.dtype == "f4" else array)


def save_ranges(root: Path) -> None:
    """Saves the arguments of many calls of arange and linspace, and for each type their results end to end."""
    random = np.random.default_rng(0)
    starts, steps = random.integers(-40, 40, 30) / 10, random.integers(1, 40, 30) / random.choice([-10, 10], 30)
    real = [[0, 1, 0.1], [1, 1.3, 0.1], [-0.0, 2, 1], [3, 3, 1], [0, 1, -1], [0, 1, np.inf], [0, 2e-323, 5e-324]]
    real += np.stack([starts, starts + 6 * steps, steps], axis=1).tolist()
    whole = [[0, 5, 1], [10, 0, -3], [3, 3, 1], [5, 0, 1], [0, 128, 127], [127, -1, -1], [1, 2, 100]]
    spaced = [[0, 1, 50], [-1, 1, 7], [2, 3, 1], [2, 3, 0], [5, 5, 3], [100, -7, 9], [0.1, 0.7, 13], [0, 1e-323, 6]]
    unbounded = [[0, np.inf, 1], [0, np.inf, 3], [-1e308, 1e308, 3], [np.nan, 1, 2]]
    for code in ["i1", "i8", "f2", "f4", "f8", "c8"]:
        dtype = np.dtype(code)
        folder = root / dtype.name
        ranges: list[Any] = whole if dtype.kind == "i" else real
        lines: list[Any] = spaced if dtype.kind == "i" else spaced + unbounded
        np.save(folder / "arange_arguments", ranges)
        np.save(folder / "arange", np.concatenate([np.arange(*each, dtype=dtype) for each in ranges]))
        np.save(folder / "linspace_arguments", lines)
        parts = [linspace(a, b, int(n), end, dtype) for a, b, n in lines for end in (True, False)]
        np.save(folder / "linspace", np.concatenate(parts))


def save_reinterpreted(folder: Path) -> None:
    """Saves some bytes, and what they are as other types and as the fields of a struct."""
    folder.mkdir(exist_ok=True)
    raw = np.random.default_rng(0).integers(0, 100, (4, 48), dtype="u1")
    fields = raw.view([("weight", "f8"), ("position", "f4", (3,)), ("id", "i4")])
    results = {"raw": raw, "wider": raw[::-2, 8:40].view("i8"), "same_size": raw.view("i4").T.view("f4")}
    results |= {"narrower": raw.view("c8")[1:, 2:].view("u2"), "id": fields.T["id"], "position": fields["position"]}
    for name, result in results.items():
        np.save(folder / name, result)


if __name__ == "__main__":
    root = Path(sys.argv[1])
    with np.errstate(all="ignore"):
        for code in type_codes:
            each = np.dtype(code)
            save_all(root / each.name, each, (lambda array: array.astype("f2")) if code == "f2" else None)
        save_all(root / "bfloat16", np.dtype("f4"), as_bfloat16)
        save_ranges(root)
    save_reinterpreted(root / "bytes")
