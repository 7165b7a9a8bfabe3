"""Pictures of a report."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._files import pictures
from .._support.errors import InputError
from .._support.text import duration, printable
from ._case import Case, Run, columns, readback_runs, routes

_MARKED_ROUNDS = 40
_DRAWN_ROUNDS = 2_000
_MAX_CASES = 100


def check(path: str | os.PathLike[str], cases: int = 1) -> None:
    """Raises now whatever would keep a plot from being drawn after minutes of measuring."""
    if cases > _MAX_CASES:
        raise InputError(f"a plot holds at most {_MAX_CASES} workloads, not {cases}")
    pictures.check(path)


def draw_cases(cases: Sequence[Case], path: str | os.PathLike[str]) -> None:
    """A line of two panels for each case."""
    check(path, len(cases))
    figure = pictures.new_figure(11, 0.4 + 2.7 * len(cases))
    panels = figure.subplots(len(cases), 2, squeeze=False)
    for case, (left, right) in zip(cases, panels, strict=True):
        # Synchronous rounds are the ones that mean the same everywhere.
        run = max(routes(case), key=lambda run: run.variant.schedule == "synchronous")
        _convergence(left, case.name, run)
        _readbacks(right, readback_runs(case))
    handles = [handle for axes in panels[0] for handle in axes.get_legend_handles_labels()[0]]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False)
    pictures.save(figure, path)


def _convergence(axes: Any, name: str, run: Run) -> None:
    rounds, count = columns(run), len(run.rounds)
    few = count <= _MARKED_ROUNDS
    numbers = np.arange(1, count + 1)
    if count > _DRAWN_ROUNDS:
        numbers = np.unique(np.geomspace(1, count, _DRAWN_ROUNDS).round().astype(int))
    # Each line is thinner than the one under it, as pairs and merges often coincide.
    keys = "rows_examined", "pairs", "merges"
    for key, color, width in zip(keys, pictures.COLORS, (5, 3, 1.2), strict=True):
        marker = {"marker": "o", "markersize": width + 2} if few else {}
        label = key.replace("_", " ")
        axes.plot(numbers, rounds[key][numbers - 1], color=color, lw=width, label=label, **marker)
    if few:
        axes.set_xticks(numbers[:: 1 + count // 17])
    else:
        axes.set_xscale("log")
    axes.set_yscale("symlog", linthresh=1, linscale=0.6)
    axes.set_ylim(-0.4, 3 * max(1, int(rounds["rows_examined"].max(initial=0))))
    axes.set_xlabel(f"round ({run.variant})")
    axes.set_ylabel("count")
    axes.set_title(printable(name, 48), loc="left", fontweight="bold", parse_math=False)
    pictures.tidy(axes)


def _readbacks(axes: Any, runs: Sequence[Run]) -> None:
    modes = [run.readback for run in runs]
    quartiles = [np.percentile(run.time.samples, [25, 50, 75]) for run in runs]
    lower, medians, upper = 1e3 * np.transpose(quartiles)
    whiskers = [medians - lower, upper - medians]
    axes.barh(modes, medians, 0.6, xerr=whiskers, color="#c9ccd1", label="median and quartiles")
    axes.barh(modes, [1e3 * run.floor_seconds for run in runs], 0.6, color="#444b54", label="floor")
    for run, end in zip(runs, upper, strict=True):
        times = f"{duration(run.time.median)} (floor {duration(run.floor_seconds)})"
        text = f"{times}\n{_size(run.bytes_read)} read"
        place = {"xytext": (5, 0), "textcoords": "offset points", "va": "center"}
        axes.annotate(text, (end, run.readback), size=9, **place)
    axes.set_xlim(0, 1.6 * upper.max())
    axes.invert_yaxis()
    axes.set_xlabel(f"milliseconds ({runs[0].variant})")
    axes.set_title("by readback mode", loc="left")
    pictures.tidy(axes)


def _size(count: int) -> str:
    if count < 1_000:
        return f"{count} B"
    return f"{count / 1e3:.1f} kB" if count < 1_000_000 else f"{count / 1e6:,.1f} MB"
