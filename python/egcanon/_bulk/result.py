"""What a run returns."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._backends.rounds import Rounds
from .._backends.session import ROUND_DTYPE, Outcome
from .._files import writing
from .._files.neighborhood import class_ids
from .._image.image import Image, core_columns
from .._labels.labels import Labels
from .._support.arguments import map_ids
from .._support.errors import ReadbackError
from .._support.lending import Copies, lend
from .._support.text import counted
from .._support.types import Ids, Mode
from . import html
from .finder import Finder

_Part = TypeVar("_Part")


@dataclass(frozen=True)
class Readback:
    """What a readback copied out, against what `"full"` copies."""

    mode: Mode
    """"none", "signatures" or "full"."""
    bytes_read: int
    """The bytes copied. On CUDA they include a handoff's, but not the control words."""
    bytes_full: int
    """The bytes that "full" would copy."""

    @property
    def bytes_avoided(self) -> int:
        """The difference."""
        return self.bytes_full - self.bytes_read


class Result:
    """What a run did, and as much of its outcome as was read back. Runs make these.

    `signatures` needs the readback of that name, and `image`, `rewrites`, `row_map`, `find` and the
    writers need "full". Otherwise they raise `ReadbackError`. Arrays are read-only copies, made at
    their first use. A result pickles at the size of its readback.
    """

    __module__ = "egcanon"

    def __init__(
        self, outcome: Outcome, labels: Labels | None, mode: Mode, max_rounds: int | None
    ) -> None:
        self._outcome = outcome
        self._labels = labels
        self._mode = mode
        self._max_rounds = max_rounds
        self._copies: Copies = {}

    @property
    def converged(self) -> bool:
        """Whether the fixed point was reached. A run that was cut short is still sound."""
        return self._outcome.converged

    @property
    def max_rounds(self) -> int | None:
        """The limit that the run was given."""
        return self._max_rounds

    @property
    def backend(self) -> str:
        """The backend that ran: "cpu" or "cuda"."""
        return self._outcome.backend

    @property
    def handoff_round(self) -> int | None:
        """The index of the first round that the GPU left to the CPU engine, if any."""
        return self._outcome.handoff_round

    @property
    def rounds(self) -> Rounds:
        """What each round did. Under "fastest", a stretch of small rounds counts as one."""
        return _as_rounds(lend(self._copies, "rounds", self._outcome.rounds))

    @property
    def total_pairs(self) -> int:
        """The rows that the rounds dropped."""
        return int(_as_rounds(self._outcome.rounds).pairs.sum(dtype=np.uint64))

    @property
    def total_merges(self) -> int:
        """The classes that the rounds merged. The given unions don't count."""
        return int(_as_rounds(self._outcome.rounds).merges.sum(dtype=np.uint64))

    @property
    def readback(self) -> Readback:
        """How much was copied out."""
        return Readback(self._mode, self._outcome.bytes_read, self._outcome.bytes_full)

    @property
    def signatures(self) -> Ids:
        """A hash of each input row's operator and canonical children.

        Unequal rows may share one. It uses the caller's ids, and wrapping 32-bit arithmetic:

        ```text
        h = op * 0x9E3779B1 + 0x7F4A7C15
        for each canonical child c:  h = (rotate_left(h, 13) xor c) * 0x85EBCA6B + 1
        h = (h xor h >> 16) * 0xC2B2AE35
        signature = h xor h >> 15
        ```
        """
        needs = '"signatures" or "full"'
        return lend(
            self._copies, "signatures", self._require("signatures", self._outcome.signatures, needs)
        )

    @property
    def image(self) -> Image:
        """The canonical image."""
        return self._image

    @property
    def rewrites(self) -> Ids:
        """k x 2: each class id that changed and its representative, sorted by the old id."""
        return lend(self._copies, "rewrites", self._rewrites)

    @property
    def _rewrites(self) -> Ids:
        return self._require("rewrites", self._outcome.rewrites)

    @property
    def row_map(self) -> Ids:
        """For each input row, its row in `image`."""
        return lend(self._copies, "row_map", self._require("row_map", self._outcome.row_map))

    @overload
    def find(self, ids: int | np.integer[Any]) -> int: ...
    @overload
    def find(self, ids: ArrayLike) -> Ids: ...
    def find(self, ids: ArrayLike) -> int | Ids:
        """The representative of a class id, or of each in an array."""
        if type(ids) is int and (found := self._finder.find_known(ids)) is not None:
            return found
        return map_ids(ids, self._finder.find)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Writes `image`, as `Image.write` does. A `.dot` has the merges marked."""
        writing.write(self.image._core, self.image._labels, path, self._rewrites)

    def to_dot(self, around: ArrayLike | None = None, depth: int | None = None) -> str:
        """A Graphviz drawing of `image`, in which each merged class lists what it absorbed.

        `around` and `depth` are as for `Image.to_dot`, and any id of the input will do.
        """
        classes = None if around is None else self.find(class_ids(around))
        return self.image.to_dot(self, classes, depth)

    def _repr_html_(self) -> str:
        state = "converged" if self.converged else "cut short"
        facts = [
            f"{state} after {counted(len(self.rounds), 'round')} on {self.backend}",
            counted(self.total_pairs, "row dropped", "rows dropped"),
            counted(self.total_merges, "merge"),
        ]
        if (core := self._outcome.image) is None:
            return html.result_summary([*facts, f"readback {self._mode}"], self.rounds, "")
        classes = counted(core.num_classes, "class", "classes")
        facts.append(f"leaving {counted(core.num_rows, 'row')} in {classes}")
        merges = html.merges_table(self._rewrites, self._labels or Labels())
        return html.result_summary(facts, self.rounds, merges)

    @cached_property
    def _image(self) -> Image:
        core, labels = self._require("image", self._outcome.image), self._labels
        if labels is not None:
            labels = labels.canonical(
                self._require("row_map", self._outcome.row_map), self._rewrites
            )
        return Image._wrap(core, labels)

    @cached_property
    def _finder(self) -> Finder:
        return Finder(self._require("find", self._outcome.image).eclasses, self._rewrites)

    def _require(self, name: str, part: _Part | None, needs: str = '"full"') -> _Part:
        if part is None:
            raise ReadbackError(
                f'{name} needs readback={needs}, and this result has "{self._mode}"'
            )
        return part

    def __reduce__(self) -> tuple[Any, ...]:
        parts = {name: getattr(self._outcome, name) for name in _Stored.__annotations__}
        if parts["image"] is not None:
            parts["image"] = core_columns(parts["image"])
        labels = self._labels if self._mode == "full" else None
        return restore_result, (parts, labels, self._mode, self._max_rounds)

    def __repr__(self) -> str:
        state = "converged" if self.converged else "cut short"
        return (
            f"<egcanon.Result: {state} after {len(self.rounds):,} rounds on {self.backend}, "
            f"{self.total_pairs:,} pairs, {self.total_merges:,} merges, readback {self._mode}>"
        )


@dataclass(frozen=True)
class _Stored:
    """An outcome that came out of a pickle."""

    backend: str
    converged: bool
    rounds: Ids
    handoff_round: int | None
    bytes_read: int
    bytes_full: int
    signatures: Ids | None
    image: _native.Image | None
    rewrites: Ids | None
    row_map: Ids | None


def restore_result(
    parts: dict[str, Any], labels: Labels | None, mode: Mode, max_rounds: int | None
) -> Result:
    image = None if parts["image"] is None else _native.Image(*parts["image"])
    return Result(_Stored(**{**parts, "image": image}), labels, mode, max_rounds)


def _as_rounds(table: Ids) -> Rounds:
    return Rounds(table.reshape(-1).view(ROUND_DTYPE))
