"""Options that several subcommands have, and how their values are parsed and checked."""

from __future__ import annotations

import argparse
import errno
import math
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from .._support.errors import InputError
from .errors import UsageError


def add_threads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=positive, metavar="N", help="CPU threads (default: all)")


def add_method(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--method",
        choices=["tree", "greedy", "search", "exact"],
        default="greedy",
        help="least tree cost; low DAG cost, quickly or by a longer search; "
        "or least DAG cost, by HiGHS (default: greedy)",
    )


def add_collisions(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--collisions",
        choices=["warn", "merge", "separate"],
        default="warn",
        help="what to do about equal rows that an e-graph keeps apart (default: warn, and merge)",
    )


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number, 0 or more, not {text!r}")
    return int(text)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a whole number, 1 or more, not {text!r}")
    return int(text)


def seconds(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not value >= 0:
        raise argparse.ArgumentTypeError(f"expected seconds, 0 or more, not {text!r}")
    return value


def or_none(parse: Callable[[str], float]) -> Callable[[str], float | None]:
    """The type of a limit that the word `none` lifts."""
    return lambda text: None if text.lower() == "none" else parse(text)


def check_graph_output(path: str) -> None:
    from .._files.writing import check_suffix  # It needs NumPy, which not every command does.

    try:
        check_suffix(path)
    except InputError as error:
        raise UsageError(str(error)) from None


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str]) -> None:
    """Refuses, before any time is spent, a file in a missing folder or in place of an input."""
    kept = {Path(name).resolve() for name in inputs}
    for path in map(Path, filter(None, outputs)):
        if not path.parent.is_dir():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path.parent))
        if path.resolve() in kept:
            raise UsageError(f"{path} is an input, and would be overwritten")
