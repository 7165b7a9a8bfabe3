"""What a reader needs to know of the machine to interpret a timing."""

from __future__ import annotations

import platform
from pathlib import Path

import numpy as np

from .. import __version__, _native


def cores() -> int:
    """The cores that this process may use."""
    return _native.usable_cores()


def describe() -> dict[str, str]:
    return {
        "cpu": _processor(),
        "cores": str(cores()),
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "numpy": np.__version__,
        "egcanon": __version__,
    }


def summary(machine: dict[str, str]) -> str:
    return ", ".join(f"{key}: {value}" for key, value in machine.items())


def _processor() -> str:
    try:
        lines = Path("/proc/cpuinfo").read_text().splitlines()
    except OSError:
        lines = []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or "unknown")
