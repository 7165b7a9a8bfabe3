"""Times every variant on every workload, and checks that they agree."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, TypeVar

import numpy as np

from .. import cost, cuda
from .._bulk.canonicalize import canonicalize
from .._bulk.resident import resident
from .._bulk.result import Result
from .._image.image import Image
from .._support.arguments import MODES, SCHEDULES
from .._support.errors import BackendError, Error, InputError
from .._support.types import Mode
from ..cuda import _device
from . import _machine, _timing
from ._case import Case, Phases, Run, Variant
from ._report import Report
from ._workload import Workload

BACKENDS = ("cpu", "cuda")

_Choice = TypeVar("_Choice", bound=str)


def measure(
    workloads: Workload | Image | Iterable[Workload | Image],
    *,
    backends: Sequence[str] | None = None,
    schedules: Sequence[str] = SCHEDULES,
    threads: Sequence[int] | None = None,
    readbacks: Sequence[str] = MODES,
    warmups: int = 1,
    repeats: int = 5,
    on_progress: Callable[[str], object] | None = None,
) -> Report:
    """Times `canonicalize` on each workload, in every combination of the given options.

    Left out, `backends` is those that can run here, and `threads` is one and one a core. CUDA is
    measured with and without graph replay. Variants that disagree raise an `Error`.

    `on_progress` is called with each status line.
    """
    works = _as_workloads(workloads)
    modes = _choices("readbacks", readbacks, MODES)
    counts = _thread_counts(threads)
    runs = {"warmups": _count("warmups", warmups, 0), "repeats": _count("repeats", repeats, 1)}
    chosen = _choices("schedules", schedules, SCHEDULES)
    usable, skipped = _backends(backends)
    variants = [each for name in usable for each in _variants(name, chosen, counts)]

    bandwidth = _bandwidth(works, max(counts))
    plan = _Plan(variants, modes, runs, bandwidth, on_progress or (lambda _: None))
    cases = tuple(plan.measure(work) for work in works)
    machine = _machine.describe()
    if "cuda" in usable:
        machine["gpu"] = _device.describe(_device.current_device())
    return Report(machine, bandwidth, runs["warmups"], runs["repeats"], cases, skipped)


def _as_workloads(given: Workload | Image | Iterable[Workload | Image]) -> list[Workload]:
    items = [given] if isinstance(given, Workload | Image) else list(given)
    if not items:
        raise InputError("workloads is empty")
    return [item if isinstance(item, Workload) else Workload.of(item) for item in items]


def _choices(name: str, given: Sequence[str], known: Sequence[_Choice]) -> list[_Choice]:
    values = [given] if isinstance(given, str) else list(given)
    if not values or any(value not in known for value in values):
        raise InputError(f"{name} must be one or more of {', '.join(known)}, not {given!r}")
    return [value for value in known if value in values]


def _count(name: str, value: int, least: int) -> int:
    if operator.index(value) < least:
        raise InputError(f"{name} must be at least {least}, not {value}")
    return operator.index(value)


def _thread_counts(given: Sequence[int] | None) -> list[int]:
    counts = (1, _machine.cores()) if given is None else given
    if not len(counts):
        raise InputError("threads is empty")
    return sorted({_count("threads", count, 1) for count in counts})


def _backends(given: Sequence[str] | None) -> tuple[Sequence[str], dict[str, str]]:
    """The backends to measure, and why the others can't run."""
    wanted = BACKENDS if given is None else _choices("backends", given, BACKENDS)
    if "cuda" in wanted:
        try:
            canonicalize(Image([0], [0, 0], []), backend="cuda")
        except BackendError as error:
            if given is not None:
                raise
            return ["cpu"], {"cuda": str(error)}
    return wanted, {}


def _variants(
    backend: str, schedules: Sequence[str], threads: Sequence[int | None]
) -> list[Variant]:
    if backend == "cpu":
        return [Variant(backend, *choice) for choice in product(schedules, threads)]
    return [Variant(backend, name, None, on) for name, on in product(schedules, (True, False))]


