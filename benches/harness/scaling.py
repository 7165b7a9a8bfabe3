"""egcanon against itself: more threads, more rows, and the memory that it takes."""

from __future__ import annotations

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

from egcanon.bench import Workload, _machine, _timing, family

from .context import Context, partition, solve
from .findings import Findings, Mismatch, Row, Skip, Target, check_partitions, column, ratio

_THREADS_MUST_PAY_ON = ("twin", "shuffled", "sparse", "cyclic")

# The columns are loaded with no temporary copy, so the peak so far is what the process holds.
_PEAK_PROBE = """
import re, sys, numpy as np, egcanon

def held(name):
    return 1024 * int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1])

unions, *columns = map(np.load, sys.argv[1:])
before = held("VmRSS")
result = egcanon.canonicalize(egcanon.Image(*columns), unions, backend="cpu")
print(held("VmHWM") - before)
"""


def threads(context: Context) -> Findings:
    """Two threads against one"""
    if _machine.cores() < 2:
        raise Skip("this process has one core")
    rows = []
    for name in context.families:
        work = context.workload(name)
        jobs = [partial(solve, work, threads=count) for count in (1, 2)]
        one, two = _timing.in_turns(jobs, **context.runs(2))
        check_partitions(
            f"{name} on 1 and 2 threads", *(partition(work, threads=n) for n in (1, 2))
        )
        rows.append({"Family": name, "1 thread": one, "2 threads": two, "×": ratio(one, two)})
    targets = [
        Target(f"Two threads against one: {row['Family']}", row["×"], "≥", 1.5)
        for row in rows
        if row["Family"] in _THREADS_MUST_PAY_ON
    ]
    slowest = 1 / min(column(rows, "×"))
    return Findings(
        f"{context.rows:,} rows, timed in turns. `threads` applies to `canonicalize`, not `Image`.",
        rows,
        [*targets, Target("Two threads' time over one's: the worst", slowest, "≤", 1.05)],
    )


def _growth(context: Context, small: Workload, large: Workload, schedule: str) -> Row:
    times = [context.time(partial(solve, work, schedule=schedule)) for work in (small, large)]
    return {
        "Family": small.name,
        "Small": times[0],
        "Large": times[1],
        "× a row": ratio(times[1], times[0]) * small.num_rows / large.num_rows,
    }


def scale(context: Context) -> Findings:
    """Ten times the rows"""
    rows = []
    for name in context.families:
        large = family(name, 10 * context.rows, seed=context.seed)
        rows.append(_growth(context, context.workload(name), large, "fastest"))
    worst = max(column(rows, "× a row"))
    return Findings(
        f"{context.rows:,} rows and {10 * context.rows:,}.",
        rows,
        [Target("Time a row at ten times the rows: the worst", worst, "≤", 1.5)],
    )


def linearity(context: Context) -> Findings:
    """Synchronous rounds on a chain"""
    small, large = family("chain", context.rows // 10), context.workload("chain")
    rounds = len(solve(large, schedule="synchronous", readback="none").rounds)
    if rounds != large.num_rows // 2:
        raise Mismatch(f"a chain of {large.num_rows} rows took {rounds} synchronous rounds")
    row = _growth(context, small, large, "synchronous")
    return Findings(
        f"{small.num_rows:,} rows and {large.num_rows:,}, which take {rounds:,} rounds. Time a row "
        "would grow ten times if a round cost the size of the graph.",
        [row],
        [Target("Synchronous chain: time a row at ten times the rows", row["× a row"], "≤", 1.5)],
    )


def _peak_bytes(work: Workload, scratch: Path) -> int:
    arrays = [work.unions, work.ops, work.child_offsets, work.children, work.eclasses]
    paths = []
    for index, array in enumerate(arrays):
        if array is not None:
            paths.append(scratch / f"{index}.npy")
            np.save(paths[-1], array)
    return int(subprocess.check_output([sys.executable, "-c", _PEAK_PROBE, *paths]))


def memory(context: Context) -> Findings:
    """Peak memory"""
    if not Path("/proc/self/status").exists():
        raise Skip("the peak is read from Linux's /proc")
    peaks = {}
    for work in map(context.workload, context.families):
        peaks[work.name] = _peak_bytes(work, context.scratch) / work.num_rows
    return Findings(
        f"{context.rows:,} rows, in a fresh process: the peak resident size, less that with the "
        "caller's arrays loaded. It includes the `Image` and the full result.",
        [{"Family": name, "Bytes a row": peak} for name, peak in peaks.items()],
        [Target("Peak memory a row: twin", peaks["twin"], "≤", 56, " B")]
        if "twin" in peaks
        else [],
    )
