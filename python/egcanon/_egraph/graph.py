"""An e-graph that grows. The methods for one row, union or term are its native base's."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._explain.explanation import Explanation
from .._explain.growing import Explainer
from .._extract import Extraction
from .._extract._methods import Method
from .._files.neighborhood import class_ids
from .._image.image import Image, core_columns, require_image
from .._labels.labels import Labels
from .._support.arguments import check_callback, checked_rules, map_ids
from .._support.errors import InputError, StateError
from .._support.ids import ClassArray, ClassId, OperatorId, class_array
from .._support.types import Ids
from . import extraction, notebook, options, saturation, subclasses
from .extraction import Costs, Node
from .report import Iteration, Saturation
from .start import Start

_Graph = TypeVar("_Graph", bound="EGraph")


class EGraph(_native.EGraph):
    """A hash-consed e-graph that takes rows, terms, unions and rules in any order.

    An operator is any hashable value, compared exactly, also inside tuples, frozensets and
    dataclasses: 1, 1.0 and True differ, 0.0 and -0.0 differ, and a NaN is the same as a NaN. A
    `Fraction` whose denominator is 1 is the int. A leaf that is a number is its class's constant.

    `commutative` lists the operators whose child order means nothing.

    `fold` joins a row whose children all have constants to the leaf of its value. It lists
    expression operators, which never round, or maps operators to those or to functions. A function
    gets rows of every arity, and skips one by returning None or raising an `ArithmeticError`. A
    result of over 4,300 digits is skipped too. With any `fold`, even `[]`, two constants that meet
    raise `ContradictionError`, except that a rule or a fold is skipped if they are `==`.

    `functions` names the Python functions that rules' expressions may call.

    `analysis` keeps a value for each class that has a finite term. `make(op, children_data)` gives
    a row's, and `merge(x, y)` joins two. A change, judged by `==`, spreads to the parents. So
    `merge` must not change its arguments, must ignore order and repeats, and must settle.

    With `prune`, a class that has a constant subsumes all of its rows but the leaves.

    With `explain`, the graph keeps a log from which `explain` can prove any of its equalities.

    A fold, a function, `make` and `merge` must be pure, and may not use the graph. Each is called
    once for each distinct argument, until it has about a million results and they are dropped. If
    one raises for a new row, the row isn't added. If it raises while a change spreads, the next
    rebuild calls it again, and after a second failure goes on without it and warns.

    Class ids stay valid for ever. Use one graph from one thread at a time. A graph pickles if its
    operators and functions do.
    """

    __slots__ = ("__weakref__", "_explainer", "_options", "_start")
    _explainer: Explainer | None
    _options: options.Options
    _start: Start | None

    def __init__(
        self,
        *,
        commutative: Iterable[Hashable] = (),
        fold: options.Folds | None = None,
        functions: Mapping[str, options.Function] | None = None,
        analysis: options.Analysis | None = None,
        prune: bool = False,
        explain: bool = False,
    ) -> None:
        self._begin(None, commutative, options.checked(fold, functions, analysis, prune), explain)

    @classmethod
    def from_image(
        cls: type[_Graph],
        image: Image,
        *,
        commutative: Iterable[Hashable] = (),
        fold: options.Folds | None = None,
        functions: Mapping[str, options.Function] | None = None,
        analysis: options.Analysis | None = None,
        prune: bool = False,
        explain: bool = False,
    ) -> _Graph:
        """An e-graph with the rows, class ids, costs, roots and class labels of `image`.

        Its operators go by their `op_names`, or by their ids where they have none. A file's `2` is
        the number. `commutative` adds to the image's own. Where classes have types, a union or a
        rule that would join two of them is an `InputError`, and a fold that would is skipped. A new
        class has no type until it joins one that has.
        """
        require_image(image)
        graph, given = blank_graph(cls), options.checked(fold, functions, analysis, prune)
        graph._begin(Start(image), commutative, given, explain)
        return graph

    def _begin(
        self,
        start: Start | None,
        commutative: Iterable[Hashable],
        given: options.Options,
        explain: bool,
    ) -> None:
        rows = (None, None) if start is None else (start.image._core, start.image._subsumed)
        explainer = Explainer((start or _NO_START).image, given.functions) if explain else None
        self._open((given, start, explainer), options.checked_commutative(commutative), *rows)
        self._start, self._options, self._explainer = start, given, explainer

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
        if isinstance(ops, ClassArray):
            raise InputError("ops holds class ids, which can't be operators")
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

    def _find_each(self, ids: ArrayLike) -> ClassId | Ids:
        """`find`, for anything but one integer."""
        found = map_ids(ids, self._find_many)
        return ClassId(found) if isinstance(found, int) else class_array(found)

    def match(self, pattern: Any, *, root: int | None = None) -> tuple[Ids, dict[str, Ids]]:
        """Rebuilds, and finds each distinct match of a pattern, in all classes or only in `root`.

        It gives an array of the matches' classes, and by each variable's name an array as long.
        """
        names, found = self._match(pattern, root)
        roots, *bindings = map(class_array, found.reshape(-1, 1 + len(names)).T.copy())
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

        An iteration matches every rule against the graph as it stood at the start, applies every
        match, and rebuilds. It costs what has changed since a rule last ran, also across calls.

        `max_rows` and `time_limit` also act inside an iteration. The graph ends at most 5% above
        `max_rows`, not counting the rows that a rebuild drops. If either stops constants or values
        from spreading, the next rebuild finishes that.

        The scheduler "all" applies every match. "backoff" rests a rule that has too many new
        matches, and the rule catches up later.

        `until` is a function of the graph, or two class ids that are to become equal. It is asked
        before each iteration and after the last. `on_iteration` gets each `Iteration` as it ends.
        These, guards and right sides may read and change the graph, but not saturate it.

        Ids and counts are the same in every process and for any number of `threads`, unless time
        cut the run short. After any stop or exception the graph is sound, and can go on.
        """
        rules = checked_rules(rules)
        limits = saturation.checked_limits(max_iterations, max_rows, time_limit, scheduler, threads)
        check_callback(on_iteration, "on_iteration")
        tell = None if on_iteration is None else lambda *fields: on_iteration(Iteration(*fields))
        goal = saturation.checked_goal(until)
        return self._saturate(rules, limits, goal, tell, saturation.report)

    def extract(
        self,
        roots: ArrayLike | Iterable[int | str] | None,
        *,
        costs: Costs | None = None,
        method: Method = "greedy",
        time_limit: float | None = None,
        measure: Callable[[Node], Any] | None = None,
    ) -> Extraction:
        """Chooses a cheap term for each of `roots`. The methods are those of `egcanon.extract`.

        `costs` is a mapping by operator, whose other operators keep their rows' costs, or a
        function `(op, children) -> float`.

        With `measure`, each term is instead the tree that is least by `measure(node)`. That returns
        any ordered value, and must not fall as a child's rises. `node` has `op`, `eclass`,
        `children` and `values`, which are the children's results.
        """
        start = self._start or _NO_START
        if measure is not None:
            return extraction.least_by(self, start, roots, measure, costs, method, time_limit)
        return extraction.extract(self, start, roots, costs, method, time_limit)

    def alternatives(self, root: int | str, k: int, *, costs: Costs | None = None) -> list[Any]:
        """Up to `k` distinct terms of a class, cheapest tree first, with `costs` as `extract`'s."""
        return extraction.alternatives(self, self._start or _NO_START, root, k, costs)

    def to_image(self, roots: ArrayLike | None = None) -> Image:
        """Rebuilds, and gives the canonical image. Its `op_names` are the operators.

        `roots` default to those of the image that the graph started from.
        """
        start = self._start or _NO_START
        core, row_map, subsumed, added = self._to_image(
            start.image._core.roots if roots is None else roots
        )
        core, op_names = start.named(core, added)
        if start.image._labels is None and subsumed is None:
            return Image._wrap(core, None if op_names is None else Labels(op_names))
        labels = start.carried_labels(core.num_rows, row_map, self._find_many)
        return Image._wrap(core, dataclasses.replace(labels, op_names=op_names, subsumed=subsumed))

    def explain(self, left: Any, right: Any, /, **classes: int) -> Explanation:
        """Why two terms that the graph holds are equal. It needs `EGraph(explain=True)`.

        The terms are as `add_term` takes them. An id from `add`, `add_term` or `lookup` stands for
        the term that it was given for, and any other for the term that it was first issued for.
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
        twin = blank_graph(type(self))
        twin._copy_from(self)
        twin._start, twin._options = self._start, self._options
        twin._explainer = self._explainer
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
            **self._options._asdict(),
            "proofs": self._explainer and self._explainer.stored(self),
            "attributes": subclasses.attributes(self, EGraph),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._start = None if state["start"] is None else Start(state["start"])
        # The first releases had neither `functions` nor `prune`.
        functions, prune = state.get("functions", {}), state.get("prune", False)
        self._options = options.Options(state["fold"], functions, state["analysis"], prune)
        (columns, *rest), proofs = state["rows"], state["proofs"]
        start = (self._start or _NO_START).image
        self._explainer = proofs and Explainer(start, functions, proofs[0])
        setup = self._options, self._start, self._explainer
        self._restore(setup, (_native.Image(*columns), *rest))
        if self._explainer is not None:
            self._explainer.restore(self, proofs)
        subclasses.set_attributes(self, state["attributes"])

    def __repr__(self) -> str:
        try:
            return f"<egcanon.EGraph: {self.num_rows:,} rows in {self.num_classes:,} classes>"
        except StateError:  # A debugger may ask at any moment.
            return "<egcanon.EGraph>"

    def _repr_html_(self) -> str:
        # A picture needs a rebuild, and showing a graph must not change it.
        return notebook.summary(self.num_rows, self.num_classes, lambda: self.copy().to_image())


_NO_START = Start(Image([], [0], []))


def blank_graph(kind: type[_Graph]) -> _Graph:
    """What a pickle's state is put into."""
    return _native.EGraph.__new__(kind)
