"""What lies on the device: the control words, the buffers, and their size classes."""

from __future__ import annotations

from itertools import accumulate
from typing import NamedTuple

import numpy as np

# These mirror kernels/, and a test compares the two.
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
# Up to this many rows there is always room for costs and sparse ids, so more images share a class.
_LARGEST_GENERAL_CLASS = 1 << 16

# Buffers that are never needed at the same time share a block of memory. Each entry is one block,
# and lists its uses in turn. The roles of one use lie end to end.
_Sharing = tuple[tuple[tuple[str, ...], ...], ...]
_OUTPUT_STEPS = (
    ("out_signatures",),
    ("out_ops", "out_eclasses", "out_row_map", "out_offsets"),
    ("out_children",),
    ("out_rewrites",),
)
_SHARED_IF_RESIDENT: _Sharing = (
    (("staged",), ("positions",)),
    (("dropped", "linked", "wide_children"), *_OUTPUT_STEPS),
)
# A single run is never reset, and runs no round after its readback.
_SHARED_IN_A_SINGLE_RUN: _Sharing = (
    (("start_children",), ("children",)),
    (("staged", "start_classes"), ("table",), ("positions",)),
    (("signatures", "entries", "dropped", "linked", "wide_children"), *_OUTPUT_STEPS),
)


class Block(NamedTuple):
    """One allocation, and the byte offset of each buffer in it."""

    nbytes: int
    offsets: dict[str, int]


class Layout(NamedTuple):
    """A size class: the capacities of a set of buffers, and the shape of a captured round."""

    rows: int
    slots: int
    classes: int
    roots: int
    sort_passes: int
    has_costs: bool
    sparse: bool
    resident: bool

    @classmethod
    def holding(
        cls,
        *,
        rows: int,
        slots: int,
        classes: int,
        roots: int,
        widest_commutative: int,
        has_costs: bool,
        sparse: bool,
        resident: bool,
    ) -> Layout:
        """The size class of an image with these counts."""
        rows = size_class(rows)
        passes = max(widest_commutative - 1, 0).bit_length()
        general = rows <= _LARGEST_GENERAL_CLASS
        # Slots and classes have floors that follow the rows, so that similar images share a class.
        return cls(
            rows=rows,
            slots=max(2 * rows, size_class(slots)),
            classes=max(rows, size_class(classes)),
            roots=size_class(roots),
            sort_passes=passes + passes % 2,
            has_costs=has_costs or general,
            sparse=sparse or general,
            resident=resident,
        )

    def holds(self, other: Layout) -> bool:
        return all(mine >= theirs for mine, theirs in zip(self, other, strict=True))

    @property
    def nbytes(self) -> int:
        return sum(block.nbytes for block in self.blocks())

    def blocks(self) -> list[Block]:
        sizes = {role: np.dtype(kind).itemsize * n for role, (kind, n) in self.buffers().items()}
        blocks = []
        for uses in _SHARED_IF_RESIDENT if self.resident else _SHARED_IN_A_SINGLE_RUN:
            nbytes = 0
            offsets: dict[str, int] = {}
            for roles in uses:
                *starts, end = accumulate((sizes.pop(role) for role in roles), initial=0)
                offsets.update(zip(roles, starts, strict=True))
                nbytes = max(nbytes, end)
            blocks.append(Block(nbytes, offsets))
        return blocks + [Block(nbytes, {role: 0}) for role, nbytes in sizes.items()]

    def buffers(self) -> dict[str, tuple[str, int]]:
        """Each buffer's dtype and length, by role. The kernels' parameters have the same names."""
        rows, slots, classes = self.rows, self.slots, self.classes
        costs = rows if self.has_costs else 1
        wide_slots = slots if self.sort_passes else 1
        wide_rows = wide_slots // NARROW + 1
        positions = 2 * rows + classes
        return {
            "control": ("u4", CONTROL.itemsize // 4),
            # The image as it was loaded.
            "ops": ("u4", rows),
            "offsets": ("u4", rows + 1),
            "eclasses": ("u4", rows),
            "costs": ("f8", costs),
            "roots": ("u4", self.roots),
            "commutative": ("u1", rows),
            "owners": ("u4", slots),
            "public_ids": ("u4", classes if self.sparse else 1),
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
            # Scratch. `staged` takes in the unions and the commutative operators.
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
            "out_costs": ("f8", costs),
            "out_roots": ("u4", self.roots),
            "out_signatures": ("u4", rows),
            "out_row_map": ("u4", rows),
            "out_rewrites": ("u4", 2 * classes),
        }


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
