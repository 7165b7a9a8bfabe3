"""What a readback copied out, and how a device's part of a run joins the CPU engine's."""

from __future__ import annotations

import dataclasses

import numpy as np

from .. import _native
from .._backends.session import Outcome
from .._support.errors import BackendError
from .._support.types import Ids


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
            signatures=self._by_input_row(tail.signatures),
            image=tail.image,
            rewrites=self._followed_by(tail.rewrites),
            row_map=self._by_input_row(tail.row_map),
        )

    def _by_input_row(self, values: Ids | None) -> Ids | None:
        try:
            return None if values is None else _native.gather(values, self.row_map)
        except IndexError as error:
            raise invalid_result("its row map names a row that it lacks") from error

    def _followed_by(self, later: Ids | None) -> Ids | None:
        if later is None:
            return None
        return _native.compose_rewrites(self.rewrites, later, len(self.row_map))


def invalid_result(cause: object) -> BackendError:
    return BackendError(
        f'the CUDA device returned an invalid image ({cause}): use backend="cpu", and report this '
        "with the output of `egcanon doctor`"
    )
