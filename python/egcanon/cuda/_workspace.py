"""A size class's device buffers, with the stream, the transfers and the launches that use them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._device import import_cupy, translated
from ._layout import Layout
from ._settings import Settings

# Pinned memory is scarce, so a large readback passes through this much at a time.
_PINNED_BYTES = 4 << 20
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
    """Buffers and the graph captured over them, which live and die together.

    A CUDA graph holds addresses but no references. Keeping it in the object that owns its buffers
    is what stops a replay from running on freed memory.
    """

    def __init__(self, key: Key, kernels: dict[str, Any]) -> None:
        self.key = key
        self.nbytes = key.layout.nbytes
        self.buffers = SimpleNamespace()
        self.graph: Any = None
        self.bytes_downloaded = 0
        self._cupy = import_cupy()
        self._kernels = kernels
        try:
            with translated(f"setting up {self.nbytes / 2**20:,.1f} MiB of device buffers"):
                self._allocate()
        except BaseException:
            self.free()  # Now, as the traceback keeps `self` alive.
            raise

    def _allocate(self) -> None:
        import cupyx

        cupy, cuda = self._cupy, self._cupy.cuda
        with cuda.Device(self.key.device):
            self._stream = cuda.Stream(non_blocking=True)
            # Not from CuPy's pool, which would keep the memory after the cache had let go of it.
            for role, (dtype, size) in self.key.layout.buffers().items():
                nbytes = size * np.dtype(dtype).itemsize
                vars(self.buffers)[role] = cupy.ndarray(
                    (size,), np.dtype(dtype), cuda.MemoryPointer(cuda.Memory(nbytes), 0)
                )
            self._pinned = cupyx.empty_pinned((min(_PINNED_BYTES, self.nbytes) // 8 * 8,), np.uint8)

    def free(self) -> None:
        self.graph = self._pinned = self._stream = None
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

    def launch(self, name: str, threads: int, *arguments: Any) -> None:
        """Enqueues a kernel with work for `threads`. A scalar needs its exact NumPy type."""
        block = self.key.threads_per_block
        blocks = min(max(1, -(-threads // block)), self.key.max_blocks)
        self._kernels[name]((blocks,), (block,), arguments)
        if self.key.debug:
            with translated(f"running the kernel {name}"):
                self._stream.synchronize()

    def capture(self, enqueue: Callable[[], None]) -> None:
        """Records what `enqueue` launches as this workspace's graph, and runs none of it.

        Another thread that waits for the whole device spoils a capture. `graph` then stays None.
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

    def upload(self, buffer: Any, values: NDArray[Any]) -> None:
        """Copies `values` to the start of `buffer`."""
        if len(values):
            source = np.ascontiguousarray(values)
            buffer[: len(source)].set(source, stream=self._stream)
            self._stream.synchronize()  # The copy may outlast the call, and `source` may not.

    def download(self, buffer: Any) -> NDArray[Any]:
        """Copies `buffer` into a new array, through pinned memory."""
        count = len(buffer)
        values = np.empty(count, buffer.dtype)
        pinned = self._pinned.view(buffer.dtype)
        for start in range(0, count, len(pinned)):
            stop = min(count, start + len(pinned))
            buffer[start:stop].get(stream=self._stream, out=pinned[: stop - start])
            self._stream.synchronize()
            values[start:stop] = pinned[: stop - start]
        self.bytes_downloaded += values.nbytes
        return values

    def export(self, views: dict[str, Any]) -> dict[str, Any]:
        """Copies buffers, on the device, into arrays that outlive this workspace.

        They are made on the caller's stream, because CuPy's pool reuses memory by stream.
        """
        cupy = self._cupy
        with translated("copying the columns"), cupy.cuda.Device(self.key.device):
            stream = cupy.cuda.get_current_stream()
            copies = {name: cupy.empty(view.shape, view.dtype) for name, view in views.items()}
            for name, view in views.items():
                # `view.copy()` would have CuPy compile a kernel against the toolkit's headers.
                copies[name].data.copy_from_device_async(view.data, view.nbytes, stream)
            stream.synchronize()
        return copies
