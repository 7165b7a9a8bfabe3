"""The cache of compiled kernels, and of captured graphs with their buffers."""

from __future__ import annotations

import operator
import os
import threading
import weakref
from typing import Any

from .._support.errors import InputError, OutOfMemoryError
from ._device import compile_kernels, translated
from ._workspace import Key, Workspace


class Cache:
    """Keeps what a run would otherwise compile, allocate and capture. `cuda.cache` is the instance.

    An entry is a set of buffers and the graph captured over them. It is found by metadata alone:
    the device, the size class and the settings. A run borrows its entry whole, so two runs at once
    use two entries.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._modules: dict[tuple[int, bool], dict[str, Any]] = {}
        self._idle: list[Workspace] = []  # The least recently used comes first.
        self._lent: weakref.WeakSet[Workspace] = weakref.WeakSet()
        self._enabled = True
        self._max_bytes = 1 << 30
        self._hits = self._misses = 0

    def __repr__(self) -> str:
        return (
            f"<egcanon.cuda.cache: {self.num_entries} entries, {self.nbytes:,} idle bytes, "
            f"{self.hits} hits, {self.misses} misses{'' if self.enabled else ', off'}>"
        )

    @property
    def num_entries(self) -> int:
        """The entries, idle or in use."""
        with self._lock:
            return len(self._idle) + len(self._lent)

    @property
    def hits(self) -> int:
        """The times since the last `clear` that an image found an idle entry."""
        return self._hits

    @property
    def misses(self) -> int:
        """The times since the last `clear` that an image needed new buffers."""
        return self._misses

    @property
    def nbytes(self) -> int:
        """The device memory that idle entries hold."""
        with self._lock:
            return sum(workspace.nbytes for workspace in self._idle)

    @property
    def max_bytes(self) -> int:
        """The bound on `nbytes`, 1 GiB at first. The least recently used entries go first."""
        return self._max_bytes

    @max_bytes.setter
    def max_bytes(self, limit: int) -> None:
        if operator.index(limit) < 0:
            raise InputError(f"max_bytes can't be negative, and is {limit}")
        with self._lock:
            self._max_bytes = operator.index(limit)
            self._trim(self._max_bytes)

    @property
    def enabled(self) -> bool:
        """Set it to False to drop every entry, and to keep none from then on."""
        return self._enabled

    @enabled.setter
    def enabled(self, enabled: bool) -> None:
        if not isinstance(enabled, bool):
            raise TypeError(f"enabled must be True or False, not {enabled!r}")
        with self._lock:
            self._enabled = enabled
            if not enabled:
                self._drop_all()

    def clear(self) -> None:
        """Frees every idle entry and zeroes the counts. One in use is freed when its run ends."""
        with self._lock:
            self._drop_all()
            self._hits = self._misses = 0

    def _drop_all(self) -> None:
        self._trim(0)
        self._lent.clear()
        self._modules.clear()

    def _trim(self, limit: int) -> None:
        while self._idle and self.nbytes > limit:
            self._idle.pop(0).free()

    def _borrow(self, key: Key) -> Workspace:
        with self._lock:
            workspace = next((idle for idle in reversed(self._idle) if idle.key == key), None)
            if workspace is None:
                self._misses += 1
                workspace = self._create(key)
            else:
                self._hits += 1
                self._idle.remove(workspace)
            if self._enabled:
                self._lent.add(workspace)
            return workspace

    def _create(self, key: Key) -> Workspace:
        kernels = self._modules.get((key.device, key.debug))
        if kernels is None:
            with translated("loading the kernels"):
                kernels = compile_kernels(key.device, key.debug)
            if self._enabled:
                self._modules[key.device, key.debug] = kernels
        try:
            return Workspace(key, kernels)
        except OutOfMemoryError:
            if not self._idle:
                raise
        self._trim(0)
        return Workspace(key, kernels)

    def _give_back(self, workspace: Workspace, *, reusable: bool) -> None:
        with self._lock:
            keep = reusable and workspace in self._lent and workspace.nbytes <= self._max_bytes
            self._lent.discard(workspace)
            if keep:
                self._idle.append(workspace)
                self._trim(self._max_bytes)
            else:
                workspace.free()


cache = Cache()

if hasattr(os, "register_at_fork"):
    # The thread that held the lock doesn't exist in the child.
    os.register_at_fork(after_in_child=lambda: setattr(cache, "_lock", threading.RLock()))
