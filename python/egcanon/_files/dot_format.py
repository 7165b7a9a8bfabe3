"""Graphviz drawings: a cluster for each class, a box for each row, an arrow for each child."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from .. import _native
from .._labels.labels import Labels
from .._support.text import printable
from .._support.types import Ids

_MAX_LABEL = 80
_MERGED_NAMES_SHOWN = 4
_PLAIN = ("#f3f4f6", "#9ca3af")
_MERGE_COLORS = [
    ("#dbeafe", "#2563eb"),
    ("#ffedd5", "#ea580c"),
    ("#dcfce7", "#16a34a"),
    ("#f3e8ff", "#9333ea"),
    ("#fef9c3", "#ca8a04"),
    ("#fce7f3", "#db2777"),
    ("#ccfbf1", "#0d9488"),
]

_HEADER = """\
digraph egraph {
  graph [compound=true, fontname="sans-serif", fontsize=11, labeljust=l, ranksep=0.85];
  node [shape=box, style="rounded,filled", fillcolor=white, fontname="sans-serif", height=0.35];
  edge [color="#4b5563", arrowsize=0.7, fontname="sans-serif", fontsize=9];
"""


def lines(core: _native.Image, labels: Labels, rewrites: Ids | None = None) -> Iterator[str]:
    """The drawing. Classes that `rewrites` joins share a color, before the merge and after it."""
    drawing = _Drawing(core, labels, [] if rewrites is None else rewrites.tolist())
    yield _HEADER
    for eclass in drawing.rows_of:
        yield from drawing.cluster(eclass)
    for row in range(core.num_rows):
        yield from drawing.arrows(row)
    yield "}\n"


def _quoted(*label_lines: str) -> str:
    """A label in which Graphviz finds no escape sequence and no entity."""
    escaped = (
        line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in label_lines
    )
    return '"' + "\\n".join(escaped) + '"'


class _Drawing:
    def __init__(self, core: _native.Image, labels: Labels, rewrites: list[list[int]]) -> None:
        self.labels = labels
        self.ops: list[int] = core.ops.tolist()
        self.offsets: list[int] = core.child_offsets.tolist()
        self.children: list[int] = core.children.tolist()
        self.eclasses: list[int] = core.eclasses.tolist()
        self.commutative = set(core.commutative.tolist())
        self.roots = set(core.roots.tolist())
        self.rows_of: dict[int, list[int]] = defaultdict(list)
        for row, eclass in enumerate(self.eclasses):
            self.rows_of[eclass].append(row)
        self.merged_into: dict[int, list[int]] = defaultdict(list)
        for old, representative in rewrites:
            self.merged_into[representative].append(old)
        self.colors = {
            eclass: _MERGE_COLORS[number % len(_MERGE_COLORS)]
            for number, (representative, olds) in enumerate(sorted(self.merged_into.items()))
            for eclass in (representative, *olds)
        }

    def cluster(self, eclass: int) -> Iterator[str]:
        fill, outline = self.colors.get(eclass, _PLAIN)
        width = 2.5 if eclass in self.roots else 1
        yield f"  subgraph cluster_{eclass} {{\n"
        yield f"    label={_quoted(*self._title(eclass))};\n"
        yield f'    style="rounded,filled"; fillcolor="{fill}"; color="{outline}"; '
        yield f"penwidth={width};\n"
        subsumed = self.labels.subsumed
        for row in self.rows_of[eclass]:
            text = _quoted(printable(self.labels.op_text(self.ops[row]), _MAX_LABEL))
            faded = ', style="rounded,dashed"' if subsumed is not None and subsumed[row] else ""
            yield f"    r{row} [label={text}{faded}];\n"
        yield "  }\n"

    def _title(self, eclass: int) -> list[str]:
        def name(member: int) -> str:
            return printable(self.labels.class_text(member), _MAX_LABEL)

        class_type = self.labels.class_type(eclass)
        suffix = "" if class_type is None else f": {printable(class_type, _MAX_LABEL)}"
        absorbed = [old for old in self.merged_into.get(eclass, ()) if old not in self.rows_of]
        title = [name(eclass) + suffix]
        title += [f"= {name(old)}" for old in absorbed[:_MERGED_NAMES_SHOWN]]
        if len(absorbed) > _MERGED_NAMES_SHOWN:
            title.append(f"and {len(absorbed) - _MERGED_NAMES_SHOWN:,} more")
        return title

    def arrows(self, row: int) -> Iterator[str]:
        children = self.children[self.offsets[row] : self.offsets[row + 1]]
        is_ordered = len(children) > 1 and self.ops[row] not in self.commutative
        for position, child in enumerate(children):
            # Graphviz can't end an arrow on the cluster that it starts in.
            is_loop = child == self.eclasses[row]
            attributes = ["style=dashed" if is_loop else f"lhead=cluster_{child}"]
            if is_ordered:
                attributes.append(f'taillabel="{position}"')
            head = row if is_loop else self.rows_of[child][0]
            yield f"  r{row} -> r{head} [{', '.join(attributes)}];\n"
