"""Turn a call's arguments into something that hashes and compares exactly."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import torch
from torch.fx import Node
from torch.fx.immutable_collections import immutable_list
from torch.fx.node import map_arg

from egcanon._support.exact import exact_key

# No value of one of these types equals a value of another.
_PLAIN = frozenset(
    {int, str, type(None), type(...)}
    | {torch.dtype, torch.device, torch.layout, torch.memory_format, torch.qscheme}
)
_NUMBERS = (bool, float, complex)
_SYMBOLS = (torch.SymInt, torch.SymFloat, torch.SymBool)
_END = object()

INCOMPARABLE = object()
"""The token of an argument that can't be compared, and whose state may change."""


@dataclass(frozen=True)
class Slot:
    """Stands for a call's `index`th operand, so that one analysis serves many calls."""

    index: int


def flatten(values: Iterable[Any], tokens: list[Any], operands: list[Any]) -> None:
    """Append the literals and nesting of `values` to `tokens`, and their nodes to `operands`."""
    for value in values:
        kind = type(value)
        if kind is Node:
            tokens.append(Node)
            operands.append(value)
        elif kind in _PLAIN:
            tokens.append(value)
        elif kind is immutable_list or kind is list or kind is tuple:
            tokens.append(tuple if kind is tuple else list)
            flatten(value, tokens, operands)
            tokens.append(_END)
        elif kind in _NUMBERS:
            tokens.append((kind, exact_key(value)))
        else:
            _flatten_rare(value, tokens, operands)


def _flatten_rare(value: Any, tokens: list[Any], operands: list[Any]) -> None:
    if isinstance(value, Slot | Node):
        tokens.append(Node)
        operands.append(value)
    elif isinstance(value, _SYMBOLS):
        tokens.append((type(value), id(value.node)))
    elif isinstance(value, torch._ops.OpOverload):
        tokens.append(value)
    elif isinstance(value, slice):
        tokens.append(slice)
        flatten((value.start, value.stop, value.step), tokens, operands)
    elif isinstance(value, tuple | list | dict):
        tokens.append(type(value))
        if isinstance(value, dict):
            flatten([tuple(value)], tokens, operands)
        flatten(value.values() if isinstance(value, dict) else value, tokens, operands)
        tokens.append(_END)
    else:
        tokens.append(INCOMPARABLE)


def with_slots(node: Node) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Return a call's arguments with slots for nodes, numbered in the order of `flatten`."""
    numbers = count()

    def slot(_: Node) -> Slot:
        return Slot(next(numbers))

    return map_arg(node.args, slot), dict(map_arg(node.kwargs, slot)) if node.kwargs else {}


def slots_in(*values: Any) -> tuple[int, ...]:
    """Return the operands that `values` mention."""
    slots: list[Slot] = []
    flatten(values, [], slots)
    return tuple(slot.index for slot in slots)


def literal_key(value: Any) -> tuple[Hashable, ...]:
    """Return a key that is equal only for values that no program could tell apart."""
    tokens: list[Any] = []
    flatten([value], tokens, [])
    return tuple(tokens)


def by_name(named: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield keyword arguments in one order, whichever they were written in."""
    return ((name, named[name]) for name in sorted(named))
