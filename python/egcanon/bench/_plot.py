"""Pictures of a report."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._files import pictures
from .._support.errors import InputError
from .._support.text import duration, printable
from ._case import Case, Run, columns, quickest_runs, readback_runs

_MARKED_ROUNDS = 40
_DRAWN_ROUNDS = 2_000
_MAX_CASES = 100
_TITLE_LENGTH = 44
_LONGEST_FILE_NAME = 100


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
        run = max(quickest_runs(case), key=lambda run: run.variant.schedule == "synchronous")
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
    title = _title(name)
    size = 12 * _TITLE_LENGTH / max(len(title), _TITLE_LENGTH)
    axes.set_title(title, loc="left", size=size, fontweight="bold", parse_math=False)
    pictures.tidy(axes)


def _title(name: str) -> str:
    """A long path loses its first folders, and keeps the file's name."""
    text, file_name = printable(name), printable(os.path.basename(name))
    length = max(_TITLE_LENGTH, min(len(file_name), _LONGEST_FILE_NAME) + 2)
    return text if len(text) <= length else "…" + text[1 - length :]


def _readbacks(axes: Any, runs: Sequence[Run]) -> None:
    modes = [run.readback for run in runs]
    quartiles = [np.percentile(run.time.samples, [25, 50, 75]) for run in runs]
    lower, medians, upper = 1e3 * np.transpose(quartiles)
    whiskers = [medians - lower, upper - medians]
    floors = 1e3 * np.array([run.floor_seconds for run in runs])
    # A floor is often a hundredth of the time, which only a logarithmic axis shows.
    axes.set_xscale("log")
    axes.hlines(modes, floors, medians, color="#c9ccd1", lw=3, zorder=1)
    axes.plot(floors, modes, "D", color="#d55e00", label="floor")
    axes.errorbar(
        medians, modes, xerr=whiskers, fmt="o", color="#444b54", label="median and quartiles"
    )
    for run, end in zip(runs, upper, strict=True):
        times = f"{duration(run.time.median)} (floor {duration(run.floor_seconds)})"
        text = f"{times}\n{_size(run.bytes_read)} read"
        place = {"xytext": (8, 0), "textcoords": "offset points", "va": "center"}
        axes.annotate(text, (end, run.readback), size=9, **place)
    least = 0.6 * min(time for time in (*floors, *lower) if time > 0)
    most = max(*floors, *upper)
    axes.set_xlim(least, most * (most / least) ** 0.7)  # Room for the text.
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    axes.set_ylim(len(runs) - 0.5, -0.5)
    axes.set_xlabel(f"milliseconds ({runs[0].variant})")
    axes.set_title("by readback mode", loc="left")
    pictures.tidy(axes)


def _size(count: int) -> str:
    if count < 1_000:
        return f"{count} B"
    return f"{count / 1e3:.1f} kB" if count < 1_000_000 else f"{count / 1e6:,.1f} MB"
