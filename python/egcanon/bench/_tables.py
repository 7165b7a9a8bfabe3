"""A case as text."""

from __future__ import annotations

from collections.abc import Iterator

from .._support.text import counted, duration, printable, table
from ._case import Case, Run, columns, quickest_runs, readback_runs, runs_by_variant

_SINGLE_ROUNDS = 10


def describe(case: Case) -> str:
    title = (
        f"== {printable(case.name)} ==\n"
        f"{counted(case.unions, 'union')}. Rows: {case.rows:,} -> {case.rows_after:,}. "
        f"Classes: {case.classes:,} -> {case.classes_after:,}. Image(...): {case.image_time}."
    )
    rounds = map(_rounds, quickest_runs(case))
    return "\n\n".join([title, _variants(case), _readbacks(case), _phases(case), *rounds])


def _variants(case: Case) -> str:
    lines = [
        [variant, *(run.time for run in runs), len(runs[0].rounds)]
        for variant, runs in runs_by_variant(case).items()
    ]
    modes = [run.readback for run in readback_runs(case)]
    return table(["canonicalize", *modes, "rounds"], lines)


def _readbacks(case: Case) -> str:
    runs = readback_runs(case)
    lines = [
        [run.readback, run.bytes_read, run.bytes_avoided, run.time, duration(run.floor_seconds)]
        for run in runs
    ]
    header = [f"readback ({runs[0].variant})", "bytes read", "bytes avoided", "time", "floor"]
    return table(header, lines)


def _phases(case: Case) -> str:
    lines = [[each.variant, each.load, each.rounds, *each.reads.values()] for each in case.phases]
    reads = [f"read {mode}" for mode in case.phases[0].reads]
    return table(["resident", "load", "rounds", *reads], lines)


def _rounds(run: Run) -> str:
    rounds = columns(run)
    lines = []
    for span in _spans(len(run.rounds)):
        first, last = span.start + 1, span.stop
        label = f"{first:,}" if first == last else f"{first:,} to {last:,}"
        counts = (int(rounds[name][span].sum()) for name in ("rows_examined", "pairs", "merges"))
        lines.append([label, duration(float(rounds["seconds"][span].sum(dtype=float))), *counts])
    return table([f"round ({run.variant})", "time", "rows examined", "pairs", "merges"], lines)


def _spans(count: int) -> Iterator[slice]:
    """The first rounds one by one, and then up to each power of ten."""
    start = 0
    while start < count:
        stop = min(count, start + 1 if start < _SINGLE_ROUNDS else 10 * start)
        yield slice(start, stop)
        start = stop
