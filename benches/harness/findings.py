"""What a section finds, and how that is printed."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from egcanon.bench import Timing

Row = dict[str, Any]


class Skip(Exception):
    """A section can't run here. The message says what it needs."""


class Mismatch(Exception):
    """Two sides gave different answers, so their times mean nothing."""


@dataclass(frozen=True)
class Target:
    """One measured figure against its goal."""

    measure: str
    value: float
    relation: Literal["≥", "≤"]
    goal: float
    unit: str = "×"

    @property
    def met(self) -> bool:
        return self.value >= self.goal if self.relation == "≥" else self.value <= self.goal

    def row(self) -> Row:
        return {
            "Measure": self.measure,
            "Measured": cell(self.value) + self.unit,
            "Target": f"{self.relation} {self.goal:g}{self.unit}",
            "Verdict": "met" if self.met else "**missed**",
        }


@dataclass(frozen=True)
class Findings:
    """A table, the method behind it, and the targets that it settles."""

    method: str
    rows: list[Row]
    targets: list[Target] = field(default_factory=list)


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def markdown(rows: list[Row]) -> str:
    """A table whose columns line up in a terminal too."""
    lines = [list(rows[0]), *([cell(value) for value in row.values()] for row in rows)]
    first, *rest = (max(3, *map(len, column)) for column in zip(*lines, strict=True))
    lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in rest)])
    padded = ([line[0].ljust(first), *map(str.rjust, line[1:], rest)] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in padded)


def ratio(numerator: Timing, denominator: Timing) -> float:
    return numerator.median / denominator.median


def column(rows: list[Row], name: str) -> list[Any]:
    return [row[name] for row in rows]


def check_partitions(what: str, ours: ArrayLike, theirs: ArrayLike) -> None:
    """Two labellings must group the same positions, whatever they call the groups."""
    if not np.array_equal(_first_equal(ours), _first_equal(theirs)):
        raise Mismatch(f"{what}: the partitions differ")


def _first_equal(labels: ArrayLike) -> ArrayLike:
    _, first, group = np.unique(np.asarray(labels), return_index=True, return_inverse=True)
    return first[group]
