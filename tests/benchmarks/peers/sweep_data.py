"""The inputs of the sweep, and the digest of a result. sweep/data.hpp is the same for C++.

An input repeats integers from -3 to 3. They are exact in every type, and their sums stay so small that float32 adds
them exactly in any order. So all libraries must give the same digest, unless they divide.

A digest is the sum of the elements, each times an odd weight that depends on its position. The two periods are
different primes, so that no stride, tile or block size maps a wrong index to the right value or weight.
"""

import math
from functools import cache

import numpy as np

from peers.library import Array, SweptLibrary

DATA_PERIOD = 1_000_003
WEIGHT_PERIOD = 999_983


def scrambled(first: int, count: int) -> Array:
    x = np.arange(first, first + count, dtype=np.uint32)
    x = (x ^ x >> 16) * np.uint32(0x9E3779B1)
    x = (x ^ x >> 15) * np.uint32(0x85EBCA77)
    return x ^ x >> 16


@cache
def pattern(seed: int, dtype: str) -> Array:
    return ((scrambled(seed * DATA_PERIOD, DATA_PERIOD) % 7).astype(np.int8) - 3).astype(dtype)


@cache
def weights() -> Array:
    return 2.0 * (scrambled(0, WEIGHT_PERIOD) % 256) - 255


def make_input(library: SweptLibrary, seed: int, dtype: str, shape: tuple[int, ...], offset: int = 0) -> Array:
    """It starts `offset` elements into its allocation."""
    end = offset + math.prod(shape)
    values = library.to_device(np.roll(pattern(seed, dtype)[:end], offset))
    if len(values) < end:
        values = library.tile(values, end // DATA_PERIOD + 1)
    return values[offset:end].reshape(shape)


def digest_of(library: SweptLibrary, flat: Array) -> list[float]:
    """The digest, and the 2-norm of the terms that add up to it."""
    whole = len(flat) // WEIGHT_PERIOD * WEIGHT_PERIOD
    terms = library.to_host(flat[whole:]).astype(np.float64)
    if whole:
        rest, terms = terms, library.to_host(flat[:whole].reshape(-1, WEIGHT_PERIOD).sum(0, dtype=library.float64))
        terms[: len(rest)] += rest
    terms *= weights()[: len(terms)]
    # Not through BLAS, whose threads would still be spinning when the next library is timed.
    return [float(terms.sum()), math.sqrt(np.square(terms).sum())]
