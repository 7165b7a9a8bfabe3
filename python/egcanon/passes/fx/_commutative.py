"""Decide where swapping two operands leaves every bit of the result, and its layout, alone."""

import operator
from typing import Any

import torch
from torch.fx import Node

from egcanon.passes.fx._effect import Call
from egcanon.passes.fx._names import function_ids, name_set
from egcanon.passes.fx._records import KINDS, is_row_major, layout_of

_OPERATORS = function_ids(operator, "add and_ eq mul ne or_ xor")
_SYMMETRIC = name_set(
    "add mul multiply eq ne not_equal __and__ __or__ __xor__ bitwise_and bitwise_or bitwise_xor",
    "logical_and logical_or logical_xor",
)
# On floats, these choose between 0.0 and -0.0 by position.
_SYMMETRIC_ON_INTEGERS = name_set("maximum minimum")
_UNKNOWN_TYPE = "has swapped operands of unknown type (ShapeProp records them)"


def is_symmetric(call: Call) -> bool:
    """Whether `call` has just two arguments, which commute in exact arithmetic."""
    if id(call.name) in _OPERATORS:
        return True
    name = _operator_name(call.name)
    return (name in _SYMMETRIC or name in _SYMMETRIC_ON_INTEGERS) and (
        isinstance(call.arguments, dict) and set(call.arguments) == {"self", "other"}
    )


def with_number_last(target: Any, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """Spell `2 * x` as `x * 2`. A tensor of any type and layout runs the same kernel for both."""
    if id(target) in _OPERATORS and len(args) == 2 and type(args[0]) in (bool, int, float):
        return args[::-1]
    return args


def swap_obstacle(node: Node, left: Node, right: Node) -> str | None:
    """Return why the records of a symmetric call's operands forbid a swap, if they do."""
    # `ShapeProp` leaves a tracer's older records in place, so every kind has to allow it.
    kinds = [kind for kind in KINDS if kind in left.meta and kind in right.meta]
    obstacles = (_obstacle(node, (left, right), kind) for kind in kinds)
    return next(filter(None, obstacles), None) if kinds else _UNKNOWN_TYPE


def _obstacle(node: Node, operands: tuple[Node, Node], kind: str) -> str | None:
    values = [operand.meta[kind] for operand in operands]
    if all(isinstance(value, int | torch.SymInt | torch.SymBool) for value in values):
        return None
    if not all(hasattr(value, "dtype") and hasattr(value, "stride") for value in values):
        return _UNKNOWN_TYPE
    dtype = values[0].dtype
    # A narrow tensor times a wide scalar rounds by position, and so does complex arithmetic.
    if dtype != values[1].dtype or dtype.is_complex:
        return "has swapped operands of mixed or complex dtype"
    if dtype.is_floating_point and _operator_name(node.target) in _SYMMETRIC_ON_INTEGERS:
        return "has swapped operands that may be zeros of either sign"
    left, right = map(layout_of, operands, values)
    if left is None or right is None:
        return "has swapped operands that are sparse, nested or quantized"
    # The result takes the layout of its first operand.
    if left != right and not (is_row_major(left) and is_row_major(right)):
        return "has swapped operands of different layouts"
    return None


def _operator_name(target: Any) -> str:
    if isinstance(target, torch._ops.OpOverload):
        return str(target._schema.name.removeprefix("aten::"))
    return target if isinstance(target, str) else getattr(target, "__name__", "")
