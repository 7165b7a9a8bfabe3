"""Whether a proof's terms are instances of patterns, by their syntax alone."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Hashable, Iterable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from .._labels.names import value_of
from .._native import Var, parse
from .._support.exact import exact_key
from .._support.ids import ClassId, OperatorId
from .proof import NONE, Givens

# The term of each variable, by its name, and of each class id that a pattern has.
Bindings = dict[str | ClassId, int]


class Matcher:
    def __init__(self, ops: Sequence[int], children: Sequence[Sequence[int]], givens: Givens):
        self._ops, self._children, self.givens = ops, children, givens
        self._keys = {op: _key(name) for op, name in givens.operators.items()}
        self._parse = functools.cache(parse)

    def parsed(self, pattern: Any) -> Any:
        return self._parse(pattern) if isinstance(pattern, str) else pattern

    def constant(self, term: int) -> Any:
        """The number that a term is, or None."""
        if self._children[term] or self._ops[term] == NONE:
            return None
        value = self.givens.value(self._ops[term])
        return value if isinstance(value, numbers.Number) else None

    def is_leaf(self, value: Any, term: int) -> bool:
        return not self._children[term] and self._names(value, self._ops[term])

    def bind(self, pairs: Iterable[tuple[Any, int]]) -> Bindings | None:
        """The one binding of the variables that makes each pattern its term, if there is one."""
        wholes = [(self.parsed(pattern), term) for pattern, term in pairs]
        bindings: Bindings = {}
        seen = set()  # `wholes` keeps every subpattern alive, so no two share an address.
        pending = wholes.copy()
        while pending:
            pattern, term = pending.pop()
            if (id(pattern), term) in seen:
                continue
            seen.add((id(pattern), term))
            op, *children = pattern if isinstance(pattern, tuple) else (pattern,)
            if isinstance(op, Var):
                if bindings.setdefault(op.name, term) != term:
                    return None
            elif isinstance(op, ClassId):
                bindings[op] = term  # Each use of an id may stand for another of its class's terms.
            elif len(children) == len(self._children[term]) and self._names(op, self._ops[term]):
                pending += zip(children, self._children[term], strict=True)
            else:
                return None
        return bindings

    def _names(self, written: Any, op: int) -> bool:
        """Whether an operator, as a pattern has it, is the one with this id."""
        if isinstance(written, OperatorId):
            return written.id == op
        if isinstance(written, np.integer) and self._keys.get(op) == int(written):
            return True  # An id, as it comes out of `image.ops`.
        return op != NONE and _key(written) == self._keys[op]


def _key(op: Any) -> Hashable:
    """Equal for two operators that a graph takes for one."""
    op = value_of(op)
    if type(op) is Fraction and op.denominator == 1:
        return op.numerator
    return exact_key(math.nan if type(op) is float and math.isnan(op) else op)
