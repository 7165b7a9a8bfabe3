"""The work and memory traffic of common tensor operators, from their shapes alone."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .._support.errors import InputError
from . import _checks as check
from ._envelope import HardwareEnvelope
from ._tensor import ITEM_BYTES

_Shape = tuple[int, ...]

# The arithmetic for each element: of the result for "elementwise", and otherwise of the operand.
_FLOPS_AN_ELEMENT = {"elementwise": 1, "reduce": 1, "softmax": 5, "layer_norm": 8}
_COPIES = ("transpose", "slice", "gather", "concat", "broadcast")
_OPERATORS = ("matmul", *_FLOPS_AN_ELEMENT, *_COPIES, "reshape")


@dataclass(frozen=True)
class Price:
    """The arithmetic and the memory traffic of one operator."""

    flops: int
    """Floating-point operations."""
    traffic_bytes: int
    """Bytes read and written."""

    def seconds(self, envelope: HardwareEnvelope) -> float:
        """The time for the arithmetic plus that for the traffic: an estimate, not a bound."""
        check.instance("envelope", envelope, HardwareEnvelope)
        compute = self.flops / envelope.peak_flops_per_second
        return float(compute + self.traffic_bytes / envelope.sustained_bytes_per_second)


def price(
    operator: str,
    *shapes: Sequence[int],
    output: Sequence[int] | None = None,
    dtype: object = "float32",
) -> Price:
    """The price of `operator` on operands of these shapes, which may broadcast or be empty.

    `output` is the result's shape, and is taken on trust. It may be left out where the operands
    decide the result's size: for all but reduce, slice, gather, concat and broadcast.

    | Operator | FLOPs | Elements moved |
    | --- | --- | --- |
    | `matmul` | 2·batch·m·k·n | The operands as broadcast, and the result |
    | `elementwise` | 1 for each element of the result | The operands and the result |
    | `reduce` | 1 for each element of the first operand | The operands and the result |
    | `softmax`, `layer_norm` | 5 and 8 for each of those | The operands and the result |
    | `transpose`, `slice`, `gather`, `concat` | 0 | Twice the result |
    | `broadcast` | 0 | The operand and the result |
    | `reshape` | 0 | 0 |

    `matmul` takes NumPy's shapes, and moves a right operand of rank 2 only once.
    """
    if not isinstance(operator, str) or operator not in _OPERATORS:
        raise InputError(f"operator must be one of {', '.join(_OPERATORS)}, not {operator!r}")
    if not shapes:
        raise InputError(f"{operator} needs the shape of at least one operand")
    operands = [_shape(f"operand {index}", shape) for index, shape in enumerate(shapes)]
    result = None if output is None else _shape("output", output)
    width = item_bytes(dtype)
    if operator == "matmul":
        flops, moved = _matmul(operands, result)
        return Price(flops, moved * width)
    written = math.prod(_result(operator, operands) if result is None else result)
    if operator in _FLOPS_AN_ELEMENT:
        elements = written if operator == "elementwise" else math.prod(operands[0])
        moved = sum(map(math.prod, operands)) + written
        return Price(_FLOPS_AN_ELEMENT[operator] * elements, moved * width)
    read = math.prod(operands[0]) if operator == "broadcast" else written
    return Price(0, (read + written) * width if operator in _COPIES else 0)


@lru_cache(maxsize=64)
def _width(name: str) -> int:
    try:
        return ITEM_BYTES.get(name) or np.dtype(name).itemsize
    except (TypeError, ValueError, SyntaxError):
        return 0


def item_bytes(dtype: object) -> int:
    """The width of a dtype that is given as text, or as NumPy's or PyTorch's own."""
    name = dtype.__name__ if isinstance(dtype, type) else str(dtype).removeprefix("torch.")
    if not (width := _width(name)):
        raise InputError(f"dtype must be bfloat16 or one of NumPy's numbers, not {dtype!r}")
    return width


def _shape(what: str, shape: object) -> _Shape:
    if not isinstance(shape, Sequence) or isinstance(shape, str | bytes):
        raise InputError(f"the shape of {what} must be a tuple of integers, not {shape!r}")
    return tuple(check.count(f"axis {axis} of {what}", size) for axis, size in enumerate(shape))


def _result(operator: str, operands: list[_Shape]) -> _Shape:
    if operator == "elementwise":
        return _broadcast(operands)
    if operator in ("softmax", "layer_norm", "transpose", "reshape"):
        return operands[0]
    raise InputError(f"{operator} needs `output`, the shape of its result")


def _broadcast(shapes: list[_Shape]) -> _Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise InputError(f"the shapes {', '.join(map(str, shapes))} don't broadcast") from None


def _matmul(operands: list[_Shape], result: _Shape | None) -> tuple[int, int]:
    """The FLOPs, and the elements moved."""
    if len(operands) != 2 or not all(operands):
        raise InputError(f"matmul takes two operands of rank 1 or more, not {operands}")
    a, b = operands
    m, k = (1, *a)[-2:]
    inner, n = b[-2:] if len(b) > 1 else (b[0], 1)
    if k != inner:
        raise InputError(f"{a} @ {b}: the inner sizes differ, {k} and {inner}")
    if result is None:
        batch = math.prod(_broadcast([a[:-2], b[:-2]]))
    else:
        batch = math.prod(result) // max(1, m * n)
    # Runtimes multiply a whole stack by one matrix in a single product, which reads it once.
    reads_of_b = batch if len(b) > 2 else min(batch, 1)
    return 2 * batch * m * k * n, batch * m * (k + n) + reads_of_b * k * n
