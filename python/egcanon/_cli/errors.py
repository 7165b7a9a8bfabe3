"""Exit codes, and how errors and warnings reach the user: one line each, on stderr."""

from __future__ import annotations

import sys

from .._support.errors import BackendError, Error
from .._support.text import printable

OK = 0
BAD_INPUT = 1
USAGE = 2
CANNOT_RUN = 3
INTERRUPTED = 130
BROKEN_PIPE = 141

EXIT_CODES = (
    "Exit codes: 0 success; 1 bad input, or a file can't be read or written; 2 bad usage; "
    "3 a backend, an extra or enough memory is not available; 130 interrupted."
)

# Anything else is a bug in egcanon, and keeps its traceback.
EXPECTED = (Error, OSError, MemoryError)


class UsageError(Error):
    """Arguments that parse, but make no sense together."""


def say(message: str) -> None:
    """Prints a message on stderr, with any control characters in it made visible."""
    text = "\n".join(map(printable, message.split("\n")))
    print(f"egcanon: {text}", file=sys.stderr)


def describe(error: BaseException) -> str:
    """An expected error in the user's terms."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or ("out of memory" if isinstance(error, MemoryError) else repr(error))


def report(error: BaseException) -> int:
    """Prints an expected error and returns the exit code that goes with it."""
    say(f"error: {describe(error)}")
    if isinstance(error, UsageError):
        return USAGE
    return CANNOT_RUN if isinstance(error, BackendError | MemoryError) else BAD_INPUT


def show_warning(message: Warning | str, *_: object, **__: object) -> None:
    """Stands in for `warnings.showwarning`, leaving out the source line."""
    say(f"warning: {message}")
