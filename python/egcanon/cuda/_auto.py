"""Whether `backend="auto"` should take the GPU, judged by timing a small run on each backend."""

from __future__ import annotations

import contextlib
import functools
import os
import time
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import _native
from .._support.errors import BackendError, Error, OutOfMemoryError
from .._support.types import Ids, Mode
from . import _selfcheck
from ._cache import Cache
from ._device import DeviceBusyError, current_device
from ._session import CudaSession
from ._settings import Settings, settings
from ._source import from_image

# The first size shows a call's fixed cost, and the second its cost for each row and child slot.
_PROBE_ROWS = (1 << 10, 1 << 20)
_PROBE_LAYERS = 16
_PROBE_REPEATS = 2


class Job(NamedTuple):
    """The options on which a call's time depends, apart from its image."""

    readback: Mode
    synchronous: bool
    threads: int


class Cost(NamedTuple):
    """A call's seconds, as a line over its size: its rows and child slots."""

    fixed: float
    per_item: float

    def seconds(self, image: _native.Image) -> float:
        return self.fixed + self.per_item * _size(image)


def takes_gpu(image: _native.Image, readback: Mode, synchronous: bool, threads: int | None) -> bool:
    cores = _native.usable_cores()
    job = Job(readback, synchronous, min(threads or cores, cores))
    try:
        place = os.getpid(), current_device()
        if not _is_trusted(place):
            return False
        on_cpu, on_gpu = _costs(place, settings(), job)
    except BackendError:  # No CuPy or no device, or for now it is busy or short of memory.
        return False
    return on_gpu.seconds(image) < on_cpu.seconds(image)


@functools.cache
def _is_trusted(_place: tuple[int, int]) -> bool:
    """Whether the known-answer check passes, run once for each process and device."""
    try:
        _selfcheck.check()
    except (DeviceBusyError, OutOfMemoryError):
        raise  # These may pass, and an exception is not cached.
    except Error as error:
        warnings.warn(f'backend="auto" will not use the GPU: {error}', RuntimeWarning, stacklevel=2)
        return False
    return True


@functools.cache
def _costs(_place: tuple[int, int], _settings: Settings, job: Job) -> tuple[Cost, Cost]:
    """The CPU's cost and the GPU's, transfers included, measured once for each kind of job."""
    cache = Cache()  # Not the shared one, whose counts are the user's.

    def on_cpu(image: _native.Image, unions: Ids) -> None:
        _native.canonicalize(image, unions, job.synchronous, None, job.readback, job.threads)

    def on_gpu(image: _native.Image, unions: Ids) -> None:
        session = CudaSession(from_image(image, unions), job.threads, cache=cache)
        with contextlib.closing(session):
            session.advance(None)
            session.read(job.readback)

    probes = [probe(rows) for rows in _PROBE_ROWS]
    try:
        # The GPU goes first, so that a call which finds it full doesn't time the CPU in vain.
        gpu_cost = _fit(on_gpu, probes)
        return _fit(on_cpu, probes), gpu_cost
    finally:
        cache.clear()


def _fit(
    run: Callable[[_native.Image, Ids], None], probes: list[tuple[_native.Image, Ids]]
) -> Cost:
    def seconds(image: _native.Image, unions: Ids) -> float:
        start = time.perf_counter()
        run(image, unions)
        return time.perf_counter() - start

    # The first run of each size allocates and captures, so the least time is a later one's.
    small, large = (min(seconds(*each) for _ in range(1 + _PROBE_REPEATS)) for each in probes)
    small_size, large_size = (_size(image) for image, _ in probes)
    per_item = max(0.0, (large - small) / (large_size - small_size))
    return Cost(small - per_item * small_size, per_item)


def probe(rows: int) -> tuple[_native.Image, Ids]:
    """Two copies of a layered circuit, whose inputs are joined, so that a layer merges a round."""
    random = np.random.default_rng(0)
    half = rows // 2
    width = half // _PROBE_LAYERS
    ops = np.concatenate([np.arange(width), rows + random.integers(4, size=half - width)])
    copied_ops = np.concatenate([ops[:width] + half, ops[width:]])
    children = np.arange(2 * (half - width)) // (2 * width) * width
    children += random.integers(width, size=len(children))
    arities = np.tile(np.where(np.arange(half) < width, 0, 2), 2)
    image = _native.Image(
        np.concatenate([ops, copied_ops]),
        np.concatenate([[0], np.cumsum(arities)]),
        np.concatenate([children, children + half]),
    )
    inputs = np.arange(width, dtype=np.uint32)
    return image, np.stack([inputs, inputs + np.uint32(half)], axis=1)


def _size(image: _native.Image) -> int:
    return image.num_rows + len(image.children)
