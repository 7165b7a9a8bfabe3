"""An image resident on a device: the CUDA backend's side of the `Session` protocol."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _native
from .._backends.cpu import CpuSession
from .._backends.session import ROUND_DTYPE, Session
from .._support.errors import BackendError
from .._support.interrupts import uninterrupted
from .._support.types import Ids, Mode
from . import _compaction, _rounds
from ._cache import Cache, cache
from ._device import current_device
from ._layout import Survey, survey
from ._outcome import DeviceOutcome, Handoff
from ._settings import settings
from ._workspace import Key, Workspace

# A round on the device scans every row and slot, so it is *thin* unless it drops a row for every so
# many of them. Fewer than this many rounds can be anything else, which bounds the device's work.
_SCANNED_PER_PAIR = 512
# However small the image, a round must also repay its launches.
_FEWEST_PAIRS = 64

NO_UNIONS = np.empty((0, 2), np.uint32)


class CudaSession:
    """Of the image, the host keeps only the list of commutative operators."""

    backend = "cuda"

    def __init__(
        self, image: _native.Image, unions: Ids, threads: int | None, cache: Cache = cache
    ) -> None:
        self._threads = threads
        self._cache = cache
        self._settings = settings()
        self._device = current_device()
        self._failed = False
        self._closed = False
        self._tail: tuple[Handoff, Session] | None = None
        self._workspace = self._filled_workspace(image, unions, survey(image))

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
        patience = self._settings.handoff_after
        while not self.converged and limit != 0:
            if self._tail:
                self._tail[1].advance(limit)
                return
            if patience is not None and self._thin_rounds >= patience:
                self._hand_off()
                continue
            batch = self._settings.rounds_per_batch
            if patience is not None:
                # So that the round of the handoff doesn't depend on how the rounds were batched.
                batch = min(batch, patience - self._thin_rounds)
            if limit is not None:
                batch = min(batch, limit)
                limit -= batch
            self._run_batch(batch)

    def read(self, mode: Mode) -> DeviceOutcome:
        self._check_usable()
        if self._tail:
            return self._tail[0].join(self._tail[1].read(mode))
        parts: dict[str, Any] = {}
        before = self._workspace.bytes_downloaded
        if mode != "none":
            parts["signatures"] = self._read_signatures()
        if mode == "full":
            parts["image"], parts["row_map"], parts["rewrites"] = self._read_compacted()
        return DeviceOutcome(
            converged=self.converged,
            rounds=self._logged_rounds(),
            bytes_read=self._workspace.bytes_downloaded - before,
            bytes_full=sum(view.nbytes for view in self._outputs().values()),
            **parts,
        )

    def reset(self) -> None:
        self._check_usable()
        with self._changing("resetting the image"):
            self._begin(_rounds.restart(self._workspace))

    def load(self, image: _native.Image, unions: Ids) -> bool:
        found = survey(image)
        if not self._failed and self._workspace.key.layout.holds(found.layout):
            dense_unions = image.dense_unions(unions)
            with self._changing("loading the image"):
                self._fill(self._workspace, image, dense_unions, found)
            return True
        old, reusable = self._workspace, not self._failed
        with uninterrupted():
            self._workspace = self._filled_workspace(image, unions, found)
            self._failed = False
            self._cache._give_back(old, reusable=reusable)
        return False

    def buffers(self) -> dict[str, Any]:
        return dict(vars(self._workspace.buffers))

    def columns(self) -> dict[str, Any]:
        self._check_usable()
        workspace = self._workspace
        with workspace.active("compacting the image"):
            if self._tail:
                columns = self._tail[1].columns()
                views = _compaction.columns(
                    workspace, len(columns["ops"]), len(columns["children"])
                )
                for name, view in views.items():
                    workspace.upload(view, columns[name])
            else:
                _compaction.compact(workspace, self._control, has_costs=False)
                views = self._column_views()
        return workspace.export(views)

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._drop_tail()
            self._cache._give_back(self._workspace, reusable=not self._failed)

    def _filled_workspace(self, image: _native.Image, unions: Ids, found: Survey) -> Workspace:
        dense_unions = image.dense_unions(unions)
        workspace = self._cache._borrow(Key.of(self._device, found.layout, self._settings))
        try:
            with workspace.active("loading the image"):
                self._fill(workspace, image, dense_unions, found)
        except BaseException:
            self._cache._give_back(workspace, reusable=False)
            raise
        return workspace

    def _fill(self, workspace: Workspace, image: _native.Image, unions: Ids, found: Survey) -> None:
        _rounds.load(workspace, image, unions, found)
        self._begin(_rounds.restart(workspace))
        self._commutative = np.array(image.commutative)  # A view would keep the image alive.
        self._has_costs = image.costs is not None
        # One thread hashes a whole row, so a round must also repay the widest.
        scanned = image.num_rows + len(image.children)
        self._thin_below = max(scanned // _SCANNED_PER_PAIR + 1, found.widest, _FEWEST_PAIRS)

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
        before = self._workspace.bytes_downloaded
        image, row_map, rewrites = self._read_compacted()
        copied = self._workspace.bytes_downloaded - before
        handoff = Handoff(self._logged_rounds(), row_map, rewrites, copied)
        self._tail = handoff, CpuSession(image, NO_UNIONS, self._threads)

    def _drop_tail(self) -> None:
        if self._tail:
            self._tail[1].close()
            self._tail = None

    def _logged_rounds(self) -> Ids:
        return np.frombuffer(bytes(self._log), np.uint32).reshape(-1, 4)

    def _column_views(self) -> dict[str, Any]:
        rows, slots = int(self._control["live_rows"]), int(self._control["live_slots"])
        return _compaction.columns(self._workspace, rows, slots)

    def _outputs(self) -> dict[str, Any]:
        """Views of everything that a full readback copies."""
        buffers, rows = self._workspace.buffers, int(self._control["num_rows"])
        return {
            **self._column_views(),
            "costs": buffers.out_costs[: int(self._control["live_rows"]) if self._has_costs else 0],
            "roots": buffers.out_roots[: int(self._control["num_roots"])],
            "signatures": buffers.out_signatures[:rows],
            "row_map": buffers.out_row_map[:rows],
            "rewrites": buffers.staged[: 2 * int(self._control["total_merges"])],
        }

    def _read_signatures(self) -> Ids:
        with self._workspace.active("reading the signatures back"):
            _compaction.sign(self._workspace, self._control)
            return self._workspace.download(self._outputs()["signatures"])

    def _read_compacted(self) -> tuple[_native.Image, Ids, Ids]:
        """The canonical image, the row map and the rewrites."""
        views = self._outputs()
        del views["signatures"]
        with self._workspace.active("reading the image back"):
            _compaction.compact(self._workspace, self._control, self._has_costs)
            read = {name: self._workspace.download(view) for name, view in views.items()}
        rewrites = read["rewrites"].reshape(-1, 2)
        image = _native.Image(
            read["ops"],
            read["child_offsets"],
            read["children"],
            read["eclasses"],
            self._commutative,
            read["costs"] if self._has_costs else None,
            read["roots"],
        )
        return image, read["row_map"], rewrites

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
