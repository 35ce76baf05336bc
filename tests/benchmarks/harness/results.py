"""What a run found."""

import sys
from collections import defaultdict
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Problem:
    """Stands where a time would."""

    kind: str
    """Either "failed" if there was no result, or "WRONG" if it differs from the reference."""
    detail: str


Outcome = float | Problem
"""A time is in seconds."""


@dataclass
class Results:
    outcomes: defaultdict[str, dict[str, Outcome]] = field(default_factory=lambda: defaultdict(dict))
    """By row, then by contender."""
    versions: dict[str, str] = field(default_factory=dict)

    def record(self, row: str, contender: str, outcome: Outcome) -> None:
        """Reports a problem at once, on standard error."""
        self.outcomes[row][contender] = outcome
        if isinstance(outcome, Problem):
            print(f"{row}, {contender}: {outcome.kind}: {outcome.detail}", file=sys.stderr)

    def problems(self) -> list[str]:
        return [
            f"{row}, {contender}: {outcome.kind}"
            for row, outcomes in self.outcomes.items()
            for contender, outcome in outcomes.items()
            if isinstance(outcome, Problem)
        ]
