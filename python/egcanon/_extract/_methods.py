"""`extract`: checks its arguments and runs one of the methods."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._image.image import Image, require_image
from .._labels.names import Names, has_name, name_of, text_of
from .._support.arguments import check_choice, checked_seconds
from .._support.errors import InputError
from .._support.types import Ids
from . import _exact
from ._extraction import Extraction

if TYPE_CHECKING:
    from .._native import _Found

Method = Literal["tree", "greedy", "search", "exact"]
METHODS = ("tree", "greedy", "search", "exact")

# "exact" gives its first search this long under any limit, so that it doesn't lose to "search".
_LEAST_START_SECONDS = 1.0


def extract(
    image: Image,
    roots: ArrayLike | Iterable[int | str] | None = None,
    *,
    costs: ArrayLike | None = None,
    method: Method = "greedy",
    time_limit: float | None = None,
) -> Extraction:
    """Chooses a cheap term for each of `roots`: class ids or names, by default the image's own.

    "tree" gives the least tree cost. The others count shared terms once, and none has a higher DAG
    cost than the one before it: "greedy" takes up to three times as long as "tree", "search" looks
    far longer, and "exact" goes on to the least DAG cost, with HiGHS. Those three return the best
    so far after `time_limit` seconds.

    `costs` has a number for each row, in place of the image's; none may be negative. Rows that are
    subsumed or of infinite cost are never chosen.
    """
    require_image(image)
    seconds = check_method(method, time_limit)
    deadline = deadline_after(seconds)
    ids = root_ids(image, roots)
    extractor = _native.Extractor(image._core, ids, costs, image._subsumed)
    check_roots(extractor, image.class_names)
    rows, tree_cost, dag_cost, optimal, dag, ops = _run(extractor, method, deadline)
    names = [name_of(image.op_names, op) for op in ops]
    return Extraction(rows, ids, tree_cost, dag_cost, optimal, dag, names, names)


def solve(
    extractor: _native.Extractor,
    roots: Ids,
    method: str,
    seconds: float | None,
    labels: Mapping[int, Any] | None = None,
) -> Extraction:
    """Extracts from a part of a graph. `labels` are as for `extraction_of`."""
    return extraction_of(_run(extractor, method, deadline_after(seconds)), roots, labels)


def extraction_of(found: _Found, roots: Ids, labels: Mapping[int, Any] | None) -> Extraction:
    """What was found in a graph, whose operators print as `labels` where those have their ids."""
    rows, tree_cost, dag_cost, optimal, dag, operators = found
    values = [*operators.values()]
    printed = [*map(labels.get, operators, values)] if labels else values
    return Extraction(rows, roots, tree_cost, dag_cost, optimal, dag, values, printed)


def _run(extractor: _native.Extractor, method: str, deadline: float | None) -> _Found:
    if method != "exact":
        return extractor.extract(method, _exact.seconds_until(deadline))
    start_deadline = deadline and max(deadline, time.monotonic() + _LEAST_START_SECONDS)
    reduced = extractor.reduce(_exact.seconds_until(start_deadline))
    chosen = reduced.search(_exact.seconds_until(start_deadline))
    found, optimal = extractor.expand(reduced, chosen), reduced.is_solved
    if not optimal:
        chosen, optimal = _exact.solve(reduced, chosen, deadline)
        # On a tie the search's answer stays, so the result doesn't depend on the solver's version.
        found = min(found, extractor.expand(reduced, chosen), key=lambda each: each[2])
    rows, tree_cost, dag_cost, _, dag, operators = found
    return rows, tree_cost, dag_cost, optimal and math.isfinite(dag_cost), dag, operators


def deadline_after(seconds: float | None) -> float | None:
    return None if seconds is None else time.monotonic() + seconds


def check_roots(extractor: _native.Extractor, class_names: Names | None) -> None:
    if (root := extractor.root_without_term) is not None:
        name = f" ({text_of(class_names, root)!r})" if has_name(class_names, root) else ""
        raise InputError(
            f"root {root}{name} has no finite term: "
            "each way to build it meets a cycle, an infinite cost or a subsumed row"
        ) from None


def check_method(method: str, time_limit: float | None) -> float | None:
    """Refuses a method or a limit that can't be used, and gives the limit in seconds."""
    check_choice("method", method, METHODS)
    seconds = checked_seconds("time_limit", time_limit)
    if method == "exact":
        _exact.require_solver()
    return seconds


def root_ids(image: Image, roots: Any) -> Ids:
    if roots is None:
        if image.num_rows and not len(image._core.roots):
            raise InputError("the image has no roots, so `roots` must say what to extract")
        return image._core.roots.copy()
    if isinstance(roots, np.ndarray):
        roots = np.atleast_1d(roots)
        if roots.dtype.kind not in "OU":
            return _native.id_column("roots", roots)
    elif isinstance(roots, str) or not isinstance(roots, Iterable):
        roots = [roots]
    ids = [image.class_id(root) if isinstance(root, str) else root for root in roots]
    return _native.id_column("roots", ids)
