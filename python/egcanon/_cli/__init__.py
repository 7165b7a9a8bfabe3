"""The `egcanon` command.

A subcommand is a module of this package, listed in `COMMANDS`. Its docstring is its help,
`configure(parser)` adds its arguments, and `execute(args)` returns its exit code. It imports
optional dependencies inside `execute`, and lets an `egcanon.Error` or an `OSError` rise to `main`.
"""

from __future__ import annotations

import argparse
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence

from .. import __version__
from . import errors

COMMANDS: list[str] = [
    # One a line, in the order that --help shows them.
    "demo",
    "saturate",
    "egglog",
    "run",
    "extract",
    "onnx",
    "bench",
    "doctor",
]


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command line and returns its exit code."""
    _prepare_streams()
    try:
        argv = sys.argv[1:] if argv is None else argv
        args = _parser(argv).parse_args(argv)
        with warnings.catch_warnings():
            warnings.showwarning = errors.show_warning
            code: int = args.execute(args)
        sys.stdout.flush()
    except BrokenPipeError:
        _silence_stdout()
        return errors.BROKEN_PIPE
    except errors.EXPECTED as error:
        try:
            sys.stdout.flush()
        except OSError:
            _silence_stdout()
        return errors.report(error)
    except KeyboardInterrupt:
        errors.say("interrupted")
        return errors.INTERRUPTED
    return code


def _prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # The caller closed it.
            setattr(sys, name, stream := open(os.devnull, "w"))  # noqa: SIM115
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # Labels may not fit the locale.


def _silence_stdout() -> None:
    """Python flushes stdout once more on exit, which must not complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _parser(argv: Sequence[str] = ()) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="egcanon",
        description="Fast, exact e-graph canonicalization. Start with `egcanon demo`.",
        epilog=errors.EXIT_CODES,
    )
    parser.add_argument("--version", action="version", version=f"egcanon {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    # Importing the other commands would take longer than a small job does.
    for name in [name for name in argv[:1] if name in COMMANDS] or COMMANDS:
        module = importlib.import_module(f"{__name__}.{name}")
        description = module.__doc__ or ""
        command = commands.add_parser(
            name, help=description.partition("\n")[0], description=description
        )
        module.configure(command)
        command.set_defaults(execute=module.execute)
    return parser
