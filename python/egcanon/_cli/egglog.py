"""Run egglog programs.

The files run in order, as one program. Without a file, the commands come from standard input, and
an error doesn't end the run. The flags, the output and the exit codes are egglog's.
"""

from __future__ import annotations

import argparse
import io
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from .._support.errors import InputError
from .._support.text import counted, duration, table
from ..egglog import Program, RunError
from . import errors, options
from .output import Progress

_RULES_REPORTED = 20
_NAME_WIDTH = 80

# A string, which may go on in the next line; a comment; a parenthesis.
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*(?P<closed>")?|;.*|[()]', re.DOTALL)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="*", metavar="FILE.egg", help="the programs (default: standard input)")
    add("-F", "--fact-directory", default="", metavar="DIR", help="for `input` and `output`")
    add(
        "-j",
        "--threads",
        type=options.count,
        default=0,
        metavar="N",
        help="CPU threads; the results don't depend on it (default: 0, which is all)",
    )
    add(
        "--mode",
        choices=["normal", "interactive", "no-messages"],
        default="normal",
        help="interactive prints (done) or (error) after each file or line of commands",
    )
    add("--to-json", action="store_true", help="write the whole e-graph after each file, beside it")
    add("--to-dot", action="store_true", help="the same, for Graphviz")
    add("--report", action="store_true", help="print the costliest rules on standard error")
    add("--time-limit", type=options.seconds, metavar="SECONDS", help="for each file")
    add("--max-rows", type=options.count, metavar="N", help="in all tables together")
    # egglog's scripts pass these. Here there is one planner, and an export is never cut short.
    add("--no-decomp", action="store_true", help=argparse.SUPPRESS)
    add("--max-functions", "--max-calls-per-function", type=options.count, help=argparse.SUPPRESS)


def execute(args: argparse.Namespace) -> int:
    suffixes = [".dot"] * args.to_dot + [".json"] * args.to_json
    if suffixes and not args.files:
        raise errors.UsageError("--to-json and --to-dot write beside a file, so they need one")
    exports = {name: [str(Path(name).with_suffix(s)) for s in suffixes] for name in args.files}
    options.check_outputs([path for paths in exports.values() for path in paths], args.files)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # What it prints is read back as egglog, in any locale.
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    program = Program(threads=args.threads or None)
    program._core.set_files(args.fact_directory, is_confined=False)
    try:
        for name in args.files:
            text = Path(name).read_text("utf-8", "surrogateescape")
            if not _run(program, text, name, args):
                return errors.BAD_INPUT
            for path in exports[name]:
                program.to_image().write(path)
        if not args.files:
            _read_commands(program, args)
    finally:
        if args.report:
            print(_report(program), file=sys.stderr)
    return errors.OK


def _run(program: Program, text: str, name: str | None, args: argparse.Namespace) -> bool:
    """Whether it ran to the end. As in egglog, only then does its output go to stdout."""
    progress, is_done = Progress(f"running {name or 'the commands'}"), True

    def show(iterations: int, rows: int, ruleset: str) -> None:
        counts = f"{counted(rows, 'row')} after {counted(iterations, 'iteration')}"
        progress.status = f"{counts}, in {ruleset or 'the default ruleset'}"

    try:
        with progress:
            limits = {"time_limit": args.time_limit, "max_rows": args.max_rows}
            watch = show if sys.stderr.isatty() else None
            output = program._core.run(text, file=name, progress=watch, **limits)
    except (InputError, RunError, KeyboardInterrupt) as error:
        if args.mode != "no-messages":
            sys.stderr.write(getattr(error, "output", ""))
        if isinstance(error, KeyboardInterrupt):
            raise
        errors.report(error)
        output, is_done = "", False
    if args.mode == "interactive":
        output += "(done)\n" if is_done else "(error)\n"
    if args.mode != "no-messages":
        print(output, end="", flush=True)
    return is_done


def _read_commands(program: Program, args: argparse.Namespace) -> None:
    if sys.stdin is None:
        raise InputError("standard input: it is closed")
    prompt = "> " * sys.stdin.isatty()
    print(prompt, end="", flush=True)
    lines = (line.decode("utf-8", "surrogateescape") for line in sys.stdin.buffer)
    for text in _whole_commands(lines):
        _run(program, text, None, args)
        print(prompt, end="", flush=True)


def _whole_commands(lines: Iterable[str]) -> Iterator[str]:
    """Joins lines until no parenthesis and no string is open."""
    pending, depth, is_in_string = [], 0, False
    for line in lines:
        pending.append(line)
        for token in _TOKEN.finditer('"' * is_in_string + line):
            depth += (token[0] == "(") - (token[0] == ")")
            is_in_string = token[0][0] == '"' and not token["closed"]
        if depth <= 0 and not is_in_string:
            yield "".join(pending)
            pending, depth = [], 0
    if pending:
        yield "".join(pending)


def _report(program: Program) -> str:
    rules = program._core.report()
    rows = [
        (" ".join(name.split())[:_NAME_WIDTH], ruleset, line, matches, duration(seconds))
        for name, line, ruleset, matches, seconds in rules[:_RULES_REPORTED]
    ]
    total = f"{counted(len(rules), 'rule')} took {duration(sum(rule[-1] for rule in rules))}."
    return f"{table(['Rule', 'Ruleset', 'Line', 'Matches', 'Time'], rows, left=2)}\n{total}"
