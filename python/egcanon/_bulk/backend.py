"""Chooses the backend that runs an image."""

from __future__ import annotations

import sys

from .. import _native
from .._backends.cpu import CpuSession
from .._backends.session import Session
from .._support.errors import BackendError
from .._support.types import Ids, Mode

# "auto" leaves a smaller image to the CPU without timing anything: set-up alone would decide.
_FEWEST_ROWS = 1 << 18
# Starting CUDA takes seconds, about what the CPU needs for this many rows. "auto" starts it for one
# image of that size or, where CuPy is already imported, once its large images add up to that.
_ROWS_TO_START = 1 << 27

_rows_seen = 0


def choose(
    backend: str, image: _native.Image, threads: int | None, readback: Mode, synchronous: bool
) -> str:
    """Resolves "auto" to "cpu" or "cuda"."""
    global _rows_seen
    if backend != "auto":
        return backend
    rows = image.num_rows
    if rows < _FEWEST_ROWS or (rows < _ROWS_TO_START and "cupy" not in sys.modules):
        return "cpu"
    from ..cuda import _auto, _device

    _rows_seen += rows
    if _rows_seen < _ROWS_TO_START and not _device.compiled_on:
        return "cpu"
    return "cuda" if _auto.takes_gpu(image, readback, synchronous, threads) else "cpu"


def open_session(
    choice: str,
    image: _native.Image,
    unions: Ids,
    threads: int | None,
    *,
    fall_back: bool,
    resident: bool,
) -> Session:
    """Loads the image on the chosen backend or, if that fails and `fall_back` is set, on the CPU.

    A session that is not `resident` may only be advanced, and then read.
    """
    if choice == "cuda":
        from ..cuda._session import CudaSession
        from ..cuda._source import from_image

        try:
            return CudaSession(from_image(image, unions), threads, resident=resident)
        except BackendError:
            if not fall_back:
                raise
    return CpuSession(image, unions, threads)
