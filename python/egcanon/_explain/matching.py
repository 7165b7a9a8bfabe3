"""Whether a proof's terms are instances of patterns, by their syntax alone."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .._native import Rule, Var, parse
from .._support.errors import InputError
from .._support.exact import exact_key
from .._support.ids import OperatorId
from .proof import NONE, Givens


class Matcher:
    def __init__(self, ops: Sequence[int], children: Sequence[Sequence[int]], givens: Givens):
        self._ops, self._children, self._givens = ops, children, givens
        self._parse = functools.cache(parse)

    def fits(self, rule: Rule, left: int, right: int, premises: list[tuple[int, int]]) -> bool:
        """Whether one binding of the variables gives both sides, and each premise's two terms."""
        if len(premises) != len(rule.where):
            return False
        pairs = [(rule.lhs, left)] if callable(rule.rhs) else [(rule.lhs, left), (rule.rhs, right)]
        for (variable, pattern), (subject, found) in zip(rule.where, premises, strict=True):
            named = Var(variable.removeprefix("?")) if isinstance(variable, str) else variable
            pairs += [(named, subject), (pattern, found)]
        return self.all_match(pairs)

    def all_match(self, pairs: Iterable[tuple[Any, int]]) -> bool:
        """Whether one binding of the variables makes each pattern its term."""
        wholes = [(self._parse(p) if isinstance(p, str) else p, term) for p, term in pairs]
        bindings: dict[str, int] = {}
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
                    return False
            elif len(children) == len(self._children[term]) and self._names(op, self._ops[term]):
                pending += zip(children, self._children[term], strict=True)
            else:
                return False
        return True

    def _names(self, written: Any, op: int) -> bool:
        """Whether an operator, as a pattern has it, is the one with this id."""
        if op == NONE:
            return False
        if isinstance(written, OperatorId):
            return written.id == op
        name, key = self._givens.operators[op], exact_key(written)
        if exact_key(name) == key:
            return True
        image = self._givens.image
        if isinstance(written, np.integer) and image.num_rows and image.op_names is None:
            return exact_key(name) == int(written)  # An id, as it comes out of `image.ops`.
        if not (self._givens.is_file and isinstance(name, str)):
            return False
        # A file's operator is text, so it may spell a number, or a string in quotes.
        try:
            return exact_key(self._parse(name)) == key
        except InputError:
            return False
