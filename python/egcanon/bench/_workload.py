"""An input to measure, held as the plain arrays that a caller would start from."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._image.image import Image
from .._support.types import Ids


@dataclass(frozen=True, eq=False)
class Workload:
    """The columns of an image, and the k x 2 unions to apply to it.

    `ops`, `child_offsets`, `children`, `eclasses`, `commutative` and `costs` are as for `Image`.
    """

    name: str
    """What a report calls it."""
    ops: Ids
    child_offsets: Ids
    children: Ids
    eclasses: Ids | None
    unions: Ids
    """The pairs of class ids to merge."""
    commutative: tuple[int, ...] = ()
    costs: NDArray[np.float64] | None = None

    @classmethod
    def of(cls, image: Image, unions: ArrayLike | None = None, *, name: str = "image") -> Workload:
        """Your own image as a workload. Its names and roots are left behind."""
        if not isinstance(image, Image):
            raise TypeError(f"expected an Image, not {type(image).__name__}")
        core = image._core
        columns = image.ops, image.child_offsets, image.children, image.eclasses
        return cls(
            name,
            *columns,
            image._checked_unions(unions),
            tuple(core.commutative.tolist()),
            None if core.costs is None else image.costs,
        )

    @property
    def num_rows(self) -> int:
        """The number of rows."""
        return len(self.ops)

    def to_image(self) -> Image:
        """The columns, checked and copied into an `Image`."""
        return Image(
            self.ops,
            self.child_offsets,
            self.children,
            self.eclasses,
            commutative=self.commutative,
            costs=self.costs,
        )


def random_unions(image: Image, count: int, seed: int) -> Ids:
    """Pairs of random classes. Where classes have types, the two of a pair have the same."""
    classes = np.unique(image.eclasses)
    if not len(classes):
        return np.empty((0, 2), np.uint32)
    numbers: dict[str | None, int] = {}
    names = (image.class_data(eclass).get("type") for eclass in classes.tolist())
    types = np.array([numbers.setdefault(name, len(numbers)) for name in names])
    order = np.argsort(types, kind="stable")
    classes, types = classes[order], types[order]
    rng = np.random.default_rng(seed)
    left = rng.integers(len(classes), size=count)
    right = rng.integers(types.searchsorted(types[left]), types.searchsorted(types[left], "right"))
    return np.stack([classes[left], classes[right]], axis=1)
