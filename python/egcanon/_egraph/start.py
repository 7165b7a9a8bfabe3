"""The image that a graph started from, whose names and types the graph carries along."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._image.image import Image, core_columns
from .._labels.class_data import type_mismatch
from .._labels.labels import Labels
from .._labels.literals import Literals
from .._labels.names import Names, items, value_of
from .._support.types import Ids


class Start:
    """An image's operator goes by its name. Where the image names none, it goes by its id."""

    def __init__(self, image: Image) -> None:
        self.image = image
        self.labels = image._labels or Labels()

    @cached_property
    def names(self) -> dict[int, Any]:
        """The name of each operator that the image uses or names, by id."""
        used = np.union1d(self.image._core.ops, self.image._core.commutative).tolist()
        return dict(zip(used, used, strict=True)) | dict(items(self.labels.op_names))

    def operators(self) -> list[tuple[int, Any]]:
        return [(op, value_of(self.names[op])) for op in sorted(self.names)]

    def sorts(self) -> tuple[ArrayLike, ArrayLike]:
        """Each typed class with a number for its type, and the classes of egglog's literals."""
        if (data := self.labels.class_data) is None:
            return [], []
        classes = np.unique(self.image._core.eclasses)
        typed = np.stack([classes, data.types(classes)], axis=1)
        literals = self.image._literals()
        return typed[typed[:, 1] >= 0], [] if literals is None else literals.classes

    def mismatch(self, who: str, classes: list[int]) -> str:
        """Why `who` may not join these two classes."""
        return type_mismatch(
            who, *((self.labels.class_text(c), self.labels.class_type(c)) for c in classes)
        )

    def literals_and_items(self, joined: list[int]) -> list[int]:
        """These literals' classes, and those of the items of any container among them."""
        offsets, children = self.image.child_offsets, self.image.children
        rows = map(self._literal_rows.__getitem__, joined)
        return joined + [
            c for row in rows for c in children[offsets[row] : offsets[row + 1]].tolist()
        ]

    def check_literals(self, joined: list[int], representatives: dict[int, int]) -> None:
        """Warns if these classes, which congruence has joined to one another, differ in value."""

        def find(ids: Ids) -> Ids:
            return np.array([representatives[eclass] for eclass in ids.tolist()], np.uint32)

        classes = np.unique(np.array(joined, np.uint32))
        rows = np.array([self._literal_rows[eclass] for eclass in classes.tolist()], np.uint32)
        Literals(self.image._core, self.labels, rows, classes).check(classes, find)

    @cached_property
    def _literal_rows(self) -> dict[int, int]:
        if (literals := self.image._literals()) is None:
            return {}
        return dict(zip(literals.classes.tolist(), literals.rows.tolist(), strict=True))

    def named(
        self, core: _native.Image, added: dict[int, Any]
    ) -> tuple[_native.Image, Names | None]:
        """An image that has these operators as well, and its `op_names`."""
        if not added:
            return core, self.labels.op_names
        if self.labels.op_names is None and self.names and all(map(_can_be_id, added.values())):
            return _with_ids(core, added), None
        names = self.names | added
        return core, tuple(map(names.get, range(len(names)))) if max(names) < len(names) else names

    def carried_labels(self, num_rows: int, row_map: Ids, find: Callable[[Ids], Ids]) -> Labels:
        """The names and data of rows and classes, in an image of the graph as it is now."""
        labels = dataclasses.replace(self.labels, subsumed=None)
        if labels.class_names is None and labels.node_names is None and labels.class_data is None:
            return labels
        classes = np.unique(self.image._core.eclasses)
        rewrites = np.stack([classes, find(classes)], axis=1)
        has_added = len(row_map) > self.image.num_rows
        if has_added or num_rows > int(row_map.max(initial=0)) + 1:
            # New rows have no names, and rows' names are all or nothing.
            labels = dataclasses.replace(labels.only(classes), node_names=None)
        return labels.canonical(row_map, rewrites[rewrites[:, 0] != rewrites[:, 1]])


def _can_be_id(op: Any) -> bool:
    return type(op) is int and 0 <= op < 2**32 - 1


def _with_ids(core: _native.Image, new_ids: dict[int, int]) -> _native.Image:
    """The image with these operators renumbered."""
    old, new = np.array(sorted(new_ids.items()), np.uint32).T

    def renumbered(ops: Ids) -> Ids:
        places = np.minimum(np.searchsorted(old, ops), len(old) - 1)
        return np.where(old[places] == ops, new[places], ops)

    ops, offsets, children, eclasses, commutative, *rest = core_columns(core)
    return _native.Image(
        renumbered(ops), offsets, children, eclasses, renumbered(commutative), *rest
    )
