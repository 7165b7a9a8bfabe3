"""Keys that are equal only for values that no program could tell apart."""

from __future__ import annotations

import dataclasses
import functools
import struct
from collections.abc import Hashable
from decimal import Decimal
from typing import Any

import numpy as np

from .ids import ClassId, SpelledId

# Inside an operator, a class id is plain data.
_SELF_KEYED = frozenset({str, int, bytes, type(None), ClassId, SpelledId})
_float_bits = struct.Struct("d").pack


def exact_key(value: Any) -> Hashable:
    """A key under which 1, 1.0 and True differ, 0.0 and -0.0 differ, and a NaN equals itself.

    It looks inside tuples, frozensets and dataclasses. Any other object counts by its type and
    its own `==`. Hashing the key raises TypeError if the value isn't hashable.
    """
    if type(value) in _SELF_KEYED:
        return value  # type: ignore[no-any-return]
    if type(value) is tuple and _SELF_KEYED.issuperset(map(type, value)):
        return value  # It can't be taken for the tokens below, which start with a type.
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
            content, parts = _decompose(item)
            tokens += (kind, content, len(parts))
            pending += parts
    return tuple(tokens)


def _decompose(item: Any) -> tuple[Any, tuple[Any, ...]]:
    """What identifies `item` within its type: a plain value, and parts to compare exactly."""
    if isinstance(item, (np.floating, np.complexfloating)):
        # A long double's bytes include padding, which its repr leaves out.
        padded = isinstance(item, (np.longdouble, np.clongdouble))
        return _own_equality(item, item.dtype.type), (repr(item) if padded else item.tobytes(),)
    if isinstance(item, (np.datetime64, np.timedelta64)):
        return _own_equality(item, item.dtype.type), (item.dtype.str, item.tobytes())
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
        return (_own_equality(item, Decimal), item.as_tuple()), ()
    if isinstance(item, (range, slice)):
        return None, (item.start, item.stop, item.step)
    kind: Any = type(item)
    if hasattr(kind, "__dataclass_fields__") and kind.__eq__ is not object.__eq__:
        names, compares_only_them = _compared_fields(kind)
        values = (getattr(item, name, None) for name in names)
        parts = tuple(value for value in values if isinstance(value, Hashable))
        # The item's own `==` fails on a NaN, so it is left out where the parts say everything.
        return (None if compares_only_them and len(parts) == len(names) else item), parts
    return item, ()


@functools.lru_cache(256)
def _compared_fields(kind: Any) -> tuple[list[str], bool]:
    """A dataclass's compared fields, and whether its `==` is the one generated from them."""
    names = [field.name for field in dataclasses.fields(kind) if field.compare]
    generated = dataclasses.make_dataclass("Twin", names, init=False).__eq__.__code__
    own = getattr(kind.__eq__, "__code__", None)
    parts = ("co_code", "co_names", "co_consts")
    return names, all(getattr(own, part, None) == getattr(generated, part) for part in parts)


def _own_equality(item: Any, base: type) -> Any:
    """The item itself if its class compares by more than `base` does."""
    return None if type(item).__eq__ is base.__eq__ else item
