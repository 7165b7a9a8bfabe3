"""Equality saturation on the rules files in EGCANON_SATURATION, against egg and egglog."""

from __future__ import annotations

import functools
import json
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from egcanon import EGraph, Rule, Saturation
from egcanon._egraph.rules_file import RulesFile
from egcanon._support.text import duration
from egcanon.bench import Timing, _machine, _timing
from egcanon.bench._saturation import SaturationCase, growth, measure_saturation

from . import peer_egg, peer_egglog_native, rules_files
from .context import Context
from .findings import Findings, Mismatch, Row, Skip, Target, column, ratio

_GROWING = ("ac-sum", "calculus", "adder")
_THREADS_MUST_PAY_ON = ("calculus", "adder")
_TINY_RUNS = 100
_MB = 1e6

_OURS = "Every match is applied, and adding the terms isn't timed. egcanon runs on every core."


@functools.cache
def _measured(path: Path, warmups: int, repeats: int, explain: bool) -> SaturationCase:
    threads = [_machine.cores()] if explain else [1, min(2, _machine.cores()), _machine.cores()]
    runs = {"warmups": warmups, "repeats": repeats, "max_rows": None, "explain": explain}
    return measure_saturation(path.stem, rules_files.source(path), threads=threads, **runs)


def _ours(context: Context, path: Path, *, explain: bool = False) -> SaturationCase:
    return _measured(path, context.warmups, 2 * context.repeats, explain)


def _time(case: SaturationCase) -> Timing:
    return case.times[_machine.cores()]


@functools.cache
def _fresh(path: Path, *, explain: bool = False) -> dict[str, Any]:
    if not Path("/proc/self/status").exists():
        raise Skip("the peak is read from Linux's /proc")
    probe = Path(__file__).with_name("saturation_probe.py")
    command = [sys.executable, probe, path, *["explain"] * explain]
    return json.loads(subprocess.check_output(command))


def _check(what: str, report: Saturation, counts: Any, iterations: int | None = None) -> None:
    ours = growth(report)
    if ours[-1] != tuple(counts) or iterations not in (None, len(ours)):
        raise Mismatch(f"{what}: the counts differ, {ours[-1]} against {tuple(counts)}")


def _named(rows: list[Row], names: tuple[str, ...]) -> list[Row]:
    return [row for row in rows if row["Workload"] in names]


def saturation(context: Context) -> Findings:
    """Saturation against egg"""
    rows = []
    for path in rules_files.workloads(context):
        egg, case = rules_files.egg(path, context.scratch), _ours(context, path)
        _check(f"{path.stem} and egg", case.report, egg.counts, egg.iterations)
        rows.append(
            {
                "Workload": path.stem,
                "Rows": egg.counts[0],
                "egg": duration(egg.saturate.median),
                "egcanon": _time(case),
                "×": ratio(egg.saturate, _time(case)),
                "× on 1 thread": ratio(egg.saturate, case.times[1]),
            }
        )
    speeds = column(rows, "×")
    targets = [
        Target("Saturation, egg: geometric mean", geometric_mean(speeds), "≥", 25),
        Target("Saturation, egg: the worst", min(speeds), "≥", 8),
    ]
    for row in _named(rows, ("long-run",)):
        targets.append(Target("Saturation, egg: long-run", row["×"], "≥", 100))
    return Findings(f"{_OURS} {rules_files.EGG_METHOD}", rows, targets)


def saturation_egglog(context: Context) -> Findings:
    """Saturation against egglog"""
    rows = []
    for path in rules_files.workloads(context):
        case, times = _ours(context, path), {}
        for threads in sorted({1, _machine.cores()}):
            times[threads], counts = peer_egglog_native.saturate(rules_files.source(path), threads)
            _check(f"{path.stem} and egglog", case.report, counts)
        theirs = {f"egglog -j{threads}": duration(seconds) for threads, seconds in times.items()}
        ours = {"egcanon": _time(case), "×": min(times.values()) / _time(case).median}
        rows.append({"Workload": path.stem} | theirs | ours)
    return Findings(
        f"{_OURS} egglog {peer_egglog_native.VERSION} is the native command, as `cargo install` "
        "builds it. Its `(run N)` is timed once on each thread count, and the better counts.",
        rows,
        [Target("Saturation, egglog: the worst", min(column(rows, "×")), "≥", 10)],
    )


