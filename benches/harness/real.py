"""Real inputs from the corpus: e-graphs against egg, and circuits against ABC."""

from __future__ import annotations

import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import egcanon
from egcanon.bench import Workload
from egcanon.bench._workload import random_unions

from . import aiger, peer_abc, peer_egg
from .context import Context, corpus_files, partition, solve
from .findings import Findings, Mismatch, Row, Target, check_partitions, column, ratio

_CLASSES_A_UNION = 100
_LARGE_ROWS = 1_000


def _egraph(context: Context, path: Path) -> Row:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Some files name missing roots, and roots play no part.
        image = egcanon.read(path, collisions="merge")
    count = max(1, image.num_classes // _CLASSES_A_UNION)
    unions = random_unions(image, count, context.seed)
    name = f"{path.parent.name}/{path.stem}"[:36]
    work = replace(Workload.of(image, unions, name=name), costs=None)  # egg holds no costs.
    egg = peer_egg.close(work, context.scratch, **context.runs(10))
    ours = context.time(partial(solve, work), 10)
    check_partitions(f"{path} and egg", partition(work), egg.partition)
    return {
        "E-graph": name,
        "Rows": work.num_rows,
        "egcanon": ours,
        "egg": egg.total,
        "×": ratio(egg.total, ours),
    }


def corpus(context: Context) -> Findings:
    """The corpus's e-graphs against egg"""
    rows = [_egraph(context, path) for path in corpus_files("egraphs/**/*.json")]
    rows.sort(key=lambda row: -row["Rows"])
    theirs, ours = (sum(row[side].median for row in rows) for side in ("egg", "egcanon"))
    targets = [
        Target("Corpus, egg: total time", theirs / ours, "≥", 5),
        Target("Corpus, egg: geometric mean", geometric_mean(column(rows, "×")), "≥", 5),
    ]
    if large := [row["×"] for row in rows if row["Rows"] >= _LARGE_ROWS]:
        measure = f"Corpus, egg: geometric mean from {_LARGE_ROWS:,} rows up"
        targets.append(Target(measure, geometric_mean(large), "≥", 5))
    return Findings(
        f"Each file's columns, with a random union within a type for every {_CLASSES_A_UNION} "
        "classes. egcanon is called from Python, and egg from Rust. Neither parses JSON.",
        rows,
        targets,
    )


def _circuit(context: Context, path: Path) -> Row:
    circuit = aiger.doubled(aiger.decode(path.read_bytes()))
    work = aiger.workload(path.stem, circuit)
    theirs, their_gates = peer_abc.strash(circuit, context.scratch, **context.runs(2))
    ours = context.time(partial(solve, work), 2)
    our_gates = solve(work).image.num_rows - 1 - circuit.inputs
    if our_gates != their_gates:
        raise Mismatch(f"{path}: egcanon leaves {our_gates} gates, and ABC {their_gates}")
    return {
        "Circuit": path.stem,
        "Gates": len(circuit.gates),
        "Left": our_gates,
        "egcanon": ours,
        "ABC": theirs,
        "×": ratio(theirs, ours),
    }


def circuits(context: Context) -> Findings:
    """Circuits against ABC"""
    rows = [_circuit(context, path) for path in corpus_files("circuits/*.aig")]
    rows.sort(key=lambda row: -row["Gates"])
    return Findings(
        "Each circuit beside a copy of itself, on the same inputs. ABC's time is one `&r` in a "
        "warm process, and includes decoding the file. egcanon starts from columns. The counts of "
        "gates that are left must agree.",
        rows,
        [Target(f"Circuits, ABC: the largest ({rows[0]['Circuit']})", rows[0]["×"], "≥", 1)],
    )
