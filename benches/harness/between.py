"""The default schedule against the synchronous one, on inputs that lie between the families."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from egcanon.bench import Workload, _timing, family

from .context import Context, solve
from .findings import Findings, Mismatch, Row, Target, column, ratio

_Integers = NDArray[np.int64]
_WINDOW = 20
# `"fastest"` takes another route in an image that fits in cache.
_SIZE_DIVISORS = (2, 32, 256)
_LEAST_ROWS = 40


def _reordered(work: Workload, order: _Integers) -> Workload:
    """Row `order[i]` becomes row `i`, and class `i`. Each class must be one row."""
    renamed, arities = np.argsort(order), np.diff(work.child_offsets).astype(np.int64)[order]
    offsets = np.concatenate([[0], np.cumsum(arities)])
    slots = np.arange(offsets[-1]) + np.repeat(work.child_offsets[order] - offsets[:-1], arities)
    columns = work.ops[order], offsets, renamed[work.children[slots]], renamed[work.unions]
    return _workload(*columns)


def _workload(*columns: NDArray[np.integer]) -> Workload:
    ops, offsets, children, unions = (column.astype(np.uint32) for column in columns)
    return Workload("", ops, offsets, children, None, unions)


def _displaced(work: Workload, rng: np.random.Generator, share: float = 0.01) -> Workload:
    order = np.arange(work.num_rows)
    moved = rng.choice(work.num_rows, max(2, round(share * work.num_rows)), replace=False)
    order[moved] = rng.permutation(moved)
    return _reordered(work, order)


def _copies(arities: _Integers, children: _Integers, rng: np.random.Generator) -> Workload:
    """Two copies of a DAG, with their leaves joined."""
    rows, leaves = len(arities), np.flatnonzero(arities == 0)
    ops = np.tile(rng.integers(4, size=rows), 2)
    ops[np.concatenate([leaves, leaves + rows])] = 4 + np.arange(2 * len(leaves))
    offsets = np.concatenate([[0], np.cumsum(np.tile(arities, 2))])
    unions = np.stack([leaves, leaves + rows], axis=1)
    return _workload(ops, offsets, np.concatenate([children, children + rows]), unions)


def _dag(
    rows: int, rng: np.random.Generator, child_of: Callable[[_Integers], _Integers], leaves: int = 0
) -> Workload:
    """`child_of(row)` draws a child for each slot of the rows that aren't leaves."""
    leaves = leaves or max(2, rows // 128)
    arities = np.where(np.arange(rows // 2) < leaves, 0, rng.integers(1, 3, rows // 2))
    return _copies(arities, child_of(np.repeat(np.arange(rows // 2), arities)), rng)


def _triggered_late(work: Workload) -> Workload:
    """Each union becomes two equal leaves at the end, one in each of its classes."""
    extra = work.unions.size
    ops = int(work.ops.max()) + 1 + np.arange(extra, dtype=np.uint32) // 2
    return replace(
        work,
        ops=np.concatenate([work.ops, ops]),
        child_offsets=np.pad(work.child_offsets, (0, extra), "edge"),
        eclasses=np.concatenate([np.arange(work.num_rows, dtype=np.uint32), work.unions.ravel()]),
        unions=work.unions[:0],
    )


def inputs(rows: int, seed: int) -> Iterator[tuple[str, Workload]]:
    rng = np.random.default_rng(seed)
    twin, sparse = family("twin", rows, seed=seed), family("sparse", rows, seed=seed)
    deep = _dag(
        rows, rng, lambda row: np.maximum(0, row - 1 - rng.integers(_WINDOW, size=len(row)))
    )
    far = _dag(rows, rng, rng.integers)
    middle = rows // 4

    def deep_then_wide(row: _Integers) -> _Integers:
        return np.where(
            row < middle, row - 1, rng.integers(np.minimum(row, middle - 1), row + (row < middle))
        )

    def wide_then_deep(row: _Integers) -> _Integers:
        return np.where(row < middle, rng.integers(row), row - 1)

    yield "deep", deep
    yield "deep, nearly sorted", _displaced(deep, rng)
    yield "twin, nearly sorted", _displaced(twin, rng)
    yield "sparse, nearly sorted", _displaced(sparse, rng)
    yield "far children", far
    yield "far children, nearly sorted", _displaced(far, rng)
    yield "few children", _dag(rows, rng, lambda row: rng.integers(np.minimum(row, 1000)))
    yield "deep, reversed", _reordered(deep, np.arange(deep.num_rows)[::-1])
    yield "twin, reversed", _reordered(twin, np.arange(twin.num_rows)[::-1])
    for name, child_of in (("deep then wide", deep_then_wide), ("wide then deep", wide_then_deep)):
        work = _dag(rows, rng, child_of)
        yield f"{name}, nearly sorted", _displaced(work, rng)
        yield f"{name}, shuffled", _reordered(work, rng.permutation(work.num_rows))
    # No sample of the rows shows what is wrong with these, so the sweep finds out late.
    for name, work in (("deep", deep), ("twin", twin), ("far children", far)):
        yield f"{name}, 20 rows displaced", _displaced(work, rng, 20 / rows)
    yield "chain, joined by the last rows", _triggered_late(family("chain", rows))
    yield "far children, joined by the last rows", _triggered_late(_dag(rows, rng, rng.integers, 4))
    for name, work in (("deep", deep), ("far children", far)):
        for count in (1, rows // 1000, rows // 8):
            unions = rng.integers(work.num_rows, size=(count, 2), dtype=np.uint32)
            yield f"{name}, random unions: {count:,}", replace(work, unions=unions)


def _compared(context: Context, name: str, work: Workload) -> Row:
    jobs = [partial(solve, work, schedule=schedule) for schedule in ("fastest", "synchronous")]
    first, second = (job() for job in jobs)
    if first.image != second.image or not np.array_equal(first.rewrites, second.rewrites):
        raise Mismatch(f"{name}: the schedules' results differ")
    del first, second
    # The check was the warm-up. The worst of many ratios counts, so each needs many runs.
    ours, theirs = _timing.in_turns(jobs, warmups=0, repeats=5 * context.repeats)
    times = {"fastest": ours, "synchronous": theirs, "×": ratio(ours, theirs)}
    return {"Input": name, "Rows": work.num_rows, **times}


def between(context: Context) -> Findings:
    """The two schedules, between the families"""
    rows: list[Row] = []
    targets = []
    for size in sorted({max(_LEAST_ROWS, context.rows // divisor) for divisor in _SIZE_DIVISORS}):
        found = [_compared(context, name, work) for name, work in inputs(size, context.seed)]
        name = f"`fastest` over `synchronous` at {size:,} rows: the worst"
        targets.append(Target(name, max(column(found, "×")), "≤", 1.15))
        rows += found
    return Findings("Timed in turns. × is the time of `fastest` over the other's.", rows, targets)
