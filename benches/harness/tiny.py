"""The fixed cost of a call, against what a user would write in plain Python."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import egcanon
from egcanon.bench import Timing, _timing

from .context import Context
from .findings import Findings, Target, check_partitions, ratio

# h(g(f(x), y), x) for two x and two y, with the x joined and the y joined.
_OPS = [0, 1, 2, 3, 4, 4, 5, 5, 6, 6]
_OFFSETS = [0, 0, 0, 0, 0, 1, 2, 4, 6, 8, 10]
_CHILDREN = [0, 1, 4, 2, 5, 3, 6, 0, 7, 1]
_UNIONS = [(0, 1), (2, 3)]
_CALLS = 2_000


def dict_closure(
    ops: list[int], offsets: list[int], children: list[int], unions: list[tuple[int, int]]
) -> list[int]:
    """Each row's representative: passes over a fresh dict, until one merges nothing."""
    parent = list(range(len(ops)))

    def find(item: int) -> int:
        while parent[item] != item:
            item = parent[item]
        return item

    def union(left: int, right: int) -> bool:
        left, right = find(left), find(right)
        parent[max(left, right)] = min(left, right)
        return left != right

    for pair in unions:
        union(*pair)
    changed = True
    while changed:
        changed, seen = False, {}
        for row, (start, end) in enumerate(pairwise(offsets)):
            first = seen.setdefault((ops[row], *map(find, children[start:end])), row)
            if first != row and union(first, row):
                changed = True
    return [find(row) for row in range(len(ops))]


def _with_egcanon() -> egcanon.Result:
    return egcanon.canonicalize(egcanon.Image(_OPS, _OFFSETS, _CHILDREN), _UNIONS)


def _with_a_dict() -> list[int]:
    return dict_closure(_OPS, _OFFSETS, _CHILDREN, _UNIONS)


def _many(job: Callable[[], object]) -> None:
    for _ in range(_CALLS):
        job()


def tiny(context: Context) -> Findings:
    """Ten rows against plain Python"""
    check_partitions("ten rows", _with_egcanon().find(list(range(len(_OPS)))), _with_a_dict())
    jobs = [partial(_many, _with_egcanon), partial(_many, _with_a_dict)]
    ours, theirs = (
        Timing(tuple(sample / _CALLS for sample in timing.samples))
        for timing in _timing.in_turns(jobs, **context.runs(3))
    )
    return Findings(
        "From Python lists to a result, with the default options. The dict closure checks nothing "
        "and returns only the representatives.",
        [{"Rows": len(_OPS), "egcanon": ours, "Dict closure": theirs, "×": ratio(theirs, ours)}],
        [Target("Ten rows, a dict closure", ratio(theirs, ours), "≥", 1)],
    )
