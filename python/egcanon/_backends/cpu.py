"""The CPU backend's resident image."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from .. import _native
from .._support.types import Ids, Mode
from .session import Outcome


class CpuSession:
    """The Rust engine behind the `Session` protocol."""

    backend = "cpu"

    def __init__(self, image: _native.Image, unions: Ids, threads: int | None) -> None:
        self._engine = _native.Session(image, unions, threads)

    @property
    def converged(self) -> bool:
        return self._engine.converged

    @property
    def num_rounds(self) -> int:
        return self._engine.num_rounds

    def last_round(self) -> tuple[int, int, int, float]:
        return self._engine.last_round()

    def advance(self, limit: int | None) -> None:
        self._engine.advance(limit)

    def read(self, mode: Mode) -> Outcome:
        return self._engine.read(mode)

    def reset(self) -> None:
        self._engine.reset()

    def load(self, image: _native.Image, unions: Ids) -> bool:
        return self._engine.load(image, unions)

    def buffers(self) -> dict[str, Any]:
        return {role: _describe(address, size) for role, address, size in self._engine.buffers()}

    def columns(self) -> dict[str, Any]:
        image = self._engine.read("full").image
        return {name: getattr(image, name) for name in _COLUMNS}

    def close(self) -> None:
        del self._engine


_COLUMNS = ("ops", "child_offsets", "children", "eclasses")


def _describe(address: int, size: int) -> SimpleNamespace:
    interface = {"data": (address, True), "shape": (size,), "typestr": "|u1", "version": 3}
    return SimpleNamespace(__array_interface__=interface)
