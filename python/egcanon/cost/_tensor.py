"""Tensors, as far as the cost model knows them: a name, a shape and a dtype."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from .._support.errors import InputError
from . import _checks as check

ITEM_BYTES = {"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8}
MAX_RANK = 8


def dtype_name(what: str, dtype: object) -> str:
    """The name of a dtype given as text, or as NumPy's or PyTorch's own."""
    name = dtype.__name__ if isinstance(dtype, type) else str(dtype).removeprefix("torch.")
    if name not in ITEM_BYTES:
        raise InputError(f"{what} must be one of {', '.join(ITEM_BYTES)}, not {dtype!r}")
    return name


def can_accumulate(operand: str, accumulator: str) -> bool:
    return accumulator == operand or ITEM_BYTES[accumulator] > ITEM_BYTES[operand]


def accumulator_name(operand: str, accumulator: object) -> str:
    """The checked accumulation dtype for operands of dtype `operand`; their own for None."""
    name = operand if accumulator is None else dtype_name("accumulation_dtype", accumulator)
    if not can_accumulate(operand, name):
        raise InputError(f"accumulation_dtype must be {operand} or a wider dtype, not {name}")
    return name


@dataclass(frozen=True)
class TensorSpec:
    """A dense tensor of rank 1 to 8, in float16, bfloat16, float32 or float64."""

    name: str
    """Tells it from the other tensors of a plan."""
    shape: tuple[int, ...]
    """No axis may be empty."""
    dtype: str
    """One of the four names above."""

    def __post_init__(self) -> None:
        tensor = f"tensor {check.text('the name of a tensor', self.name)!r}"
        shape: object = self.shape
        if not isinstance(shape, Sequence) or isinstance(shape, str | bytes):
            raise InputError(f"the shape of {tensor} must be a tuple of integers, not {shape!r}")
        if not 1 <= len(shape) <= MAX_RANK:
            raise InputError(f"the rank of {tensor} must be 1 to {MAX_RANK}, not {len(shape)}")
        sizes = (check.count(f"axis {i} of {tensor}", n, least=1) for i, n in enumerate(shape))
        dtype = dtype_name(f"the dtype of {tensor}", self.dtype)
        check.store(self, shape=tuple(sizes), dtype=dtype)
        check.count(f"the bytes of {tensor}", self.nbytes)

    @property
    def nbytes(self) -> int:
        """The bytes of one copy."""
        return math.prod(self.shape) * ITEM_BYTES[self.dtype]
