"""The README's plot: how many times as fast egcanon is on each workload."""

from __future__ import annotations

from pathlib import Path

from egcanon._files import pictures

from .findings import Row, column

# The sections that it draws: the title of each, and its columns of names and of ratios.
PANELS = {
    "whole_job": ("Rules, against egg", "Workload", "× plain"),
    "programs": ("egglog programs, against egglog", "Program", "×"),
    "families": ("Canonicalizing, against egg", "Family", "× load + rebuild"),
}
_TICKS = (1, 3, 10, 30, 100, 300, 1000)


def draw(sections: dict[str, list[Row]], path: Path, *, machine: dict[str, str]) -> None:
    heights = [len(rows) + 0.5 for rows in sections.values()]
    figure = pictures.new_figure(8, 0.6 + 0.4 * len(heights) + 0.2 * sum(heights))
    panels = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, (section, rows), color in zip(
        panels, sections.items(), pictures.COLORS, strict=False
    ):
        title, names, ratios = PANELS[section]
        speeds = column(rows, ratios)
        bars = axes.barh(column(rows, names), [speed - 1 for speed in speeds], left=1, color=color)
        axes.bar_label(bars, [f"{speed:.3g}×" for speed in speeds], padding=4, size=9)
        axes.invert_yaxis()
        axes.set_title(title, loc="left", fontweight="bold")
        pictures.tidy(axes)
    axes.set_xscale("log")
    ticks = [tick for tick in _TICKS if tick <= axes.get_xlim()[1]]
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.minorticks_off()
    axes.set_xlabel(f"times as fast, on a log scale ({machine['cores']} cores, {machine['cpu']})")
    pictures.save(figure, path)
