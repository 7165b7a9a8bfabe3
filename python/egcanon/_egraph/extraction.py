"""Extracts from a growing graph, with costs by operator or a cost function."""

from __future__ import annotations

import dataclasses
import numbers
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._extract import Extraction, extract
from .._image.image import Image
from .._labels.labels import Labels
from .._labels.names import name_of
from .._support.errors import InputError
from .._support.exact import exact_key
from .._support.ids import OperatorId
from .._support.types import Ids

Costs = Mapping[Any, float] | Callable[[Any, tuple[int, ...]], float]


class Snapshot:
    """A graph's image, kept until the graph changes, so that a root costs only what it reaches."""

    def __init__(self, image: Image, version: object, is_file: bool) -> None:
        self.version = version
        self._image, self._is_file = image, is_file
        self._reach = _native.Reach(image._core)

    def extract(self, roots: Ids, costs: Costs | None, **options: Any) -> Extraction:
        image = self._image
        rows, core = self._reach.part(roots)
        subsumed = None if image._subsumed is None else image._subsumed[rows]
        part = Image._wrap(core, Labels(image.op_names, image.class_names, subsumed=subsumed))
        by_row = part.costs if costs is None else _row_costs(part, costs)
        if len(negative := np.flatnonzero(by_row < 0)):  # `extract` would name a row of the part.
            _checked(by_row.item(negative[0]), name_of(part.op_names, part.ops.item(negative[0])))
        best = extract(part, roots, costs=by_row, **options)
        rows = rows[best.rows]
        return dataclasses.replace(best, rows=rows, _image=image, _reads_back=not self._is_file)


def check_costs(costs: object) -> None:
    if isinstance(costs, Mapping):
        for op, cost in costs.items():
            _checked(cost, op)
    elif costs is not None and not callable(costs):
        raise TypeError(
            f"costs must be a mapping by operator or a function, not {type(costs).__name__}"
        )


def _row_costs(image: Image, costs: Costs) -> NDArray[np.float64]:
    ops, op_of_row = np.unique(image._core.ops, return_inverse=True)
    names = [name_of(image.op_names, op) for op in ops.tolist()]
    if not isinstance(costs, Mapping):
        children = image._core.children.tolist()
        spans = pairwise(image._core.child_offsets.tolist())
        rows = zip(map(names.__getitem__, op_of_row.tolist()), spans, strict=True)
        found = (_checked(costs(op, tuple(children[a:b])), op) for op, (a, b) in rows)
        return np.fromiter(found, np.float64, image.num_rows)
    by_name = {exact_key(op): cost for op, cost in costs.items()}
    by_id = {op.id: cost for op, cost in costs.items() if type(op) is OperatorId}
    pairs = zip(ops.tolist(), names, strict=True)
    given = [by_id.get(op, by_name.get(exact_key(name), np.nan)) for op, name in pairs]
    of_row = np.array(given, np.float64)[op_of_row]
    own = image._core.costs
    return np.where(np.isnan(of_row), 1.0 if own is None else own, of_row)


def _checked(cost: Any, op: Any) -> float:
    # `numbers.Real` alone would be slow for the commonest types.
    is_number = isinstance(cost, (float, int, numbers.Real))
    if not (is_number and cost >= 0):
        raise InputError(f"the cost of {op!r} is {cost!r}, but must be a number, 0 or more")
    try:
        return float(cost)
    except OverflowError:
        raise InputError(f"the cost of {op!r} is too large for a float") from None
