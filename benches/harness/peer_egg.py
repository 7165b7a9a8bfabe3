"""Builds and drives the egg program in benches/peers."""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from egcanon._egraph.rules_file import RulesFile
from egcanon.bench import Timing, Workload

from .findings import Skip

Column = NDArray[np.uint32]

PROJECT = Path(__file__).resolve().parents[1] / "peers"

# The allocator keeps its pages between runs, which spares egg's timed runs their page faults.
_KEPT_PAGES = {"MIMALLOC_PURGE_DELAY": "-1"}
_HUGE_PAGES = _KEPT_PAGES | {"MIMALLOC_ALLOW_LARGE_OS_PAGES": "1"}


@dataclass(frozen=True)
class Closure:
    """egg's times on one workload. `ordering` is a part of `load`."""

    ordering: Timing
    load: Timing
    rebuild: Timing
    total: Timing
    partition: Column


@dataclass(frozen=True)
class Stream:
    """Adds, unions and rebuilds. A class is named by the number of an add that returned it."""

    ops: Column
    child_offsets: Column
    children: Column
    unions: Column  # left, right, adds before it
    rebuilds: Column  # adds before it, unions before it


class Saturated(NamedTuple):
    """egg's run of a rules file."""

    saturate: Timing
    from_text: Timing
    """Making the rules, adding the terms and saturating."""
    whole_job: Timing
    """Adding the terms, saturating and extracting."""
    iterations: int
    counts: tuple[int, int]
    tree_size: int
    """Summed over the distinct roots. With explanations on, nothing is extracted."""
    peak: int


def saturate(
    source: RulesFile,
    scratch: Path,
    *,
    huge_pages: bool,
    explain: bool = False,
    warmups: int = 0,
    repeats: int = 1,
) -> Saturated:
    mode, allocator = "explain" if explain else "saturate", _HUGE_PAGES if huge_pages else {}
    output = _run(mode, _write_rules(source, scratch), warmups + repeats, allocator=allocator)
    *runs, peak = output.splitlines()
    rules, terms, running, extracting, *sizes = np.loadtxt(runs[warmups:], ndmin=2).T
    iterations, rows, classes, tree_size = (int(size[0]) for size in sizes)
    phases = (running, rules + terms + running, terms + running + extracting)
    times = (Timing(tuple(seconds.tolist())) for seconds in phases)
    return Saturated(*times, iterations, (rows, classes), tree_size, int(peak))


def simplify_each(
    source: RulesFile, scratch: Path, *, max_rows: int, warmups: int, repeats: int
) -> tuple[Timing, int]:
    """The time for each term in a graph of its own, with folding, and the trees' total size."""
    path, runs = _write_rules(source, scratch), warmups + repeats
    output = _run("simplify", path, max_rows, runs, allocator=_HUGE_PAGES)
    seconds, sizes = np.loadtxt(output.splitlines()[warmups:], ndmin=2).T
    return Timing(tuple(seconds.tolist())), int(sizes[0])


def _write_rules(source: RulesFile, scratch: Path) -> Path:
    items = [("rule", *rule) for rule in source.texts] + [("term", term) for term in source.terms]
    items.append(("iterations", str(source.max_iterations)))
    lines = ("\t".join(" ".join(field.split()) for field in item) for item in items)
    (scratch / "egg-rules").write_text("\n".join(lines), "utf-8")
    return scratch / "egg-rules"


def close(work: Workload, scratch: Path, *, warmups: int, repeats: int) -> Closure:
    eclasses = np.arange(work.num_rows) if work.eclasses is None else work.eclasses
    columns = [work.ops, work.child_offsets, work.children, eclasses, work.unions]
    seconds, partition = _timed("close", columns, scratch, warmups + repeats)
    ordering, adding, rebuild = seconds[warmups:].T
    phases = [ordering, ordering + adding, rebuild, ordering + adding + rebuild]
    return Closure(*(Timing(tuple(phase.tolist())) for phase in phases), partition)


def record(node_limit: int, scratch: Path) -> Stream:
    path = scratch / "stream"
    _run("record", path, node_limit)
    ops, offsets, children, unions, rebuilds = _read(path)
    return Stream(ops, offsets, children, unions.reshape(-1, 3), rebuilds.reshape(-1, 2))


def replay(stream: Stream, scratch: Path, *, warmups: int, repeats: int) -> tuple[Timing, Column]:
    columns = [stream.ops, stream.child_offsets, stream.children, stream.unions, stream.rebuilds]
    seconds, partition = _timed("replay", columns, scratch, warmups + repeats)
    return Timing(tuple(seconds[warmups:, 0].tolist())), partition


@functools.cache
def _program() -> Path:
    if not shutil.which("cargo"):
        raise Skip("building egg needs cargo")
    target = PROJECT / "target"
    command = ["cargo", "build", "--release", "--locked", "--target-dir", str(target)]
    build = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)
    if build.returncode:
        raise Skip(f"cargo couldn't build egg:\n{build.stderr[-1000:]}")
    return target / "release" / "egg-peer"


def _run(*arguments: object, allocator: dict[str, str] = _KEPT_PAGES) -> str:
    environment = os.environ | allocator
    return subprocess.check_output([_program(), *map(str, arguments)], env=environment, text=True)


def _timed(
    command: str, columns: Iterable[Column], scratch: Path, runs: int
) -> tuple[NDArray[np.float64], Column]:
    source, answer = scratch / "egg-in", scratch / "egg-out"
    with source.open("wb") as file:
        for column in columns:
            np.array([column.size], "<u4").tofile(file)
            column.astype("<u4").tofile(file)
    lines = _run(command, source, answer, runs).splitlines()
    return np.loadtxt(lines, ndmin=2), _read(answer)[0]


def _read(path: Path) -> list[Column]:
    words, columns = np.fromfile(path, "<u4"), []
    while len(words):
        columns.append(words[1 : 1 + words[0]])
        words = words[1 + words[0] :]
    return columns
