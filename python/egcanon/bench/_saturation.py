"""Times the saturation of a rules file on each thread count."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .._egraph.report import Saturation
from .._egraph.rules_file import RulesFile
from .._support.errors import Error
from .._support.text import counted, printable, table
from . import _machine, _timing
from ._timing import Timing


@dataclass(frozen=True)
class SaturationCase:
    name: str
    load: Timing
    """Adding the terms to a new graph."""
    times: dict[int, Timing]
    """`saturate`, by thread count."""
    report: Saturation
    """Of the last run."""

    def __str__(self) -> str:
        first = next(iter(self.times.values())).median
        lines = [[n, timing, f"{first / timing.median:.2f}×"] for n, timing in self.times.items()]
        heading = f"{printable(self.name)}: {counted(len(self.report.rules), 'rule')}"
        times = table(["threads", "saturate", "speed"], lines, left=0)
        return f"{heading}, terms added in {self.load}\n\n{times}\n\n{self.report}"

    def to_dict(self) -> dict[str, Any]:
        runs = [{"threads": n, "time": timing.to_dict()} for n, timing in self.times.items()]
        return {
            "name": self.name,
            "load": self.load.to_dict(),
            "runs": runs,
        } | self.report.to_dict()


@dataclass(frozen=True)
class SaturationReport:
    """What `egcanon bench` prints for rules files."""

    machine: dict[str, str]
    warmups: int
    repeats: int
    cases: Sequence[SaturationCase]

    def __str__(self) -> str:
        heading = (
            f"{_machine.summary(self.machine)}\nTimes are medians ± half the interquartile range. "
            f"Warm-ups: {self.warmups}. Repeats: {self.repeats}."
        )
        return "\n\n".join([heading, *map(str, self.cases), "All runs gave the same counts."])

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "cases": [case.to_dict() for case in self.cases]}

    def plot(self, path: str | os.PathLike[str]) -> None:
        [case] = self.cases
        case.report.plot(path)


def growth(report: Saturation) -> list[tuple[int, int]]:
    """The rows and classes after each iteration."""
    return [(iteration.rows, iteration.classes) for iteration in report.iterations]


def measure_saturation(
    name: str,
    program: RulesFile,
    *,
    threads: Sequence[int],
    max_rows: int | None,
    warmups: int,
    repeats: int,
    explain: bool = False,
) -> SaturationCase:
    """Applies every match, on a new graph each time. The thread counts take turns."""
    threads = list(dict.fromkeys(threads))
    reports: list[Saturation] = []

    def run(count: int) -> tuple[float, float]:
        loading, (graph, _) = _timing.timed(lambda: program.load(explain=explain))
        running, report = _timing.timed(
            lambda: graph.saturate(
                program.rules,
                max_iterations=program.max_iterations,
                max_rows=max_rows,
                scheduler="all",
                threads=count,
            )
        )
        reports.append(report)
        if growth(report) != growth(reports[0]):
            raise Error(f"{name}: two runs gave different counts, which is a bug in egcanon")
        return loading, running

    def sample() -> list[float]:
        loads, times = zip(*map(run, threads), strict=True)
        return [loads[0], *times]

    load, *times = _timing.repeat(sample, warmups=warmups, repeats=repeats)
    return SaturationCase(name, load, dict(zip(threads, times, strict=True)), reports[-1])
