"""What a notebook shows for an image."""

from __future__ import annotations

from .. import _native
from .._labels.labels import Labels
from .._support.html import LINES_SHOWN, summary, table
from .._support.text import counted

_CHILDREN_SHOWN = 8


def image_summary(core: _native.Image, labels: Labels) -> str:
    """An image's sizes and first rows."""
    sizes = [
        counted(core.num_rows, "row"),
        counted(core.num_classes, "class", "classes"),
        counted(len(core.children), "child slot"),
        counted(len(core.roots), "root"),
    ]
    rows = (_row(core, labels, row) for row in range(min(core.num_rows, LINES_SHOWN)))
    header = ["row", "class", "operator", "children", "cost"]
    return summary("Image", sizes, table(header, rows, core.num_rows))


def _row(core: _native.Image, labels: Labels, row: int) -> list[object]:
    start, end = core.child_offsets[row : row + 2].tolist()
    shown = core.children[start : min(end, start + _CHILDREN_SHOWN)].tolist()
    children = [*map(labels.class_text, shown), *["…"] * (end - start > len(shown))]
    eclass = labels.class_text(int(core.eclasses[row]))
    cost = 1 if core.costs is None else core.costs[row]
    return [row, eclass, labels.op_text(int(core.ops[row])), ", ".join(children), f"{cost:g}"]
