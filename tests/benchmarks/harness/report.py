"""The results as Markdown."""

import math

from harness.contenders import PEERS
from harness.results import Outcome, Problem, Results
from harness.rows import BARE_LAUNCH, KILN, Row, Target

NOISE = 1.01
"""A target is met within this factor."""

PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6}
NOTHING = "-"


def table(rows: list[Row], results: Results) -> str:
    columns = [name for name in (KILN, *PEERS, BARE_LAUNCH) if any(name in results.outcomes[row.name] for row in rows)]
    lines = [["Row", *columns, "Ratio", "Target"]]
    for row in rows:
        outcomes = results.outcomes[row.name]
        to_fastest = ratio(outcomes, None)
        lines.append(
            [
                f"{row.name} ({row.unit})",
                *(time_cell(outcomes.get(name), row.unit) for name in columns),
                NOTHING if to_fastest is None else f"{to_fastest:.3f}",
                "; ".join(verdict(target, outcomes) for target in row.targets),
            ]
        )
    return markdown(lines)


def ratio(outcomes: dict[str, Outcome], of: str | None) -> float | None:
    """kiln's time over that of `of`, or else of the fastest peer. There is none if one of them had a problem."""
    compared = [outcomes.get(KILN), *(outcomes[name] for name in ([of] if of else PEERS) if name in outcomes)]
    times = [each for each in compared if isinstance(each, float)]
    return times[0] / min(times[1:]) if len(times) == len(compared) > 1 else None


def verdict(target: Target, outcomes: dict[str, Outcome]) -> str:
    wanted = f"{target.ratio:.2f}" + (f" of {target.of}" if target.of else "")
    reached = ratio(outcomes, target.of)
    if reached is None:
        return f"{wanted}: not judged"
    word = "met" if reached <= target.ratio * NOISE else "missed"
    return f"{wanted}: {word}" + (f" at {reached:.3f}" if target.of else "")


def time_cell(outcome: Outcome | None, unit: str) -> str:
    """A time has at least three significant digits."""
    if outcome is None:
        return NOTHING
    if isinstance(outcome, Problem):
        return outcome.kind
    time = outcome * PER_SECOND[unit]
    return f"{time:,.{max(0, 2 - math.floor(math.log10(time)))}f}"


def markdown(lines: list[list[str]]) -> str:
    """Padded, to be readable in a terminal too. The first and last columns are text, and the others numbers."""
    first, *middle, last = (max(map(len, column)) for column in zip(*lines, strict=True))
    rule = ["-" * first, *("-" * (width - 1) + ":" for width in middle), "-" * last]
    padded = (
        [line[0].ljust(first), *map(str.rjust, line[1:-1], middle), line[-1].ljust(last)]
        for line in (lines[0], rule, *lines[1:])
    )
    return "\n".join(f"| {' | '.join(line)} |" for line in padded)
