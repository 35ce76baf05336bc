"""The rows in the array notation that CuPy, PyTorch and JAX share."""

import math
from types import ModuleType

from peers.library import Array, Workload

RATE, VOLATILITY = 0.02, 0.3
MINUS_ROOT_HALF = -math.sqrt(0.5)


def subtract(x: Array, y: Array) -> Array:
    return x - y


def shifted_interiors(a: Array) -> tuple[Array, Array, Array, Array]:
    return a[:-2, 1:-1], a[2:, 1:-1], a[1:-1, :-2], a[1:-1, 2:]


def quarter_sum(above: Array, below: Array, left: Array, right: Array) -> Array:
    return 0.25 * (above + below + left + right)


def elementwise(xp: ModuleType, erfc: Workload) -> dict[str, Workload]:
    """The workloads that take no views and reduce nothing."""

    def triad(x: Array, y: Array) -> Array:
        return 2.5 * x + y

    def chain(x: Array, y: Array) -> Array:
        return xp.sqrt(x * x + y * y) * xp.exp(-x) + 0.5 * xp.sin(y)

    def normal_cdf(d: Array) -> Array:
        return 0.5 * erfc(d * MINUS_ROOT_HALF)

    def black_scholes(spot: Array, strike: Array, years: Array) -> Array:
        spread = VOLATILITY * xp.sqrt(years)
        d1 = (xp.log(spot / strike) + (RATE + VOLATILITY**2 / 2) * years) / spread
        return spot * normal_cdf(d1) - strike * xp.exp(-RATE * years) * normal_cdf(d1 - spread)

    def broadcast(a: Array, r: Array, c: Array) -> Array:
        return a * r + c

    return {
        "triad": triad,
        "triad_f16": triad,
        "chain": chain,
        "black_scholes": black_scholes,
        "black_scholes_approx": black_scholes,
        "broadcast": broadcast,
        "small_triad": triad,
        "small_chain": chain,
        "first_use": chain,
    }


def formulas(xp: ModuleType, erfc: Workload) -> dict[str, Workload]:
    """All workloads but the transfers."""

    def sum_sq_diff(x: Array, y: Array) -> Array:
        difference = x - y
        return (difference * difference).sum()

    def softmax(s: Array) -> Array:
        e = xp.exp(s - xp.amax(s, 1)[:, None])
        return e / e.sum(1)[:, None]

    return elementwise(xp, erfc) | {
        "transpose_add": lambda a, b: a + b.T,
        "stencil": lambda a: quarter_sum(*shifted_interiors(a)),
        "sum_sq_diff": sum_sq_diff,
        "sum_axis0": lambda a: a.sum(0),
        "sum_axis1": lambda a: a.sum(1),
        "softmax": softmax,
    }
