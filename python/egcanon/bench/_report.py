"""Everything that one call of `measure` found, as tables, JSON or a plot."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

from . import _machine, _plot, _tables
from ._case import Case


@dataclass(frozen=True)
class Report:
    """A `Case` for each workload. `str(report)` gives the tables that `egcanon bench` prints."""

    machine: dict[str, str]
    """The hardware and software that were measured."""
    bytes_per_second: float
    """The bandwidth that the floors were computed from."""
    warmups: int
    """The untimed runs of each job."""
    repeats: int
    """The timed runs of each job."""
    cases: tuple[Case, ...]
    """One for each workload, in order."""
    skipped: dict[str, str]
    """Why a backend was left out, by its name."""

    def __str__(self) -> str:
        heading = [
            _machine.summary(self.machine),
            f"Times are medians ± half the interquartile range. Warm-ups: {self.warmups}. "
            f"Repeats: {self.repeats}. Floors assume {self.bytes_per_second / 1e9:.0f} GB/s.",
            *(f"Not measured: {name}. {reason}" for name, reason in self.skipped.items()),
        ]
        cases = map(_tables.describe, self.cases)
        return "\n\n".join(["\n".join(heading), *cases, "All variants gave the same result."])

    def to_dict(self) -> dict[str, Any]:
        """The report as plain values for `json.dump`, with times in seconds."""
        return {**vars(self), "cases": [case.to_dict() for case in self.cases]}

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draws convergence by round and the readback modes, in a .png, .svg or .pdf file."""
        _plot.draw_cases(self.cases, path)
