"""The least DAG cost as a mixed-integer program.

The columns are a 0/1 `chosen` for each row, a 0/1 `live` for each class, and a `level` for each
class on a cycle. The constraints are:

- a live class chooses one row, and another none;
- a class that chooses a row with some child makes that child live;
- where that child could lead back to the class, it has a lower level.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

# The solver's tolerances are absolute, about 1e-6. Scaling the starting cost to about 2**19 makes
# them mean the same at every magnitude.
_SCALE_BITS = 19


class Problem(NamedTuple):
    """A reduced problem. Its roots are its first classes, and `classes` rises."""

    num_roots: int
    classes: NDArray[np.uint32]
    costs: Floats
    child_offsets: NDArray[np.uint32]
    children: NDArray[np.uint32]
    components: NDArray[np.uint32]


class Model(NamedTuple):
    """Minimize `costs @ x`, with `lower <= x <= upper` and `row_lower <= A @ x <= row_upper`.

    A is in CSR form. The first `num_integers` columns are integers, and `start` is feasible.
    """

    costs: Floats
    lower: Floats
    upper: Floats
    num_integers: int
    row_lower: Floats
    row_upper: Floats
    offsets: NDArray[np.int32]
    columns: NDArray[np.int32]
    values: Floats
    start: Floats


class _Constraints:
    """Gathers a sparse matrix, a block of constraints at a time."""

    def __init__(self) -> None:
        self._lower: list[Floats] = []
        self._upper: list[Floats] = []
        self._entries: list[tuple[Ints, Ints, Floats]] = []

    def add(
        self, lower: Floats, upper: float, *terms: tuple[Ints | None, Ints, Floats | float]
    ) -> None:
        """Each term is (constraints, columns, coefficients). None stands for each one in turn."""
        first = sum(map(len, self._lower))
        for constraints, columns, values in terms:
            within = np.arange(len(lower)) if constraints is None else constraints
            self._entries.append((first + within, columns, np.full(len(columns), values, float)))
        self._lower.append(lower)
        self._upper.append(np.full(len(lower), upper))

    def finish(self) -> tuple[Floats, Floats, NDArray[np.int32], NDArray[np.int32], Floats]:
        """The lower and upper bounds, then the matrix in CSR form."""
        constraints, columns, values = map(np.concatenate, zip(*self._entries, strict=True))
        order = np.argsort(constraints, kind="stable")
        offsets = np.concatenate([[0], np.cumsum(np.bincount(constraints))])
        lower, upper = np.concatenate(self._lower), np.concatenate(self._upper)
        return (
            lower,
            upper,
            offsets.astype(np.int32),
            columns[order].astype(np.int32),
            values[order],
        )


def build(problem: Problem, start_rows: NDArray[np.uint32]) -> Model:
    """The program for `problem`, starting from a term whose rows come children first."""
    classes = problem.classes.astype(np.int64)
    num_rows, num_classes = len(classes), len(problem.components)
    component_sizes = np.bincount(problem.components)[problem.components]
    cyclic = component_sizes > 1
    live = num_rows + np.arange(num_classes)
    level = num_rows + num_classes + np.cumsum(cyclic) - 1
    width = num_rows + num_classes + int(cyclic.sum())

    constraints = _Constraints()
    constraints.add(np.zeros(num_classes), 0, (classes, np.arange(num_rows), 1), (None, live, -1))
    _add_edges(constraints, problem, live, level, component_sizes)

    lower, upper, costs, start = np.zeros(width), np.ones(width), np.zeros(width), np.zeros(width)
    lower[live[: problem.num_roots]] = 1
    upper[level[cyclic]] = component_sizes[cyclic] - 1
    costs[:num_rows], upper[:num_rows] = _objective(problem.costs, start_rows)
    start_classes = classes[start_rows]
    start[start_rows] = start[live[start_classes]] = 1
    start_cyclic = start_classes[cyclic[start_classes]]
    start[level[start_cyclic]] = _ranks(problem.components[start_cyclic])

    return Model(costs, lower, upper, num_rows + num_classes, *constraints.finish(), start)


def _add_edges(
    constraints: _Constraints, problem: Problem, live: Ints, level: Ints, component_sizes: Ints
) -> None:
    """Rows of one class that share a child share its constraints, which tightens the bound."""
    num_classes = len(live)
    rows = np.repeat(np.arange(len(problem.classes)), np.diff(problem.child_offsets))
    keys = problem.classes[rows].astype(np.int64) * num_classes + problem.children
    keys, edges = np.unique(keys, return_inverse=True)
    parents, children = np.divmod(keys, num_classes)
    constraints.add(np.zeros(len(keys)), math.inf, (None, live[children], 1), (edges, rows, -1))

    inner = problem.components[parents] == problem.components[children]
    slack = component_sizes[parents].astype(float)
    slots = inner[edges]
    constraints.add(
        1 - slack[inner],
        math.inf,
        (None, level[parents[inner]], 1),
        (None, level[children[inner]], -1),
        ((np.cumsum(inner) - 1)[edges[slots]], rows[slots], -slack[edges[slots]]),
    )


def _objective(costs: Floats, start_rows: NDArray[np.uint32]) -> tuple[Floats, NDArray[np.bool_]]:
    """The scaled costs, and which rows are allowed: none that costs more than the starting term."""
    # Two steps, because the sum of the costs as given may overflow.
    with np.errstate(over="ignore", under="ignore"):
        costs = np.ldexp(costs, -math.frexp(costs[start_rows].max())[1])
        total = costs[start_rows].sum()
        allowed = costs <= total
        return np.ldexp(np.where(allowed, costs, 0), _SCALE_BITS - math.frexp(total)[1]), allowed


def _ranks(groups: NDArray[np.uint32]) -> Ints:
    """For each entry, how many earlier ones are in its group."""
    order = np.argsort(groups, kind="stable")
    ordered = groups[order]
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(ordered, ordered)
    return ranks
