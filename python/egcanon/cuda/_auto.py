"""Whether `backend="auto"` should take the GPU.

The byte counts and floors come from `egcanon.cost`. No run on a GPU has been timed, so the rates
here are assumptions.
"""

from __future__ import annotations

import os
import sys
import warnings
from typing import TYPE_CHECKING

from .. import cost
from .._support.errors import BackendError, Error
from .._support.types import Mode
from . import _selfcheck
from ._device import compiled_on, current_device

if TYPE_CHECKING:
    from .. import _native

_HOST_BYTES_PER_SECOND = 10e9
_LINK_BYTES_PER_SECOND = 10e9
_DEVICE_BYTES_PER_SECOND = 500e9
# A whole run against the floor of its first round. For binary rows, one core's is 20 ns a row.
_CPU_FLOORS = 12
_DEVICE_FLOORS = 64
_CPU_SERIAL_SHARE = 0.25
# Importing CuPy, starting a context, compiling and the known-answer check; then a run's own set-up.
_START_SECONDS = 3.0
_SET_UP_SECONDS = 0.005

_verdicts: dict[tuple[int, int], bool] = {}


def takes_gpu(image: _native.Image, readback: Mode, threads: int | None) -> bool:
    counts = cost.ImageCounts(
        image.num_rows,
        len(image.children),
        image.num_classes,
        roots=len(image.roots),
        has_costs=image.costs is not None,
    )
    threads = min(threads or sys.maxsize, os.cpu_count() or 1)
    return should_win(counts, readback, threads, started=bool(compiled_on)) and _is_trusted()


def should_win(counts: cost.ImageCounts, readback: Mode, threads: int, *, started: bool) -> bool:
    on_cpu = _CPU_FLOORS * cost.floor_seconds(counts, _HOST_BYTES_PER_SECOND)
    on_cpu *= _CPU_SERIAL_SHARE + (1 - _CPU_SERIAL_SHARE) / threads
    # Supposing that every row survives. What comes back is copied once more, out of pinned memory.
    read = cost.readback_bytes(counts, readback, canonical=counts)
    transfers = (counts.nbytes + read) / _LINK_BYTES_PER_SECOND + read / _HOST_BYTES_PER_SECOND
    rounds = _DEVICE_FLOORS * cost.floor_seconds(counts, _DEVICE_BYTES_PER_SECOND)
    return (0 if started else _START_SECONDS) + _SET_UP_SECONDS + transfers + rounds < on_cpu


def _is_trusted() -> bool:
    """Whether the known-answer check passes, run once for each process and device."""
    try:
        key = os.getpid(), current_device()
    except BackendError:
        return False
    if key not in _verdicts:
        try:
            _selfcheck.check()
            _verdicts[key] = True
        except Error as error:
            _verdicts[key] = False
            warnings.warn(
                f'backend="auto" will not use the GPU: {error}', RuntimeWarning, stacklevel=2
            )
    return _verdicts[key]
