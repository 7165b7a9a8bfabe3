"""The time that the language's operators take, at typical values of the symbolic sizes."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from functools import cache
from typing import Any

from ...cost import HardwareEnvelope, price
from ...cost._checks import MAX_COUNT
from ...cost._price import item_bytes
from .analysis import ARITHMETIC, infer
from .language import Step, Tensor
from .sizes import evaluate

DEFAULT_MACHINE = HardwareEnvelope(
    peak_flops_per_second=1e11,
    sustained_bytes_per_second=2e10,
    operand_dtype="float32",
    source="round numbers for one core of a recent CPU",
    date="2026-12-26",
    owner="egcanon.passes",
)

# The value of a symbol that the caller gave none for.
GUESSED_SIZE = 128

# What an operator costs however small it is, so that the form with fewer of them wins a tie.
KERNEL_SECONDS, VIEW_SECONDS = 2e-7, 5e-9

_PRICED_AS = {
    **dict.fromkeys(("map", *ARITHMETIC), "elementwise"),
    "normalize": "layer_norm",
    "take": "slice",
}
_VIEWS = ("transpose", "reshape", "broadcast")


class Prices:
    """Prices on one machine. With `free_views`, layout operators copy nothing, as in PyTorch.

    `hints` are typical values too, but yield to `sizes` where the two broadcast together.
    """

    def __init__(
        self,
        machine: HardwareEnvelope,
        sizes: Mapping[Hashable, int],
        free_views: bool,
        hints: Mapping[Hashable, int],
    ) -> None:
        self._machine, self._free_views = machine, free_views
        self._sizes, self._hints = sizes, hints
        self._guesses = defaultdict(lambda: GUESSED_SIZE, hints)
        self.seconds = cache(self._seconds)

    def guessing(self, guesses: Mapping[Hashable, int]) -> Prices:
        """The prices with other guesses for the symbols that have no typical value."""
        return Prices(self._machine, self._sizes, self._free_views, {**guesses, **self._hints})

    def is_guessed(self, symbol: Hashable) -> bool:
        return symbol not in self._sizes and symbol not in self._hints

    def of(self, step: Step) -> float:
        return self.seconds(step.op, step.params, tuple(x.tensor for x in step.operands))

    def bytes_of(self, tensor: Tensor) -> int:
        return math.prod(self._shape(tensor)) * item_bytes(tensor.dtype)

    def _shape(self, tensor: Tensor) -> list[int]:
        return [min(evaluate(dim, self._sizes, self._guesses), MAX_COUNT) for dim in tensor.shape]

    def _seconds(self, op: str, params: tuple[Any, ...], operands: tuple[Tensor, ...]) -> float:
        is_slice = op == "take" and (not isinstance(params[1], tuple) or len(params[1]) == 1)
        if op == "reshape" or (self._free_views and (op in _VIEWS or is_slice)):
            return VIEW_SECONDS
        result = infer(op, params, operands)
        shapes = [self._shape(x) for x in operands]
        if op == "matmul":
            # A guess for one operand's inner size yields to the other's real one.
            is_known = isinstance(operands[1].shape[-2], int)
            shapes[0][-1] = shapes[1][-2] = shapes[1][-2] if is_known else shapes[0][-1]
        if op == "attention":
            q, k, v = operands[:3]
            keys = k._replace(shape=(*q.shape[:-2], q.shape[-1], k.shape[-2]))
            scores = infer("matmul", (), (q, keys))
            values = v._replace(shape=(*q.shape[:-2], *v.shape[-2:]))
            return self.seconds("matmul", (), (q, keys)) + self.seconds(
                "matmul", (), (scores, values)
            )
        dtype = max((x.dtype for x in (result, *operands)), key=item_bytes)
        work = price(_PRICED_AS.get(op, op), *shapes, output=self._shape(result), dtype=dtype)
        return KERNEL_SECONDS + work.seconds(self._machine)
