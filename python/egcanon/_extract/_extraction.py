"""What `extract` returns."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from .._image.image import Image
from .._labels.names import name_of
from .._support.types import Ids
from ._term import Node, atom, exact_atom, format_terms, whole_term

T = TypeVar("T")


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
    _reads_back: bool = field(default=False, repr=False)
    """Whether the string "1" is told from the number. In a file, it stands for the number."""

    def __post_init__(self) -> None:
        self.rows.flags.writeable = self.roots.flags.writeable = False

    def term(self) -> str:
        """S-expressions: a line `$k = ...` for each shared subterm, then a line for each root."""

        def label(op: int) -> str:
            name = name_of(self._image.op_names, op)
            return exact_atom(name, str(name)) if self._reads_back else atom(str(name))

        chosen = self._chosen(label)
        nodes = {eclass: Node(label, children) for eclass, label, children in chosen}
        return format_terms(nodes, self.roots.tolist())

    __str__ = term

    @property
    def terms(self) -> list[Any]:
        """A term for each root, as nested tuples. A shared subterm is one object."""
        return [whole_term(term) for term in self.build(_term)]

    def build(self, function: Callable[..., T]) -> list[T]:
        """Calls `function(op, *built_children)` once for each row, and gives the roots' values.

        An operator with no name is its id.
        """
        built: dict[int, T] = {}
        for eclass, op, children in self._chosen(lambda op: name_of(self._image.op_names, op)):
            built[eclass] = function(op, *[built[child] for child in children])
        return [built[root] for root in self.roots.tolist()]

    def _chosen(self, label: Callable[[int], T]) -> Iterator[tuple[int, T, list[int]]]:
        """Each row's class, operator and children. `label` is asked once for each operator."""
        image, rows = self._image, self.rows
        ops = image._core.ops[rows].tolist()
        labels = {op: label(op) for op in set(ops)}
        children, offsets = image._core.children.data, image._core.child_offsets
        columns = (
            image._core.eclasses[rows].tolist(),
            offsets[rows].tolist(),
            offsets[1:][rows].tolist(),
        )
        for op, eclass, start, end in zip(ops, *columns, strict=True):
            yield eclass, labels[op], children[start:end].tolist()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Extraction):
            return NotImplemented
        fields = ("rows", "roots", "tree_cost", "dag_cost", "optimal")
        same = all(np.array_equal(getattr(self, name), getattr(other, name)) for name in fields)
        return same and self._image == other._image


def _term(op: Any, *children: Any) -> Any:
    return (op, *children) if children or isinstance(op, tuple) else op
