"""What `EGraph.saturate` returns."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, Literal, NamedTuple

from .._files import pictures
from .._native import atom
from .._support import html
from .._support.text import abridged, counted, duration, printable, table

Stop = Literal["saturated", "max_iterations", "max_rows", "time_limit", "until", "contradiction"]

_ENDINGS = {
    "saturated": "Saturated",
    "max_iterations": "Stopped at the iteration limit",
    "max_rows": "Stopped at the row limit",
    "time_limit": "Stopped at the time limit",
    "until": "Reached the goal",
    "contradiction": "Stopped at a contradiction",
}
_ITERATION_HEADER = ("iteration", "rows", "classes", "matches", "changes", "resting", "time")
_RULE_HEADER = ("rule", "matches", "changes", "time")
_RULES_SHOWN = 10
_FORMS_SHOWN = 4
_LONGEST_NAME = 48
_MARKED_ITERATIONS = 40


class Iteration(NamedTuple):
    """One round of matching, applying and rebuilding."""

    rows: int
    """The graph's rows at the end."""
    classes: int
    """The graph's classes at the end."""
    seconds: float
    """Its time, with the rebuild."""
    matches: int
    """The matches that were found. Those of earlier iterations are mostly not found again."""
    changes: int
    """The matches that added a row or merged two classes."""
    resting: int
    """How many rules the scheduler left out."""


class RuleStats(NamedTuple):
    """One rule's share of a run."""

    matches: int
    """The matches that were found."""
    changes: int
    """The matches that added a row or merged two classes."""
    seconds: float
    """The time spent in matching and applying."""
    skipped: int = 0
    """The matches that would have joined constants that are `==` but not the same, as 1 and 1.0."""
    missing: tuple[tuple[Any, int], ...] = ()
    """If nothing matched, each `(op, arity)` on the rule's left that the graph never held."""


