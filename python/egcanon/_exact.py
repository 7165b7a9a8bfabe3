"""Keys that are equal only for values that no program could tell apart."""

from __future__ import annotations

import struct
from collections.abc import Hashable
from decimal import Decimal
from typing import Any

import numpy as np

_SELF_KEYED = frozenset({str, int, bytes, type(None)})
_float_bits = struct.Struct("d").pack


def exact_key(value: Any) -> Hashable:
    """A key under which 1, 1.0 and True differ, 0.0 and -0.0 differ, and a NaN equals itself.

    It looks inside tuples, frozensets and dataclasses. Any other object counts by its type and
    its own `==`. Hashing the key raises TypeError if the value isn't hashable.
    """
    if type(value) in _SELF_KEYED:
        return value  # type: ignore[no-any-return]
    # A flat prefix code, so that neither building nor comparing it recurses on nested tuples.
    tokens: list[Any] = []
    pending = [value]
    while pending:
        item = pending.pop()
        kind = type(item)
        if kind in _SELF_KEYED:
            tokens.append(item)
        elif kind is tuple:
            tokens += (kind, len(item))
            pending += item
        elif kind is float:
            tokens += (kind, _float_bits(item))
        else:
            content, parts = _dissect(item)
            tokens += (kind, content, len(parts))
            pending += parts
    return tuple(tokens)


def _dissect(item: Any) -> tuple[Any, tuple[Any, ...]]:
    """What identifies `item` within its type: a plain value, and parts to compare exactly."""
    if isinstance(item, (np.floating, np.complexfloating)):
        # A long double's bytes include padding, which its repr leaves out.
        padded = isinstance(item, (np.longdouble, np.clongdouble))
        return (repr(item) if padded else item.tobytes()), ()
    if isinstance(item, (np.datetime64, np.timedelta64)):
        return (item.dtype.str, item.tobytes()), ()
    if isinstance(item, tuple):
        return _own_equality(item, tuple), tuple(item)
    if isinstance(item, float):
        return _own_equality(item, float), (float.__float__(item),)
    if isinstance(item, complex):
        return _own_equality(item, complex), (item.real, item.imag)
    if isinstance(item, frozenset):
        members = frozenset(map(exact_key, item))
        return (_own_equality(item, frozenset), len(item), members), ()
    if isinstance(item, Decimal):
        return item.as_tuple(), ()
    if isinstance(item, (range, slice)):
        return None, (item.start, item.stop, item.step)
    kind: Any = type(item)
    fields = getattr(kind, "__dataclass_fields__", None)
    if fields and kind.__eq__ is not object.__eq__:
        values = (getattr(item, name, None) for name, field in fields.items() if field.compare)
        return item, tuple(value for value in values if isinstance(value, Hashable))
    return item, ()


def _own_equality(item: Any, base: type) -> Any:
    """The item itself if its class compares by more than `base` does."""
    return None if type(item).__eq__ is base.__eq__ else item
