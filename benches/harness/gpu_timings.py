"""Times one workload on a GPU: whole calls beside the CPU's, then by phase, then by kernel."""

from __future__ import annotations

import collections
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

import egcanon
from egcanon import cuda
from egcanon.bench import Workload, _timing
from egcanon.cuda._device import import_cupy
from egcanon.cuda._launcher import Launcher

from .findings import Mismatch, Row

_COLUMNS = ("ops", "child_offsets", "children", "eclasses")


class Measured(NamedTuple):
    calls: Row
    phases: Row
    kernels: dict[str, float]
    """The milliseconds of all the launches of each kernel in one call."""


def thread_counts(cores: int) -> list[int]:
    return sorted({*(1 << power for power in range(cores.bit_length())), cores})


def measure(work: Workload, threads: Sequence[int], *, warmups: int, repeats: int) -> Measured:
    cupy, image = import_cupy(), work.to_image()
    columns = [cupy.asarray(ids) for name in _COLUMNS if (ids := getattr(work, name)) is not None]
    from_host = partial(egcanon.canonicalize, image, work.unions)
    on_device = partial(cuda.canonicalize, *columns, unions=cupy.asarray(work.unions))
    result = from_host(backend="cuda")
    _check(work.name, from_host(backend="cpu"), result, on_device())

    def timed(jobs: dict[str, Callable[[], object]]) -> Row:
        times = _timing.in_turns(list(jobs.values()), warmups=warmups, repeats=repeats)
        return {"Family": work.name, **dict(zip(jobs, times, strict=True))}

    calls = timed(
        {
            **{f"CPU ×{n}": partial(from_host, backend="cpu", threads=n) for n in threads},
            "GPU, from the host": partial(from_host, backend="cuda"),
            "GPU, on the device": on_device,
        }
    )
    with egcanon.resident(image, work.unions, backend="cuda") as graph:
        phases = timed(
            {
                "Load": partial(graph.load, image, work.unions),
                "Rounds": partial(graph.run, readback="none"),
                "Readback": partial(graph.read, "full"),
            }
        )
    phases["Rounds, ns a row"] = 1e9 * phases["Rounds"].median / work.num_rows
    phases["Round count"] = len(result.rounds)
    phases["Handoff at"] = "none" if result.handoff_round is None else result.handoff_round
    kernels = _by_kernel(on_device)
    # Only a readback to the host computes the signatures.
    kernels = _by_kernel(partial(from_host, backend="cuda")) | kernels
    cuda.cache.clear()
    return Measured(calls, phases, kernels)


def _check(name: str, cpu: egcanon.Result, gpu: egcanon.Result, arrays: cuda.DeviceResult) -> None:
    parts = ("row_map", "rewrites")
    pairs = [(getattr(cpu, part), getattr(gpu, part)) for part in (*parts, "signatures")]
    pairs += [(getattr(cpu, part), getattr(arrays, part).get()) for part in parts]
    pairs += [(getattr(cpu.image, part), getattr(arrays, part).get()) for part in _COLUMNS]
    if cpu.image != gpu.image or not all(np.array_equal(*pair) for pair in pairs):
        raise Mismatch(f"{name}: the GPU and the CPU disagree")


def _by_kernel(call: Callable[[], object]) -> dict[str, float]:
    runtime, launch, spans = import_cupy().cuda, Launcher.__call__, []

    def between_events(self: Launcher, name: str, *arguments: Any) -> None:
        stream = runtime.get_current_stream()
        start = stream.record()
        launch(self, name, *arguments)
        spans.append((name, start, stream.record()))

    with cuda.override(graph_replay=False), mock.patch.object(Launcher, "__call__", between_events):
        call()
    milliseconds: dict[str, float] = collections.defaultdict(float)
    for name, start, end in spans:
        end.synchronize()
        milliseconds[name] += runtime.get_elapsed_time(start, end)
    return milliseconds