@dataclass(frozen=True, repr=False)
class Saturation:
    """How a run went. It prints as a table."""

    stop: Stop
    """Why the run ended. "saturated" means that the same call again would change nothing."""
    iterations: Sequence[Iteration]
    rules: Mapping[str, RuleStats]
    """By the rule's name."""
    skipped: int = 0
    """How often a rule or a fold was skipped, as it would have joined constants that are `==`."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "rules": self.rules}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Below protocol 2, an older release's `RuleStats` comes back without its later fields.
        rules = {name: RuleStats(*stats) for name, stats in state["rules"].items()}
        vars(self).update(state, rules=rules)

    @property
    def seconds(self) -> float:
        """The time of all iterations."""
        return sum((iteration.seconds for iteration in self.iterations), 0.0)

    def to_dict(self) -> dict[str, Any]:
        """The report as plain values for `json.dump`. A missing operator is given as its text."""
        return {
            "stop": self.stop,
            "seconds": self.seconds,
            "iterations": [iteration._asdict() for iteration in self.iterations],
            "rules": {name: _as_dict(stats) for name, stats in self.rules.items()},
            "skipped": self.skipped,
        }

    def plot(self, path: str | os.PathLike[str] | None = None) -> Any:
        """Draws growth by iteration and time by rule, and returns the matplotlib figure.

        With a `path`, it is also saved as .png, .svg or .pdf.
        """
        if path is not None:
            pictures.check(path)
        figure = pictures.new_figure(11, 3.8)
        growth, times = figure.subplots(1, 2)
        _draw_growth(growth, self.iterations)
        _draw_times(times, self._costliest(), len(self.rules))
        figure.suptitle(self._ending(), x=0.01, ha="left", fontweight="bold")
        if path is not None:
            pictures.save(figure, path)
        return figure

    def __repr__(self) -> str:
        return f"<egcanon.Saturation: {self.stop} after {self._length()}>"

    def __str__(self) -> str:
        parts = []
        if self.iterations:
            parts.append(table(_ITERATION_HEADER, self._iteration_lines(), left=0))
        if self.iterations and self.rules:
            more = len(self.rules) - _RULES_SHOWN
            rest = f"\nand {counted(more, 'cheaper rule')}" if more > 0 else ""
            parts.append(table(_RULE_HEADER, self._rule_lines()) + rest)
        if notes := self._notes():
            parts.append("\n".join(notes))
        return "\n\n".join([*parts, f"{self._ending()}."])

    def _repr_html_(self) -> str:
        lines = self._iteration_lines()
        tables = html.table(_ITERATION_HEADER, lines, len(lines))
        tables += html.table(_RULE_HEADER, self._rule_lines(), len(self.rules))
        tables += "".join(f"<p>{escape(note)}</p>" for note in self._notes())
        return html.summary("Saturation", [self._ending()], tables)

    def _notes(self) -> list[str]:
        idle = [(name, stats.missing) for name, stats in self.rules.items() if stats.missing]
        notes = [
            f"{printable(name, _LONGEST_NAME)} never matched: the graph has no {_forms(missing)}."
            for name, missing in idle[:_RULES_SHOWN]
        ]
        if (more := len(idle) - _RULES_SHOWN) > 0:
            notes.append(f"The same goes for {counted(more, 'more rule')}.")
        if self.skipped:
            joins = counted(self.skipped, "join")
            notes.append(f"Skipped {joins} of constants that are equal but not the same.")
        return notes

    def _length(self) -> str:
        return counted(len(self.iterations), "iteration")

    def _ending(self) -> str:
        return f"{_ENDINGS[self.stop]} after {self._length()}, in {duration(self.seconds)}"

    def _costliest(self) -> list[tuple[str, RuleStats]]:
        ranked = sorted(self.rules.items(), key=lambda item: item[1].seconds, reverse=True)
        return [(printable(name, _LONGEST_NAME), stats) for name, stats in ranked[:_RULES_SHOWN]]

    def _iteration_lines(self) -> list[list[object]]:
        def line(index: int) -> list[object]:
            rows, classes, seconds, *work = self.iterations[index]
            return [index + 1, *(f"{n:,}" for n in (rows, classes, *work)), duration(seconds)]

        return abridged(len(self.iterations), line)

    def _rule_lines(self) -> list[list[object]]:
        return [
            [name, f"{stats.matches:,}", f"{stats.changes:,}", duration(stats.seconds)]
            for name, stats in self._costliest()
        ]


class _RulesOnFirstUse:
    """Lets a report be given a function that makes its `rules`.

    For hundreds of rules, making them takes as long as an iteration of a small run.
    """

    def __get__(self, report: Saturation | None, owner: type | None = None) -> Any:
        if report is None:
            return self
        if callable(rules := vars(report)["rules"]):
            vars(report)["rules"] = rules()
        return vars(report)["rules"]

    def __set__(self, report: Saturation, rules: Any) -> None:
        vars(report)["rules"] = rules


Saturation.rules = _RulesOnFirstUse()  # type: ignore[assignment]


def _as_dict(stats: RuleStats) -> dict[str, Any]:
    return stats._asdict() | {"missing": [[atom(op), arity] for op, arity in stats.missing]}


def _forms(missing: Sequence[tuple[Any, int]]) -> str:
    """Such as `sqrt with 1 child, and no leaf pi`."""
    names = ((printable(atom(op), _LONGEST_NAME), arity) for op, arity in missing[:_FORMS_SHOWN])
    return ", and no ".join(
        f"{name} with {counted(arity, 'child', 'children')}" if arity else f"leaf {name}"
        for name, arity in names
    )


def _draw_growth(axes: Any, iterations: Sequence[Iteration]) -> None:
    numbers = range(1, len(iterations) + 1)
    marker = "o" if len(iterations) <= _MARKED_ITERATIONS else None
    rows, classes = [it.rows for it in iterations], [it.classes for it in iterations]
    axes.plot(numbers, rows, color=pictures.COLORS[0], marker=marker, label="rows")
    axes.plot(numbers, classes, color=pictures.COLORS[1], marker=marker, label="classes")
    if 0 < 100 * min(classes, default=0) < max(rows, default=0):
        axes.set_yscale("log")
    else:
        axes.set_ylim(0, 1.1 * max([1, *rows]))
        axes.locator_params(axis="y", integer=True)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    axes.set_xlabel("iteration")
    axes.set_title("growth", loc="left")
    axes.legend(frameon=False)
    pictures.tidy(axes)


def _draw_times(axes: Any, rules: Sequence[tuple[str, RuleStats]], total: int) -> None:
    places, times = range(len(rules)), [1e3 * stats.seconds for _, stats in rules]
    bars = axes.barh(places, times, 0.6, color=pictures.COLORS[2])
    labels = [counted(stats.matches, "match", "matches") for _, stats in rules]
    axes.bar_label(bars, labels, padding=4, size=9)
    axes.set_yticks(places, [name for name, _ in rules], parse_math=False)
    axes.set_ylim(max(len(rules), 4) - 0.5, -0.5)
    axes.set_xlim(0, 1.45 * max(times, default=0) or 1)
    axes.set_xlabel("milliseconds")
    share = f", the costliest {len(rules)} of {total:,}" if total > len(rules) else ""
    axes.set_title(f"time by rule{share}", loc="left")
    pictures.tidy(axes)
