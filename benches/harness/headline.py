"""The README's plot: each family's time in egcanon and in egg."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from egcanon._files import pictures
from egcanon._support.text import duration

from .findings import Row, column


def draw(rows: list[Row], path: Path, *, size: int, machine: dict[str, str]) -> None:
    ours, load, rebuild = (
        np.array([timing.median for timing in column(rows, name)])
        for name in ("egcanon", "egg load", "egg rebuild")
    )
    figure = pictures.new_figure(8, 1.6 + 0.48 * len(rows))
    axes = figure.subplots()
    lines, thick = np.arange(len(rows)), 0.36
    our_bars = axes.barh(lines - 0.2, ours, thick, color=pictures.COLORS[0], label="egcanon")
    axes.barh(lines + 0.2, load, thick, color="#c9ccd1", label="egg 0.11: load")
    egg_bars = axes.barh(
        lines + 0.2, rebuild, thick, load, color="#858b94", label="egg 0.11: union + rebuild"
    )
    speedups = zip(ours, column(rows, "× load + rebuild"), strict=True)
    labels = [f"{duration(time)}, {times:.3g}× as fast" for time, times in speedups]
    axes.bar_label(our_bars, labels, padding=4, color=pictures.COLORS[0], fontweight="bold", size=9)
    axes.bar_label(egg_bars, list(map(duration, load + rebuild)), padding=4, size=9)
    axes.set_yticks(lines, column(rows, "Family"))
    axes.set_ylim(len(rows) - 0.5, -0.6)
    axes.set_xlim(0, 1.12 * max(load + rebuild))
    axes.set_xlabel(f"median seconds, on {machine['cores']} cores ({machine['cpu']}); egg uses one")
    axes.set_title(f"Canonicalizing {size:,} rows", loc="left", fontweight="bold")
    pictures.tidy(axes)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    pictures.save(figure, path)
