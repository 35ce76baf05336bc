"""The rows of the table: what is computed, on what, how it is timed and checked, and the target.

To add one, list it in ROWS with a function in reference.py, and give a workload of its name to native/kiln_worker.cpp
and to each peer that can express it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from harness import reference
from harness.protocol import Input, Method

KILN = "kiln"
CUB = "CUB/Thrust"
BARE_LAUNCH = "bare launch"
ONE_STREAM = "one stream"


@dataclass(frozen=True)
class Target:
    """The most that kiln's time may be, as a ratio to the time of `of`, or else of the fastest peer."""

    ratio: float
    of: str | None = None


@dataclass(frozen=True)
class TimeLimit:
    """A target that is no ratio."""

    seconds: float


@dataclass(frozen=True)
class Tolerance:
    """An element may be off by `relative` times its own magnitude, or times `floor` if that is larger."""

    relative: float
    floor: float = 0


EXACT = Tolerance(0)
FLOAT32 = Tolerance(1e-5)
FLOAT16 = Tolerance(2**-10)  # two roundings
CANCELLING = replace(FLOAT32, floor=1)  # a difference of terms near 1 has their error, however small it is
SPECTRUM = replace(FLOAT32, floor=2**14)  # its error is spread evenly, and its root mean square is about 2**12


@dataclass(frozen=True)
class Row:
    name: str
    targets: tuple[Target | TimeLimit, ...]
    unit: str = "us"


@dataclass(frozen=True, kw_only=True)
class GpuRow(Row):
    inputs: tuple[Input, ...]
    reference: Callable[..., float]
    size: int | Callable[..., int]
    """Of the result, or a function of the inputs that gives it."""
    tolerance: Tolerance
    method: Method
    workload: str
    """The name that the workers know it by."""
    is_host_bound: bool
    """Whether other work on the host would change its times."""


def gpu_row(
    name: str,
    expected: Callable[..., float],
    *inputs: Input,
    size: int | Callable[..., int] | None = None,
    tolerance: Tolerance = FLOAT32,
    calls: int = Method.calls,
    targets: tuple[Target | TimeLimit, ...] = (Target(1.00),),
    is_host_bound: bool = False,
) -> GpuRow:
    """The result is the size of the first input, unless `size` says otherwise."""
    return GpuRow(
        name,
        targets,
        inputs=inputs,
        reference=expected,
        size=inputs[0].size if size is None else size,
        tolerance=tolerance,
        method=Method(calls=calls),
        workload=name,
        is_host_bound=is_host_bound,
    )


host_bound_row = partial(gpu_row, is_host_bound=True)


def floats(file: str, *shape: int) -> Input:
    return Input(file, "float32", shape)


HEIGHT, WIDTH = 8192, 16384
X, Y, T = (floats(file, 2**27) for file in "xyt")
A, B, S = floats("x", HEIGHT, WIDTH), floats("y", WIDTH, HEIGHT), floats("x", 32768, 4096)
R, C = floats("y", WIDTH), floats("t", HEIGHT, 1)
HALVES = Input("x16", "float16", X.shape), Input("y16", "float16", Y.shape)
SMALL = floats("x", 1024), floats("y", 1024)
KEYS = TRANSFERRED = floats("x", 2**26)
SQUARES = floats("x", 4096, 4096), floats("y", 4096, 4096)
SIGNAL = floats("signal", 2 * 2**24)

NEAR_CUPY = Target(1.02, "CuPy")
NEAR_BARE_LAUNCH = Target(1.15, BARE_LAUNCH)
OVERLAPPED = Target(1 / 1.6, ONE_STREAM)
ONE_CALL = Method(warm_up_batches=0, batches=1, calls=1)
FIRST_USE = replace(gpu_row("first_use", reference.chain, *SMALL), unit="ms", method=ONE_CALL)
FIRST_USE_COLD = replace(FIRST_USE, name="first_use_cold", targets=(Target(0.90),))
FIRST_USE_CACHED = replace(FIRST_USE, name="first_use_cached", targets=(Target(0.15),))
HOST_BUILD = Row("host_build", (Target(0.60),), unit="s")
HOST_BUILD_COMPILED = Row("host_build_compiled", (Target(0.15),), unit="s")
BUILDS = (HOST_BUILD, HOST_BUILD_COMPILED)

ROWS: list[Row] = [
    gpu_row("triad", reference.triad, X, Y),
    gpu_row("triad_f16", reference.triad, *HALVES, tolerance=FLOAT16),
    gpu_row("chain", reference.chain, X, Y),
    gpu_row("black_scholes", reference.black_scholes, X, Y, T, tolerance=CANCELLING, targets=(Target(1.00, CUB),)),
    gpu_row("black_scholes_approx", reference.black_scholes, X, Y, T, tolerance=CANCELLING),
    gpu_row("broadcast", reference.broadcast, A, R, C),
    gpu_row("transpose_add", reference.transpose_add, A, B),
    gpu_row("stencil", reference.stencil, A, size=(HEIGHT - 2) * (WIDTH - 2)),
    gpu_row("sum_sq_diff", reference.sum_sq_diff, X, Y, size=1),
    gpu_row("sum_axis0", reference.sum_axis0, A, size=WIDTH),
    gpu_row("sum_axis1", reference.sum_axis1, A, size=HEIGHT),
    gpu_row("softmax", reference.softmax, S),
    gpu_row("scan", reference.scan, X),
    gpu_row("extract", reference.extract, X, size=reference.extracted_size, tolerance=EXACT, targets=(Target(1.05),)),
    gpu_row("histogram", reference.histogram, X, size=reference.BINS, tolerance=EXACT, targets=(Target(1.02),)),
    gpu_row("sort", reference.sort, KEYS, tolerance=EXACT, targets=(Target(1.10),)),
    gpu_row("top_k", reference.top_k, KEYS, size=1000, tolerance=EXACT, targets=(Target(0.25),)),
    gpu_row("matmul", reference.matmul, *SQUARES, targets=(NEAR_CUPY,)),
    gpu_row("fft", reference.fft, SIGNAL, tolerance=SPECTRUM, calls=50, targets=(NEAR_CUPY,)),
    host_bound_row("small_triad", reference.triad, *SMALL, calls=2000, targets=(Target(0.90), NEAR_BARE_LAUNCH)),
    host_bound_row("small_chain", reference.chain, *SMALL, calls=2000, targets=(NEAR_BARE_LAUNCH,)),
    host_bound_row("graph_replay", reference.hundred_additions, *SMALL, calls=10_000, targets=(TimeLimit(1.3e-6),)),
    host_bound_row("upload", reference.copy, TRANSFERRED, tolerance=EXACT, calls=2, targets=(Target(0.33),)),
    host_bound_row("download", reference.copy, TRANSFERRED, tolerance=EXACT, calls=2, targets=(Target(0.50),)),
    host_bound_row("pipeline", reference.doubled, TRANSFERRED, tolerance=EXACT, calls=2, targets=(OVERLAPPED,)),
    FIRST_USE_COLD,
    FIRST_USE_CACHED,
    *BUILDS,
]
