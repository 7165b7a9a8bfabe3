"""What lies on the device: the control words, the buffers, and their size classes."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._support.types import Ids

if TYPE_CHECKING:
    from .. import _native

# These mirror kernels/, and the tests hold the two sides together.
MAX_BATCH = 32
NARROW = 32
TILE = 32
CONTROL = np.dtype(
    [
        ("num_rows", "u4"),
        ("num_slots", "u4"),
        ("num_classes", "u4"),
        ("num_roots", "u4"),
        ("num_wide_rows", "u4"),
        ("table_mask", "u4"),
        ("sparse", "u4"),
        ("salt", "u4"),
        ("start_merges", "u4"),
        ("converged", "u4"),
        ("rounds_left", "u4"),
        ("rounds_logged", "u4"),
        ("live_rows", "u4"),
        ("live_slots", "u4"),
        ("total_merges", "u4"),
        ("table_used", "u4"),
        ("rebuild_table", "u4"),
        ("clock", "u4"),
        ("round", "u4", (4,)),
        ("changed_rows", "u4"),
        ("log", "u4", (MAX_BATCH, 4)),
    ]
)

_SMALLEST_CLASS = 1 << 10
_LARGEST_DOUBLING = 1 << 20


class Layout(NamedTuple):
    """A size class: the capacities of a set of buffers, and the shape of a captured round."""

    rows: int
    slots: int
    classes: int
    roots: int
    sort_passes: int

    def holds(self, other: Layout) -> bool:
        return all(mine >= theirs for mine, theirs in zip(self, other, strict=True))

    @property
    def nbytes(self) -> int:
        return sum(np.dtype(dtype).itemsize * size for dtype, size in self.buffers().values())

    def buffers(self) -> dict[str, tuple[str, int]]:
        """Each buffer's dtype and length, by role. The kernels' parameters have the same names."""
        rows, slots, classes = self.rows, self.slots, self.classes
        wide_slots = slots if self.sort_passes else 1
        wide_rows = wide_slots // NARROW + 1
        positions = 2 * rows + classes
        return {
            "control": ("u4", CONTROL.itemsize // 4),
            # The image as it was loaded.
            "ops": ("u4", rows),
            "offsets": ("u4", rows + 1),
            "eclasses": ("u4", rows),
            "costs": ("f8", rows),
            "roots": ("u4", self.roots),
            "commutative": ("u1", rows),
            "owners": ("u4", slots),
            "public_ids": ("u4", classes),
            "start_children": ("u4", slots),
            "start_classes": ("u4", classes),
            "wide_rows": ("u4", wide_rows),
            "wide_offsets": ("u4", wide_rows + 1),
            # The state between rounds.
            "children": ("u4", slots),
            "signatures": ("u4", rows),
            "survivors": ("u4", rows),
            "changed": ("u1", rows),
            "entries": ("u4", rows),
            "table": ("u4", table_size(rows)),
            "parents": ("u4", classes),
            "least": ("u4", classes),
            "retired": ("u1", classes),
            # Scratch. `staged` takes unions and operators in, and rewrites out.
            "dropped": ("u4", rows),
            "linked": ("u4", classes),
            "wide_children": ("u4", wide_slots),
            "staged": ("u4", 2 * classes),
            "positions": ("u4", sum(scan_levels(positions))),
            # What the final compaction writes.
            "out_ops": ("u4", rows),
            "out_offsets": ("u4", rows + 1),
            "out_children": ("u4", slots),
            "out_eclasses": ("u4", rows),
            "out_costs": ("f8", rows),
            "out_roots": ("u4", self.roots),
            "out_signatures": ("u4", rows),
            "out_row_map": ("u4", rows),
        }


class Survey(NamedTuple):
    """What the host must know about an image before it can load it."""

    layout: Layout
    widest: int
    wide_rows: Ids
    """The commutative rows that are too long for one thread to sort."""
    wide_offsets: Ids


def survey(image: _native.Image) -> Survey:
    arities = np.diff(image.child_offsets)
    widest = int(arities.max(initial=0))
    wide_rows = np.empty(0, np.intp)
    if widest > NARROW and len(image.commutative):
        wide_rows = np.flatnonzero(arities > NARROW)
        wide_rows = wide_rows[np.isin(image.ops[wide_rows], image.commutative)]
    wide_offsets = np.zeros(len(wide_rows) + 1, np.uint32)
    wide_offsets[1:] = np.cumsum(arities[wide_rows])
    passes = (int(arities[wide_rows].max(initial=1)) - 1).bit_length()

    # Slots and classes have floors that follow the rows, so that like images share a class.
    rows = size_class(image.num_rows)
    layout = Layout(
        rows=rows,
        slots=max(2 * rows, size_class(len(image.children))),
        classes=max(rows, size_class(image.dense_bound)),
        roots=size_class(len(image.roots)),
        sort_passes=passes + passes % 2,
    )
    return Survey(layout, widest, wide_rows.astype(np.uint32), wide_offsets)


def size_class(count: int) -> int:
    """Rounds up to a power of two, or, once memory matters, by at most a quarter."""
    power = max(_SMALLEST_CLASS, 1 << max(count - 1, 0).bit_length())
    if power <= _LARGEST_DOUBLING:
        return power
    step = power // 8
    return -(-count // step) * step


def table_size(rows: int) -> int:
    """The least power of two with two entries a row."""
    return 1 << (2 * max(rows, 2) - 1).bit_length()


def scan_levels(count: int) -> list[int]:
    """The lengths of a prefix sum's input and of each level of tile sums above it."""
    levels = [count]
    while len(levels) == 1 or levels[-1] > 1:
        levels.append(-(-levels[-1] // TILE))
    return levels
