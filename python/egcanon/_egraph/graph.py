"""An e-graph that grows."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Iterable
from typing import Any, NoReturn, overload

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._image.image import Image, require_image
from .._labels.labels import Labels
from .._support.arguments import map_ids
from .._support.errors import InputError, StateError
from .._support.types import Ids
from .class_types import ClassTypes
from .operators import Operators


class EGraph:
    """A hash-consed e-graph that takes rows and unions in any order.

    An operator is any hashable value, compared exactly: 1, 1.0 and True differ, 0.0 and -0.0
    differ, and a NaN equals itself. `commutative` lists those whose child order means nothing.
    Class ids stay valid for ever. Use one graph from one thread at a time.
    """

    __module__ = "egcanon"
    __slots__ = ("__weakref__", "_core", "_operators", "_roots", "_start", "_types")

    def __init__(self, *, commutative: Iterable[Hashable] = ()) -> None:
        if isinstance(commutative, (str, bytes)):
            raise TypeError("commutative must be a list of operators, not one string")
        operators = Operators(Image([], [0], []))
        self._open(Image([], [0], [], commutative=map(operators.intern, commutative)), operators)

    def _open(self, start: Image, operators: Operators) -> None:
        self._core = _native.EGraph(start._core, operators.known, operators.intern)
        self._operators = operators
        self._roots = start.roots.copy()
        self._start = None if start._labels is None else start
        self._types = None
        if (labels := start._labels) is not None and labels.class_data is not None:
            self._types = ClassTypes(labels.class_data.only(start.eclasses), labels.class_text)

    @classmethod
    def from_image(cls, image: Image) -> EGraph:
        """An e-graph with the rows, class ids and costs of `image`.

        Its operators go by their `op_names`, or by their ids where they have none.
        """
        require_image(image)
        graph = object.__new__(cls)
        graph._open(image, Operators(image))
        return graph

    def operator(self, op_id: int) -> Hashable:
        """The starting image's operator with this id, for `add`, where several share a name."""
        return self._operators.by_id(op_id)

    @property
    def num_rows(self) -> int:
        """The rows that no rebuild has dropped."""
        return self._core.num_rows

    @property
    def num_classes(self) -> int:
        """The classes that aren't known to be equal."""
        return self._core.num_classes

    def add(self, op: Hashable, *children: int, cost: float = 1.0) -> int:
        """The class of this row, which is added if it is new. An old row keeps the lesser cost.

        Pending unions are rebuilt first, so that no equal row is missed.
        """
        return self._core.add(op, children, cost)

    def add_many(
        self,
        ops: Iterable[Hashable] | ArrayLike,
        child_offsets: ArrayLike,
        children: ArrayLike,
        *,
        costs: ArrayLike | None = None,
    ) -> Ids:
        """Adds rows laid out as in an `Image`, and returns their classes. Bad input adds none.

        A child is a class id, or `~i` for the class of row `i`, earlier in this batch. The items of
        an array of operators count as Python's own numbers and strings.
        """
        if hasattr(ops, "__array__"):
            ops = np.asanyarray(ops)  # A tensor's own items would each be a new operator.
            if ops.ndim != 1:
                raise InputError(f"ops has shape {list(ops.shape)}, but must have one dimension")
            fits = ops.dtype.kind == "i" or (ops.dtype.kind == "u" and ops.dtype.itemsize < 8)
            native = ops.dtype if ops.dtype == np.uint32 else np.int64
            ops = np.require(ops, native, ["C", "A"]) if fits else ops.tolist()
        elif isinstance(ops, (str, bytes)):
            raise TypeError("ops must have an operator for each row, not be one string")
        return self._core.add_many(ops, child_offsets, children, costs)

    def union(self, a: int, b: int) -> bool:
        """Makes two classes one, and says whether they were two. What follows needs `rebuild`."""
        if self._types is not None:
            return self.union_many([(a, b)]) == 1
        return self._core.union(a, b)

    def union_many(self, pairs: ArrayLike) -> int:
        """Applies k x 2 unions, and returns how many classes merged. Bad input applies none."""
        if self._types is not None:
            pairs = _native.union_pairs(pairs)
            try:
                classes = self._core.find_many(pairs.ravel())
            except InputError:
                pass  # The engine refuses the unknown class below, and names the union.
            else:
                self._types.check_unions(pairs.ravel(), classes, self._core.find_many)
        return self._core.union_many(pairs)

    def rebuild(self) -> int:
        """Merges all that follows from the unions so far, and returns how many classes that was."""
        return self._core.rebuild()

    @overload
    def find(self, ids: int | np.integer[Any]) -> int: ...
    @overload
    def find(self, ids: ArrayLike) -> Ids: ...
    def find(self, ids: ArrayLike) -> int | Ids:
        """The least id known to equal a class id, or each in an array."""
        return self._core.find(ids) if type(ids) is int else map_ids(ids, self._core.find_many)

    def to_image(self, roots: ArrayLike | None = None) -> Image:
        """Rebuilds, and gives the canonical image. Its `op_names` are the operators.

        `roots` default to those of the image that the graph started from.
        """
        core, row_map = self._core.to_image(self._roots if roots is None else roots)
        op_names = self._operators.names()
        if self._start is not None and self._start._labels is not None:
            labels = self._carried(self._start, self._start._labels, row_map)
            return Image._wrap(core, dataclasses.replace(labels, op_names=op_names))
        return Image._wrap(core, None if op_names is None else Labels(op_names, None))

    def _carried(self, start: Image, labels: Labels, row_map: Ids) -> Labels:
        """The starting image's labels, as they stand after the rows and merges since."""
        classes = np.unique(start.eclasses)
        rewrites = np.stack([classes, self.find(classes)], axis=1)
        if added := len(row_map) - start.num_rows:
            # New rows have no names, and rows' names are all or nothing.
            subsumed = None if labels.subsumed is None else np.pad(labels.subsumed, (0, added))
            labels = dataclasses.replace(labels.only(classes), node_names=None, subsumed=subsumed)
        return labels.canonical(row_map, rewrites[rewrites[:, 0] != rewrites[:, 1]])

    def __reduce__(self) -> NoReturn:
        # A shallow copy would share the rows, and change with the original.
        raise TypeError("an EGraph can't be copied or pickled; use `to_image` and `from_image`")

    def __repr__(self) -> str:
        try:
            return f"<egcanon.EGraph: {self.num_rows:,} rows in {self.num_classes:,} classes>"
        except (AttributeError, StateError):  # A debugger may ask at any moment.
            return "<egcanon.EGraph>"
