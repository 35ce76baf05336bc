"""Saves inputs, and NumPy's answers for them, as .npy files for statistics_test.cpp. The argument is the folder."""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

Named = Iterator[tuple[str, Any]]

RANGES = [(256, 0.5, 1.5), (7, -0.1, 0.3), (1000, 1000, 1001), (10_000, -3, 3), (3, 2, 2)]


def histograms(random: np.random.Generator, name: str, dtype: Any) -> Named:
    """The values include every edge and its two neighbours, where rounding decides the bin."""
    for i, (bins, low, high) in enumerate(RANGES):
        edges = np.histogram_bin_edges(np.zeros(1, dtype), bins, (low, high))
        beside = [np.nextafter(edges, dtype(end)) for end in (-np.inf, np.inf)]
        others = [random.uniform(low - 1, high + 1, 500), [np.nan, np.inf, -np.inf, 1e30, -1e30]]
        values = np.concatenate([edges, *beside, *others]).astype(dtype)
        yield f"{name}_{i}_values", values
        yield f"{name}_{i}_edges", edges
        yield f"{name}_{i}_counts", np.histogram(values, bins, (low, high))[0]


def answers(random: np.random.Generator) -> Named:
    yield from histograms(random, "float", np.float32)
    yield from histograms(random, "double", np.float64)

    cube = random.normal(size=(4, 5, 6)).astype(np.float32)
    whole = random.integers(-40, 90, cube.shape, np.int8)
    yield "cube", cube
    yield "whole", whole
    for name, (counts, edges) in {
        "own_range": np.histogram(cube),
        "integers": np.histogram(whole, 13),
        "weighted": np.histogram(whole, 5, (0, 50), weights=cube.astype(np.float64)),
        "uneven": np.histogram(cube, np.array([-2, -1, 0, 0, 1], np.int32), weights=whole.astype(np.int64)),
    }.items():
        yield f"{name}_counts", counts
        yield f"{name}_edges", edges

    holed = np.where(whole == whole[1, 2, 3], np.nan, cube)
    yield "median", np.median(cube)
    yield "median_of_integers", np.median(whole, axis=1, keepdims=True)
    yield "median_with_nan", np.median(holed, axis=-1)
    yield "quantile", np.quantile(cube, 0.3, axis=(0, 2))
    yield "quantiles", np.quantile(holed, [0, 0.26, 0.5, 0.99, 1], axis=0)

    xp = np.array([-1, 0, 0, 0.5, 1, 1.5, 2, 2.5], np.float32)
    fp = np.array([3, -1, 2, 5, np.inf, np.inf, 7, 1])
    x = np.concatenate([cube.ravel() * 2, xp, [np.nan, np.inf, -np.inf]])
    yield from {"x": x, "xp": xp, "fp": fp}.items()
    yield "interp", np.interp(x, xp, fp)
    yield "interp_with_ends", np.interp(x, xp, fp, left=-9, right=9)
    yield "interp_of_one_point", np.interp(x, xp[:1], fp[:1], left=-9)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", RuntimeWarning)
    for name, array in answers(np.random.default_rng(5)):
        np.save(folder / f"{name}.npy", array)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
