"""Whole jobs against egg: from terms as text, through saturation, to extracted terms."""

from __future__ import annotations

import dataclasses
import functools
import os
import re
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from egcanon import ContradictionError, EGraph, Extraction, Rule
from egcanon._egraph.rules_file import RulesFile, read_rules
from egcanon._support.text import duration
from egcanon.bench import _timing

from . import peer_egg, rules_files
from .context import Context
from .findings import Findings, Mismatch, Row, Skip, Target, column, ratio

# egg searches its whole graph in each of this one's many tiny iterations, so it would lift a mean.
_OUTLIER = "long-run"
_GOALS = {"plain": 15, "guards": 12, "analysis": 8}
_NAMES_KEPT = 3

_HERBIE_ROWS = 4000
_HERBIE_STEP = 4


class FirstNames:
    """An analysis: the first few names, in alphabetical order, among a class's leaves."""

    def make(self, op: Any, children: tuple[frozenset[str], ...]) -> frozenset[str]:
        names = frozenset().union(*children) if children else [op] * isinstance(op, str)
        return frozenset(sorted(names)[:_NAMES_KEPT])

    def merge(self, x: frozenset[str], y: frozenset[str]) -> frozenset[str]:
        return frozenset(sorted(x | y)[:_NAMES_KEPT])


def _guarded(name: str, lhs: str, rhs: str) -> Rule:
    """The rule with a guard that reads each match, and lets all of these workloads' through."""
    variable = re.search(r"\?[^\s()]+", lhs)
    when = "(or (not (constant? {0})) (< {0} 1000000000))".format(variable[0]) if variable else None
    return Rule(lhs, rhs, name=name, when=when or "(< 0 1)")


def _job(source: RulesFile, rules: list[Rule], **options: Any) -> tuple[EGraph, Extraction]:
    graph = EGraph(**options)
    roots = [graph.add_term(term) for term in source.terms]
    graph.saturate(rules, max_iterations=source.max_iterations, max_rows=None, scheduler="all")
    return graph, graph.extract(roots)


def _check(what: str, graph: EGraph, found: Extraction, egg: peer_egg.Saturated) -> None:
    trees = graph.extract(found.roots, method="tree")
    ours, theirs = (
        (graph.num_rows, graph.num_classes, trees.tree_cost),
        (*egg.counts, egg.tree_size),
    )
    if ours != theirs:
        raise Mismatch(f"{what}: rows, classes and tree sizes differ, {ours} against {theirs}")
    if found.dag_cost > trees.dag_cost:
        raise Mismatch(f"{what}: the default extraction costs more than the trees")


def _workload_row(context: Context, path: Path) -> Row:
    source, egg = rules_files.source(path), rules_files.egg(path, context.scratch)
    jobs = {
        "plain": functools.partial(_job, source, source.rules),
        "guards": functools.partial(_job, source, [_guarded(*texts) for texts in source.texts]),
        "analysis": functools.partial(_job, source, source.rules, analysis=FirstNames()),
    }
    for name, job in jobs.items():
        _check(f"{path.stem} ({name}) and egg", *job(), egg)
    # The checked run counts as a warm-up.
    runs = {"warmups": max(context.warmups - 1, 0), "repeats": context.repeats}
    row: Row = {"Workload": path.stem, "egg": duration(egg.whole_job.median)}
    for name, timing in zip(jobs, _timing.in_turns([*jobs.values()], **runs), strict=True):
        row |= {name.title(): timing, f"× {name}": ratio(egg.whole_job, timing)}
    return row


def whole_job(context: Context) -> Findings:
    """Saturation and extraction against egg"""
    rows = [_workload_row(context, path) for path in rules_files.workloads(context)]
    counted = [row for row in rows if row["Workload"] != _OUTLIER] or rows
    means = {name: geometric_mean(column(counted, f"× {name}")) for name in _GOALS}
    return Findings(
        "Both sides add the terms from text, apply every match, and extract: egcanon by its "
        "default method on every core, and egg the smallest trees. The rules are made beforehand. "
        "Under Guards each of egcanon's rules has an expression that reads its match, and under "
        f"Analysis a Python analysis keeps a frozenset of each class's first {_NAMES_KEPT} names. "
        f"egg has neither. The means leave out {_OUTLIER}. {rules_files.EGG_METHOD}",
        rows,
        [Target(f"Whole job, {n}: geometric mean", means[n], "≥", _GOALS[n]) for n in _GOALS],
    )


def _herbie_source() -> RulesFile:
    if not (folder := os.environ.get("EGCANON_RULESETS")):
        raise Skip("EGCANON_RULESETS doesn't name a folder with herbie.rules")
    if not (path := Path(folder, "herbie.rules")).exists():
        raise Skip(f"{folder} has no herbie.rules")
    source = read_rules(path)
    if sorted(source.fold) != sorted("+-*/") or source.commutative:
        raise Skip(f"{path}: egg is set up for `fold + - * /` and no `commutative`")
    return dataclasses.replace(source, terms=source.terms[::_HERBIE_STEP])


def _simplify_each(source: RulesFile, method: Any) -> tuple[int, int]:
    """The trees' total size, and the runs that a contradiction ended."""
    size = contradictions = 0
    limits = {"max_iterations": source.max_iterations, "max_rows": _HERBIE_ROWS}
    for term in source.terms:
        graph = EGraph(fold=source.fold)
        root = graph.add_term(term)
        try:
            graph.saturate(source.rules, threads=1, **limits)
        except ContradictionError:
            contradictions += 1
        size += int(graph.extract(root, method=method).tree_cost)
    return size, contradictions


def herbie(context: Context) -> Findings:
    """Herbie's simplifications against egg"""
    source = _herbie_source()
    methods = ("tree", "greedy")
    jobs = [functools.partial(_simplify_each, source, method) for method in methods]
    outcomes = [job() for job in jobs]
    run_egg = functools.partial(
        peer_egg.simplify_each, source, context.scratch, max_rows=_HERBIE_ROWS, repeats=1
    )
    _, egg_size = run_egg(warmups=0)

    def turn() -> list[float]:
        return [run_egg(warmups=context.warmups)[0].median, *map(_timing.seconds, jobs)]

    egg, *timings = _timing.repeat(turn, warmups=0, repeats=5 * context.repeats)
    rows: list[Row] = [{"Side": "egg", "Time": egg, "×": 1.0, "Total tree size": egg_size}]
    for method, timing, (size, _) in zip(methods, timings, outcomes, strict=True):
        ours = {"Time": timing, "×": ratio(egg, timing), "Total tree size": size}
        rows.append({"Side": f'egcanon, "{method}"'} | ours)
    return Findings(
        f"One in {_HERBIE_STEP} of Herbie's terms, {len(source.terms)} in all, each in a graph of "
        f"its own on one thread: {len(source.rules)} rules with backoff, at most {_HERBIE_ROWS:,} "
        "rows and exact folding, and then extraction. The rules are made beforehand. A run ends "
        f"where two numbers meet, as {outcomes[0][1]} of egcanon's do. egg has fat LTO, mimalloc "
        "on huge pages, a 16-byte node and 64-bit fractions. The sides take turns.",
        rows,
        [
            Target("Herbie's job, egg", rows[1]["×"], "≥", 6),
            Target("Herbie's job, total tree size over egg's", outcomes[0][0] / egg_size, "≤", 1),
        ],
    )
