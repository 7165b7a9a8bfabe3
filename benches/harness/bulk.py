"""The seven families against egg, egglog and the memory floor."""

from __future__ import annotations

from functools import partial
from statistics import geometric_mean

from egcanon import cost
from egcanon._support.text import duration
from egcanon.bench import Workload, family

from . import peer_egglog
from .context import Context, partition, solve
from .findings import Findings, Row, Target, check_partitions, column, ratio

# egglog takes seconds a run, so it gets one acyclic family and the cyclic one.
_EGGLOG_FAMILIES = ("twin", "cyclic")


def _against_egg(context: Context, name: str, schedule: str) -> Row:
    work, egg = context.workload(name), context.egg(name)
    ours = context.time(partial(solve, work, schedule=schedule))
    check_partitions(f"{name} and egg", partition(work, schedule=schedule), egg.partition)
    return {
        "Family": name,
        "egcanon": ours,
        "egg load": egg.load,
        "of which ordering": duration(egg.ordering.median),
        "egg rebuild": egg.rebuild,
        "× load + rebuild": (egg.load.median + egg.rebuild.median) / ours.median,
        "× rebuild": ratio(egg.rebuild, ours),
    }


def families(context: Context) -> Findings:
    """The families against egg"""
    rows = [_against_egg(context, name, "fastest") for name in context.families]
    total, rebuild = column(rows, "× load + rebuild"), column(rows, "× rebuild")
    return Findings(
        f"{context.rows:,} rows. egcanon goes from NumPy columns to the full result, `Image` "
        "included. egg 0.11 has one thread, fat LTO, mimalloc and a 12-byte node. It accepts a "
        "node only after its children, so its load includes ordering the rows. Its rebuild "
        "includes the unions.",
        rows,
        [
            Target(
                "Families, egg's load + rebuild: geometric mean", geometric_mean(total), "≥", 40
            ),
            Target("Families, egg's load + rebuild: the least", min(total), "≥", 8),
            Target("Families, egg's rebuild: geometric mean", geometric_mean(rebuild), "≥", 12),
        ],
    )


def synchronous(context: Context) -> Findings:
    """The synchronous schedule against egg"""
    rows = [_against_egg(context, name, "synchronous") for name in context.families]
    mean = geometric_mean(column(rows, "× load + rebuild"))
    return Findings(
        f'{context.rows:,} rows, with `schedule="synchronous"`.',
        [{key: row[key] for key in ("Family", "egcanon", "× load + rebuild")} for row in rows],
        [Target("Synchronous, egg's load + rebuild: geometric mean", mean, "≥", 10)],
    )


def egglog(context: Context) -> Findings:
    """Against egglog"""
    rows = []
    for name in _EGGLOG_FAMILIES:
        work = family(name, context.egglog_rows, seed=context.seed)
        theirs, classes = peer_egglog.close(
            work, context.scratch, warmups=min(context.warmups, 1), repeats=min(context.repeats, 2)
        )
        ours = context.time(partial(solve, work))
        check_partitions(f"{name} and egglog", partition(work), classes)
        rows.append({"Family": name, "egcanon": ours, "egglog": theirs, "×": ratio(theirs, ours)})
    return Findings(
        f"{context.egglog_rows:,} rows. egglog reads TSV files with `input` and runs one iteration "
        "of a rule for each. Writing the files and reading its answer are not timed.",
        rows,
        [Target("egglog: the least", min(column(rows, "×")), "≥", 15)],
    )


def _bytes_moved(work: Workload) -> int:
    image = work.to_image()
    return cost.round_bytes(image) + cost.readback_bytes(image, canonical=solve(work).image)


def floor(context: Context) -> Findings:
    """Distance from the memory floor"""
    moved = {name: _bytes_moved(context.workload(name)) for name in context.families}
    envelope = cost.measure_envelope(working_set_bytes=min(moved.values()))
    rows = []
    for name, size in moved.items():
        least = size / envelope.sustained_bytes_per_second
        ours = context.time(partial(solve, context.workload(name)))
        rows.append(
            {"Family": name, "egcanon": ours, "Floor": duration(least), "×": ours.median / least}
        )
    return Findings(
        f"{context.rows:,} rows. The floor is one streaming read of the columns and one write of "
        f"the result, at {envelope.sustained_bytes_per_second / 1e9:.0f} GB/s ({envelope.source}). "
        "It allows nothing for random access or page faults.",
        rows,
    )
