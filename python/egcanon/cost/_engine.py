"""Lower bounds for egcanon itself: the bytes that a run moves and holds, and the time they take."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any

from .._support.errors import InputError
from . import _checks as check
from ._envelope import HardwareEnvelope

_ID_BYTES = 4
_COST_BYTES = 8


@dataclass(frozen=True)
class ImageCounts:
    """The size of an image, which stands in for it in every bound.

    `child_slots` is `len(image.children)`. Left out, `classes` is `rows`.
    """

    rows: int
    child_slots: int
    classes: int | None = None
    _: KW_ONLY
    roots: int = 0
    """The number of roots."""
    has_costs: bool = False
    """Whether the image has a column of costs."""

    def __post_init__(self) -> None:
        if self.classes is None:
            check.store(self, classes=self.rows)
        for name in ("rows", "child_slots", "classes", "roots"):
            check.store(self, **{name: check.count(name, getattr(self, name))})
        check.instance("has_costs", self.has_costs, bool)
        if not min(self.rows, 1) <= _classes(self) <= self.rows:
            raise InputError(f"{self.rows} rows can't make {self.classes} classes")

    @classmethod
    def of(cls, image: Any) -> ImageCounts:
        """The counts of an `Image`. Counts are returned as they are."""
        if isinstance(image, ImageCounts):
            return image
        core = getattr(image, "_core", None)
        if core is None:
            raise InputError(f"expected an Image or ImageCounts, not {type(image).__name__}")
        return cls(
            core.num_rows,
            len(core.children),
            core.num_classes,
            roots=len(core.roots),
            has_costs=core.costs is not None,
        )

    @property
    def nbytes(self) -> int:
        """The bytes of the image's columns and roots."""
        costs = _COST_BYTES * self.rows if self.has_costs else 0
        return _key_bytes(self) + _ID_BYTES * (self.rows + self.roots) + costs


def _classes(counts: ImageCounts) -> int:
    return counts.classes or 0


def _key_bytes(counts: ImageCounts) -> int:
    """The columns that decide whether rows are equal: ops, child_offsets and children."""
    return _ID_BYTES * (2 * counts.rows + 1 + counts.child_slots)


def round_bytes(image: Any, rows_examined: int | None = None) -> int:
    """The bytes that a round must read. Left out, `rows_examined` is every row, as in the first.

    A later round reads at least the operator and the offset of each row that it examines.

    That is 8 bytes a row. The first reads `ops`, `child_offsets` and `children` whole.
    """
    counts = ImageCounts.of(image)
    if rows_examined is None:
        return _key_bytes(counts)
    examined = check.count("rows_examined", rows_examined)
    return 2 * _ID_BYTES * min(examined, counts.rows)


def readback_bytes(image: Any, readback: str = "full", *, canonical: Any = None) -> int:
    """The bytes that a readback mode must copy out.

    "full" depends on what survives. Given the `canonical` image or its counts, the figure is
    exact. Without it, the bound leaves the canonical image and the rewrites out.

    "signatures" copies 4 bytes a row. "full" copies 8 a row, 8 a rewrite, and the canonical image.
    """
    counts = ImageCounts.of(image)
    if not isinstance(readback, str) or readback not in ("none", "signatures", "full"):
        raise InputError(f"readback must be 'none', 'signatures' or 'full', not {readback!r}")
    column = _ID_BYTES * counts.rows
    if readback != "full":
        return column if readback == "signatures" else 0
    if canonical is None:
        return 2 * column
    after = ImageCounts.of(canonical)
    rewrites = _classes(counts) - _classes(after)
    if rewrites < 0 or after.rows > counts.rows:
        raise InputError(f"the canonical image, {after}, is larger than its input, {counts}")
    return 2 * column + after.nbytes + 2 * _ID_BYTES * rewrites


def memory_bytes(image: Any, readback: str = "none", *, canonical: Any = None) -> int:
    """The memory that a run must hold at its peak, the image included.

    While it runs that is a representative for each class and a word for each row. At its end it
    is the readback, which may reuse that space.
    """
    counts = ImageCounts.of(image)
    working = _ID_BYTES * (_classes(counts) + counts.rows)
    return counts.nbytes + max(working, readback_bytes(counts, readback, canonical=canonical))


def floor_seconds(
    image: Any, envelope: HardwareEnvelope | float, readback: str = "none", *, canonical: Any = None
) -> float:
    """The time that one round over every row and the readback must take.

    `envelope` may be just the sustained bytes per second.
    """
    if isinstance(envelope, HardwareEnvelope):
        envelope = envelope.sustained_bytes_per_second
    moved = round_bytes(image) + readback_bytes(image, readback, canonical=canonical)
    return float(moved / check.rate("sustained_bytes_per_second", envelope))
