"""The cases of the sweep, for CuPy and PyTorch. sweep/operations.hpp has them for kiln."""

from harness.protocol import Case, Measurement, Method

from peers.library import Array, SweptLibrary, Workload
from peers.sweep_data import digest_of, make_input
from peers.worker import time_batches

BATCH_SECONDS = 0.004
SLOW_SECONDS = 0.01
EPSILON = 1e-5


def answer(name: str, library: SweptLibrary, line: str, *, is_timed: bool) -> Measurement:
    """A case that is not timed is called once, which compiles it."""
    case = Case.decode(line)
    workload, inputs = prepare(library, case)
    seconds, result = time_case(library, workload, inputs) if is_timed else ([], workload(*inputs))
    flat = result.reshape(-1)
    # A peer that slipped into a wider type would pass the check, and be timed on more work than kiln.
    wanted = "int64" if case.dtype == "int8" and "sum" in case.operation else case.dtype
    if (given := library.to_host(flat[:1]).dtype) != wanted:
        raise TypeError(f"the result is {given}, and not {wanted}")
    return Measurement(name, len(flat), seconds, digest_of(library, flat))


def prepare(library: SweptLibrary, case: Case) -> tuple[Workload, list[Array]]:
    def like_first(seed: int, offset: int) -> Array:
        return make_input(library, seed, case.dtype, case.shape, offset)

    first, second, output = case.offsets
    inputs = [like_first(1, first)]
    if case.operation == "add":
        inputs.append(like_first(2, second))
        if output:
            return library.add_into, [*inputs, like_first(9, output)]
    if case.operation == "broadcast":
        rows, columns = case.shape
        inputs += [make_input(library, 2, case.dtype, (columns,)), make_input(library, 3, case.dtype, (rows, 1))]
    operations: dict[str, Workload] = {
        "add": lambda a, b: a + b,
        "broadcast": library.workloads["broadcast"],
        "permute": lambda a: library.permute(a, case.order),
        "sum": lambda a: a.sum(),
        "row_sums": library.workloads["sum_axis1"],
        "column_sums": library.workloads["sum_axis0"],
        "softmax": library.softmax,
        "layer_norm": lambda a: library.layer_norm(a, EPSILON),
    }
    return operations[case.operation], inputs


def time_case(library: SweptLibrary, workload: Workload, inputs: list[Array]) -> tuple[list[float], Array]:
    """The quickest of three calls says how many fill a batch. For a slow case, it is the measurement."""
    trials, result = time_batches(library, workload, inputs, Method(warm_up_batches=0, batches=3, calls=1))
    if min(trials) > SLOW_SECONDS:
        return [min(trials)], result
    del result
    return time_batches(library, workload, inputs, Method(calls=max(1, int(BATCH_SECONDS / min(trials)))))
