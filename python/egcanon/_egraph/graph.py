"""An e-graph that grows. The methods for one row, union or term are its native base's."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Literal, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._explain.explanation import Explanation
from .._explain.growing import Explainer
from .._extract import Extraction
from .._extract._methods import check_method, root_ids
from .._files.neighborhood import class_ids
from .._image.image import Image, core_columns, require_image
from .._labels.labels import Labels
from .._support.arguments import check_callback, checked_rules, map_ids
from .._support.errors import InputError, StateError
from .._support.ids import OperatorId
from .._support.types import Ids
from . import saturation, subclasses
from .extraction import Costs, Snapshot, check_costs
from .operators import operator_key
from .report import Iteration, Saturation
from .start import Start

_Graph = TypeVar("_Graph", bound="EGraph")
_Folds = Mapping[Any, Callable[..., Any]]


class _Analysis(Protocol):
    def make(self, op: Any, children_data: tuple[Any, ...], /) -> Any: ...
    def merge(self, x: Any, y: Any, /) -> Any: ...


class EGraph(_native.EGraph):
    """A hash-consed e-graph that takes rows, terms, unions and rules in any order.

    An operator is any hashable value, compared exactly: 1, 1.0 and True differ, 0.0 and -0.0
    differ, and a NaN equals itself. `commutative` lists those whose child order means nothing.
    `fold` maps operators to the functions that fold their constants. `analysis` keeps a value for
    each class, with its methods `make(op, children_data)` and `merge(x, y)`. With `explain`, it
    keeps a log from which the method of that name can prove any of its equalities.

    Class ids stay valid for ever. Use one graph from one thread at a time.
    """

    __slots__ = ("__weakref__", "_analysis", "_explainer", "_folds", "_snapshot", "_start")
    _analysis: _Analysis | None
    _explainer: Explainer | None
    _folds: list[tuple[Any, Callable[..., Any]]] | None
    _snapshot: Snapshot | None
    _start: Start | None

    def __init__(
        self,
        *,
        commutative: Iterable[Hashable] = (),
        fold: _Folds | None = None,
        analysis: _Analysis | None = None,
        explain: bool = False,
    ) -> None:
        self._begin(None, commutative, fold, analysis, explain)

    @classmethod
    def from_image(
        cls: type[_Graph],
        image: Image,
        *,
        commutative: Iterable[Hashable] = (),
        fold: _Folds | None = None,
        analysis: _Analysis | None = None,
        explain: bool = False,
    ) -> _Graph:
        """An e-graph with the rows, class ids and costs of `image`.

        Its operators go by their `op_names`, or by their ids where they have none. `commutative`
        adds to the image's own.
        """
        require_image(image)
        graph = _native.EGraph.__new__(cls)
        graph._begin(Start(image), commutative, fold, analysis, explain)
        return graph

    def _begin(
        self,
        start: Start | None,
        commutative: Iterable[Hashable],
        fold: _Folds | None,
        analysis: _Analysis | None,
        explain: bool,
    ) -> None:
        if isinstance(commutative, (str, bytes)):
            raise TypeError("commutative must be a list of operators, not one string")
        folds = None if fold is None else _checked_folds(fold)
        if analysis is not None:
            _check_analysis(analysis)
        rows = (None, None) if start is None else (start.image._core, start.image._subsumed)
        explainer = Explainer((start or _NO_START).image) if explain else None
        self._open((operator_key, start, folds, analysis, explainer), commutative, *rows)
        self._explainer, self._snapshot = explainer, None
        self._start, self._folds, self._analysis = start, folds, analysis

    def operator(self, op_id: int) -> Hashable:
        """The starting image's operator with this id, for `add`, where several share a name."""
        if self._start is None or op_id not in self._start.names:
            raise InputError(f"the image that this EGraph started from has no operator {op_id!r}")
        return OperatorId(int(op_id))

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
        return self._add_many(ops, child_offsets, children, costs)

    def _find_each(self, ids: ArrayLike) -> int | Ids:
        """`find`, for anything but one integer."""
        return map_ids(ids, self._find_many)

    def match(self, pattern: Any) -> tuple[Ids, dict[str, Ids]]:
        """Each distinct match of a pattern: its class, and by variable the class that it binds."""
        names, found = self._match(pattern)
        roots, *bindings = found.reshape(-1, 1 + len(names)).T.copy()
        return roots, dict(zip(names, bindings, strict=True))

    def saturate(
        self,
        rules: Iterable[_native.Rule],
        *,
        max_iterations: int | None = 30,
        max_rows: int | None = 1_000_000,
        time_limit: float | None = None,
        scheduler: Literal["backoff", "all"] = "backoff",
        until: Callable[[EGraph], object] | tuple[int, int] | None = None,
        threads: int | None = None,
        on_iteration: Callable[[Iteration], object] | None = None,
    ) -> Saturation:
        """Applies rules until nothing changes or a limit is reached. None lifts a limit.

        An iteration matches every rule, applies every match and rebuilds. "backoff" rests a rule
        that matches too much. `until` is a function of the graph, or two class ids that are to
        become equal. After any stop or exception the graph is sound, and can be saturated further.
        """
        rules = checked_rules(rules)
        limits = saturation.checked_limits(max_iterations, max_rows, time_limit, scheduler, threads)
        check_callback(on_iteration, "on_iteration")
        tell = None if on_iteration is None else lambda *fields: on_iteration(Iteration(*fields))
        outcome = self._saturate(rules, limits, saturation.checked_goal(until), tell)
        return saturation.report(rules, *outcome)

    def extract(
        self,
        roots: ArrayLike | Iterable[int | str] | None,
        *,
        costs: Costs | None = None,
        method: Literal["tree", "greedy", "exact"] = "greedy",
        time_limit: float | None = None,
    ) -> Extraction:
        """Chooses a cheap term for each of `roots`, as `egcanon.extract` does from `to_image()`.

        `costs` is a mapping by operator, whose other operators keep their rows' costs, or a
        function `(op, children) -> float`.
        """
        check_method(method, time_limit)
        check_costs(costs)
        start = self._start or _NO_START
        if roots is None and not len(start.image._core.roots):
            raise InputError("the graph has no roots, so `roots` must say what to extract")
        known = self._find_many(root_ids(start.image, roots), "roots")
        self.rebuild()
        if self._snapshot is None or self._snapshot.version != self._version():
            self._snapshot = Snapshot(self.to_image(), self._version(), start.is_file)
        ids = self._find_many(known)
        return self._snapshot.extract(ids, costs, method=method, time_limit=time_limit)

    def to_image(self, roots: ArrayLike | None = None) -> Image:
        """Rebuilds, and gives the canonical image. Its `op_names` are the operators.

        `roots` default to those of the image that the graph started from.
        """
        start = self._start or _NO_START
        core, row_map, subsumed, added = self._to_image(
            start.image._core.roots if roots is None else roots
        )
        core, op_names = start.named(core, added)
        if start.image._labels is None:
            return Image._wrap(core, None if op_names is None else Labels(op_names))
        labels = start.carried_labels(core.num_rows, row_map, self._find_many)
        return Image._wrap(core, dataclasses.replace(labels, op_names=op_names, subsumed=subsumed))

    def explain(self, left: Any, right: Any, /, **classes: int) -> Explanation:
        """Why two terms that the graph holds are equal. It needs `EGraph(explain=True)`.

        Keywords bind variables to class ids, each of which stands for the term it was given for.
        """
        why: Explanation = self._explain(left, right, classes)
        return why

    def to_dot(self, around: ArrayLike | None = None, depth: int | None = None) -> str:
        """A Graphviz drawing. `around` and `depth` are as for `Image.to_dot`, with any ids."""
        known = None if around is None else self._find_many(class_ids(around), "around")
        image = self.to_image()
        classes = None if known is None else self._find_many(known)
        return image.to_dot(around=classes, depth=depth)

    def copy(self: _Graph) -> _Graph:
        """A graph with the same rows, ids and values, which changes apart from this one."""
        twin = _native.EGraph.__new__(type(self))
        twin._copy_from(self)
        twin._start, twin._folds, twin._analysis = self._start, self._folds, self._analysis
        twin._explainer, twin._snapshot = self._explainer, None
        subclasses.set_attributes(twin, subclasses.attributes(self, EGraph))
        return twin

    __copy__ = copy

    def __reduce__(self) -> tuple[Any, ...]:
        return blank_graph, (type(self),), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        core, *rest = self._save()
        return {
            "rows": (core_columns(core), *rest),
            "start": self._start and self._start.image,
            "fold": self._folds,
            "analysis": self._analysis,
            "proofs": self._explainer and self._explainer.stored(self),
            "attributes": subclasses.attributes(self, EGraph),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._start = None if state["start"] is None else Start(state["start"])
        self._folds, self._analysis = state["fold"], state["analysis"]
        self._snapshot = None
        columns, *rest = state["rows"]
        proofs = state["proofs"]
        self._explainer = proofs and Explainer((self._start or _NO_START).image, proofs[0])
        setup = operator_key, self._start, self._folds, self._analysis, self._explainer
        self._restore(setup, (_native.Image(*columns), *rest))
        if self._explainer is not None:
            self._explainer.restore(self, proofs)
        subclasses.set_attributes(self, state["attributes"])

    def __repr__(self) -> str:
        try:
            return f"<egcanon.EGraph: {self.num_rows:,} rows in {self.num_classes:,} classes>"
        except StateError:  # A debugger may ask at any moment.
            return "<egcanon.EGraph>"


_NO_START = Start(Image([], [0], []))


def blank_graph(kind: type[EGraph]) -> EGraph:
    """What a pickle's state is put into."""
    return _native.EGraph.__new__(kind)


def _checked_folds(fold: _Folds) -> list[tuple[Any, Callable[..., Any]]]:
    if not isinstance(fold, Mapping):
        raise TypeError(f"fold must map operators to functions, not be a {type(fold).__name__}")
    for op, function in fold.items():
        if not callable(function):
            raise TypeError(f"fold[{op!r}] must be callable, not {type(function).__name__}")
    return list(fold.items())


def _check_analysis(analysis: object) -> None:
    for method in ("make", "merge"):
        if not callable(getattr(analysis, method, None)):
            raise TypeError(f"an analysis needs a method `{method}`, which {analysis!r} lacks")
