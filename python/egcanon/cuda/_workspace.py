"""A size class's device buffers, with the stream, the transfers and the launches that use them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from .._support.types import Ids
from ._device import import_cupy, translated
from ._launcher import Launcher
from ._layout import Layout
from ._settings import Settings
from ._staging import Staging

# The same status in the driver's errors and in the runtime's.
_CAPTURE_INVALIDATED = 901


class Key(NamedTuple):
    """All that a captured graph depends on, apart from the buffers that it is kept with."""

    device: int
    layout: Layout
    threads_per_block: int
    max_blocks: int
    rounds_per_batch: int
    graph_replay: bool
    debug: bool

    @classmethod
    def of(cls, device: int, layout: Layout, settings: Settings) -> Key:
        return cls(device, layout, *(getattr(settings, name) for name in cls._fields[2:]))


class Workspace:
    """Buffers and the graph captured over them, which are freed together.

    A CUDA graph holds addresses but no references. Keeping it in the object that owns its buffers
    is what stops a replay from running on freed memory.
    """

    def __init__(self, key: Key, launch: Launcher) -> None:
        self.key = key
        self.nbytes = key.layout.nbytes
        self.buffers = SimpleNamespace()
        self.graph: Any = None
        self.launch = launch
        self._cupy = import_cupy()
        try:
            with translated(f"setting up {self.nbytes / 2**20:,.1f} MiB of device buffers"):
                self._allocate()
        except BaseException:
            self.free()  # Now, as the traceback keeps `self` alive.
            raise

    def _allocate(self) -> None:
        cupy, cuda = self._cupy, self._cupy.cuda
        shapes, blocks = self.key.layout.buffers(), self.key.layout.blocks()
        with cuda.Device(self.key.device):
            self._stream = cuda.Stream(non_blocking=True)
            for block in blocks:
                # Not from CuPy's pool, which would keep the memory after the cache had freed it.
                memory = cuda.Memory(block.nbytes)
                for role, offset in block.offsets.items():
                    dtype, size = shapes[role]
                    pointer = cuda.MemoryPointer(memory, offset)
                    vars(self.buffers)[role] = cupy.ndarray((size,), np.dtype(dtype), pointer)
            self.staging = Staging(cupy, self._stream, max(block.nbytes for block in blocks))
        self.nbytes += self.staging.nbytes

    def free(self) -> None:
        self.graph = self._stream = None
        vars(self).pop("staging", None)
        vars(self.buffers).clear()

    @contextlib.contextmanager
    def active(self, doing: str) -> Iterator[None]:
        """Selects this device and stream, and leaves no work in flight."""
        cuda = self._cupy.cuda
        with translated(doing), cuda.Device(self.key.device):
            # Leaving a `with stream:` block would forget a stream that the caller chose by `use`.
            callers = cuda.get_current_stream()
            try:
                self._stream.use()
                yield
            finally:
                callers.use()
                self._stream.synchronize()

    def capture(self, enqueue: Callable[[], None]) -> None:
        """Records what `enqueue` launches as this workspace's graph, and runs none of it.

        If another thread synchronizes the device, the capture is invalid and `graph` stays None.
        """
        try:
            self.graph = self._recorded(enqueue)
        except RuntimeError as error:
            if getattr(error, "status", None) != _CAPTURE_INVALIDATED:
                raise

    def _recorded(self, enqueue: Callable[[], None]) -> Any:
        self._stream.begin_capture()
        try:
            enqueue()
        except BaseException:
            with contextlib.suppress(RuntimeError):
                self._stream.end_capture()
            raise
        return self._stream.end_capture()

    def replay(self) -> None:
        self.graph.launch(stream=self._stream)

    def download(self, buffer: Any) -> Ids:
        """Copies one buffer of ids into a new array."""
        return self.staging.download({"ids": buffer})["ids"].take()

    def new_arrays(self, lengths: Mapping[str, int]) -> dict[str, Any]:
        """Arrays of ids that outlive this workspace, and that its stream may now write.

        They are made on the caller's stream, because CuPy's pool reuses memory by stream. For the
        same reason, work on that stream may still be using their memory, and is waited for.
        """
        cupy = self._cupy
        with translated("allocating the result"), cupy.cuda.Device(self.key.device):
            arrays = {name: cupy.empty((length,), np.uint32) for name, length in lengths.items()}
            cupy.cuda.get_current_stream().synchronize()
        return arrays
