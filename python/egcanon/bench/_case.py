"""The measurements of one workload."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from .._backends.rounds import Rounds
from .._backends.session import ROUND_DTYPE
from .._support.text import counted
from ._timing import Timing


@dataclass(frozen=True)
class Variant:
    """One way to reach the fixed point. `threads` is for the CPU, `graph_replay` for CUDA."""

    backend: str
    """"cpu" or "cuda"."""
    schedule: str
    """"fastest" or "synchronous"."""
    threads: int | None = None
    graph_replay: bool | None = None

    def __str__(self) -> str:
        parts = [self.backend, self.schedule]
        if self.threads is not None:
            parts.append(counted(self.threads, "thread"))
        if self.graph_replay is not None:
            parts.append("replay" if self.graph_replay else "no replay")
        return ", ".join(parts)


@dataclass(frozen=True)
class Run:
    """`canonicalize` with one variant and one readback mode. `rounds` are those of a warm call."""

    variant: Variant
    """How it ran."""
    readback: str
    """The readback mode."""
    time: Timing
    """The whole call, with CUDA's transfers, but not compiling, capture or freeing the result."""
    floor_seconds: float
    """One streaming pass over the columns and the readback, at the bandwidth for that size."""
    bytes_read: int
    """What the readback copied."""
    bytes_avoided: int
    """What "full" would have copied besides."""
    rounds: Rounds = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, with `variant` inlined, and `num_rounds` in place of `rounds`."""
        fields = {**vars(self.variant), **vars(self), "time": self.time.to_dict()}
        del fields["variant"], fields["rounds"]
        return {**fields, "num_rounds": len(self.rounds)}


@dataclass(frozen=True)
class Phases:
    """A resident graph's steps, timed apart. On CUDA, `load` and `reads` are the transfers."""

    variant: Variant
    """How it ran. On the CPU it has the default threads."""
    load: Timing
    """Loading the image and applying its unions."""
    rounds: Timing
    """The rounds to the fixed point."""
    reads: dict[str, Timing]
    """Reading the result, by readback mode."""

    def to_dict(self) -> dict[str, Any]:
        """Plain values, with `variant` inlined."""
        return {
            **vars(self.variant),
            "load": self.load.to_dict(),
            "rounds": self.rounds.to_dict(),
            "reads": {mode: timing.to_dict() for mode, timing in self.reads.items()},
        }


@dataclass(frozen=True)
class Case:
    """One workload's sizes and timings. `image_time` is `Image(...)`, which no run includes."""

    name: str
    """The workload's name."""
    rows: int
    """The rows of the input."""
    rows_after: int
    """The rows of the canonical image."""
    classes: int
    """The classes of the input."""
    classes_after: int
    """The classes of the canonical image."""
    unions: int
    """The number of given unions."""
    image_time: Timing
    runs: tuple[Run, ...]
    """One for each variant and readback mode."""
    phases: tuple[Phases, ...]
    """One for each backend, and on CUDA for each value of `graph_replay`."""

    def to_dict(self) -> dict[str, Any]:
        """Plain values. `rounds` has a list for each field of `Round`, by backend and schedule."""
        return {
            **vars(self),
            "image_time": self.image_time.to_dict(),
            "runs": [run.to_dict() for run in self.runs],
            "phases": [phases.to_dict() for phases in self.phases],
            "rounds": [
                {
                    **vars(run.variant),
                    **{key: value.tolist() for key, value in columns(run).items()},
                }
                for run in quickest_runs(self)
            ],
        }


def columns(run: Run) -> dict[str, NDArray[Any]]:
    """A run's rounds as arrays, since there may be millions."""
    return {name: getattr(run.rounds, name) for name in ROUND_DTYPE.names or ()}


def quickest_runs(case: Case) -> list[Run]:
    """The quickest run of each backend and schedule, whose rounds stand for the others'."""
    quickest: dict[tuple[str, str], Run] = {}
    for run in case.runs:
        key = run.variant.backend, run.variant.schedule
        if key not in quickest or run.time.median < quickest[key].time.median:
            quickest[key] = run
    return list(quickest.values())


def runs_by_variant(case: Case) -> dict[Variant, list[Run]]:
    """Each variant's runs, one for each readback mode."""
    groups: dict[Variant, list[Run]] = {}
    for run in case.runs:
        groups.setdefault(run.variant, []).append(run)
    return groups


def readback_runs(case: Case) -> list[Run]:
    """The runs on which readback modes are compared: those of the quickest variant."""
    groups = runs_by_variant(case).values()
    return min(groups, key=lambda runs: sum(run.time.median for run in runs))
