"""The part of an image that lies around some classes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native
from .._support.arguments import checked_count
from .._support.errors import InputError
from .._support.types import Ids


def class_ids(around: ArrayLike) -> Ids:
    """One class id or several, as a column."""
    if isinstance(around, np.ndarray):
        return _native.id_column("around", around.ravel())
    is_many = hasattr(around, "__iter__") and not isinstance(around, str | bytes)
    return _native.id_column("around", around if is_many else [around])


def rows_around(core: _native.Image, around: ArrayLike | None, depth: int | None) -> list[int]:
    """The rows of these classes, and of those at most `depth` levels below or above them.

    The classes default to the roots. Siblings are left out, as one shared leaf can have thousands.
    """
    depth = checked_count("depth", depth, 0)
    if around is None and len(core.roots) == 0:
        raise InputError("depth needs `around`, as there are no roots to start from")
    start = core.roots if around is None else class_ids(around)
    eclasses, offsets, children = core.eclasses, core.child_offsets, core.children
    if len(missing := start[~np.isin(start, eclasses)]):
        raise InputError(f"around names class {missing[0]}, which has no row")
    rows_of, slots_of = _positions(eclasses), _positions(children)
    parent_in_slot = np.repeat(eclasses, np.diff(offsets))

    def below(eclass: int) -> list[int]:
        spans = (children[offsets[row] : offsets[row + 1]] for row in rows_of(eclass))
        return [child for span in spans for child in span.tolist()]

    def above(eclass: int) -> Any:
        return parent_in_slot[slots_of(eclass)].tolist()

    shown = _reached(start, below, depth) | _reached(start, above, depth)
    return list(np.flatnonzero(np.isin(eclasses, list(shown))).tolist())


def _positions(ids: Ids) -> Callable[[int], NDArray[np.intp]]:
    """A function that says where an id stands in the column."""
    order = np.argsort(ids)
    ascending = ids[order]
    return lambda id_: order[slice(*ascending.searchsorted(np.array([id_, id_ + 1], np.uint32)))]


def _reached(start: Ids, neighbors: Callable[[int], list[int]], depth: int | None) -> set[int]:
    level = set(start.tolist())
    reached, levels = set(level), 0
    while level and levels != depth:
        level = {other for eclass in level for other in neighbors(eclass) if other not in reached}
        reached |= level
        levels += 1
    return reached
