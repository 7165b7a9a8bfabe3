"""What a notebook shows for an image and for a result."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence

from . import _native
from ._labels import Labels
from ._rounds import Rounds
from ._session import Ids
from ._text import counted, printable

_LINES_SHOWN = 10
_CHILDREN_SHOWN = 8
_MAX_LABEL = 60


def image_summary(core: _native.Image, labels: Labels) -> str:
    """An image's sizes and first rows."""
    sizes = [
        counted(core.num_rows, "row"),
        counted(core.num_classes, "class", "classes"),
        counted(len(core.children), "child slot"),
        counted(len(core.roots), "root"),
    ]
    rows = (_row(core, labels, row) for row in range(min(core.num_rows, _LINES_SHOWN)))
    header = ["row", "class", "operator", "children", "cost"]
    return _summary("Image", sizes, _table(header, rows, core.num_rows))


def _row(core: _native.Image, labels: Labels, row: int) -> list[object]:
    start, end = core.child_offsets[row : row + 2].tolist()
    shown = core.children[start : min(end, start + _CHILDREN_SHOWN)].tolist()
    children = [*map(labels.class_text, shown), *["…"] * (end - start > len(shown))]
    eclass = labels.class_text(int(core.eclasses[row]))
    cost = 1 if core.costs is None else core.costs[row]
    return [row, eclass, labels.op_text(int(core.ops[row])), ", ".join(children), f"{cost:g}"]


def result_summary(facts: Sequence[str], rounds: Rounds, merges: str) -> str:
    """A result's facts, its first rounds, and what `merges_table` gave, if anything."""
    lines = (
        [number, f"{r.pairs:,}", f"{r.merges:,}", f"{r.rows_examined:,}"]
        for number, r in enumerate(rounds[:_LINES_SHOWN], 1)
    )
    header = ["round", "pairs", "merges", "rows examined"]
    return _summary("Result", facts, _table(header, lines, len(rounds)) + merges)


def merges_table(rewrites: Ids, labels: Labels) -> str:
    """The first classes that were merged away, by name."""
    lines = ([*map(labels.class_text, pair)] for pair in rewrites[:_LINES_SHOWN].tolist())
    return _table(["class", "merged into"], lines, len(rewrites))


def _summary(kind: str, facts: Sequence[str], tables: str) -> str:
    # The classes keep MathJax from reading a label between dollar signs as a formula.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><b>egcanon.{kind}</b>: {html.escape(', '.join(facts))}</p>{tables}</div>"
    )


def _table(header: Sequence[str], lines: Iterable[Sequence[object]], total: int) -> str:
    if total == 0:
        return ""
    body = "".join(_line("td", cells) for cells in lines)
    if total > _LINES_SHOWN:
        body += f'<tr><td colspan="{len(header)}">and {total - _LINES_SHOWN:,} more</td></tr>'
    return f"<table><thead>{_line('th', header)}</thead><tbody>{body}</tbody></table>"


def _line(tag: str, cells: Sequence[object]) -> str:
    texts = (html.escape(printable(cell, _MAX_LABEL)) for cell in cells)
    return "<tr>" + "".join(f"<{tag}>{text}</{tag}>" for text in texts) + "</tr>"
