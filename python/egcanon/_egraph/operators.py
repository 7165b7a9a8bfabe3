"""Numbers a growing e-graph's operators, which may be any hashable values."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._image.image import Image
from .._labels.names import Names, items
from .._support.errors import InputError
from .._support.exact import exact_key

_MAX_ID = 2**32 - 2


@dataclass(frozen=True)
class OperatorId:
    """One of the starting image's operators, by id rather than by name."""

    id: int


class Operators:
    """The operators of a starting image, and those added since.

    An image's operator goes by its name. Where the image names none, it goes by its id.
    """

    def __init__(self, start: Image) -> None:
        self.known: dict[Hashable, int] = {}
        self._start_ids = np.concatenate([start.ops, start.commutative])
        self._start_names = start.op_names
        self._go_by_id = start.op_names is None and len(self._start_ids) > 0
        self._added: dict[int, Any] = {}
        self._next = 0

    @cached_property
    def _taken(self) -> set[int]:
        return {*np.unique(self._start_ids).tolist(), *self._names_at_start}

    @cached_property
    def _names_at_start(self) -> dict[int, Any]:
        return dict(items(self._start_names))

    @cached_property
    def _ids_at_start(self) -> dict[Hashable, list[int]]:
        ids: dict[Hashable, list[int]] = {}
        for op in sorted(self._taken):
            name = self._names_at_start.get(op, op)
            if isinstance(name, Hashable):
                ids.setdefault(exact_key(name), []).append(op)
        return ids

    def by_id(self, op: int) -> OperatorId:
        if op not in self._taken:
            raise InputError(f"the image that this EGraph started from has no operator {op!r}")
        return OperatorId(int(op))

    def intern(self, op: Any) -> int:
        if type(op) is OperatorId:
            return self.by_id(op.id).id
        if self._go_by_id and isinstance(op, np.integer):
            op = int(op)  # An id, as it comes out of `image.ops`.
        hash(op)
        key = exact_key(op)
        if key not in self.known:
            self.known[key] = self._first_sight(op, key)
        return self.known[key]

    def _first_sight(self, op: Any, key: Hashable) -> int:
        ids = self._ids_at_start.get(key, ())
        if len(ids) > 1:
            raise InputError(
                f"operators {ids[0]} and {ids[1]} of the starting image are both named {op!r}; "
                "say which with `graph.operator(id)`"
            )
        if ids:
            return ids[0]
        if self._go_by_id and type(op) is int and 0 <= op <= _MAX_ID and op not in self._added:
            self._added[op] = op
            return op
        while self._next in self._added or self._next in self._taken:
            self._next += 1
        self._added[self._next] = op
        return self._next

    def names(self) -> Names | None:
        """The `op_names` of an image with these operators."""
        if not self._added:
            return self._start_names
        if self._go_by_id and all(type(op) is int and op == i for i, op in self._added.items()):
            return None
        names = {op: self._names_at_start.get(op, op) for op in self._taken} | self._added
        return (
            tuple(map(names.__getitem__, range(len(names)))) if max(names) < len(names) else names
        )
