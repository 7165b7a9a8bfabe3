"""What subcommands print: JSON on stdout, progress on a terminal's stderr."""

from __future__ import annotations

import json
import math
import shutil
import sys
import threading
import time

from .._support.text import printable

_PROGRESS_DELAY = 0.5
_PROGRESS_INTERVAL = 0.2


def print_json(value: object) -> None:
    """Prints one line of strict JSON, in which a number that isn't finite is null."""
    print(json.dumps(_finite(value)), flush=True)


def _finite(value: object) -> object:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


class Progress:
    """A status line with the elapsed time, for work that takes long enough to need one.

    It shows only on a terminal. Set `status` as the work moves on, and print after the block.
    """

    def __init__(self, status: str, *, suffix: str = "") -> None:
        self.status = status
        self._suffix = suffix
        self._done = threading.Event()
        self._painter = threading.Thread(target=self._paint, daemon=True)

    def __enter__(self) -> Progress:
        if sys.stderr.isatty():
            self._painter.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        if self._painter.is_alive():
            self._painter.join()

    def _paint(self) -> None:
        start = time.monotonic()
        if self._done.wait(_PROGRESS_DELAY):
            return
        while True:
            line = f"[{time.monotonic() - start:.0f} s]{self._suffix} {printable(self.status)}"
            width = shutil.get_terminal_size().columns - 1
            print(f"\r{line[:width]:<{width}}", end="", file=sys.stderr, flush=True)
            if self._done.wait(_PROGRESS_INTERVAL):
                print(f"\r{'':<{width}}\r", end="", file=sys.stderr, flush=True)
                return
