"""Decide where swapping two operands leaves every bit of the result, and its layout, alone."""

import operator
from typing import Any

import torch
from torch.fx import Node

from egcanon.passes.fx._effect import Call
from egcanon.passes.fx._names import function_ids, name_set

_OPERATORS = function_ids(operator, "add and_ eq mul ne or_ xor")
_SYMMETRIC = name_set(
    "add mul multiply eq ne not_equal __and__ __or__ __xor__ bitwise_and bitwise_or bitwise_xor",
    "logical_and logical_or logical_xor",
)
# On floats, these choose between 0.0 and -0.0 by position.
_SYMMETRIC_ON_INTEGERS = name_set("maximum minimum")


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
    """Return why the operands of a symmetric call can't be swapped, if they can't."""
    values = [_example(left), _example(right)]
    if all(isinstance(value, int | torch.SymInt | torch.SymBool) for value in values):
        return None
    if not all(hasattr(value, "dtype") and hasattr(value, "stride") for value in values):
        return "has swapped operands of unknown type (ShapeProp records them)"
    dtype = values[0].dtype
    # A narrow tensor times a wide scalar rounds by position, and so does complex arithmetic.
    if dtype != values[1].dtype or dtype.is_complex:
        return "has swapped operands of mixed or complex dtype"
    if dtype.is_floating_point and _operator_name(node.target) in _SYMMETRIC_ON_INTEGERS:
        return "has swapped operands that may be zeros of either sign"
    # The result takes the layout of its first operand.
    layouts = [_layout(value) for value in values]
    if None in layouts or not (layouts[0] == layouts[1] or all(map(_is_row_major, layouts))):
        return "has swapped operands of different layouts"
    return None


def _operator_name(target: Any) -> str:
    if isinstance(target, torch._ops.OpOverload):
        return str(target._schema.name.removeprefix("aten::"))
    return target if isinstance(target, str) else getattr(target, "__name__", "")


def _example(node: Node) -> Any:
    found = (node.meta[key] for key in ("val", "example_value", "tensor_meta") if key in node.meta)
    return next(found, None)


def _layout(value: Any) -> list[tuple[Any, Any]] | None:
    """Return each dimension's size and stride, as expressions that compare with no guard."""
    if isinstance(value, torch.Tensor) and (value.layout is not torch.strided or value.is_nested):
        return None
    strides = value.stride() if callable(value.stride) else value.stride
    if strides is None:
        return None
    return [(_plain(n), _plain(step)) for n, step in zip(value.shape, strides, strict=True)]


def _plain(number: Any) -> Any:
    return number.node.expr if isinstance(number, torch.SymInt) else number


def _is_row_major(layout: Any) -> bool:
    expected = 1
    for size, stride in reversed(layout):
        if stride != expected:
            return False
        expected *= size
    return True
