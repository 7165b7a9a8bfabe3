"""What `extract` returns."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from .._image.image import Image
from .._labels.names import text_of
from .._support.types import Ids
from ._term import Node, atom, format_terms


@dataclass(frozen=True, eq=False)
class Extraction:
    """An acyclic term for each root, with one row for each class that they need."""

    __module__ = "egcanon"

    rows: Ids
    """The chosen rows of the image, children before parents."""
    roots: Ids
    """The roots, as they were asked for."""
    tree_cost: float
    """The cost with every use of a row counted, summed over the distinct roots."""
    dag_cost: float
    """The cost with every row counted once."""
    optimal: bool
    """Whether the method's own cost is proved least: `tree_cost` for "tree", else `dag_cost`."""
    _image: Image = field(repr=False)

    def __post_init__(self) -> None:
        self.rows.flags.writeable = self.roots.flags.writeable = False

    def term(self) -> str:
        """S-expressions: a line `$k = ...` for each shared subterm, then a line for each root."""
        image, rows = self._image, self.rows
        ops = image.ops[rows].tolist()
        labels = {op: atom(text_of(image.op_names, op)) for op in set(ops)}
        children, offsets = image.children.data, image.child_offsets
        columns = image.eclasses[rows].tolist(), offsets[rows].tolist(), offsets[1:][rows].tolist()
        nodes = {
            eclass: Node(labels[op], children[start:end].tolist())
            for op, eclass, start, end in zip(ops, *columns, strict=True)
        }
        return format_terms(nodes, self.roots.tolist())

    __str__ = term

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Extraction):
            return NotImplemented
        fields = ("rows", "roots", "tree_cost", "dag_cost", "optimal")
        same = all(np.array_equal(getattr(self, name), getattr(other, name)) for name in fields)
        return same and self._image == other._image
