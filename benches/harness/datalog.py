"""Two Datalog programs on generated facts, against egglog."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from . import egglog_runs
from .context import Context
from .egglog_runs import MB
from .findings import Findings, Row, Target, column, ratio

Facts = dict[str, NDArray[np.int64]]

_CLOSURE = """
(relation edge (i64 i64))
(relation path (i64 i64))
(rule ((edge a b)) ((path a b)))
(rule ((path a b) (edge b c)) ((path a c)))
"""
_POINTS_TO = """
(relation new (i64 i64))
(relation assign (i64 i64))
(relation load (i64 i64 i64))
(relation store (i64 i64 i64))
(relation points-to (i64 i64))
(relation heap (i64 i64 i64))
(rule ((new var object)) ((points-to var object)))
(rule ((assign to from) (points-to from object)) ((points-to to object)))
(rule ((store base field from) (points-to base holder) (points-to from object))
      ((heap holder field object)))
(rule ((load to base field) (points-to base holder) (heap holder field object))
      ((points-to to object)))
"""
_RUN = "(run-schedule (saturate (run)))"

# One module's variables, fields and statements, and about how many rows they derive.
_VARIABLES, _FIELDS = 200, 8
_STATEMENTS = {"new": 50, "assign": 200, "load": 40, "store": 30}
_ROWS_A_MODULE = 1250


def _edges(rows: int, random: np.random.Generator) -> Facts:
    """Two random edges out of each node. Every node then reaches about four fifths of all."""
    nodes = round(math.sqrt(rows / 0.8))
    return {"edge": np.stack([np.arange(2 * nodes) // 2, random.integers(nodes, size=2 * nodes)])}


def _statements(rows: int, random: np.random.Generator) -> Facts:
    """Modules that share nothing. Their variables' numbers are shuffled together.

    With fields in common, egglog's time would grow with the square of the size.
    """
    modules = max(1, rows // _ROWS_A_MODULE)
    numbers = random.permutation(modules * _VARIABLES).reshape(modules, _VARIABLES)

    def variables(kind: str) -> NDArray[np.int64]:
        chosen = random.integers(_VARIABLES, size=(modules, _STATEMENTS[kind]))
        return np.take_along_axis(numbers, chosen, axis=1).ravel()

    def fields(kind: str) -> NDArray[np.int64]:
        chosen = random.integers(_FIELDS, size=(modules, _STATEMENTS[kind]))
        return (chosen + _FIELDS * np.arange(modules)[:, None]).ravel()

    return {
        "new": np.stack([variables("new"), random.permutation(modules * _STATEMENTS["new"])]),
        "assign": np.stack([variables("assign"), variables("assign")]),
        "load": np.stack([variables("load"), variables("load"), fields("load")]),
        "store": np.stack([variables("store"), fields("store"), variables("store")]),
    }


def _measure(name: str, text: str, facts: Facts, context: Context) -> Row:
    folder = context.scratch
    (folder / "datalog.egg").write_text(text)
    np.savez(folder / "facts.npz", **facts)
    for table, columns in facts.items():
        np.savetxt(folder / f"{table}.tsv", columns.T, fmt="%d", delimiter="\t")
    [ours] = egglog_runs.ours(folder, "datalog.egg", "facts.npz", _RUN, repeats=context.repeats)
    setup = '(include "datalog.egg")' + "".join(f'(input {t} "{t}.tsv")' for t in facts)
    theirs = egglog_runs.theirs(folder, _RUN, setup=setup, repeats=context.repeats)
    egglog_runs.check_sizes(name, ours.sizes, theirs.sizes)
    derived = sum(size for table, size in ours.sizes.items() if table not in facts)
    return {
        "Program": name,
        "Derived rows": derived,
        "egglog": theirs.time,
        "egcanon": ours.time,
        "×": ratio(theirs.time, ours.time),
        "egglog MB": theirs.peak / MB,
        "egcanon MB": ours.peak / MB,
        "ns a row": ours.time.median / derived * 1e9,
        "Bytes a row": (ours.peak - ours.before) / derived,
    }


def datalog(context: Context) -> Findings:
    """Datalog against egglog"""
    rows, targets = [], []
    cases = [("transitive closure", _CLOSURE, _edges), ("points-to", _POINTS_TO, _statements)]
    for name, text, generate in cases:
        small, large = (
            _measure(name, text, generate(size, np.random.default_rng(context.seed)), context)
            for size in (context.derived_rows, 10 * context.derived_rows)
        )
        rows += [small, large]
        for what, figure in [("time", "ns a row"), ("memory", "Bytes a row")]:
            growth = large[figure] / max(1, small[figure])
            targets.append(Target(f"Datalog, {what} a row at ten times: {name}", growth, "≤", 1.5))
    return Findings(
        "The closure is of one random graph with two edges out of each node. Points-to is "
        "Andersen's, with fields, on random modules that share nothing. egcanon's time takes in "
        f"`insert`, and egglog's leaves out `input`. {egglog_runs.METHOD} The bytes a row leave "
        "out what Python held before.",
        rows,
        [Target("Datalog, egglog: the worst", min(column(rows, "×")), "≥", 5), *targets],
    )
