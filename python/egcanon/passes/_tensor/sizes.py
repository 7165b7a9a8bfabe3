"""The sizes of axes: integers, or polynomials in symbols that stand for sizes known at run time."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

_Term = tuple[int, tuple[Hashable, ...]]


@dataclass(frozen=True, repr=False)
class Size:
    """A polynomial with at least one symbol. Equal ones are equal at every value of the symbols."""

    terms: tuple[_Term, ...]
    """A coefficient and the symbols that it multiplies, for each term."""

    @property
    def is_derived(self) -> bool:
        """Whether any of its symbols is a `Sliced` or a `Broadcast`."""
        names = (name for _, names in self.terms for name in names)
        return any(isinstance(name, Sliced | Broadcast) for name in names)

    def computed(
        self, factor: Callable[[Any], Any], mul: Callable[..., Any], add: Callable[..., Any]
    ) -> Any:
        """Spells it in an adapter's operators. `factor` gets each coefficient and symbol."""
        terms = ([a] * (a != 1 or not names) + list(names) for a, names in self.terms)
        return reduce(add, [reduce(mul, map(factor, factors)) for factors in terms])

    def __add__(self, other: Dim) -> Dim:
        return _polynomial((*self.terms, *_terms(other)))

    def __mul__(self, other: Dim) -> Dim:
        if other == 1:
            return self
        return _polynomial((a * b, m + n) for a, m in self.terms for b, n in _terms(other))

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Dim) -> Dim:
        return self + other * -1

    def __rsub__(self, other: Dim) -> Dim:
        return self * -1 + other

    def __repr__(self) -> str:
        return str(self.computed(str, "{}*{}".format, "{} + {}".format))


Dim = int | Size
Shape = tuple[Dim, ...]


@dataclass(frozen=True)
class Span:
    """A slice, with Python's meaning and a positive step."""

    start: int
    stop: int | None
    step: int = 1

    def of(self, size: int) -> range:
        """The indices that it picks from an axis of this size."""
        return range(size)[self.start : self.stop : self.step]


@dataclass(frozen=True)
class Sliced:
    """The symbol for the length of a slice of a symbolic axis."""

    dim: Size
    span: Span


@dataclass(frozen=True)
class Broadcast:
    """The symbol for the size that several symbolic axes broadcast to. Any of them may be 1."""

    dims: tuple[Size, ...]


def symbol(name: Hashable) -> Size:
    """A size that is known only at run time. It may be any integer from 0 up."""
    return Size(((1, (name,)),))


def product(dims: Iterable[Dim]) -> Dim:
    total: Dim = 1
    for dim in dims:
        total = total * dim
    return total


def quotient(dim: Dim, divisor: Dim) -> Dim | None:
    """`dim / divisor`, if that is known to be exact."""
    if divisor == 0 or len(_terms(divisor)) > 1:
        return 1 if dim == divisor != 0 else None
    ((scale, names),) = _terms(divisor)
    needed, terms = Counter(names), []
    for coefficient, factors in _terms(dim):
        present = Counter(factors)
        if coefficient % scale or not needed <= present:
            return None
        terms.append((coefficient // scale, tuple((present - needed).elements())))
    return _polynomial(terms)


def is_unwieldy(dim: Dim) -> bool:
    """Whether an adapter should start afresh with a new symbol.

    Each layer of `x[1:] - x[:-1]` doubles the expression for a size, and nests it deeper.
    """
    return len(repr(dim)) > 1000


def is_never_negative(dim: Dim) -> bool:
    return all(coefficient >= 0 for coefficient, _ in _terms(dim))


def broadcast_of(dims: Iterable[Size]) -> Size:
    """The size that symbolic axes broadcast to."""
    members: set[Size] = set()
    for dim in dims:
        match dim.terms:
            case [(1, [Broadcast(inner)])]:
                members.update(inner)
            case _:
                members.add(dim)
    if len(members) == 1:
        return members.pop()
    return symbol(Broadcast(tuple(sorted(members, key=repr))))


def symbols_in(dims: Iterable[Dim]) -> list[Hashable]:
    """The symbols that some sizes depend on, with derived ones traced to their sources."""
    found: dict[Hashable, None] = {}
    pending = list(dims)
    for dim in pending:
        for name in (name for _, names in _terms(dim) for name in names):
            if isinstance(name, Sliced):
                pending.append(name.dim)
            elif isinstance(name, Broadcast):
                pending.extend(name.dims)
            else:
                found[name] = None
    return list(found)


def evaluate(dim: Dim, values: Mapping[Hashable, int], guesses: Mapping[Hashable, int]) -> int:
    """A size, with each symbol taken from `values`, or failing that from `guesses`."""

    def value(name: Hashable) -> int:
        if isinstance(name, Sliced):
            return len(name.span.of(evaluate(name.dim, values, guesses)))
        if isinstance(name, Broadcast):
            known = [one for one in name.dims if all(s in values for s in symbols_in([one]))]
            sizes = [evaluate(one, values, guesses) for one in known or name.dims]
            return min(sizes) and max(sizes)
        return values[name] if name in values else guesses[name]

    return max(0, sum(scale * math.prod(map(value, names)) for scale, names in _terms(dim)))


def _terms(dim: Dim) -> tuple[_Term, ...]:
    return dim.terms if isinstance(dim, Size) else ((dim, ()),)


def _polynomial(terms: Iterable[_Term]) -> Dim:
    sums: Counter[tuple[Hashable, ...]] = Counter()
    for coefficient, names in terms:
        sums[tuple(sorted(names, key=repr))] += coefficient
    kept = [(sums[names], names) for names in sorted(sums, key=repr) if sums[names]]
    return Size(tuple(kept)) if any(names for _, names in kept) else sums[()]
