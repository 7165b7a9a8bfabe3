"""Builds egglog's own command, and runs a program or a rules file through it."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from egcanon import Var, parse
from egcanon._egraph.rules_file import RulesFile
from egcanon.bench import _timing

from .findings import Mismatch, Skip
from .peak_memory import held

VERSION = "3.0.0"


def program_path() -> Path:
    """Outside the repository, since the build takes minutes and never changes."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "egcanon-bench" / f"egglog-{VERSION}" / "bin" / "egglog"


def _program() -> Path:
    path = program_path()
    if not path.exists():
        if not shutil.which("cargo"):
            raise Skip("building egglog needs cargo")
        print(f"Building egglog {VERSION} once, as {path}", file=sys.stderr)
        command = ["cargo", "install", f"egglog@{VERSION}", "--locked", "--root", path.parents[1]]
        environment = {**os.environ, "CARGO_INCREMENTAL": "0"}
        build = subprocess.run(command, env=environment, capture_output=True, text=True)
        if build.returncode:
            raise Skip(f"cargo couldn't build egglog:\n{build.stderr[-1000:]}")
    return path


@contextlib.contextmanager
def _session(*flags: str, folder: Path | None = None) -> Iterator[tuple[Callable[[str], str], int]]:
    """A function that runs one line and returns its output, and the id of the process."""
    command, pipe = [_program(), "--mode", "interactive", *flags], subprocess.PIPE
    quiet = {**os.environ, "RUST_LOG": "error"}
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, text=True, bufsize=1, cwd=folder, env=quiet
    ) as process:

        def ask(line: str) -> str:
            print(line, file=process.stdin)
            answer = []
            while (reply := process.stdout.readline()) != "(done)\n":
                if reply in ("", "(error)\n"):
                    raise Mismatch(f"egglog refused {line[:200]}")
                answer.append(reply)
            return "".join(answer)

        try:
            yield ask, process.pid
        finally:
            process.kill()  # Freeing its tables would take seconds.


class Run(NamedTuple):
    seconds: float
    peak: int
    sizes: dict[str, int]


def run(text: str, folder: Path, *flags: str, setup: str = "") -> Run:
    """Times one line of commands on one thread, in a fresh process that has run `setup`."""
    with _session("--threads", "1", *flags, folder=folder) as (ask, process):
        ask(setup)
        seconds, peak = _timing.seconds(lambda: ask(text)), held("VmHWM", process)
        sizes = re.findall(r"\(([^\s()]+) (\d+)\)", ask("(print-size)"))
    return Run(seconds, peak, {name: int(size) for name, size in sizes})


class _Translation:
    """A table for each operator and arity, and one for all leaves."""

    def __init__(self) -> None:
        self.tables: dict[tuple[str, int], str] = {}
        self._atoms: dict[str, int] = {}

    def __call__(self, text: str) -> str:
        return self._term(parse(text))

    def _term(self, term: object) -> str:
        if isinstance(term, tuple):
            table = self.tables.setdefault((repr(term[0]), len(term) - 1), f"Op{len(self.tables)}")
            return f"({table} {' '.join(map(self._term, term[1:]))})"
        number = self._atoms.setdefault(repr(term), len(self._atoms))
        return f"v{number}" if isinstance(term, Var) else f"(Leaf {number})"


def saturate(source: RulesFile, threads: int) -> tuple[float, tuple[int, int]]:
    """The seconds of `(run N)` alone, and the rows and classes after it."""
    translate = _Translation()
    rules = [f"(rewrite {translate(rule.lhs)} {translate(rule.rhs)})" for rule in source.rules]
    terms = [*map(translate, source.terms)]
    columns = {table: ["E"] * arity for (_, arity), table in translate.tables.items()}
    columns["Leaf"] = ["i64"]
    constructors = [f"({table} {' '.join(sorts)})" for table, sorts in columns.items()]
    with _session("--threads", str(threads)) as (ask, _):
        # A command at a time: a whole program at once takes gigabytes.
        for line in [f"(datatype E {' '.join(constructors)})", *rules, *terms]:
            ask(line)
        seconds = _timing.seconds(lambda: ask(f"(run {source.max_iterations})"))
        rows = sum(int(ask(f"(print-size {table})")) for table in columns)
        ask("(relation Class (E)) (ruleset count)")
        for table, sorts in columns.items():
            row = " ".join([table, *(f"c{slot}" for slot in range(len(sorts)))])
            ask(f"(rule ((= e ({row}))) ((Class e)) :ruleset count)")
        classes = int(ask("(run count 1) (print-size Class)"))
    return seconds, (rows, classes)
