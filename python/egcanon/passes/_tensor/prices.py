"""The time that the language's operators take, at some values of the symbolic sizes."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

from ...cost import HardwareEnvelope, price
from ...cost._checks import MAX_COUNT
from ...cost._price import item_bytes
from .analysis import ARITHMETIC, infer
from .language import Step, Tensor
from .sizes import Dim, evaluate, symbols_in

DEFAULT_MACHINE = HardwareEnvelope(
    peak_flops_per_second=1e11,
    sustained_bytes_per_second=2e10,
    operand_dtype="float32",
    source="round numbers for one core of a recent CPU",
    date="2026-12-26",
    owner="egcanon.passes",
)

# The value at which the search prices a symbol that the caller gave none for.
GUESSED_SIZE = 128

# What an operator costs however small it is, so that the form with fewer of them wins a tie.
KERNEL_SECONDS, VIEW_SECONDS = 2e-7, 5e-9

_PRICED_AS = {
    **dict.fromkeys(("map", *ARITHMETIC), "elementwise"),
    "normalize": "layer_norm",
    "take": "slice",
}
_VIEWS = ("transpose", "reshape", "broadcast")


class Work(NamedTuple):
    seconds: float
    product_flops: int = 0


def total(works: Iterable[Work]) -> Work:
    return Work(*map(sum, zip(Work(0.0), *works, strict=True)))


@dataclass(eq=False)
class Prices:
    """Prices on one machine."""

    machine: HardwareEnvelope
    sizes: Mapping[Hashable, int]
    """The typical values of symbols. The other symbols are free."""
    free_views: bool
    """Whether layout operators copy nothing, as in PyTorch."""
    names: Mapping[Any, Hashable] = field(default_factory=dict)
    """What users call a symbol. Symbols of one name may differ, but are priced as equal."""
    guesses: Mapping[Hashable, int] = field(default_factory=dict)
    """Values for free symbols, in place of `GUESSED_SIZE`."""
    with_backward: bool = True
    """Whether an operand that needs a gradient adds the work of computing it."""

    def __post_init__(self) -> None:
        guesses = defaultdict(lambda: GUESSED_SIZE, self.guesses)
        self.work = cache(self._work)
        self.at = cache(self._at)
        self._size = cache(lambda dim: min(evaluate(dim, self.sizes, guesses), MAX_COUNT))

    def _at(self, point: tuple[tuple[Hashable, int], ...], with_backward: bool) -> Prices:
        """The prices with these values for the free symbols of these names."""
        values = dict(point)
        values |= {symbol: values[name] for symbol, name in self.names.items() if name in values}
        return replace(self, guesses={**self.guesses, **values}, with_backward=with_backward)

    def free_names(self, dims: Iterable[Dim]) -> list[Hashable]:
        """The names of the free symbols in some sizes."""
        free = (symbol for symbol in symbols_in(dims) if symbol not in self.sizes)
        return sorted({self.names.get(symbol, symbol) for symbol in free}, key=str)

    def of(self, step: Step) -> Work:
        return self.work(step.op, step.params, tuple(x.tensor for x in step.operands))

    def can_run(self, step: Step) -> bool:
        """Whether a gather's indices are in range at these sizes."""
        if step.op != "take" or not isinstance(picks := step.params[1], tuple):
            return True
        size = self._shape(step.operands[0].tensor)[step.params[0]]
        return all(-size <= index < size for index in picks)

    def bytes_of(self, tensor: Tensor) -> int:
        return math.prod(self._shape(tensor)) * item_bytes(tensor.dtype)

    def _shape(self, tensor: Tensor) -> list[int]:
        return [*map(self._size, tensor.shape)]

    def _work(self, op: str, params: tuple[Any, ...], operands: tuple[Tensor, ...]) -> Work:
        result = infer(op, params, operands)
        if op == "attention":
            q, k, v = operands[:3]
            keys = k._replace(shape=(*q.shape[:-2], q.shape[-1], k.shape[-2]))
            values = v._replace(shape=(*q.shape[:-2], *v.shape[-2:]))
            products = (q, keys), (infer("matmul", (), (q, keys)), values)
            return total(self.work("matmul", (), factors) for factors in products)
        is_slice = op == "take" and (not isinstance(params[1], tuple) or len(params[1]) == 1)
        is_view = op == "reshape" or (self.free_views and (op in _VIEWS or is_slice))
        forward = Work(VIEW_SECONDS) if is_view else self._kernel(op, operands, result)
        trained = (x for x in operands if x.needs_gradient and result.needs_gradient)
        backward = (self._gradient(op, x, result, forward) for x in trained if self.with_backward)
        return total([forward, *backward])

    def _gradient(self, op: str, operand: Tensor, result: Tensor, forward: Work) -> Work:
        """The work of one operand's gradient, which is mostly about that of the forward pass."""
        if op == "take":  # The gradient has the whole operand's size, and is zero elsewhere.
            return self._kernel("broadcast", (result,), operand)
        if op in ("add", "sub", "broadcast") and operand.shape != result.shape:
            return self._kernel("reduce", (result,), operand)
        return Work(0.0) if op in ("add", "sub", "concat") else forward

    def _kernel(self, op: str, operands: tuple[Tensor, ...], result: Tensor) -> Work:
        shapes = [self._shape(x) for x in operands]
        if op == "matmul":
            # A guess for one operand's inner size yields to the other's real one.
            is_known = isinstance(operands[1].shape[-2], int)
            shapes[0][-1] = shapes[1][-2] = shapes[1][-2] if is_known else shapes[0][-1]
        dtype = max((x.dtype for x in (result, *operands)), key=item_bytes)
        work = price(_PRICED_AS.get(op, op), *shapes, output=self._shape(result), dtype=dtype)
        return Work(KERNEL_SECONDS + work.seconds(self.machine), work.flops * (op == "matmul"))
