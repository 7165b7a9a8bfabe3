"""An e-graph as immutable columns."""

from __future__ import annotations

import os
import zlib
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native
from .._files import dot_format, writing
from .._labels.labels import Labels, Names, has_class
from .._labels.literals import Literals
from .._support.errors import InputError
from .._support.lending import Copies, lend
from .._support.types import Ids
from . import html


class _HasRewrites(Protocol):
    """A `Result`."""

    @property
    def _rewrites(self) -> Ids: ...


class Image:
    """An e-graph as columns, checked once and never changed.

    Row `r` applies operator `ops[r]` to the classes
    `children[child_offsets[r]:child_offsets[r + 1]]`, and belongs to class `eclasses[r]`, or to
    class `r` if that is left out. Ids run from 0 to 2**32 - 2, and may be sparse.

    `op_names` and `class_names` give names by id, as sequences or mappings. `commutative` lists
    the operators whose child order means nothing. `costs` has one for each row, and `roots` lists
    the classes that matter to the caller.

    Columns are lists or any integer arrays, on a GPU too, and may be empty. Every child and root
    must name a class that has a row. A cost is 1 by default, and is never NaN. There may be 2**30
    rows and 2**31 - 1 child slots. Depth, arity and class size have no limit, and sparse ids take
    no more memory for being large.

    An image copies its columns, and checks them on every core. It compares by value, hashes and
    pickles, and threads may share it. Its arrays are read-only, of uint32 for ids. Each is a copy
    made at its first use, so nothing that writes through it changes a later answer.
    """

    __module__ = "egcanon"
    __slots__ = ("__weakref__", "_copies", "_core", "_found_literals", "_hash", "_labels")
    _copies: Copies  # Unset until a column is lent.
    _core: _native.Image
    _labels: Labels | None
    _hash: int  # Unset until it is first asked for.
    _found_literals: Literals | None  # Unset until `_literals` has looked.

    def __init__(
        self,
        ops: ArrayLike,
        child_offsets: ArrayLike,
        children: ArrayLike,
        eclasses: ArrayLike | None = None,
        *,
        op_names: Names | None = None,
        class_names: Names | None = None,
        commutative: Iterable[int] = (),
        costs: ArrayLike | None = None,
        roots: ArrayLike | None = None,
    ) -> None:
        core = _native.Image(ops, child_offsets, children, eclasses, commutative, costs, roots)
        self._core = core
        self._labels = None
        if op_names is not None or class_names is not None:
            self._labels = Labels.checked(core.ops, core.eclasses, op_names, class_names)

    @classmethod
    def _wrap(cls, core: _native.Image, labels: Labels | None) -> Image:
        image = object.__new__(cls)
        image._core = core
        image._labels = labels
        return image

    @property
    def ops(self) -> Ids:
        """Each row's operator id."""
        return self._lend("ops", self._core.ops)

    @property
    def child_offsets(self) -> Ids:
        """Where each row's children start in `children`, and where the last row's end."""
        return self._lend("child_offsets", self._core.child_offsets)

    @property
    def children(self) -> Ids:
        """The class id in each child slot."""
        return self._lend("children", self._core.children)

    @property
    def eclasses(self) -> Ids:
        """Each row's class id."""
        return self._lend("eclasses", self._core.eclasses)

    @property
    def commutative(self) -> Ids:
        """The commutative operator ids, ascending."""
        return self._lend("commutative", self._core.commutative)

    @property
    def costs(self) -> NDArray[np.float64]:
        """Each row's cost."""
        costs = self._core.costs
        if costs is None:
            return np.broadcast_to(self._lend("costs", np.ones(1)), self.num_rows)
        return self._lend("costs", costs)

    @property
    def roots(self) -> Ids:
        """The root class ids."""
        return self._lend("roots", self._core.roots)

    @property
    def op_names(self) -> Names | None:
        """Names by operator id, if there are any."""
        return None if self._labels is None else self._labels.op_names

    @property
    def class_names(self) -> Names | None:
        """Names by class id, if there are any."""
        return None if self._labels is None else self._labels.class_names

    @property
    def node_names(self) -> Sequence[str] | None:
        """Each row's name, if it came from a file that has them. A survivor keeps its own."""
        return None if self._labels is None else self._labels.node_names

    @property
    def subsumed(self) -> NDArray[np.bool_] | None:
        """Whether each row's file marked it as subsumed, or None if no row is.

        When rows merge, the survivor is subsumed if any of them was, as in egglog.
        """
        flags = self._subsumed
        return None if flags is None else self._lend("subsumed", flags)

    @property
    def _subsumed(self) -> NDArray[np.bool_] | None:
        return None if self._labels is None else self._labels.subsumed

    @property
    def num_rows(self) -> int:
        """The number of rows."""
        return self._core.num_rows

    @property
    def num_classes(self) -> int:
        """The number of distinct class ids."""
        return self._core.num_classes

    def class_id(self, name: Hashable) -> _native.ClassId:
        """The id of the class that has this name."""
        return _native.ClassId((self._labels or Labels()).class_id(name, self._core))

    def class_data(self, class_id: int) -> dict[str, str | None]:
        """A copy of what the file's `class_data` says about a class, such as its `"type"`.

        When classes merge, the representative keeps its entry, and takes missing keys from the
        others. A union across types is an `InputError`, but an untyped class may join any one type.
        """
        (eclass,) = _native.id_column("class_id", [class_id]).tolist()
        if not has_class(self._core, eclass):
            raise InputError(f"class {eclass} has no row")
        data = self._labels and self._labels.class_data
        return data.of(eclass) if data else {}

    def write(self, path: str | os.PathLike[str]) -> None:
        """Writes `.json`, `.json.gz`, `.npz` or `.dot`. A failure leaves the old file whole.

        The suffix decides, in any case. JSON keeps no ids: a child is written as its class's first
        row, a missing name as its id, and any other as `str(name)`. Two classes with one name are
        refused. `.npz` loses nothing, but its names must be `str`, `bytes`, `int`, `float`, `bool`,
        `None`, `Fraction` or tuples of those.
        """
        writing.write(self._core, self._labels, path)

    def to_dot(
        self,
        result: _HasRewrites | None = None,
        around: ArrayLike | None = None,
        depth: int | None = None,
    ) -> str:
        """A Graphviz drawing. Given a `Result`, the classes that it merges share a color.

        `around` is a class id or several. With it, only they are drawn, and the classes at most
        `depth` levels below or above them. `depth` alone starts from the roots.

        Siblings are left out, and a child that is not drawn shows as its name. A class is a
        cluster, a row a box, and a child an arrow, numbered where order matters. Roots have a thick
        border. Subsumed rows, and arrows to a row's own class, are dashed.
        """
        rewrites = None if result is None else result._rewrites
        labels = self._labels or Labels()
        return "".join(dot_format.lines(self._core, labels, rewrites, around, depth))

    def _repr_html_(self) -> str:
        return html.image_summary(self._core, self._labels or Labels())

    def _lend(self, name: str, column: NDArray[Any]) -> NDArray[Any]:
        if not hasattr(self, "_copies"):
            self._copies = {}
        return lend(self._copies, name, column)

    def _checked_unions(self, unions: ArrayLike | None) -> Ids:
        """A k x 2 copy of `unions`, each of which joins two classes that may be joined."""
        pairs = _native.union_pairs(unions, self._core)
        if self._labels is not None:
            self._labels.check_unions(pairs)
        return pairs

    def _literals(self) -> Literals | None:
        """The rows that are values of egglog's primitive sorts, if there are any to join."""
        if self._labels is None or self._labels.class_data is None:
            return None
        if not hasattr(self, "_found_literals"):
            self._found_literals = Literals.of(self._core, self._labels)
        return self._found_literals

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Image):
            return NotImplemented
        return self is other or (self._core == other._core and self._labels == other._labels)

    def __hash__(self) -> int:
        if not hasattr(self, "_hash"):
            columns = self._core.ops, self._core.children, self._core.eclasses
            self._hash = hash(tuple(zlib.crc32(ids.data) for ids in columns))
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return restore_image, (core_columns(self._core), self._labels)

    def __repr__(self) -> str:
        if not hasattr(self, "_core"):  # A traceback may show the image whose columns were refused.
            return "<egcanon.Image>"
        return f"<egcanon.Image: {self.num_rows:,} rows in {self.num_classes:,} classes>"


def core_columns(core: _native.Image) -> tuple[Any, ...]:
    """The arguments that make `core` again."""
    ids = (core.ops, core.child_offsets, core.children, core.eclasses, core.commutative)
    return (*ids, core.costs, core.roots)


def restore_image(columns: tuple[Any, ...], labels: Labels | None) -> Image:
    return Image._wrap(_native.Image(*columns), labels)


def require_image(image: object) -> None:
    if not isinstance(image, Image):
        raise TypeError(f"expected an egcanon.Image, got {type(image).__name__}")
