"""What the device loads: checked columns in dense ids, which may lie on the host or the device."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .. import _native
from .._support.types import Ids
from ._layout import NARROW, Layout

# A round on the device scans every row and slot. It is *thin* if it drops at most one row for every
# so many of them. Fewer than this many rounds are not thin, which bounds the device's work.
_SCANNED_PER_PAIR = 512
# In a small image, the launches cost more than the CPU engine needs to drop this many rows.
_FEWEST_PAIRS = 64

NO_IDS = np.empty(0, np.uint32)


class Source(NamedTuple):
    ops: Any
    offsets: Any
    children: Any
    eclasses: Any
    """None if row `r` is class `r`."""
    unions: Any
    """The pairs, flattened."""
    commutative: Ids
    """The commutative operators, ascending."""
    num_classes: int
    class_bound: int
    """Every dense id is below this."""
    thin_below: int
    """A round that drops fewer rows is thin: `fewest_pairs`, or the largest arity if that is more,
    because one thread hashes a whole row."""
    wide_rows: Any
    """The commutative rows that are too long for one thread to sort."""
    wide_offsets: Any
    """The prefix sums of their arities."""
    widest_commutative: int
    """The largest of their arities, or 0."""
    roots: Ids = NO_IDS
    costs: Any = None
    public_ids: Ids | None = None
    """The public id of each dense id, unless the two are the same."""

    def layout(self, resident: bool) -> Layout:
        return Layout.holding(
            rows=len(self.ops),
            slots=len(self.children),
            classes=self.class_bound,
            roots=len(self.roots),
            widest_commutative=self.widest_commutative,
            has_costs=self.costs is not None,
            sparse=self.public_ids is not None,
            resident=resident,
        )


def fewest_pairs(rows: int, slots: int) -> int:
    """The rows that a round must drop to be worth its scan."""
    return max((rows + slots) // _SCANNED_PER_PAIR + 1, _FEWEST_PAIRS)


def from_image(image: _native.Image, unions: Ids) -> Source:
    """Views of an image's columns. `unions` must already have been checked against it."""
    public_ids, roots, offsets = image.dense_ids, image.roots, image.child_offsets
    if public_ids is not None:
        unions = image.dense_unions(unions)
        roots = np.searchsorted(public_ids, roots).astype(np.uint32)
    least = fewest_pairs(image.num_rows, int(offsets[-1]))
    thin_below, wide_rows = _native.wide_rows(image, NARROW, least)
    arities = offsets[wide_rows + 1] - offsets[wide_rows]
    wide_offsets = np.zeros(len(wide_rows) + 1, np.uint32)
    np.cumsum(arities, out=wide_offsets[1:])
    return Source(
        ops=image.ops,
        offsets=offsets,
        children=image.dense_children,
        eclasses=None if image.is_numbered_by_row else image.dense_eclasses,
        unions=unions.reshape(-1),
        commutative=np.array(image.commutative),  # A view would keep the image alive.
        num_classes=image.num_classes,
        class_bound=image.dense_bound,
        thin_below=thin_below,
        wide_rows=wide_rows,
        wide_offsets=wide_offsets,
        widest_commutative=int(arities.max(initial=0)),
        roots=roots,
        costs=image.costs,
        public_ids=public_ids,
    )
