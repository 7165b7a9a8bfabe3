"""Decides whether a region's saving is clear, and whether it could ever turn into a loss."""

import itertools
import random
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from .language import Step
from .prices import Prices, total
from .regions import Region

_PRODUCTS = ("matmul", "attention")

# Prices are rough, so what changes must cost at most this share of what it did.
_CLEAR_SHARE = 0.8
# Unless it takes work from the products, a region must also save this share of the whole program.
_LEAST_SHARE_OF_PROGRAM = 0.002

# Up to this share of the old cost counts as no loss.
_TOLERATED_SHARE = 1.05

# Where free symbols are tried. A price is linear in most of them, and then the ends decide.
_ENDS, _BETWEEN = (1, 1 << 20), (2, 4, 16, 64, 256, 1024, 8192)
_MOST_CORNERS = 128

# New constants may take this much more room than those that they replace.
_GROWTH_SHARE, _GROWTH_BYTES = 1.1, 1 << 14


def grows_too_much(region: Region, prices: Prices) -> bool:
    stored = sum(prices.bytes_of(step.tensor) for step in region.added if step.precompute)
    weights = (x.tensor for x in region.removed if x.definition is None and x.tensor.constant)
    return stored > _GROWTH_SHARE * sum(map(prices.bytes_of, weights)) + _GROWTH_BYTES


@dataclass
class Saving:
    """The steps that a region takes away and adds, leaving out those that cost nothing."""

    removed: list[Step]
    added: list[Step]
    copies: list[Step]
    """What the adapter adds to give the results their old layout."""

    def is_clear(self, prices: Prices, program_seconds: float) -> bool:
        removed = Counter((step.op, prices.of(step).seconds) for step in self.removed)
        added = Counter((step.op, prices.of(step).seconds) for step in self.added + self.copies)
        # The same work on both sides says nothing of the change.
        gone, new = removed - added, added - removed
        if _seconds(new, _PRODUCTS) < _seconds(gone, _PRODUCTS):
            return _seconds(new) < _CLEAR_SHARE * _seconds(gone)
        before, after = _seconds(removed), _seconds(added)
        return (
            _seconds(new, _PRODUCTS) <= _TOLERATED_SHARE * _seconds(gone, _PRODUCTS)
            and after < _CLEAR_SHARE * before
            and before - after > _LEAST_SHARE_OF_PROGRAM * program_seconds
        )

    def possible_loss(self, prices: Prices) -> str | None:
        """Where the region would lose: in training, in inference, or at some size from 1 up."""
        tensors = {x.tensor: None for s in self.removed + self.added for x in (s, *s.operands)}
        modes = (True, False) if any(x.needs_gradient for x in tensors) else (True,)
        if any(self._loses(prices.at((), mode), False) for mode in modes):
            return "a rewrite would add to the products, or slow the forward pass"
        free = prices.free_names({dim for x in tensors for dim in x.shape})
        before, after = (total(map(prices.of, steps)) for steps in (self.removed, self.added))
        spares_products = after.product_flops < before.product_flops
        for point, mode in itertools.product(_points(free), modes):
            if self._loses(prices.at(point, mode), spares_products):
                names = ", ".join(map(str, free))
                return f"whether a rewrite saves depends on {names}: give typical sizes"
        return None

    def _loses(self, prices: Prices, excuses_slices: bool) -> bool:
        if not all(map(prices.can_run, self.removed)):
            return False
        before = total(map(prices.of, self.removed))
        after = total(map(prices.of, self.added + self.copies))
        # Where its axis has length 1, a slice that spares products saves nothing. It then costs at
        # most a copy of data that they read or write anyway, and so does restoring its layout.
        slices = [*self.copies, *filter(_slices_a_symbolic_axis, self.added)]
        excused = total(map(prices.of, slices if excuses_slices else ()))
        return (
            after.product_flops > _TOLERATED_SHARE * before.product_flops
            or after.seconds - excused.seconds > _TOLERATED_SHARE * before.seconds
        )


def _slices_a_symbolic_axis(step: Step) -> bool:
    return step.op == "take" and not isinstance(step.operands[0].tensor.size(step.params[0]), int)


def _seconds(steps: Counter[tuple[str, float]], only: Sequence[str] = ()) -> float:
    return sum(each * count for (op, each), count in steps.items() if op in only or not only)


def _points(names: list[Hashable]) -> Iterator[tuple[tuple[Hashable, int], ...]]:
    """The corners, the diagonal, and a line along each symbol from both ends of the diagonal."""
    count, rng = len(names), random.Random(0)
    points: list[Sequence[int]] = [[size] * count for size in _ENDS + _BETWEEN]
    if 2**count <= _MOST_CORNERS:
        points += itertools.product(_ENDS, repeat=count)
    else:
        points += (rng.choices(_ENDS, k=count) for _ in range(_MOST_CORNERS))
    for axis, end, size in itertools.product(range(count), _ENDS, _ENDS + _BETWEEN):
        points.append([size if n == axis else end for n in range(count)])
    yield from {tuple(zip(names, point, strict=True)): None for point in points if names}
