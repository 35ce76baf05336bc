"""Times kiln and its peers on one card, checks every result, and prints the table of docs/performance.md.

The table goes to standard output, as Markdown, and progress to standard error. The exit status is 1 if a result is
wrong or a library fails. A missed target only shows in the table.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness import report
from harness.build import Build
from harness.build_time import time_builds
from harness.card import Card, find_card
from harness.contenders import PEERS, Contender, contenders
from harness.gpu_run import time_gpu_rows
from harness.results import Results
from harness.rows import HOST_BUILD, KILN, ROWS, GpuRow, Row


def some_of(known: list[str]) -> Callable[[str], list[str]]:
    """A parser for names that are separated by commas, in any case."""
    spelling = {name.lower(): name for name in known}

    def parse(text: str) -> list[str]:
        try:
            return [spelling[name] for name in text.lower().split(",") if name]
        except KeyError as unknown:
            raise argparse.ArgumentTypeError(f"{unknown} is none of {', '.join(known)}") from None

    return parse


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="a build folder with KILN_BUILD_BENCHMARKS=ON")
    for option, known in (("--only", [row.name for row in ROWS]), ("--peers", PEERS)):
        parser.add_argument(option, type=some_of(known), default=known, metavar="A,B", help=f"of {', '.join(known)}")
    return parser.parse_args()


def run(rows: list[Row], present: list[Contender], build: Build, *, has_gpu: bool) -> Results:
    results = Results()
    with tempfile.TemporaryDirectory(prefix="kiln-bench-") as scratch:
        if gpu_rows := [row for row in rows if isinstance(row, GpuRow)]:
            time_gpu_rows(gpu_rows, present, Path(scratch), results)
        if HOST_BUILD in rows:
            time_builds(build, present, Path(scratch), results, can_run=has_gpu)
    return results


def setting(card: Card | None, chosen: list[Contender], build: Build, results: Results) -> str:
    """The card, the versions and the absent peers, as a list."""
    if card is None:
        hardware = "no GPU was found, so there are no GPU timings"
    elif card.is_simulated:
        hardware = f"{card.name} is no real GPU, so there are no GPU timings"
    else:
        hardware = f"{card.name}, driver {card.driver}"
    facts = {
        "Card": hardware,
        "Compilers": build.compiler_version + (f", nvcc {build.nvcc_version}" if build.nvcc else ""),
        "Libraries": ", ".join(f"{name} {version}" for name, version in results.versions.items()),
        "Absent": ", ".join(f"{each.name} (no {each.lacks})" for each in chosen if each.lacks),
    }
    return "\n".join(f"- {label}: {fact}" for label, fact in facts.items() if fact)


def main() -> int:
    arguments = parse_arguments()
    try:
        build, card = Build.read(arguments.build), find_card()
    except OSError as error:
        sys.exit(f"cannot run the benchmarks: {error}")
    has_gpu = card is not None and not card.is_simulated
    rows = [row for row in ROWS if row.name in arguments.only and (has_gpu or not isinstance(row, GpuRow))]
    chosen = [each for each in contenders(build) if each.name in (KILN, *arguments.peers)]

    results = run(rows, [each for each in chosen if not each.lacks], build, has_gpu=has_gpu)

    print(setting(card, chosen, build, results))
    if rows:
        print(f"\n{report.table(rows, results)}")
    for problem in results.problems():
        print(f"error: {problem}", file=sys.stderr)
    return 1 if results.problems() else 0


if __name__ == "__main__":
    sys.exit(main())
