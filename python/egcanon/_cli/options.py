"""Parsing and checking the values of options that several subcommands have."""

from __future__ import annotations

import argparse
import errno
import math
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from .errors import UsageError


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


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str]) -> None:
    """Refuses, before any time is spent, a file in a missing folder or in place of an input."""
    kept = {Path(name).resolve() for name in inputs}
    for path in map(Path, filter(None, outputs)):
        if not path.parent.is_dir():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path.parent))
        if path.resolve() in kept:
            raise UsageError(f"{path} is an input, and would be overwritten")