def saturation_threads(context: Context) -> Findings:
    """Saturation on two threads against one"""
    if _machine.cores() < 2:
        raise Skip("this process has one core")
    rows = []
    for path in rules_files.workloads(context):
        one, two = map(_ours(context, path).times.get, (1, 2))
        rows.append(
            {"Workload": path.stem, "1 thread": one, "2 threads": two, "×": ratio(one, two)}
        )
    targets = [
        Target(f"Saturation, two threads against one: {row['Workload']}", row["×"], "≥", 1.6)
        for row in _named(rows, _THREADS_MUST_PAY_ON)
    ]
    return Findings("Timed in turns, with the same counts after every iteration.", rows, targets)


def saturation_memory(context: Context) -> Findings:
    """Peak memory in saturation and extraction"""
    rows = []
    for path in rules_files.workloads(context):
        ours, egg = _fresh(path), rules_files.egg(path, context.scratch)
        if tuple(ours["counts"]) != egg.counts:
            raise Mismatch(f"{path.stem} and egg: the counts differ")
        rows.append(
            {
                "Workload": path.stem,
                "egg MB": egg.peak / _MB,
                "egcanon MB": ours["job_peak"] / _MB,
                "Share": ours["job_peak"] / egg.peak,
                "That run's time": duration(ours["seconds"]),
            }
        )
    targets = [
        Target(f"Whole job, peak memory over egg's: {row['Workload']}", row["Share"], "≤", 0.5)
        for row in _named(rows, _GROWING)
    ]
    return Findings(
        "The peak resident size of a fresh process, from reading the file to the extracted terms. "
        "egcanon's leaves "
        f"out the {ours['interpreter'] / _MB:.0f} MB that Python holds with it imported.",
        rows,
        targets,
    )


def _from_text(source: RulesFile) -> Saturation:
    rules = [Rule(lhs, rhs, name=name) for name, lhs, rhs in source.texts]
    graph = EGraph()
    for term in source.terms:
        graph.add_term(term)
    return graph.saturate(rules, max_iterations=source.max_iterations, scheduler="all")


def saturation_tiny(context: Context) -> Findings:
    """Tiny saturations from Python against egg in Rust"""
    rows = []
    for path in rules_files.workloads(context, tiny=True):
        source, runs = rules_files.source(path), context.runs(_TINY_RUNS)
        egg = peer_egg.saturate(source, context.scratch, huge_pages=True, **runs)
        [ours] = _timing.in_turns([functools.partial(_from_text, source)], **runs)
        _check(f"{path.stem} and egg", _from_text(source), egg.counts, egg.iterations)
        theirs = {"egg": egg.from_text, "egg's run alone": egg.saturate}
        rows.append(
            {"Workload": path.stem} | theirs | {"egcanon": ours, "×": ratio(egg.from_text, ours)}
        )
    return Findings(
        "Both are warm, and start from text: making the rules, adding the terms and saturating.",
        rows,
        [Target("Tiny saturations, egg: the worst", min(column(rows, "×")), "≥", 2)],
    )


def explanations(context: Context) -> Findings:
    """The cost of explanations"""
    rows = []
    for path in rules_files.workloads(context):
        off, on = _ours(context, path), _ours(context, path, explain=True)
        if growth(on.report) != growth(off.report):
            raise Mismatch(f"{path.stem}: the counts differ with explanations on")
        egg = peer_egg.saturate(
            rules_files.source(path), context.scratch, huge_pages=True, explain=True
        )
        _check(f"{path.stem} and egg, both explaining", on.report, egg.counts)
        fresh = _fresh(path, explain=True)
        rows.append(
            {
                "Workload": path.stem,
                "On": _time(on),
                "Time over off": ratio(_time(on), _time(off)),
                "Memory over off": fresh["peak"] / max(1, _fresh(path)["peak"]),
                "egg, on": duration(egg.saturate.median),
                "× egg": ratio(egg.saturate, _time(on)),
                "First explain": duration(fresh["explain_seconds"]),
            }
        )
    worst = {name: max(column(rows, f"{name.title()} over off")) for name in ("time", "memory")}
    return Findings(
        "Saturation with `explain=True`, with the same counts. egg runs once, on huge pages, and "
        "doesn't shorten its explanations. The first `explain` is of an input term and another "
        "of its class, and is checked.",
        rows,
        [
            *(
                Target(f"Explanations, {n} on over off: the worst", v, "≤", 3)
                for n, v in worst.items()
            ),
            Target("Explanations, egg's on: the worst", min(column(rows, "× egg")), "≥", 3),
        ],
    )
