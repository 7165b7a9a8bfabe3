"""What `extract` returns."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import numpy as np

from .. import _native
from .._image.image import Image
from .._labels.names import name_of, whole_term
from .._support import html
from .._support.exact import exact_key
from .._support.text import counted
from .._support.types import Ids

T = TypeVar("T")

Dag = tuple[Ids, Ids, Ids, Ids]
"""Nodes, children first: their operators by index, child offsets and children. Then the roots."""


@dataclass(frozen=True, eq=False)
class Extraction:
    """An acyclic term for each root. It stays as it is when the graph changes."""

    __module__ = "egcanon"

    rows: Ids
    """The chosen rows of the image, or of `to_image()` at the time, children before parents."""
    roots: Ids
    """The roots, in the order that they were asked for. A graph gives their representatives."""
    tree_cost: float
    """The cost with every use of a row counted, summed over the distinct roots."""
    dag_cost: float
    """The cost with every row counted once."""
    optimal: bool
    """Whether what the method minimizes is proved least: `tree_cost` for "tree", the `measure` if
    one was given, and otherwise `dag_cost`."""
    _dag: Dag = field(repr=False)
    _operators: list[Any] = field(repr=False)
    _labels: list[Any] = field(repr=False)
    """What each operator prints as: its value, or the text that a file had for it."""

    def __post_init__(self) -> None:
        self.rows.setflags(write=False)
        self.roots.setflags(write=False)

    def term(self) -> str:
        """S-expressions: a line `$k = ...` for each shared subterm, then a line for each root."""
        return _native.format_terms(self._labels, *self._dag)

    __str__ = term

    @property
    def terms(self) -> list[Any]:
        """A term for each root, as nested tuples. A shared subterm is one object."""
        return [whole_term(term) for term in self.build(_term)]

    def build(self, function: Callable[..., T]) -> list[T]:
        """Calls `function(op, *built_children)` once for each row, and gives the roots' values.

        An operator with no name is its id.
        """
        built: list[T] = []
        for op, children in self._nodes():
            built.append(function(self._operators[op], *[built[child] for child in children]))
        return [built[root] for root in self._dag[3].tolist()]

    def _nodes(self) -> Iterator[tuple[int, list[int]]]:
        ops, offsets, children = (column.tolist() for column in self._dag[:3])
        return zip(ops, (children[start:end] for start, end in pairwise(offsets)), strict=True)

    def _repr_html_(self) -> str:
        costs = [f"tree cost {self.tree_cost:g}", f"DAG cost {self.dag_cost:g}"]
        facts = [counted(len(self.roots), "root"), *costs, *["optimal"] * self.optimal]
        return html.summary("Extraction", facts, html.preformatted(self.term()))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Extraction):
            return NotImplemented
        fields = ("rows", "roots", "tree_cost", "dag_cost", "optimal")
        mine, theirs = ([getattr(each, name) for name in fields] for each in (self, other))
        if not all(map(np.array_equal, [*mine, *self._dag], [*theirs, *other._dag])):
            return False
        return [*map(_key, self._labels)] == [*map(_key, other._labels)]

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_image" in state:  # Earlier releases kept the whole image.
            dag, names = _read_dag(state["_image"], state["rows"], state["roots"])
            state = state | {"_dag": dag, "_operators": names, "_labels": names}
        vars(self).update({name: state[name] for name in self.__dataclass_fields__})
        self.__post_init__()


def _term(op: Any, *children: Any) -> Any:
    return (op, *children) if children or isinstance(op, tuple) else op


def _key(label: Any) -> Any:
    return str(label) if isinstance(label, str) else exact_key(label)


def _read_dag(image: Image, rows: Ids, roots: Ids) -> tuple[Dag, list[Any]]:
    """The DAG of some rows of an image, one for each class, and its operators' names."""
    nodes = {eclass: node for node, eclass in enumerate(image.eclasses[rows].tolist())}
    indices: dict[int, int] = {}
    ops = [indices.setdefault(op, len(indices)) for op in image.ops[rows].tolist()]
    offsets = image.child_offsets
    children = [image.children[offsets[row] : offsets[row + 1]].tolist() for row in rows.tolist()]
    dag = (
        np.array(ops, np.uint32),
        np.array([0, *accumulate(map(len, children))], np.uint32),
        np.array([nodes[child] for below in children for child in below], np.uint32),
        np.array([nodes[root] for root in roots.tolist()], np.uint32),
    )
    return dag, [name_of(image.op_names, op) for op in indices]
