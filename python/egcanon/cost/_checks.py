"""Checks that the cost model's values run when they are made."""

from __future__ import annotations

import math
import numbers
from fractions import Fraction
from typing import TypeVar

from .._support.errors import InputError

MAX_COUNT = 2**63 - 1

T = TypeVar("T")


def count(what: str, value: object, least: int = 0) -> int:
    """`value` as a plain int from `least` to 2**63 - 1."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise InputError(f"{what} must be an integer, not {value!r}")
    number = int(value)
    if not least <= number <= MAX_COUNT:
        # Python refuses to print an int of thousands of digits.
        shown = number if number.bit_length() < 256 else f"a number of {number.bit_length()} bits"
        raise InputError(f"{what} must be from {least} to 2**63 - 1, not {shown}")
    return number


def rate(what: str, value: object) -> float:
    """`value` as a positive, finite number of Python's own. Ints and fractions stay exact."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputError(f"{what} must be a number, not {value!r}")
    if isinstance(value, numbers.Integral):
        return count(what, value, least=1)
    number = value if isinstance(value, Fraction) else float(value)
    if not 0 < number < math.inf:
        raise InputError(f"{what} must be positive and finite, not {value!r}")
    return number  # type: ignore[return-value]


def text(what: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{what} must be a string that isn't blank, not {value!r}")
    return value


def instance(what: str, value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise InputError(f"{what} must be of type {kind.__name__}, not {value!r}")
    return value


def store(frozen: object, **fields: object) -> None:
    """Puts checked fields into a frozen dataclass that is being made."""
    for name, value in fields.items():
        object.__setattr__(frozen, name, value)
