"""Making and saving figures. matplotlib is imported only to draw, and never through pyplot."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from .._support.errors import BackendError, InputError
from . import atomic

# Okabe and Ito's, which stay distinct under colour blindness.
COLORS = ("#0072b2", "#e69f00", "#009e73")

_SUFFIXES = (".png", ".svg", ".pdf")


def check(path: str | os.PathLike[str]) -> None:
    """Raises now whatever would keep a plot from being drawn after minutes of work."""
    if Path(path).suffix.lower() not in _SUFFIXES:
        raise InputError(f"{os.fspath(path)}: a plot's name must end in {', '.join(_SUFFIXES)}")
    new_figure(1, 1)


def new_figure(width: float, height: float) -> Any:
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise BackendError(
            'plots need matplotlib: run `pip install ".[plot]"` in a clone of egcanon'
        ) from error
    return Figure(figsize=(width, height), layout="constrained")


def tidy(axes: Any) -> None:
    axes.spines[["top", "right"]].set_visible(False)


def save(figure: Any, path: str | os.PathLike[str]) -> None:
    with atomic.replacing(os.fspath(path)) as file:
        figure.savefig(file, format=Path(path).suffix[1:], dpi=130, facecolor="white")
