"""Decides whether a region's saving is clear. Prices are rough, so a small one is not."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence

from .language import Step
from .prices import Prices
from .regions import Region
from .sizes import symbols_in

_PRODUCTS = ("matmul", "attention")

# What changes must cost at most this share of what it did.
_CLEAR_SHARE = 0.8
# Unless it takes work from the products, a region must also save this share of the whole program.
_LEAST_SHARE_OF_PROGRAM = 0.002

# Up to this share of the old cost counts as no loss.
_TOLERATED_SHARE = 1.05
# A symbol with no typical value is tried at these as well, where a region must not lose.
_SMALL_SIZE, _LARGE_SIZE = 8, 2048

# New constants may take this much more room than those that they replace.
_GROWTH_SHARE, _GROWTH_BYTES = 1.1, 1 << 14


def grows_too_much(region: Region, prices: Prices) -> bool:
    stored = sum(prices.bytes_of(step.tensor) for step in region.added if step.precompute)
    weights = (x.tensor for x in region.removed if x.definition is None and x.tensor.constant)
    return stored > _GROWTH_SHARE * sum(map(prices.bytes_of, weights)) + _GROWTH_BYTES


class Saving:
    """The steps that a region takes away and adds, leaving out those that cost nothing."""

    def __init__(self, region: Region, is_free: Callable[[Step], bool]) -> None:
        old = (step for value in region.removed for step in value.steps)
        self._removed = [step for step in old if not is_free(step)]
        self._added = [step for step in region.added if not (step.precompute or is_free(step))]

    def is_clear(self, prices: Prices, program_seconds: float) -> bool:
        removed = Counter((step.op, prices.of(step)) for step in self._removed)
        added = Counter((step.op, prices.of(step)) for step in self._added)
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

    def deciding_symbols(self, prices: Prices) -> list[Hashable]:
        """The symbols without a typical value, if at some values of them the region would lose."""
        operands = (x for step in self._removed + self._added for x in (step, *step.operands))
        symbols = symbols_in({dim: None for x in operands for dim in x.tensor.shape})
        unknown = [name for name in symbols if prices.is_guessed(name)]
        for other in map(prices.guessing, _extremes(unknown)):
            before, after = (sum(map(other.of, steps)) for steps in (self._removed, self._added))
            if after > _TOLERATED_SHARE * before:
                return unknown
        return []


def _seconds(steps: Counter[tuple[str, float]], only: Sequence[str] = ()) -> float:
    return sum(each * count for (op, each), count in steps.items() if op in only or not only)


def _extremes(symbols: list[Hashable]) -> Iterator[dict[Hashable, int]]:
    if symbols:
        small = dict.fromkeys(symbols, _SMALL_SIZE)
        yield from (small, dict.fromkeys(symbols, _LARGE_SIZE))
        yield from (small | {name: _LARGE_SIZE} for name in symbols)