def _bandwidth(works: Sequence[Workload], threads: int) -> float:
    """The better of two rates: a small workload stays in cache, and a large one gets more cores."""
    sizes = [work.ops.nbytes + work.child_offsets.nbytes + work.children.nbytes for work in works]
    ends = {min(sizes), max(sizes)}
    envelopes = [cost.measure_envelope(working_set_bytes=size, threads=threads) for size in ends]
    return float(max(envelope.sustained_bytes_per_second for envelope in envelopes))


def _settings(variant: Variant) -> contextlib.AbstractContextManager[object]:
    if variant.graph_replay is None:
        return contextlib.nullcontext()
    return cuda.override(graph_replay=variant.graph_replay)


class _Reference:
    """Compares results with a synchronous run on one CPU thread, as far as they were read back."""

    def __init__(self, work: Workload, image: Image) -> None:
        self._name = work.name
        self.expected = canonicalize(
            image, work.unions, backend="cpu", schedule="synchronous", threads=1
        )

    def check(self, variant: Variant, result: Result) -> None:
        mode = result.readback.mode
        parts = ["converged", "total_merges"]
        parts += ["rounds.pairs", "rounds.merges"] if variant.schedule == "synchronous" else []
        parts += ["signatures"] if mode != "none" else []
        parts += ["rewrites", "row_map", "image"] if mode == "full" else []
        for part in parts:
            got, expected = map(operator.attrgetter(part), (result, self.expected))
            if not (got == expected if part == "image" else np.array_equal(got, expected)):
                raise Error(
                    f"{self._name}: {variant} with readback {mode!r} disagrees with one CPU "
                    f"thread about {part}; this is a bug in egcanon"
                )


@dataclass(frozen=True)
class _Plan:
    variants: Sequence[Variant]
    modes: Sequence[Mode]
    runs: dict[str, int]
    bandwidth: float
    on_progress: Callable[[str], object]

    def measure(self, work: Workload) -> Case:
        self.on_progress(f"{work.name}: checking")
        image = work.to_image()
        reference = _Reference(work, image)
        after = reference.expected.image
        runs = [run for each in self.variants for run in self._runs(work, image, each, reference)]
        sessions = dict.fromkeys(
            Variant(each.backend, "synchronous", None, each.graph_replay) for each in self.variants
        )
        return Case(
            name=work.name,
            rows=image.num_rows,
            rows_after=after.num_rows,
            classes=image.num_classes,
            classes_after=after.num_classes,
            unions=len(work.unions),
            image_time=_timing.in_turns([work.to_image], **self.runs)[0],
            runs=tuple(runs),
            phases=tuple(self._phases(work, image, each, reference) for each in sessions),
        )

    def _runs(
        self, work: Workload, image: Image, variant: Variant, reference: _Reference
    ) -> list[Run]:
        self.on_progress(f"{work.name}: {variant}")
        options: dict[str, Any] = {"backend": variant.backend, "schedule": variant.schedule}
        call = partial(canonicalize, image, work.unions, threads=variant.threads, **options)
        jobs = [partial(call, readback=mode) for mode in self.modes]
        runs = []
        with _settings(variant):
            timings = _timing.in_turns(jobs, **self.runs)
            for mode, job, time in zip(self.modes, jobs, timings, strict=True):
                reference.check(variant, result := job())
                after, copied = reference.expected.image, result.readback
                floor = cost.floor_seconds(image, self.bandwidth, mode, canonical=after)
                sizes = copied.bytes_read, copied.bytes_avoided
                runs.append(Run(variant, mode, time, floor, *sizes, result.rounds))
        return runs

    def _phases(
        self, work: Workload, image: Image, variant: Variant, reference: _Reference
    ) -> Phases:
        self.on_progress(f"{work.name}: resident on {variant.backend}")
        with _settings(variant), resident(image, work.unions, backend=variant.backend) as graph:
            steps: list[Callable[[], object]] = [
                partial(graph.load, image, work.unions),
                partial(graph.run, readback="none"),
                *(partial(graph.read, mode) for mode in self.modes),
            ]
            load, rounds, *reads = _timing.in_turns(steps, **self.runs)
            reference.check(variant, graph.read(self.modes[-1]))
        return Phases(variant, load, rounds, dict(zip(self.modes, reads, strict=True)))
