"""The image that a graph started from, whose names and types the graph carries along."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._image.image import Image
from .._labels.class_data import type_mismatch
from .._labels.labels import Labels
from .._labels.literals import Literals
from .._labels.names import Names, PackedNames, items
from .._support.types import Ids


class Start:
    """An image's operator goes by its name. Where the image names none, it goes by its id."""

    def __init__(self, image: Image) -> None:
        self.image = image
        self.labels = labels = image._labels or Labels()
        self.goes_by_id = (
            labels.op_names is None and image.num_rows + len(image._core.commutative) > 0
        )
        names = labels.op_names, labels.class_names, labels.node_names
        self.is_file = labels.class_data is not None or PackedNames in map(type, names)

    @cached_property
    def names(self) -> dict[int, Any]:
        """Each operator that the image uses or names, by id."""
        used = np.union1d(self.image._core.ops, self.image._core.commutative).tolist()
        return dict(zip(used, used, strict=True)) | dict(items(self.labels.op_names))

    def operators(self) -> list[tuple[int, Any]]:
        return [(op, self.names[op]) for op in sorted(self.names)]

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

    def op_names(self, added: dict[int, Any]) -> Names | None:
        """The `op_names` of an image that has these operators as well."""
        if not added:
            return self.labels.op_names
        if self.goes_by_id and all(type(op) is int and op == i for i, op in added.items()):
            return None
        names = self.names | added
        return tuple(map(names.get, range(len(names)))) if max(names) < len(names) else names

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
