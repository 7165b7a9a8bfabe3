"""egglog's own large programs, from the folder in EGCANON_EGGLOG, against egglog."""

from __future__ import annotations

import functools
import os
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

from egcanon import EGraph, Rule, Var, parse
from egcanon.bench import _machine, _timing
from egcanon.egglog import Program

from . import egglog_runs
from .context import Context
from .egglog_runs import MB, Measured, check_sizes
from .findings import Findings, Mismatch, Skip, Target, column, ratio

LARGE = (
    *("gemma4_moe", "gemma", "whisper", "paged_llama", "qwen3_moe", "qwen", "llama"),
    *("luminal-llama", "eggcc-2mm", "eggcc-extraction", "hardboiled_conv1d_128"),
    *("repro-herbie-vanilla", "taylor51", "python_array_optimize", "stresstest_large_expr"),
)
# eggcc's results depend on an order that the language leaves open. With its rules reversed,
# egglog itself ends a row or two apart.
_EGGCC_SLACK = 8

_SMALL = """
(datatype Math (Num i64) (Var String) (Add Math Math) (Mul Math Math))
(rewrite (Add a b) (Add b a))
(rewrite (Mul a (Num 1)) a)
(let $start (Add (Mul (Var "x") (Num 1)) (Var "x")))
(run 5)
(extract $start)
"""


def _folder() -> Path:
    if not (folder := os.environ.get("EGCANON_EGGLOG")):
        raise Skip("EGCANON_EGGLOG doesn't name a folder with egglog's `tests`")
    return Path(folder)


def _file(name: str) -> str:
    if not (_folder() / (file := f"tests/{name}.egg")).exists():
        raise Skip(f"{_folder()} has no {file}")
    return file


@functools.cache
def _ours(folder: Path, name: str, repeats: int) -> list[Measured]:
    threads = (1, 2)[: _machine.cores()]
    return egglog_runs.ours(folder, _file(name), threads=threads, repeats=7 * repeats)


def programs(context: Context) -> Findings:
    """egglog's large programs"""
    rows = []
    for name in context.workloads or LARGE:
        ours = _ours(_folder(), name, context.repeats)[0]
        theirs = egglog_runs.theirs(
            _folder(), f'(include "{_file(name)}")', repeats=context.repeats
        )
        check_sizes(name, ours.sizes, theirs.sizes, _EGGCC_SLACK * name.startswith("eggcc"))
        rows.append(
            {
                "Program": name,
                "Rows": sum(ours.sizes.values()),
                "egglog": theirs.time,
                "With": theirs.flags,
                "egcanon": ours.time,
                "×": ratio(theirs.time, ours.time),
                "egglog MB": theirs.peak / MB,
                "egcanon MB": ours.peak / MB,
            }
        )
    speeds = column(rows, "×")
    targets = [
        Target("egglog programs: geometric mean", geometric_mean(speeds), "≥", 12),
        Target("egglog programs: the worst", min(speeds), "≥", 4),
    ]
    for row in [row for row in rows if row["Program"] == "gemma4_moe"]:
        share = row["egcanon MB"] / row["egglog MB"]
        targets.append(Target("egglog programs: gemma4_moe", row["×"], "≥", 40))
        targets.append(
            Target("egglog programs: gemma4_moe's memory over egglog's", share, "≤", 0.1)
        )
    method = (
        f"From reading the file to the end of the program. {egglog_runs.METHOD} eggcc's may be "
        f"{_EGGCC_SLACK} rows apart. Memory is the whole process's peak, with Python and NumPy."
    )
    return Findings(method, rows, targets)


def programs_threads(context: Context) -> Findings:
    """egglog's large programs on two threads against one"""
    if _machine.cores() < 2:
        raise Skip("this process has one core")
    rows = []
    for name in context.workloads or LARGE:
        one, two = _ours(_folder(), name, context.repeats)
        check_sizes(f"{name} on two threads", one.sizes, two.sizes)
        times = {"1 thread": one.time, "2 threads": two.time}
        paired = float(np.median(np.divide(two.time.samples, one.time.samples)))
        rows.append({"Program": name} | times | {"Two over one": paired})
    worst = max(column(rows, "Two over one"))
    target = Target("egglog programs, two threads' time over one's: the worst", worst, "≤", 1.05)
    return Findings(
        "Timed in turns, each run in a fresh process. The ratio is the median of the turns' "
        "ratios, since a shared machine's speed drifts by more than the 5% in question.",
        rows,
        [target],
    )


def _with_variables(pattern: Any) -> Any:
    if isinstance(pattern, tuple):
        return (pattern[0], *map(_with_variables, pattern[1:]))
    return Var(pattern) if isinstance(pattern, str) else pattern


def _as_rules(text: str) -> EGraph:
    """Runs a program of one datatype, plain rewrites, terms and one `run`."""
    datatype, *commands = parse(f"(program {text}\n)")[1:]
    constructors = {variant[0] for variant in datatype[2:]}
    graph, rules = EGraph(), []
    for command in commands:
        head, *parts = command if isinstance(command, tuple) else [command]
        if head == "rewrite":
            rules.append(Rule(*map(_with_variables, parts)))
        elif head in constructors:
            graph.add_term(command)
        elif head == "run":
            limits = {"max_iterations": parts[0], "max_rows": None, "time_limit": None}
            graph.saturate(rules, scheduler="all", threads=1, **limits)
    return graph


def _as_program(text: str) -> Program:
    program = Program(threads=1)
    program.run(text)
    return program


def programs_as_rules(context: Context) -> Findings:
    """An egglog program against the same rules as `Rule`s"""
    text = (_folder() / _file(name := "math-microbenchmark")).read_text("utf-8")
    size = sum(_as_program(text).sizes().values())
    if size != np.count_nonzero(np.diff(_as_rules(text).to_image().child_offsets)):
        raise Mismatch(f"{name}: the sizes differ between the program and its rules")
    jobs = [functools.partial(run, text) for run in (_as_program, _as_rules)]
    program, rules = _timing.in_turns(jobs, warmups=0, repeats=2 * context.repeats)
    row = {"Program": name, "Rows": size, "As a program": program, "As rules": rules}
    return Findings(
        "Both start from the file's text, run on one thread, and end with the same rows.",
        [row | {"×": ratio(program, rules)}],
        [Target(f"{name}: the program's time over the rules'", ratio(program, rules), "≤", 1.25)],
    )


def programs_process(context: Context) -> Findings:
    """`egcanon egglog` as a whole process"""
    (path := context.scratch / "small.egg").write_text(_SMALL)
    commands = [["-m", "egcanon", "egglog", path], ["-c", "import numpy"]]
    jobs = [functools.partial(subprocess.check_output, [sys.executable, *c]) for c in commands]
    if jobs[0]() != b'(Add (Var "x") (Var "x"))\n':
        raise Mismatch("`egcanon egglog` printed another term")
    ours, numpy = _timing.in_turns(jobs, **context.runs(5))
    return Findings(
        "A program of six commands, from the start of Python to its exit.",
        [{"`egcanon egglog`": ours, "`import numpy`": numpy, "×": ratio(ours, numpy)}],
        [Target("`egcanon egglog`'s time over `import numpy`'s", ratio(ours, numpy), "≤", 2)],
    )
