"""`extract`: checks its arguments and runs one of the three methods."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._image.image import Image, require_image
from .._labels.names import has_name, text_of
from .._support.arguments import check_choice, checked_seconds
from .._support.errors import InputError
from .._support.types import Ids
from . import _exact
from ._extraction import Extraction

METHODS = ("tree", "greedy", "exact")

# "exact" gives its greedy start this long under any limit, so that it doesn't lose to "greedy".
_LEAST_START_SECONDS = 1.0


def extract(
    image: Image,
    roots: ArrayLike | Iterable[int | str] | None = None,
    *,
    costs: ArrayLike | None = None,
    method: Literal["tree", "greedy", "exact"] = "greedy",
    time_limit: float | None = None,
) -> Extraction:
    """Chooses a cheap term for each of `roots`: class ids or names, by default the image's own.

    "tree" gives the least tree cost. "greedy" counts shared terms once, and its DAG cost is never
    above that of "tree". "exact" goes on from there to the least DAG cost, with HiGHS. Those two
    return the best so far after `time_limit` seconds.

    `costs` has a number for each row, in place of the image's; none may be negative. Rows that are
    subsumed or of infinite cost are never chosen.
    """
    require_image(image)
    seconds = check_method(method, time_limit)
    deadline = None if seconds is None else time.monotonic() + seconds
    ids = root_ids(image, roots)
    extractor = _native.Extractor(image._core, ids, costs, image._subsumed)
    if (root := extractor.root_without_term) is not None:
        names = image.class_names
        name = f" ({text_of(names, root)!r})" if has_name(names, root) else ""
        raise InputError(
            f"root {root}{name} has no finite term: "
            "each way to build it meets a cycle, an infinite cost or a subsumed row"
        )
    if method == "tree":
        rows, tree_cost, dag_cost = extractor.tree()
        optimal = math.isfinite(tree_cost) and extractor.is_tree_optimal()
        return Extraction(rows, ids, tree_cost, dag_cost, optimal, image)

    greedy_deadline = deadline
    if method == "exact" and deadline is not None:
        greedy_deadline = max(deadline, time.monotonic() + _LEAST_START_SECONDS)
    reduced = extractor.reduce(_exact.seconds_until(greedy_deadline))
    chosen, optimal = reduced.search(_exact.seconds_until(greedy_deadline)), reduced.is_solved
    rows, tree_cost, dag_cost = extractor.expand(reduced, chosen)
    if method == "exact" and not optimal:
        chosen, optimal = _exact.solve(reduced, chosen, deadline)
        # On a tie the greedy answer stays, so the result doesn't depend on the solver's version.
        if (solved := extractor.expand(reduced, chosen))[2] < dag_cost:
            rows, tree_cost, dag_cost = solved
    return Extraction(rows, ids, tree_cost, dag_cost, optimal and math.isfinite(dag_cost), image)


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
