"""The record of a run's rounds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray


class Round(NamedTuple):
    """What one round did."""

    pairs: int
    """The rows that were dropped as equal to an earlier one."""
    merges: int
    """The classes that stopped being representatives."""
    rows_examined: int
    """The rows that were looked up. It depends on the backend, and may vary from run to run."""
    seconds: float
    """Wall-clock time. Rounds that were timed together share their time equally.

    On CUDA it is device time, in whole microseconds.
    """


class Rounds(Sequence[Round]):
    """A sequence of `Round`, stored as columns that the attributes give as read-only arrays."""

    __module__ = "egcanon"
    __slots__ = ("_records",)

    def __init__(self, records: NDArray[Any]) -> None:
        self._records = records

    @property
    def pairs(self) -> NDArray[np.uint32]:
        """Each round's `pairs`."""
        return self._records["pairs"]

    @property
    def merges(self) -> NDArray[np.uint32]:
        """Each round's `merges`."""
        return self._records["merges"]

    @property
    def rows_examined(self) -> NDArray[np.uint32]:
        """Each round's `rows_examined`."""
        return self._records["rows_examined"]

    @property
    def seconds(self) -> NDArray[np.float32]:
        """Each round's `seconds`."""
        return self._records["seconds"]

    def __len__(self) -> int:
        return len(self._records)

    @overload
    def __getitem__(self, index: int) -> Round: ...
    @overload
    def __getitem__(self, index: slice) -> Rounds: ...
    def __getitem__(self, index: int | slice) -> Round | Rounds:
        if isinstance(index, slice):
            return Rounds(self._records[index])
        return Round(*self._records[index].item())

    def __iter__(self) -> Iterator[Round]:
        for start in range(0, len(self), 4096):
            yield from map(Round._make, self._records[start : start + 4096].tolist())

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Rounds):
            return np.array_equal(self._records, other._records)
        if isinstance(other, (list, tuple)):
            return len(self) == len(other) and list(self) == list(other)
        return NotImplemented

    def __reduce__(self) -> tuple[Any, ...]:
        return Rounds, (self._records,)

    def __repr__(self) -> str:
        return repr(list(self)) if len(self) <= 8 else f"<egcanon.Rounds: {len(self):,} rounds>"
