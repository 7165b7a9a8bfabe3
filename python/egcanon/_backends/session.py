"""What a backend provides: one image, resident, that synchronous rounds advance."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .._support.types import Ids, Mode

if TYPE_CHECKING:
    from .. import _native

ROUND_DTYPE = np.dtype(
    [("pairs", "u4"), ("merges", "u4"), ("rows_examined", "u4"), ("seconds", "f4")]
)


class Outcome(Protocol):
    """What one readback copied out. Whatever its mode left out is None."""

    @property
    def backend(self) -> str: ...
    @property
    def converged(self) -> bool: ...
    @property
    def rounds(self) -> NDArray[np.uint32]:
        """Four words a round, laid out as `ROUND_DTYPE`."""

    @property
    def handoff_round(self) -> int | None:
        """The index of the first round that a device left to the CPU engine, if any."""

    @property
    def bytes_read(self) -> int: ...
    @property
    def bytes_full(self) -> int: ...
    @property
    def signatures(self) -> Ids | None: ...
    @property
    def image(self) -> _native.Image | None: ...
    @property
    def rewrites(self) -> Ids | None: ...
    @property
    def row_map(self) -> Ids | None: ...


class Session(Protocol):
    """A backend's resident image. Callers check arguments, and call from one thread at a time."""

    @property
    def backend(self) -> str: ...
    @property
    def converged(self) -> bool: ...
    @property
    def num_rounds(self) -> int:
        """Rounds since the last reset."""

    def last_round(self) -> tuple[int, int, int, float]:
        """The newest round's pairs, merges, rows examined and seconds."""

    def advance(self, limit: int | None) -> None:
        """Runs until the fixed point, or `limit` more rounds. Ctrl-C stops it between rounds."""

    def read(self, mode: Mode) -> Outcome:
        """Copies the current state out. It runs no round, and later rounds don't change it."""

    def reset(self) -> None:
        """Goes back to the start, with the unions applied, in the same buffers."""

    def load(self, image: _native.Image, unions: Ids) -> bool:
        """Replaces the image, and says whether it fitted the same buffers.

        `unions` is k x 2 class ids of `image`. A failure leaves the old image in place.
        """

    def buffers(self) -> dict[str, Any]:
        """Every working buffer by role, as objects that `census.take` accepts."""

    def columns(self) -> dict[str, Any]:
        """The current canonical image's columns, as the backend's own arrays."""

    def close(self) -> None: ...
