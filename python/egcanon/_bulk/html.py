"""What a notebook shows for a result."""

from __future__ import annotations

from collections.abc import Sequence

from .._backends.rounds import Rounds
from .._labels.labels import Labels
from .._support.html import LINES_SHOWN, summary, table
from .._support.types import Ids


def result_summary(facts: Sequence[str], rounds: Rounds, merges: str) -> str:
    """A result's facts, its first rounds, and what `merges_table` gave, if anything."""
    lines = (
        [number, f"{r.pairs:,}", f"{r.merges:,}", f"{r.rows_examined:,}"]
        for number, r in enumerate(rounds[:LINES_SHOWN], 1)
    )
    header = ["round", "pairs", "merges", "rows examined"]
    return summary("Result", facts, table(header, lines, len(rounds)) + merges)


def merges_table(rewrites: Ids, labels: Labels) -> str:
    """The first classes that were merged away, by name."""
    lines = ([*map(labels.class_text, pair)] for pair in rewrites[:LINES_SHOWN].tolist())
    return table(["class", "merged into"], lines, len(rewrites))
