"""Extracts from a growing graph: by costs, by a measure, or several terms of one class."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .. import _native
from .._extract import Extraction
from .._extract._exact import seconds_until
from .._extract._methods import (
    check_method,
    check_roots,
    deadline_after,
    extraction_of,
    root_ids,
    solve,
)
from .._support.arguments import is_integer
from .._support.errors import InputError
from .._support.ids import ClassId
from .._support.types import Ids
from .start import Start

Costs = Mapping[Any, float] | Callable[[Any, tuple[ClassId, ...]], float]


class Node(NamedTuple):
    """A row, as a `measure` sees it."""

    op: Any
    eclass: ClassId
    children: tuple[ClassId, ...]
    values: tuple[Any, ...]
    """What the measure gave for each child."""


def extract(
    graph: _native.EGraph,
    start: Start,
    roots: Any,
    costs: Costs | None,
    method: str,
    time_limit: float | None,
) -> Extraction:
    seconds, by_operator = check_method(method, time_limit), _costs_by_operator(costs)
    ids, deadline = _root_ids(start, roots), deadline_after(seconds)
    if method == "exact" or by_operator is None:
        ids, extractor = _extractor(graph, start, ids, costs)
        return solve(extractor, ids, method, seconds_until(deadline), start.names)
    try:
        ids, found = _native.extract_in_place(graph, ids, by_operator, method, seconds)
    except InputError:
        if start.labels.class_names is not None:
            _extractor(graph, start, ids, costs)  # Its error has the root's name.
        raise
    return extraction_of(found, ids, start.names)


def least_by(
    graph: _native.EGraph,
    start: Start,
    roots: Any,
    measure: Callable[[Node], Any],
    costs: Costs | None,
    method: str,
    time_limit: float | None,
) -> Extraction:
    if not callable(measure):
        raise TypeError(f"measure must be a function of a node, not {type(measure).__name__}")
    check_method(method, time_limit)
    if costs is not None or time_limit is not None or method not in ("tree", "greedy"):
        raise InputError(
            "`measure` finds the least tree by itself, so it can't be combined with `costs`, "
            "`time_limit`, or a method that searches"
        )
    ids, extractor = _extractor(graph, start, _root_ids(start, roots), None)
    return extraction_of(extractor.measure(measure, Node), ids, start.names)


def alternatives(
    graph: _native.EGraph, start: Start, root: int | str, k: int, costs: Costs | None
) -> list[Any]:
    if not is_integer(k) or k < 0:
        raise InputError(f"k is {k!r}, but must be an integer, 0 or more")
    if not isinstance(root, (str, numbers.Integral)):
        raise TypeError(f"root must be one class, by id or name, not {type(root).__name__}")
    ids, extractor = _extractor(graph, start, _root_ids(start, root), costs)
    return extraction_of(extractor.alternatives(min(k, sys.maxsize)), ids, None).terms


def _root_ids(start: Start, roots: Any) -> Ids:
    if roots is None and not len(start.image._core.roots):
        raise InputError("the graph has no roots, so `roots` must say what to extract")
    return root_ids(start.image, roots)


def _extractor(
    graph: _native.EGraph, start: Start, ids: Ids, costs: Costs | None
) -> tuple[Ids, _native.Extractor]:
    """The roots' representatives, and a copy of all that they reach."""
    by_operator = _costs_by_operator(costs)
    pricing = (costs, _checked) if by_operator is None else None
    ids, extractor = _native.graph_extractor(graph, ids, by_operator or [], pricing)
    check_roots(extractor, start.labels.class_names)
    return ids, extractor


def _costs_by_operator(costs: object) -> list[tuple[Any, float]] | None:
    """None for a function."""
    if costs is None:
        return []
    if isinstance(costs, Mapping):
        return [(op, _checked(cost, op)) for op, cost in costs.items()]
    if not callable(costs):
        raise TypeError(
            f"costs must be a mapping by operator or a function, not {type(costs).__name__}"
        )
    return None


def _checked(cost: Any, op: Any) -> float:
    # `numbers.Real` alone would be slow for the commonest types.
    is_number = isinstance(cost, (float, int, numbers.Real))
    if not (is_number and cost >= 0):
        raise InputError(f"the cost of {op!r} is {cost!r}, but must be a number, 0 or more")
    try:
        return float(cost)
    except OverflowError:
        raise InputError(f"the cost of {op!r} is too large for a float") from None
