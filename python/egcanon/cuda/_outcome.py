"""What a readback copied out, and how a device's part of a run joins the CPU engine's."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import numpy as np

from .._backends.session import Outcome
from .._support.types import Ids

if TYPE_CHECKING:
    from .. import _native


@dataclasses.dataclass(frozen=True)
class DeviceOutcome:
    converged: bool
    rounds: Ids
    bytes_read: int
    bytes_full: int
    handoff_round: int | None = None
    signatures: Ids | None = None
    image: _native.Image | None = None
    rewrites: Ids | None = None
    row_map: Ids | None = None
    backend: str = "cuda"


@dataclasses.dataclass(frozen=True)
class Handoff:
    """How the device's input relates to the image that it left to the CPU engine."""

    rounds: Ids
    row_map: Ids
    rewrites: Ids
    bytes_read: int

    def join(self, tail: Outcome) -> DeviceOutcome:
        """The outcome of the whole run, given that of the CPU engine's part."""
        return DeviceOutcome(
            converged=tail.converged,
            rounds=np.concatenate([self.rounds, tail.rounds.reshape(-1, 4)]),
            bytes_read=self.bytes_read + tail.bytes_read,
            bytes_full=self.bytes_read + tail.bytes_full,
            handoff_round=len(self.rounds),
            signatures=None if tail.signatures is None else tail.signatures[self.row_map],
            image=tail.image,
            rewrites=None if tail.rewrites is None else self._followed_by(tail.rewrites),
            row_map=None if tail.row_map is None else tail.row_map[self.row_map],
        )

    def _followed_by(self, later: Ids) -> Ids:
        earlier = np.column_stack([self.rewrites[:, 0], _rewritten(self.rewrites[:, 1], later)])
        both = np.concatenate([earlier, later])
        return both[np.argsort(both[:, 0], kind="stable")]


def _rewritten(ids: Ids, rewrites: Ids) -> Ids:
    if not len(rewrites):
        return ids
    found = rewrites[np.minimum(np.searchsorted(rewrites[:, 0], ids), len(rewrites) - 1)]
    return np.where(found[:, 0] == ids, found[:, 1], ids)
