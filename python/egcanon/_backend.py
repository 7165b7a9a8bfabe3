"""Chooses the backend that runs an image."""

from __future__ import annotations

from . import _native
from ._cpu import CpuSession
from ._errors import BackendError
from ._session import Ids, Session


def choose(backend: str, image: _native.Image, threads: int | None) -> str:
    """Resolves "auto" to "cpu" or "cuda"."""
    return "cpu" if backend == "auto" else backend


def open_session(backend: str, image: _native.Image, unions: Ids, threads: int | None) -> Session:
    """Loads the image on the backend that `backend` names or, for "auto", suits it."""
    if choose(backend, image, threads) == "cpu":
        return CpuSession(image, unions, threads)
    raise BackendError('this build has no CUDA backend; use backend="cpu"')
