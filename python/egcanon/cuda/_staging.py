"""Copies between the host and the device, through two pinned buffers that take turns.

While one buffer is in transfer, the host's threads fill or empty the other.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _native

# Each buffer's size. Pinned memory is scarce, but every piece costs a wake-up of the threads that
# share its copy, and this is enough for eight of them.
_PIECE_BYTES = 16 << 20


class _Pinned(NamedTuple):
    data: NDArray[np.uint8]
    transferred: Any
    """An event that follows the last transfer to or from `data`."""


class Staging:
    """Transfers on one stream of the current device."""

    def __init__(self, cupy: Any, stream: Any, largest_bytes: int) -> None:
        self.bytes_downloaded = 0
        self._stream = stream
        self._piece_bytes = min(_PIECE_BYTES, largest_bytes) // 8 * 8
        self._turns = [
            _Pinned(_pinned_bytes(cupy, self._piece_bytes), cupy.cuda.Event(disable_timing=True))
            for _ in range(2)
        ]
        self.nbytes = sum(pinned.data.nbytes for pinned in self._turns)

    def upload(self, buffer: Any, values: Any) -> None:
        """Enqueues a copy of `values` to the start of `buffer`.

        Host values have been read when this returns. Device values must outlast the copy.
        """
        if not isinstance(values, np.ndarray):
            buffer.data.copy_from_device_async(values.data, values.nbytes, self._stream)
            return
        values = np.ascontiguousarray(values)
        for piece in self._pieces(values):
            pinned = self._next_turn()
            staged = pinned.data[: values[piece].nbytes]
            pinned.transferred.synchronize()
            _native.copy_bytes(staged, values[piece].view(np.uint8))
            buffer[piece].set(staged.view(values.dtype), stream=self._stream)
            pinned.transferred.record(self._stream)

    def download(self, buffers: Mapping[str, Any]) -> dict[str, _native.Download]:
        """Copies buffers of ids or costs to the host."""
        columns = {
            name: _native.Download(len(buffer), buffer.dtype == np.float64)
            for name, buffer in buffers.items()
        }
        in_flight: list[tuple[_native.Download, _Pinned, int]] = []

        def finish_oldest() -> None:
            column, pinned, nbytes = in_flight.pop(0)
            pinned.transferred.synchronize()
            column.append(pinned.data[:nbytes])
            self.bytes_downloaded += nbytes

        for name, buffer in buffers.items():
            for piece in self._pieces(buffer):
                if len(in_flight) == len(self._turns):
                    finish_oldest()
                part, pinned = buffer[piece], self._next_turn()
                staged = pinned.data[: part.nbytes].view(part.dtype)
                part.get(stream=self._stream, out=staged, blocking=False)
                pinned.transferred.record(self._stream)
                in_flight.append((columns[name], pinned, part.nbytes))
        while in_flight:
            finish_oldest()
        return columns

    def _next_turn(self) -> _Pinned:
        self._turns.reverse()
        return self._turns[0]

    def _pieces(self, column: Any) -> Iterator[slice]:
        return pieces(len(column), self._piece_bytes // column.dtype.itemsize)


def _pinned_bytes(cupy: Any, count: int) -> NDArray[np.uint8]:
    # Not from CuPy's pool, which would keep the memory pinned after the cache had freed it.
    memory = cupy.cuda.PinnedMemory(count)
    return np.frombuffer(cupy.cuda.PinnedMemoryPointer(memory, 0), np.uint8)


def pieces(count: int, size: int) -> Iterator[slice]:
    """Slices of at most `size` items that cover `count` items."""
    return (slice(start, min(count, start + size)) for start in range(0, count, size))
