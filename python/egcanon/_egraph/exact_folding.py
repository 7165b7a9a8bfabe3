"""The arithmetic that a rules file may fold, with no rounding."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from fractions import Fraction

Number = int | float | Fraction

# Rules that square a constant would otherwise double its size in every iteration.
_MAX_BITS = 4096

_BINARY: dict[str, Callable[[Fraction, Fraction], Fraction]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}


def _fold(op: str, *operands: Number) -> Number | None:
    """The exact value, or None if it isn't worth a leaf or the row has no agreed meaning."""
    floats = [operand for operand in operands if isinstance(operand, float)]
    if not all(map(math.isfinite, floats)):
        return None
    if op == "-" and len(operands) == 1:
        return 0 - operands[0]  # Never -0.0, which is another leaf than 0.0.
    if len(operands) < 2 or (len(operands) > 2 and op in "-/"):
        return None
    value = functools.reduce(_BINARY[op], [Fraction(operand) for operand in operands])
    if max(value.numerator.bit_length(), value.denominator.bit_length()) > _MAX_BITS:
        return None
    if floats:
        return float(value) if float(value) == value else None
    return value.numerator if value.denominator == 1 else value


FOLDS: dict[str, Callable[..., Number | None]] = {
    op: functools.partial(_fold, op) for op in _BINARY
}
