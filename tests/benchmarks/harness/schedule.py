"""The order of a run. What only prepares is done side by side, and what is timed has the card to itself."""

import contextlib
import tempfile
from pathlib import Path

from harness.build import Build
from harness.build_time import timing_builds
from harness.contenders import Contender
from harness.gpu_run import GpuRun
from harness.process import side_by_side
from harness.results import Results, announce
from harness.rows import BUILDS, GpuRow, Row
from harness.sweep import Sweep

SWEEP = "sweep"


def run(
    rows: list[Row],
    cases: list[str] | None,
    contenders: list[Contender],
    build: Build,
    results: Results,
    *,
    has_gpu: bool,
) -> None:
    """`cases` are parts of the names of the sweep's cases: empty for all of them, and None for no sweep."""
    gpu_rows = [row for row in rows if isinstance(row, GpuRow)]
    builds = [row for row in rows if row in BUILDS]
    with tempfile.TemporaryDirectory(prefix="kiln-bench-") as folder:
        scratch = Path(folder)
        with contextlib.closing(Sweep(cases, contenders, build, scratch, results)) as sweep:
            with contextlib.closing(GpuRun(gpu_rows, contenders, scratch, results)) as table:
                announce("starting")
                side_by_side([table.start, sweep.start])
                table.time_first_use()
                table.rehearse()
                # The builds take a core each, which makes no difference to a row that only waits for the card.
                with timing_builds(builds, build, contenders, scratch, results, can_run=has_gpu):
                    table.time_rows(host_bound=False)
                table.time_rows(host_bound=True)
            sweep.time()
    announce("done")
