"""Drives egglog by its bulk route: TSV files, and one rule for each file."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from egcanon.bench import Timing, Workload, _timing

from .findings import Skip

_PRELUDE = """
(sort E)
(constructor Class (i64) E)
(relation Union (i64 i64))
(rule ((Union a b)) ((union (Class a) (Class b))))
"""

_REPRESENTATIVES = """
(ruleset report)
(function least (E) i64 :merge (min old new))
(function representative (i64) i64 :merge (min old new))
(rule ((= e (Class c))) ((set (least e) c)) :ruleset report)
(rule ((= m (least (Class c)))) ((set (representative c) m)) :ruleset report)
(run report 2)
"""


def close(
    work: Workload, scratch: Path, *, warmups: int, repeats: int
) -> tuple[Timing, NDArray[np.int64]]:
    """Times reading the files and one iteration. Writing them, and the read-out, are not timed."""
    try:
        from egglog.bindings import EGraph
    except ImportError:
        raise Skip("egglog is not installed (pip install egglog)") from None

    program = _write_program(work, scratch)
    graph = None

    def sample() -> list[float]:
        nonlocal graph
        graph = EGraph()
        return [_timing.seconds(lambda: _execute(graph, program))]

    [timing] = _timing.repeat(sample, warmups=warmups, repeats=repeats)
    return timing, _partition(graph, scratch / "representatives.csv")


def _execute(graph: Any, program: str) -> None:
    graph.run_program(*graph.parse_program(program))


def _write_program(work: Workload, scratch: Path) -> str:
    eclasses = np.arange(work.num_rows) if work.eclasses is None else work.eclasses
    arities = np.diff(work.child_offsets)
    parts = [_PRELUDE, _input("Union", work.unions, scratch)]
    for arity in np.unique(arities).tolist():
        rows = np.flatnonzero(arities == arity)
        children = work.children[work.child_offsets[rows, None] + np.arange(arity)]
        table = np.column_stack([eclasses[rows], work.ops[rows], children])
        parts += [_declare(arity), _input(f"Row{arity}", table, scratch)]
    return "\n".join([*parts, "(run 1)"])


def _declare(arity: int) -> str:
    names = " ".join(f"x{index}" for index in range(arity))
    classes = " ".join(f"(Class {name})" for name in names.split())
    return f"""
        (constructor Node{arity} (i64 {"E " * arity}) E)
        (relation Row{arity} (i64 i64 {"i64 " * arity}))
        (rule ((Row{arity} c op {names})) ((union (Class c) (Node{arity} op {classes}))))
    """


def _input(relation: str, table: NDArray[Any], scratch: Path) -> str:
    path = scratch / f"{relation}.tsv"
    np.savetxt(path, table, fmt="%d", delimiter="\t")
    return f"(input {relation} {json.dumps(str(path), ensure_ascii=False)})"


def _partition(graph: Any, path: Path) -> NDArray[np.int64]:
    name = json.dumps(str(path), ensure_ascii=False)
    _execute(graph, f"{_REPRESENTATIVES} (print-function representative :file {name} :mode csv)")
    classes, least = np.loadtxt(path, np.int64, delimiter=",", usecols=(1, 2), unpack=True)
    return least[np.argsort(classes)]
