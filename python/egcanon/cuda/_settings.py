"""How kernels are launched. No setting changes a result."""

from __future__ import annotations

import contextlib
import dataclasses
import operator
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from .._support.arguments import is_integer
from .._support.errors import InputError

_WARP = 32


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """The launch settings. A resident graph keeps those that it was opened with."""

    threads_per_block: int = 256
    """A multiple of 32, up to 1024."""
    max_blocks: int = 1024
    """The cap on a kernel's blocks, up to 65,535. Threads loop over whatever is left."""
    graph_replay: bool = True
    """Capture rounds once and replay them. If False, every kernel is launched from Python."""
    rounds_per_batch: int = 8
    """The rounds between two looks at the control words, up to 32."""
    handoff_after: int | None = 64
    """The thin rounds after which the CPU engine finishes the run. None never hands over.

    A device round scans every row, so a chain would cost its depth times its rows. A round is thin
    if it drops at most one row for every 512 rows and slots, under 64 rows, or fewer than the
    widest row's arity. Fewer than 512 rounds can be otherwise, so handing off keeps the work
    linear. `Result.backend` stays "cuda", and `Resident.reset` returns to the device.
    """
    debug: bool = False
    """Compile with line numbers, capture nothing, and wait for each kernel to name a fault.

    The image that comes back is also checked at once. Otherwise only its lengths and offsets are,
    and its ids when it is used as input.
    """

    def __post_init__(self) -> None:
        self._check_count("threads_per_block", _WARP, 1024)
        self._check_count("max_blocks", 1, 65_535)
        self._check_count("rounds_per_batch", 1, 32)
        if self.handoff_after is not None:
            self._check_count("handoff_after", 1, 2**31)
        if self.threads_per_block % _WARP:
            raise InputError(
                f"threads_per_block must be a multiple of {_WARP}, not {self.threads_per_block}"
            )
        for name in ("graph_replay", "debug"):
            if not isinstance(getattr(self, name), bool):
                raise TypeError(f"{name} must be True or False, not {getattr(self, name)!r}")

    def _check_count(self, name: str, least: int, most: int) -> None:
        value = getattr(self, name)
        if not is_integer(value):
            raise TypeError(f"{name} must be an integer, not {value!r}")
        if not least <= value <= most:
            raise InputError(f"{name} must be from {least} to {most}, not {value}")
        object.__setattr__(self, name, operator.index(value))


_defaults = Settings()
_defaults_lock = threading.Lock()
_overridden: ContextVar[Settings | None] = ContextVar("egcanon.cuda.settings", default=None)


def settings() -> Settings:
    """The settings that a run started here would use."""
    return _overridden.get() or _defaults


def configure(**changes: Any) -> Settings:
    """Changes fields of `Settings` for the whole process, and returns the new settings."""
    global _defaults
    with _defaults_lock:
        _defaults = dataclasses.replace(_defaults, **changes)
        return _defaults


@contextlib.contextmanager
def override(**changes: Any) -> Iterator[Settings]:
    """Changes fields of `Settings` inside a `with` block, for this thread or task alone."""
    changed = dataclasses.replace(settings(), **changes)
    token = _overridden.set(changed)
    try:
        yield changed
    finally:
        _overridden.reset(token)
