"""Seeded synthetic workloads, each hard for a canonicalizer in its own way."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._support.errors import InputError
from ._workload import Workload

_Column = NDArray[np.uint32]
_Integers = NDArray[np.integer[Any]]

MIN_ROWS = 8
MAX_ROWS = 2**30
_LAYERS = 16
_GATE_KINDS = 4
_ROWS_A_CLASS = 4


def family(name: str, rows: int = 2_000_000, *, seed: int = 0) -> Workload:
    """Generates one of `FAMILIES`, with `rows` rounded down to a size that its shape allows."""
    if name not in _BUILDERS:
        raise InputError(f"there is no family {name!r}; choose from {', '.join(FAMILIES)}")
    if not MIN_ROWS <= rows <= MAX_ROWS:
        raise InputError(f"rows must be from {MIN_ROWS} to {MAX_ROWS}, not {rows}")
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}")
    return replace(_BUILDERS[name](rows, np.random.default_rng(seed)), name=name)


def _offsets(arities: _Integers) -> _Column:
    offsets = np.zeros(len(arities) + 1, np.uint32)
    np.cumsum(arities, dtype=np.uint32, out=offsets[1:])
    return offsets


def _doubled(
    ops: _Integers,
    arities: _Integers,
    children: _Integers,
    joined: _Integers,
    eclasses: _Integers | None = None,
) -> Workload:
    """A graph and then its copy, with an operator for each leaf and `joined` paired up."""
    shift = len(ops) if eclasses is None else int(eclasses.max()) + 1

    def both(ids: _Integers) -> _Column:
        return np.concatenate([ids, ids + shift]).astype(np.uint32)

    all_ops, all_arities = np.tile(ops.astype(np.uint32), 2), np.tile(arities, 2)
    leaves = np.flatnonzero(all_arities == 0)
    all_ops[leaves] = int(ops.max()) + 1 + np.arange(len(leaves))
    return Workload(
        name="",
        ops=all_ops,
        child_offsets=_offsets(all_arities),
        children=both(children),
        eclasses=None if eclasses is None else both(eclasses),
        unions=np.stack([joined, joined + shift], axis=1).astype(np.uint32),
    )


def _sample(count: int, share: float, rng: np.random.Generator) -> _Integers:
    return np.sort(rng.choice(count, max(1, round(count * share)), replace=False))


def _twin(rows: int, rng: np.random.Generator, share_joined: float = 1.0) -> Workload:
    """Layers of equal width. The first holds leaves; a gate reads two rows of the layer below."""
    half = rows // 2
    width = max(2, half // _LAYERS)
    layer_below = (np.arange(width, half) // width - 1) * width
    children = np.repeat(layer_below, 2) + rng.integers(width, size=2 * (half - width))
    arities = np.where(np.arange(half) < width, 0, 2)
    ops = rng.integers(_GATE_KINDS, size=half)
    return _doubled(ops, arities, children, _sample(width, share_joined, rng))


def _chain(rows: int, _: np.random.Generator) -> Workload:
    steps = np.arange(rows // 2)
    return _doubled(np.zeros_like(steps), np.minimum(steps, 1), steps[:-1], steps[:1])


def _hot(rows: int, _: np.random.Generator) -> Workload:
    """Distinct leaves, one parent f(leaf) each, and every leaf joined to the next."""
    leaves = np.arange(rows // 2, dtype=np.uint32)
    return Workload(
        name="",
        ops=np.concatenate([leaves + 1, np.zeros_like(leaves)]),
        child_offsets=_offsets(np.repeat([0, 1], len(leaves))),
        children=leaves,
        eclasses=None,
        unions=np.stack([leaves[:-1], leaves[1:]], axis=1),
    )


def _cyclic(rows: int, rng: np.random.Generator) -> Workload:
    """Four rows a class, a third of them unary, so that a few unions spread to most classes.

    As in an e-graph that was grown from a term, a class's first row is a leaf or reads earlier
    classes. Its other rows read any class.
    """
    classes = rows // 2 // _ROWS_A_CLASS
    eclasses = np.repeat(np.arange(classes), _ROWS_A_CLASS)
    is_first = np.arange(len(eclasses)) % _ROWS_A_CLASS == 0
    arities = rng.choice([1, 2, 2], size=len(eclasses))
    arities[is_first & (eclasses <= classes // _LAYERS)] = 0
    children = rng.integers(np.repeat(np.where(is_first, eclasses, classes), arities))

    # Rows with one first child get different operators, so that each copy is closed as it stands.
    inner = np.flatnonzero(arities)
    ops = np.zeros_like(eclasses)
    ops[inner] = 2 * _rank_among_equals(children[_offsets(arities)[inner]]) + arities[inner] - 1
    return _doubled(ops, arities, children, _sample(classes, 0.05, rng), eclasses)


def _rank_among_equals(values: _Integers) -> _Integers:
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(values)) - np.searchsorted(ordered, ordered)
    return ranks


def _permuted(work: Workload, rng: np.random.Generator) -> Workload:
    """Permutes the rows, and independently the class ids, of a graph with one row a class."""
    order = rng.permutation(work.num_rows)
    renamed = rng.permutation(work.num_rows).astype(np.uint32)
    arities = np.diff(work.child_offsets)[order]
    offsets = _offsets(arities)
    moved_by = work.child_offsets[order].astype(np.int64) - offsets[:-1]
    slots = np.arange(len(work.children)) + np.repeat(moved_by, arities)
    return replace(
        work,
        ops=work.ops[order],
        child_offsets=offsets,
        children=renamed[work.children[slots]],
        eclasses=renamed[order],
        unions=renamed[work.unions],
    )


_BUILDERS: dict[str, Callable[[int, np.random.Generator], Workload]] = {
    "twin": _twin,
    "shuffled": lambda rows, rng: _permuted(_twin(rows, rng), rng),
    "sparse": lambda rows, rng: _twin(rows, rng, share_joined=0.01),
    "chain": _chain,
    "chain-shuffled": lambda rows, rng: _permuted(_chain(rows, rng), rng),
    "hot": _hot,
    "cyclic": _cyclic,
}

FAMILIES = tuple(_BUILDERS)
"""The names that `family` takes."""
