"""An image on a device: the CUDA backend's side of the `Session` protocol."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .. import _native
from .._backends.cpu import CpuSession
from .._backends.session import ROUND_DTYPE, Session
from .._support.errors import BackendError, InputError
from .._support.interrupts import uninterrupted
from .._support.types import Ids, Mode
from . import _compaction, _rounds
from ._cache import Cache, cache
from ._device import current_device
from ._outcome import DeviceOutcome, Handoff, invalid_result
from ._settings import settings
from ._source import Source, from_image
from ._workspace import Workspace

NO_UNIONS = np.empty((0, 2), np.uint32)


class CudaSession:
    """Of the image, the host keeps only the list of commutative operators.

    Unless it is `resident`, its readback reuses the memory of the rounds, so it cannot be reset,
    or advanced after it has been read. With `validate`, it checks the images that it reads back.
    """

    backend = "cuda"

    def __init__(
        self,
        source: Source,
        threads: int | None,
        *,
        resident: bool = False,
        validate: bool = False,
        cache: Cache = cache,
    ) -> None:
        self._threads = threads
        self._cache = cache
        self._settings = settings()
        self._resident = resident
        self._validate = validate or self._settings.debug
        self._device = current_device()
        self._failed = False
        self._closed = False
        self._tail: tuple[Handoff, Session] | None = None
        self._workspace = self._filled_workspace(source)

    @property
    def converged(self) -> bool:
        return self._tail[1].converged if self._tail else bool(self._control["converged"])

    @property
    def num_rounds(self) -> int:
        on_device = len(self._log) // ROUND_DTYPE.itemsize
        return on_device + (self._tail[1].num_rounds if self._tail else 0)

    def last_round(self) -> tuple[int, int, int, float]:
        if self._tail and self._tail[1].num_rounds:
            return self._tail[1].last_round()
        newest = self._log[-ROUND_DTYPE.itemsize :]
        pairs, merges, examined, seconds = np.frombuffer(newest, ROUND_DTYPE)[0].item()
        return pairs, merges, examined, seconds

    def advance(self, limit: int | None) -> None:
        self._check_usable()
        most_thin = self._settings.handoff_after
        while not self.converged and limit != 0:
            if self._tail:
                self._tail[1].advance(limit)
                return
            if most_thin is not None and self._thin_rounds >= most_thin:
                self._hand_off()
                continue
            batch = self._settings.rounds_per_batch
            if most_thin is not None:
                # So that the round of the handoff doesn't depend on how the rounds were batched.
                batch = min(batch, most_thin - self._thin_rounds)
            if limit is not None:
                batch = min(batch, limit)
                limit -= batch
            self._run_batch(batch)

    def read(self, mode: Mode) -> DeviceOutcome:
        self._check_usable()
        if self._tail:
            return self._tail[0].join(self._tail[1].read(mode))
        parts: dict[str, Any] = {}
        before = self._workspace.staging.bytes_downloaded
        if mode != "none":
            parts["signatures"] = self._read_signatures()
        if mode == "full":
            compacted = self._read_compacted(self._validate)
            parts["image"], parts["row_map"], parts["rewrites"] = compacted
        outputs = _compaction.output_buffers(self._workspace, self._control, self._has_costs)
        return DeviceOutcome(
            converged=self.converged,
            rounds=self._logged_rounds(),
            bytes_read=self._workspace.staging.bytes_downloaded - before,
            bytes_full=sum(view.nbytes for view in outputs.values()),
            **parts,
        )

    def reset(self) -> None:
        self._check_usable()
        with self._changing("resetting the image"):
            self._begin(_rounds.restart(self._workspace))

    def load(self, image: _native.Image, unions: Ids) -> bool:
        source = from_image(image, unions)
        if not self._failed and self._workspace.key.layout.holds(source.layout(self._resident)):
            with self._changing("loading the image"):
                self._fill(self._workspace, source)
            return True
        old, reusable = self._workspace, not self._failed
        with uninterrupted():
            self._workspace = self._filled_workspace(source)
            self._failed = False
            self._cache._give_back(old, reusable=reusable)
        return False

    def buffers(self) -> dict[str, Any]:
        return dict(vars(self._workspace.buffers))

    def columns(self) -> dict[str, Any]:
        return self.device_arrays(_compaction.COLUMNS)

    def device_arrays(self, names: Sequence[str]) -> dict[str, Any]:
        """New flat arrays of the canonical columns, and of "row_map" and "rewrites" if named."""
        self._check_usable()
        workspace, on_host = self._workspace, {}
        lengths = _compaction.output_lengths(self._control, has_costs=False)
        if self._tail:
            outcome = self.read("full")
            for name in names:
                owner = outcome.image if name in _compaction.COLUMNS else outcome
                on_host[name] = getattr(owner, name).reshape(-1)
                lengths[name] = len(on_host[name])
        wanted = {name: lengths[name] for name in names}
        arrays = self._cache._making_room(self._device, lambda: workspace.new_arrays(wanted))
        with workspace.active("compacting the image"):
            for name, values in on_host.items():
                workspace.staging.upload(arrays[name], values)
            if not self._tail:
                _compaction.write_canonical(workspace, self._control, arrays)
        return arrays

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._drop_tail()
            self._cache._give_back(self._workspace, reusable=not self._failed)

    def _filled_workspace(self, source: Source) -> Workspace:
        workspace = self._cache._borrow(self._device, source.layout(self._resident), self._settings)
        try:
            with workspace.active("loading the image"):
                self._fill(workspace, source)
        except BaseException:
            self._cache._give_back(workspace, reusable=False)
            raise
        return workspace

    def _fill(self, workspace: Workspace, source: Source) -> None:
        _rounds.load(workspace, source)
        self._begin(_rounds.restart(workspace))
        self.num_input_classes = source.num_classes
        self._commutative = source.commutative
        self._has_costs = source.costs is not None
        self._thin_below = source.thin_below

    def _begin(self, control: Any) -> None:
        self._drop_tail()
        self._control = control
        self._log = bytearray()
        self._thin_rounds = 0

    def _run_batch(self, rounds: int) -> None:
        with self._changing("running rounds"):
            self._control = _rounds.run_batch(self._workspace, rounds)
            log = self._control["log"][: self._control["rounds_logged"]].copy()
            seconds = (log[:, 3] / 1e6).astype(np.float32)
            log[:, 3] = seconds.view(np.uint32)
            self._log += log.tobytes()
            self._thin_rounds += int(np.count_nonzero(log[:, 0] < self._thin_below))

    def _hand_off(self) -> None:
        """Leaves the rest to the CPU engine, whose rounds cost only what changed."""
        before = self._workspace.staging.bytes_downloaded
        # The engine would check it anyway, and on one thread.
        image, row_map, rewrites = self._read_compacted(validate=True)
        copied = self._workspace.staging.bytes_downloaded - before
        handoff = Handoff(self._logged_rounds(), row_map, rewrites, copied)
        self._tail = handoff, CpuSession(image, NO_UNIONS, self._threads)

    def _drop_tail(self) -> None:
        if self._tail:
            self._tail[1].close()
            self._tail = None

    def _logged_rounds(self) -> Ids:
        return np.frombuffer(bytes(self._log), np.uint32).reshape(-1, 4)

    def _read_signatures(self) -> Ids:
        with self._workspace.active("reading the signatures back"):
            return _compaction.read_signatures(self._workspace, self._control)

    def _read_compacted(self, validate: bool) -> tuple[_native.Image, Ids, Ids]:
        """The canonical image, the row map and the rewrites."""
        with self._workspace.active("reading the image back"):
            parts = _compaction.read_canonical(self._workspace, self._control, self._has_costs)
        rewrites = parts["rewrites"].take().reshape(-1, 2)
        try:
            image = _native.downloaded_image(
                [parts[name] for name in (*_compaction.COLUMNS, "roots")],
                parts["costs"] if self._has_costs else None,
                self._commutative,
                max(0, self.num_input_classes - len(rewrites)),
                validate,
            )
        except InputError as error:
            raise invalid_result(error) from error
        return image, parts["row_map"].take(), rewrites

    @contextlib.contextmanager
    def _changing(self, doing: str) -> Iterator[None]:
        """Brackets work that changes the device's state: it finishes, or the session has failed."""
        with uninterrupted():
            self._failed = True
            with self._workspace.active(doing):
                yield
            self._failed = False

    def _check_usable(self) -> None:
        if self._failed:
            raise BackendError(
                "an earlier CUDA failure lost this graph's state: load an image, or open it anew"
            )
