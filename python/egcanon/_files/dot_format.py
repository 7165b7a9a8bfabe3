"""Graphviz drawings: a cluster for each class, a box for each row, an arrow for each child."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from numpy.typing import ArrayLike

from .. import _native
from .._labels.labels import Labels
from .._support.text import printable
from .._support.types import Ids
from .neighborhood import rows_around

_MAX_LABEL = 80
_MERGED_NAMES_SHOWN = 4
_PLAIN = ("#f3f4f6", "#9ca3af")
MERGE_COLORS = [
    ("#dbeafe", "#2563eb"),
    ("#ffedd5", "#ea580c"),
    ("#dcfce7", "#16a34a"),
    ("#f3e8ff", "#9333ea"),
    ("#fef9c3", "#ca8a04"),
    ("#fce7f3", "#db2777"),
    ("#ccfbf1", "#0d9488"),
]

HEADER = """\
digraph egraph {
  graph [compound=true, fontname="sans-serif", fontsize=11, labeljust=l, ranksep=0.85];
  node [shape=box, style="rounded,filled", fillcolor=white, fontname="sans-serif", height=0.35];
  edge [color="#4b5563", arrowsize=0.7, fontname="sans-serif", fontsize=9];
"""


def lines(
    core: _native.Image,
    labels: Labels,
    rewrites: Ids | None = None,
    around: ArrayLike | None = None,
    depth: int | None = None,
) -> Iterator[str]:
    """The drawing. Classes that `rewrites` joins share a color, before the merge and after it."""
    is_whole = around is None and depth is None
    rows = range(core.num_rows) if is_whole else rows_around(core, around, depth)
    drawing = _Drawing(core, labels, rows, [] if rewrites is None else rewrites.tolist())
    yield HEADER
    for eclass in drawing.rows_of:
        yield from drawing.cluster(eclass)
    for row in rows:
        yield from drawing.arrows(row)
    for eclass in drawing.left_out:
        text = quoted(f"{drawing.name(eclass)} …")
        yield f'  c{eclass} [label={text}, shape=plain, style="", fontcolor="#6b7280"];\n'
    yield "}\n"


def cluster_start(
    number: int, title: Sequence[str], colors: tuple[str, str], is_bold: bool
) -> Iterator[str]:
    yield f"  subgraph cluster_{number} {{\n"
    yield f"    label={quoted(*title)};\n"
    yield f'    style="rounded,filled"; fillcolor="{colors[0]}"; color="{colors[1]}"; '
    yield f"penwidth={2.5 if is_bold else 1};\n"


def merged_title(name: str, absorbed: Sequence[str]) -> list[str]:
    title = [name, *(f"= {old}" for old in absorbed[:_MERGED_NAMES_SHOWN])]
    if len(absorbed) > _MERGED_NAMES_SHOWN:
        title.append(f"and {len(absorbed) - _MERGED_NAMES_SHOWN:,} more")
    return title


def quoted(*label_lines: str) -> str:
    """A label in which Graphviz finds no escape sequence and no entity."""
    escaped = (
        line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in label_lines
    )
    return '"' + "\\n".join(escaped) + '"'


class _Drawing:
    def __init__(
        self, core: _native.Image, labels: Labels, rows: Sequence[int], rewrites: list[list[int]]
    ) -> None:
        self.labels = labels
        self.ops, self.eclasses = core.ops.data, core.eclasses.data
        self.offsets, self.children = core.child_offsets.data, core.children.data
        self.commutative = set(core.commutative.tolist())
        self.roots = set(core.roots.tolist())
        self.rows_of: dict[int, list[int]] = defaultdict(list)
        for row in rows:
            self.rows_of[self.eclasses[row]].append(row)
        self.left_out: dict[int, None] = {}
        """The classes that are children of the drawn rows, but aren't drawn themselves."""
        self.merged_into: dict[int, list[int]] = defaultdict(list)
        for old, representative in rewrites:
            self.merged_into[representative].append(old)
        self.colors = {
            eclass: MERGE_COLORS[number % len(MERGE_COLORS)]
            for number, (representative, olds) in enumerate(sorted(self.merged_into.items()))
            for eclass in (representative, *olds)
        }

    def cluster(self, eclass: int) -> Iterator[str]:
        colors = self.colors.get(eclass, _PLAIN)
        yield from cluster_start(eclass, self._title(eclass), colors, eclass in self.roots)
        subsumed = self.labels.subsumed
        for row in self.rows_of[eclass]:
            text = quoted(printable(self.labels.op_text(self.ops[row]), _MAX_LABEL))
            faded = ', style="rounded,dashed"' if subsumed is not None and subsumed[row] else ""
            yield f"    r{row} [label={text}{faded}];\n"
        yield "  }\n"

    def name(self, eclass: int) -> str:
        return printable(self.labels.class_text(eclass), _MAX_LABEL)

    def _title(self, eclass: int) -> list[str]:
        class_type = self.labels.class_type(eclass)
        suffix = "" if class_type is None else f": {printable(class_type, _MAX_LABEL)}"
        absorbed = [old for old in self.merged_into.get(eclass, ()) if old not in self.rows_of]
        return merged_title(self.name(eclass) + suffix, [*map(self.name, absorbed)])

    def arrows(self, row: int) -> Iterator[str]:
        children = self.children[self.offsets[row] : self.offsets[row + 1]]
        is_ordered = len(children) > 1 and self.ops[row] not in self.commutative
        for position, child in enumerate(children):
            if child == self.eclasses[row]:
                # Graphviz can't end an arrow on the cluster that it starts in.
                head, style = f"r{row}", "style=dashed"
            elif child in self.rows_of:
                head, style = f"r{self.rows_of[child][0]}", f"lhead=cluster_{child}"
            else:
                self.left_out[child] = None
                head, style = f"c{child}", "style=dotted"
            number = f', taillabel="{position}"' if is_ordered else ""
            yield f"  r{row} -> {head} [{style}{number}];\n"
