"""The settings of one run, and the work that its sections share."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import egcanon
from egcanon.bench import FAMILIES, Timing, Workload, _timing, family

from . import peer_egg
from .findings import Skip


@dataclass
class Context:
    scratch: Path
    families: Sequence[str] = FAMILIES
    workloads: Sequence[str] = ()
    """The rules files to run, by stem. Empty means all."""
    rows: int = 2_000_000
    egglog_rows: int = 1_000_000
    step_rows: int = 1_000_000
    stream_nodes: int = 100_000
    terms: int = 200
    derived_rows: int = 1_000_000
    warmups: int = 1
    repeats: int = 3
    seed: int = 0
    _workloads: dict[str, Workload] = field(default_factory=dict)
    _egg_runs: dict[str, peer_egg.Closure] = field(default_factory=dict)

    def workload(self, name: str) -> Workload:
        if name not in self._workloads:
            self._workloads[name] = family(name, self.rows, seed=self.seed)
        return self._workloads[name]

    def egg(self, name: str) -> peer_egg.Closure:
        if name not in self._egg_runs:
            self._egg_runs[name] = peer_egg.close(self.workload(name), self.scratch, **self.runs())
        return self._egg_runs[name]

    def runs(self, times: int = 1) -> dict[str, int]:
        """How often each side runs. Short jobs are noisier, and run several `times` as often."""
        return {"warmups": self.warmups * times, "repeats": self.repeats * times}

    def time(self, job: Callable[[], object], times: int = 1) -> Timing:
        return _timing.in_turns([job], **self.runs(times))[0]


def corpus_files(pattern: str) -> list[Path]:
    folder = os.environ.get("EGCANON_CORPUS")
    if not folder:
        raise Skip("EGCANON_CORPUS doesn't name a folder of real inputs")
    if not (paths := sorted(Path(folder).glob(pattern))):
        raise Skip(f"nothing in {folder} matches {pattern}")
    return paths


def solve(work: Workload, **options: Any) -> egcanon.Result:
    """What is timed on egcanon's side: from NumPy columns to the full result."""
    return egcanon.canonicalize(work.to_image(), work.unions, backend="cpu", **options)


def partition(work: Workload, **options: Any) -> NDArray[np.uint32]:
    """The representative of each class, of a workload whose classes have no gaps."""
    classes = work.num_rows if work.eclasses is None else int(work.eclasses.max()) + 1
    return solve(work, **options).find(np.arange(classes))
