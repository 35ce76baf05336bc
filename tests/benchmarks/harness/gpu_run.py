"""Times the GPU rows.

Workers start side by side, while the references are computed. After that only one process works at a time, and each
row goes to all workers in turn, so that they meet the card in the same state.
"""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

from harness.check import Check
from harness.contenders import Contender
from harness.data import write_patterns
from harness.process import Worker, WorkerError
from harness.results import Problem, Results
from harness.rows import FIRST_USE_CACHED, FIRST_USE_COLD, GpuRow


def time_gpu_rows(rows: list[GpuRow], contenders: list[Contender], scratch: Path, results: Results) -> None:
    write_patterns((each for row in rows for each in row.inputs), scratch)

    def run(some: list[GpuRow]) -> None:
        with started(contenders, scratch) as workers:
            checks = [Check(row) for row in some]
            for worker in workers:
                with contextlib.suppress(WorkerError):  # reported under each row
                    results.versions[worker.name] = worker.greeting().version
            for check in checks:
                print(f"timing {check.row.name}", file=sys.stderr)
                for worker in workers:
                    measure(worker, check, results)

    # The cold row fills the caches for the cached one, which must come first in a second set of processes.
    if FIRST_USE_COLD in rows or FIRST_USE_CACHED in rows:
        run([FIRST_USE_COLD])
    if rest := [row for row in rows if row != FIRST_USE_COLD]:
        run(sorted(rest, key=lambda row: row != FIRST_USE_CACHED))


@contextlib.contextmanager
def started(contenders: list[Contender], scratch: Path) -> Iterator[list[Worker]]:
    with contextlib.ExitStack() as stack:
        yield [
            stack.enter_context(contextlib.closing(Worker(contender, scratch, scratch / f"worker{number}")))
            for number, contender in enumerate(contenders)
        ]


def measure(worker: Worker, check: Check, results: Results) -> None:
    try:
        if check.row.workload in worker.greeting().workloads:
            for measured in worker.measure(check.request):
                results.record(check.row.name, measured.name, check.judge(measured))
    except WorkerError as error:
        results.record(check.row.name, worker.name, Problem("failed", str(error)))
