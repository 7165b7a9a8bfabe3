"""`EGraph`: a recorded stream against egg, and the cost of one small rebuild."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

import egcanon
from egcanon.bench import Timing, _timing

from . import peer_egg
from .context import Context
from .findings import Findings, Mismatch, Row, Target, check_partitions, ratio
from .peer_egg import Stream

_STEPS = 1_000
_TOWER_HEIGHT = 5


def _batches(stream: Stream) -> Iterator[tuple[slice, slice]]:
    """The adds and the unions that lead up to each rebuild."""
    for before, after in pairwise([(0, 0), *stream.rebuilds.tolist()]):
        yield slice(before[0], after[0]), slice(before[1], after[1])


def _unions_last(stream: Stream) -> Stream:
    """The same stream, with each batch's unions moved after its adds."""
    unions = stream.unions.copy()
    for adds, batch in _batches(stream):
        unions[batch, 2] = adds.stop
    return replace(stream, unions=unions)


def _in_batches(stream: Stream) -> Callable[[], tuple[egcanon.EGraph, Any]]:
    pairs, children = stream.unions[:, :2].astype(np.intp), stream.children.astype(np.intp)

    def replay() -> tuple[egcanon.EGraph, Any]:
        graph, ids = egcanon.EGraph(), np.empty(len(stream.ops), np.int32)
        for adds, unions in _batches(stream):
            offsets = stream.child_offsets[adds.start : adds.stop + 1]
            ids[adds] = np.arange(-1, -len(offsets), -1)  # ~i names row i of this batch.
            slots = ids.take(children[offsets[0] : offsets[-1]])
            ids[adds] = graph.add_many(stream.ops[adds], offsets - offsets[0], slots)
            graph.union_many(ids.take(pairs[unions]))
            graph.rebuild()
        return graph, ids

    return replay


def _call_by_call(stream: Stream) -> Callable[[], tuple[egcanon.EGraph, Any]]:
    ops, children, unions = stream.ops.tolist(), stream.children.tolist(), stream.unions.tolist()
    offsets = stream.child_offsets.tolist()

    def replay() -> tuple[egcanon.EGraph, Any]:
        graph, ids = egcanon.EGraph(), []

        def add_until(end: int) -> None:
            for row in range(len(ids), end):
                slots = children[offsets[row] : offsets[row + 1]]
                ids.append(graph.add(ops[row], *map(ids.__getitem__, slots)))

        for adds, batch in _batches(stream):
            for left, right, adds_before in unions[batch]:
                add_until(adds_before)
                graph.union(ids[left], ids[right])
            add_until(adds.stop)
            graph.rebuild()
        return graph, ids

    return replay


def stream(context: Context) -> Findings:
    """A recorded saturation run against egg"""
    recorded = peer_egg.record(context.stream_nodes, context.scratch)
    egg_runs = [
        peer_egg.replay(order, context.scratch, **context.runs())
        for order in (recorded, _unions_last(recorded))
    ]
    egg, classes = min(egg_runs, key=lambda run: run[0].median)
    rows = []
    for name, prepare in (("in batches", _in_batches), ("one call a node", _call_by_call)):
        replay = prepare(recorded)
        seconds, (graph, ids) = _timing.timed(replay)
        check_partitions(f"the stream {name} and egg", graph.find(np.asarray(ids)), classes)
        # Call by call it takes seconds, so one run will do.
        ours = context.time(replay) if prepare is _in_batches else Timing((seconds,))
        rows.append({"Replay": name, "EGraph": ours, "egg": egg, "×": ratio(egg, ours)})
    return Findings(
        f"egg rewrote a derivative until it had {context.stream_nodes:,} nodes, with "
        f"{len(recorded.ops):,} adds, {len(recorded.unions):,} unions and "
        f"{len(recorded.rebuilds):,} rebuilds. Both sides replay those, with no search: egg from "
        "Rust, in the faster of the recorded and the batched order, and `EGraph` from Python.",
        rows,
        [Target("Stream in batches, egg", rows[0]["×"], "≥", 3)],
    )


def _towers(rows: int) -> tuple[egcanon.EGraph, NDArray[Any], NDArray[Any]]:
    """Pairs of towers f(f(f(f(leaf)))), with each pair's two leaves and two tops."""
    width = 2 * max(1 + _STEPS, rows // _TOWER_HEIGHT // 2)
    graph = egcanon.EGraph()
    leaves = tops = graph.add_many(1 + np.arange(width), np.zeros(width + 1, int), [])
    for _ in range(_TOWER_HEIGHT - 1):
        tops = graph.add_many(np.zeros(width, int), np.arange(width + 1), tops)
    graph.rebuild()
    return graph, leaves.reshape(2, -1).T, tops.reshape(2, -1).T


def _step_seconds(rows: int, seed: int) -> list[float]:
    graph, leaves, tops = _towers(rows)
    chosen = np.random.default_rng(seed).choice(len(leaves), 1 + _STEPS, replace=False)
    first, *rest = leaves[chosen].tolist()

    def step_through(pairs: list[list[int]]) -> None:
        for left, right in pairs:
            graph.union(left, right)
            graph.rebuild()

    seconds = [_timing.seconds(partial(step_through, pairs)) for pairs in ([first], rest)]
    merged = np.flatnonzero(graph.find(tops[:, 0]) == graph.find(tops[:, 1]))
    if not np.array_equal(merged, np.sort(chosen)):
        raise Mismatch("the steps didn't merge exactly the towers that they joined")
    return [seconds[0], seconds[1] / _STEPS]


def steps(context: Context) -> Findings:
    """One union and one rebuild, on a small and a large `EGraph`"""
    rows: list[Row] = []
    for size in (context.step_rows // 10, context.step_rows):
        size = max(size, 2 * _TOWER_HEIGHT * (1 + _STEPS))
        first, later = _timing.repeat(partial(_step_seconds, size, context.seed), **context.runs())
        rows.append({"Rows": size, "First step": first, "Each later step": later})
    growth = ratio(rows[1]["Each later step"], rows[0]["Each later step"])
    return Findings(
        f"{_STEPS:,} steps after the first. Each joins two leaves at a random place, and its "
        f"rebuild merges {_TOWER_HEIGHT - 1} pairs of classes, whatever the graph's size.",
        rows,
        [Target("A step on ten times the rows", growth, "≤", 3)],
    )
