"""The cache of compiled kernels, and of captured graphs with their buffers."""

from __future__ import annotations

import contextlib
import gc
import operator
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from .._support.errors import InputError, OutOfMemoryError
from ._device import compile_kernels, free_pools, total_memory, translated
from ._launcher import Launcher
from ._layout import Layout
from ._settings import Settings
from ._workspace import Key, Workspace

# Idle entries may hold this share of a device's memory, unless the user sets a bound.
_SHARE_OF_DEVICE = 0.5
# What `max_bytes` says until a device has been used, as asking for its memory would start CUDA.
_NOMINAL_BYTES = 1 << 30

_Value = TypeVar("_Value")


class Cache:
    """Keeps what a run would otherwise compile, allocate and capture. `cuda.cache` is the instance.

    An entry is a set of buffers and the graph captured over them. It is found by metadata alone:
    the device, the size class and the settings. A run borrows its entry whole, so two runs at once
    use two entries.

    A size class rounds up rows, child slots, class ids and roots: to a power of two from 1,024 to
    2**20, and then by at most a quarter. For each binary row of its class, an entry takes 71 to 75
    bytes of the device, or 99 to 107 for a `Resident`. Costs add 16 and sparse ids 4. It also pins
    up to 32 MiB of the host, through which its copies pass. None of this is in CuPy's pools.

    When one of egcanon's allocations fails, the free blocks of CuPy's default pools are released,
    and then the idle entries. Another library's allocation can't reclaim them: call `clear`.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._modules: dict[tuple[int, bool], dict[str, Any]] = {}
        self._idle: list[Workspace] = []  # The least recently used comes first.
        self._lent: weakref.WeakSet[Workspace] = weakref.WeakSet()
        self._enabled = True
        self._max_bytes: int | None = None
        self._device_bounds: dict[int, int] = {}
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
        """The memory that idle entries hold, on devices and pinned on the host."""
        with self._lock:
            return sum(workspace.nbytes for workspace in self._idle)

    @property
    def max_bytes(self) -> int:
        """The bound on `nbytes`. The least recently used entries go first.

        Unless you set one, it is half the memory of each device that has been used, and 1 GiB until
        one has. Set it to None to go back to that.
        """
        with self._lock:
            if self._max_bytes is not None:
                return self._max_bytes
            return sum(self._device_bounds.values()) or _NOMINAL_BYTES

    @max_bytes.setter
    def max_bytes(self, limit: int | None) -> None:
        if limit is not None and operator.index(limit) < 0:
            raise InputError(f"max_bytes can't be negative, and is {limit}")
        with self._lock:
            self._max_bytes = None if limit is None else operator.index(limit)
            self._trim()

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
        self._free_idle()
        self._lent.clear()
        self._modules.clear()

    def _free_idle(self) -> None:
        while self._idle:
            self._idle.pop().free()

    def _bound(self, device: int) -> tuple[int | None, int]:
        """What bounds an entry on `device`: that device's share, or the user's bound on all."""
        if self._max_bytes is None:
            return device, self._device_bounds[device]
        return None, self._max_bytes

    def _trim(self) -> None:
        newer_bytes: dict[int | None, int] = {}
        for workspace in self._idle[::-1]:
            scope, limit = self._bound(workspace.key.device)
            newer_bytes[scope] = newer_bytes.get(scope, 0) + workspace.nbytes
            if newer_bytes[scope] > limit:
                self._idle.remove(workspace)
                workspace.free()

    def _launcher(self, device: int, settings: Settings) -> Launcher:
        with self._lock:
            kernels = self._modules.get((device, settings.debug))
            if kernels is None:
                with translated("loading the kernels"):
                    kernels = compile_kernels(device, settings.debug)
                    self._device_bounds[device] = int(_SHARE_OF_DEVICE * total_memory(device))
                if self._enabled:
                    self._modules[device, settings.debug] = kernels
        return Launcher(kernels, settings.threads_per_block, settings.max_blocks, settings.debug)

    def _making_room(self, device: int, allocate: Callable[[], _Value]) -> _Value:
        """Calls `allocate` until it has the memory, each time after freeing something dearer.

        CuPy's pool frees its own blocks when it runs out, but our buffers don't come from it.
        """
        with contextlib.suppress(OutOfMemoryError):
            return allocate()
        free_pools(device)
        with contextlib.suppress(OutOfMemoryError):
            return allocate()
        with self._lock:
            self._free_idle()
        gc.collect()  # A reference cycle may be all that keeps an array or a resident graph.
        free_pools(device)
        return allocate()

    def _borrow(self, device: int, layout: Layout, settings: Settings) -> Workspace:
        key = Key.of(device, layout, settings)
        with self._lock:
            workspace = next((idle for idle in reversed(self._idle) if idle.key == key), None)
            if workspace is None:
                self._misses += 1
                workspace = self._making_room(
                    device, lambda: Workspace(key, self._launcher(device, settings))
                )
            else:
                self._hits += 1
                self._idle.remove(workspace)
            if self._enabled:
                self._lent.add(workspace)
            return workspace

    def _give_back(self, workspace: Workspace, *, reusable: bool) -> None:
        with self._lock:
            _, limit = self._bound(workspace.key.device)
            keep = reusable and workspace in self._lent and workspace.nbytes <= limit
            self._lent.discard(workspace)
            if keep:
                self._idle.append(workspace)
                self._trim()
            else:
                workspace.free()


cache = Cache()
"""The kernels, buffers and captured graphs that this process keeps between runs."""

if hasattr(os, "register_at_fork"):
    # The thread that held the lock doesn't exist in the child.
    os.register_at_fork(after_in_child=lambda: setattr(cache, "_lock", threading.RLock()))
