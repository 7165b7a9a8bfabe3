"""A substitute for CuPy whose device computes nothing, and plays back the CPU engine's results.

The real driver runs on it. Whatever a device would do is done off the clock, so the rest of a
call's time is the host's share.
"""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np

import egcanon
from egcanon import cuda
from egcanon.cuda import _device, _layout, _session


def _ignore(*_: object, **__: object) -> None:
    pass


class _Array:
    """A slice of a buffer, which holds whatever array a kernel last assigned to it."""

    def __init__(self, device: ReplayDevice, dtype: Any, span: range, buffer: Any) -> None:
        self._device, self._span, self.dtype, self.buffer = device, span, np.dtype(dtype), buffer
        self.nbytes = len(span) * self.dtype.itemsize

    def __len__(self) -> int:
        return len(self._span)

    def __getitem__(self, part: slice) -> _Array:
        return _Array(self._device, self.dtype, self._span[part], self.buffer)

    def set(self, values: Any, stream: object) -> None:
        self._device.bytes_copied += values.nbytes

    def get(self, stream: object, out: Any, blocking: bool = True) -> None:
        self._device.bytes_copied += out.nbytes
        with self._device.off_the_clock():
            out[:] = self.buffer.values[self._span.start : self._span.stop]


class ReplayDevice:
    """Plays back the synchronous run of one image, which has no costs or roots."""

    def __init__(self, image: egcanon.Image, unions: Any) -> None:
        self.seconds = 0.0
        self.bytes_copied = 0
        self._image = image
        options = {"backend": "cpu", "schedule": "synchronous"}
        self._after = functools.cache(
            lambda rounds: egcanon.canonicalize(image, unions, max_rounds=rounds, **options)
        )
        self.expected = self._after(None)
        self._rounds_run = 0

    @contextlib.contextmanager
    def off_the_clock(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - start

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        """Stands in for CuPy. The CPU engine's part of a handoff is also off the clock."""
        untimed = self._untimed

        class Tail(_session.CpuSession):
            __init__ = untimed(_session.CpuSession.__init__)
            advance = untimed(_session.CpuSession.advance)
            read = untimed(_session.CpuSession.read)
            close = untimed(_session.CpuSession.close)

        with (
            mock.patch.dict("sys.modules", self._modules()),
            mock.patch.object(_session, "CpuSession", Tail),
            mock.patch.object(_device, "compiled_on", set()),
        ):
            try:
                yield
            finally:
                cuda.cache.clear()

    def _untimed(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            with self.off_the_clock():
                return function(*arguments)

        return call

    def _modules(self) -> dict[str, Any]:
        event = SimpleNamespace(record=_ignore, synchronize=_ignore)
        stream = SimpleNamespace(use=_ignore, synchronize=_ignore, begin_capture=_ignore)
        stream.end_capture = lambda: SimpleNamespace(launch=_ignore)
        runtime = SimpleNamespace(getDeviceCount=lambda: 1, getDevice=lambda: 0)
        runtime.getDeviceProperties = lambda _: {"totalGlobalMem": 80 << 30}
        cupy = SimpleNamespace(
            cuda=SimpleNamespace(
                runtime=runtime,
                Device=contextlib.nullcontext,
                Event=lambda **_: event,
                Stream=lambda **_: stream,
                get_current_stream=lambda: stream,
                Memory=_ignore,
                MemoryPointer=_ignore,
                PinnedMemory=lambda size: np.ones(size, np.uint8),
                PinnedMemoryPointer=lambda memory, _: memory,
            ),
            ndarray=lambda shape, dtype, _: _Array(self, dtype, range(*shape), SimpleNamespace()),
            RawModule=lambda **_: SimpleNamespace(get_function=self._kernel),
        )
        return {"cupy": cupy}

    def _kernel(self, name: str) -> Callable[..., None]:
        if not hasattr(self, f"_{name}"):
            return _ignore
        play = self._untimed(getattr(self, f"_{name}"))
        return lambda grid, block, arguments: play(*arguments)

    def _state(self) -> egcanon.Result:
        finished = self._rounds_run == len(self.expected.rounds)
        return self._after(None if finished else self._rounds_run)

    def _end_restart(self, control: _Array) -> None:
        self._rounds_run = 0
        self._begin_batch(control, 0)

    def _begin_batch(self, control: _Array, limit: int) -> None:
        rounds = self.expected.rounds[self._rounds_run : self._rounds_run + int(limit)]
        self._rounds_run += len(rounds)
        words = np.zeros(1, _layout.CONTROL)
        words["num_rows"], words["num_slots"] = self._image.num_rows, len(self._image.children)
        words["num_classes"] = self._image.num_classes
        words["rounds_logged"] = len(rounds)
        words["log"][0, : len(rounds), :2] = np.stack([rounds.pairs, rounds.merges], axis=1)
        words["converged"] = converged = self._rounds_run == len(self.expected.rounds)
        # The sizes of the result are read only at the end, or at the earliest handoff.
        if converged or self._rounds_run >= cuda.settings().handoff_after:
            state = self._state()
            words["live_rows"] = state.image.num_rows
            words["live_slots"] = len(state.image.children)
            words["total_merges"] = len(state.rewrites)
        control.buffer.values = words.view(np.uint32)

    def _sign_dropped(self, *arguments: _Array) -> None:
        arguments[-1].buffer.values = self._state().signatures

    def _gather_rows(self, *arguments: _Array) -> None:
        state = self._state()
        outputs = state.image.ops, state.image.child_offsets, state.image.eclasses, state.row_map
        for array, values in zip(arguments[-4:], outputs, strict=True):
            array.buffer.values = values

    def _gather_children(self, *arguments: _Array) -> None:
        arguments[-1].buffer.values = self._state().image.children

    def _gather_rewrites(self, *arguments: _Array) -> None:
        arguments[-1].buffer.values = self._state().rewrites.reshape(-1)
