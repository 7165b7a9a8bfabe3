"""Ids that must not be taken for numbers: those of classes, and those of an image's operators."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._native import ClassId
from .types import Ids

__all__ = ["ClassArray", "ClassId", "OperatorId", "SpelledId", "class_array"]


@dataclass(frozen=True, repr=False)
class OperatorId:
    """One of the starting image's operators, by id rather than by name."""

    id: int

    def __repr__(self) -> str:
        return f"OperatorId(id={self.id})"


class SpelledId(ClassId):
    """A class id that remembers which term it was given for, so that a union can name that term."""

    _spelling: int
    """The term's place in the graph's proof log."""

    def __reduce__(self) -> tuple[Any, ...]:
        return ClassId, (int(self),)


class ClassArray(np.ndarray[Any, np.dtype[np.uint32]]):
    """An array of class ids, whose items come out as `ClassId`s. Arithmetic gives plain arrays."""

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return ClassId(item) if type(item) is np.uint32 else item

    def __iter__(self) -> Iterator[Any]:
        if self.ndim == 1 and self.dtype == np.uint32:
            return map(ClassId, np.asarray(self))
        return (self[place] for place in range(len(self)))

    def item(self, *index: Any) -> Any:
        item = super().item(*index)
        return ClassId(item) if self.dtype == np.uint32 else item

    def tolist(self) -> Any:
        if self.dtype != np.uint32:  # Such as the result of `argsort`.
            return super().tolist()
        if self.ndim == 1:
            return [*map(ClassId, np.asarray(self).tolist())]
        return [row.tolist() for row in self] if self.ndim else self.item()

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array) if array.ndim else np.asarray(array)[()]

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __str__(self) -> str:
        return str(np.asarray(self))


def class_array(ids: Ids) -> Ids:
    """A view of these ids, whose items mean classes in a term."""
    return ids.view(ClassArray)
