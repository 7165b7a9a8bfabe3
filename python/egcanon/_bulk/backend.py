"""Chooses the backend that runs an image."""

from __future__ import annotations

import sys

from .. import _native
from .._backends.cpu import CpuSession
from .._backends.session import Session
from .._support.errors import BackendError
from .._support.types import Ids, Mode

# Below these "auto" doesn't even import the GPU's estimate, which set-up alone would decide. The
# second applies while CuPy has yet to be imported.
_FEWEST_ROWS = 1 << 18
_FEWEST_ROWS_COLD = 1 << 27


def choose(backend: str, image: _native.Image, threads: int | None, readback: Mode) -> str:
    """Resolves "auto" to "cpu" or "cuda"."""
    if backend != "auto":
        return backend
    rows = image.num_rows
    if rows < _FEWEST_ROWS or (rows < _FEWEST_ROWS_COLD and "cupy" not in sys.modules):
        return "cpu"
    from ..cuda._auto import takes_gpu

    return "cuda" if takes_gpu(image, readback, threads) else "cpu"


def open_session(
    backend: str, image: _native.Image, unions: Ids, threads: int | None, readback: Mode = "full"
) -> Session:
    """Loads the image on the backend that `backend` names or, for "auto", suits it."""
    if choose(backend, image, threads, readback) == "cuda":
        from ..cuda._session import CudaSession

        try:
            return CudaSession(image, unions, threads)
        except BackendError:
            if backend != "auto":
                raise
    return CpuSession(image, unions, threads)
