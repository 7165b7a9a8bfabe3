"""Timings, and the one way that they are taken."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from .._support.text import duration

T = TypeVar("T")


@dataclass(frozen=True)
class Timing:
    """The seconds that each repeat of one job took. Warm-up runs are not among them."""

    samples: tuple[float, ...]
    """Each repeat's seconds."""

    @property
    def median(self) -> float:
        """Their median."""
        return statistics.median(self.samples)

    @property
    def spread(self) -> float:
        """Half the interquartile range, as a share of the median. One stall barely moves it."""
        low, high = np.percentile(self.samples, [25, 75])
        return float(high - low) / 2 / self.median if self.median > 0 else 0.0

    def __str__(self) -> str:
        return f"{duration(self.median)} ±{self.spread:.0%}"

    def to_dict(self) -> dict[str, object]:
        """Plain values for `json.dump`."""
        return {"median": self.median, "spread": self.spread, "samples": list(self.samples)}


def timed(job: Callable[[], T]) -> tuple[float, T]:
    """The seconds that one call takes, and what it returns."""
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def seconds(job: Callable[[], object]) -> float:
    """Times one call. Freeing what it returns is not timed."""
    return timed(job)[0]


def repeat(sample: Callable[[], Sequence[float]], *, warmups: int, repeats: int) -> list[Timing]:
    """A timing for each of the times that `sample` returns."""
    samples = [sample() for _ in range(warmups + repeats)]
    return [Timing(times) for times in zip(*samples[warmups:], strict=True)]


def in_turns(jobs: Sequence[Callable[[], object]], *, warmups: int, repeats: int) -> list[Timing]:
    """Times jobs in rotation, so that a drift in the machine's speed falls on all of them."""
    return repeat(lambda: [seconds(job) for job in jobs], warmups=warmups, repeats=repeats)
