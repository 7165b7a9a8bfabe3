"""Terms of the tensor language, and the functions that build them.

Axes are stored counted from the end, so that they mean the same in operands that broadcast. A
function returns its operand itself where the operator would do nothing.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from string import ascii_letters
from typing import Any, TypeVar

from .analysis import ShapeError as ShapeError
from .analysis import Tensor as Tensor
from .analysis import Typed, broadcast_shapes, infer
from .sizes import Dim, product, quotient
from .sizes import Span as Span

Picks = Span | tuple[int, ...]
_T = TypeVar("_T")


@dataclass(eq=False)
class Value:
    """A value of the user's program. `handle` is the adapter's own name for it."""

    handle: Any
    tensor: Tensor
    position: int = -1
    definition: Term | None = field(default=None, repr=False)
    """What computes it, or None if it comes from outside the language."""
    steps: Sequence[Step] = field(default=(), repr=False)
    """The steps of its definition."""
    reads: Sequence[Value] = field(default=(), repr=False)
    """The values that its node reads, if only for a shape or a dtype."""


@dataclass(eq=False)
class Step:
    """One operator, applied."""

    op: str
    params: tuple[Any, ...]
    operands: tuple[Term, ...] = field(repr=False)
    tensor: Tensor = field(init=False)
    precompute: bool = False
    """Whether the pass is to compute it, and store the result in the program."""

    def __post_init__(self) -> None:
        self.tensor = infer(self.op, self.params, tuple(x.tensor for x in self.operands))

    @property
    def function(self) -> Any:
        """What a map, normalize, reduce or attention applies."""
        function = self.params[0]
        return function.function if isinstance(function, Typed) else function

    def over(self, *operands: Term) -> Step:
        """The same operator on other operands."""
        return Step(self.op, self.params, operands)


Term = Value | Step


def postorder(root: _T, children: Callable[[_T], Sequence[_T]], done: Container[Any]) -> list[_T]:
    """What `root` needs that is not in `done`, each after its children."""
    order: dict[_T, None] = {}
    pending = [(root, False)]
    while pending:
        top, is_ready = pending.pop()
        if is_ready:
            order[top] = None
        elif top not in order and top not in done:
            pending += [(top, True), *((child, False) for child in reversed(children(top)))]
    return list(order)


def steps_of(term: Term, done: Container[Step] = ()) -> list[Step]:
    """The steps of a term that are not in `done`, each after its operands."""
    if not isinstance(term, Step):
        return []
    return postorder(term, lambda step: [x for x in step.operands if isinstance(x, Step)], done)


def matmul(a: Term, b: Term) -> Term:
    """`a @ b` as NumPy defines it."""
    if b.tensor.rank == 1:
        return squeeze(matmul(a, unsqueeze(b, [1])), [-1])
    if a.tensor.rank == 1:
        return squeeze(matmul(unsqueeze(a, [0]), b), [-2])
    return Step("matmul", (), (a, b))


def einsum(equation: str, *operands: Term) -> Term:
    """An einsum that is a chain of matmuls from left to right. None may be elementwise."""
    text, arrow, out = equation.replace(" ", "").replace("...", "*").partition("->")
    inputs = text.split(",")
    is_valid = all(re.fullmatch(r"[a-zA-Z]*\*?[a-zA-Z]*", axes) for axes in (*inputs, out))
    if not is_valid or len(inputs) != len(operands) or len(operands) < 2:
        raise ShapeError(f"the einsum {equation!r} is not a product of its operands")
    # The runtime chooses the order of a longer chain, and another order could overflow.
    if len(operands) > 2 and operands[0].tensor.dtype not in ("float32", "float64"):
        raise ShapeError(f"the einsum {equation!r} has no fixed order")
    if not arrow:
        out = "*" + "".join(sorted(n for n in text if n.isalpha() and text.count(n) == 1))
    # Unused letters stand for the axes of an ellipsis, counted from its end.
    spare = "".join(sorted(set(ascii_letters) - set(text + out)))
    inputs = [
        axes.replace("*", spare[: x.tensor.rank + 1 - len(axes)][::-1])
        for axes, x in zip(inputs, operands, strict=True)
    ]
    out = out.replace("*", "".join(n for n in reversed(spare) if n in "".join(inputs)))
    result, left = operands[0], inputs[0]
    for index in range(1, len(operands)):
        right, later = inputs[index], inputs[index + 1 :]
        needed = (n for n in dict.fromkeys(left + right) if n in "".join([out, *later]))
        kept = "".join(needed) if later else out
        result, left = _contract(result, left, operands[index], right, kept), kept
    return result


def _contract(a: Term, left: str, b: Term, right: str, out: str) -> Term:
    """The einsum `left,right->out`."""
    summed = "".join(sorted(set(left + right) - set(out)))
    of_a, of_b = (dict(zip(n, x.tensor.shape, strict=False)) for n, x in ((left, a), (right, b)))
    if (
        (len(left), len(right), len(out)) != (a.tensor.rank, b.tensor.rank, len(set(out)))
        or (len(left), len(right)) != (len(of_a), len(of_b))
        or not set(out) <= set(left + right)
        or not (summed or (set(left) - set(right) and set(right) - set(left)))
        or any(of_a.get(axis) != of_b.get(axis) for axis in summed)
    ):
        raise ShapeError(f"the einsum {left},{right}->{out} is not a matmul")
    # A digit stands for an axis of size 1, where an operand has no axis of its own.
    row = next((axis for axis in reversed(out) if axis not in right), "0")
    column = next((axis for axis in reversed(out) if axis not in left), "1")
    batch = [axis for axis in out if axis not in (row, column)]

    def arranged(x: Term, sizes: dict[str, Dim], matrix: list[str]) -> Term:
        first = next((n for n, axis in enumerate(batch) if axis in sizes), len(batch))
        groups = batch[first:] + matrix
        x = transpose(x, [[*sizes].index(axis) for axis in "".join(groups) if axis in sizes])
        return reshape(x, [product(sizes.get(axis, 1) for axis in axes) for axes in groups])

    a, b = arranged(a, of_a, [row, summed]), arranged(b, of_b, [summed, column])
    # Torch's matmul, unlike its outer product, refuses bools and is rounded by autocast.
    result = mul(a, b) if a.tensor.shape[-1] == 1 else matmul(a, b)
    result = squeeze(result, [n for n, axis in ((-2, row), (-1, column)) if axis not in out])
    order = [axis for axis in (*batch, row, column) if axis in out]
    return transpose(result, [order.index(axis) for axis in out])


def arithmetic(op: str, a: Term, b: Term) -> Term:
    return Step(op, (), (a, b))


add, mul, div = (partial(arithmetic, op) for op in ("add", "mul", "div"))


def elementwise(function: Hashable, *operands: Term, dtype: str | None = None) -> Term:
    """Any other function of broadcast operands. Left out, `dtype` is the first operand's."""
    if dtype is not None and dtype != operands[0].tensor.dtype:
        function = Typed(function, dtype)
    return Step("map", (function,), operands)


def normalize(function: Hashable, axes: Iterable[int], x: Term, *weights: Term) -> Term:
    """A function that keeps the shape and mixes elements along `axes` alone, such as softmax."""
    return Step("normalize", (function, _from_end(axes, x.tensor.rank)), (x, *weights))


def reduce(function: Hashable, axes: Iterable[int], x: Term, keep: bool = True) -> Term:
    """A reduction. The rules know that "sum" and "mean" are linear."""
    axes = _from_end(axes, x.tensor.rank)
    if not axes and function in ("sum", "mean"):
        return x
    step = Step("reduce", (function, axes), (x,))
    return step if keep else squeeze(step, axes)


def attention(function: Hashable, is_causal: bool, q: Term, k: Term, v: Term, *mask: Term) -> Term:
    """Fused attention. Runtimes align a causal mask in different ways, unless it is square."""
    if is_causal and (mask or q.tensor.size(-2) != k.tensor.size(-2)):
        raise ShapeError("causal attention needs as many keys as queries, and no other mask")
    if not q.tensor.dtype == k.tensor.dtype == v.tensor.dtype:
        raise ShapeError("attention has operands of several dtypes")
    return Step("attention", (function, bool(is_causal)), (q, k, v, *mask))


def transpose(x: Term, perm: Sequence[int]) -> Term:
    if list(perm) == list(range(x.tensor.rank)):
        return x
    return Step("transpose", (tuple(perm),), (x,))


def swap_last_axes(x: Term) -> Term:
    rank = x.tensor.rank
    return transpose(x, (*range(rank - 2), rank - 1, rank - 2))


def reshape(x: Term, shape: Sequence[Dim]) -> Term:
    """One size may be -1, if what it stands for can be worked out."""
    dims = list(shape)
    if -1 in dims:
        missing = quotient(product(x.tensor.shape), product(dim for dim in dims if dim != -1))
        dims[dims.index(-1)] = -1 if missing is None else missing
    if any(isinstance(dim, int) and dim < 0 for dim in dims):
        raise ShapeError(f"the sizes of {x.tensor.shape} reshaped to {shape} are not known")
    return x if tuple(dims) == x.tensor.shape else Step("reshape", (tuple(dims),), (x,))


def squeeze(x: Term, axes: Iterable[int]) -> Term:
    shape, dropped = x.tensor.shape, _from_end(axes, x.tensor.rank)
    return reshape(x, [shape[axis] for axis in range(-len(shape), 0) if axis not in dropped])


def unsqueeze(x: Term, axes: Sequence[int]) -> Term:
    """`axes` are those of the result."""
    rank, dims = x.tensor.rank + len(axes), iter(x.tensor.shape)
    added = _from_end(axes, rank)
    return reshape(x, [1 if axis in added else next(dims) for axis in range(-rank, 0)])


def broadcast(x: Term, shape: Sequence[Dim]) -> Term:
    shape = broadcast_shapes(x.tensor.shape, tuple(shape))
    return x if shape == x.tensor.shape else Step("broadcast", (shape,), (x,))


def take(x: Term, axis: int, picks: Picks) -> Term:
    """A slice, or a gather at constant indices. It keeps the rank."""
    (axis,) = _from_end([axis], x.tensor.rank)
    size = x.tensor.shape[axis]
    if isinstance(picks, Span) and picks.step < 1:
        raise ShapeError(f"a slice's step must be positive, not {picks.step}")
    if isinstance(size, int):
        picks = picks_of(indices_of(picks, size))
    is_whole = picks == Span(0, None) or (isinstance(size, int) and picks == Span(0, size))
    return x if is_whole else Step("take", (axis, picks), (x,))


def select(x: Term, axis: int, index: int) -> Term:
    """One index of an axis, which is dropped."""
    return squeeze(take(x, axis, (index,)), [axis])


def concat(axis: int, *operands: Term) -> Term:
    if len(operands) == 1:
        return operands[0]
    return Step("concat", _from_end([axis], operands[0].tensor.rank), operands)


def indices_of(picks: Picks, size: int) -> Sequence[int]:
    """The indices, from 0 up, that are picked from an axis of this size."""
    if isinstance(picks, Span):
        return picks.of(size)
    if not all(-size <= index < size for index in picks):
        raise ShapeError(f"an index is out of range for an axis of size {size}")
    return [index % size for index in picks]


def picks_of(indices: Sequence[int]) -> Picks:
    """The one spelling of some indices from 0 up: a span if they are evenly spaced."""
    if not indices:
        return Span(0, 0)
    step = indices[1] - indices[0] if len(indices) > 1 else 1
    span = Span(indices[0], indices[-1] + 1, step)
    if step > 0 and (isinstance(indices, range) or list(span.of(indices[-1] + 1)) == list(indices)):
        return span
    return tuple(indices)


def _from_end(axes: Iterable[int], rank: int) -> tuple[int, ...]:
    axes = list(axes)
    found = {axis % rank - rank for axis in axes if -rank <= axis < rank}
    if len(found) != len(axes):
        raise ShapeError(f"{axes} are not distinct axes of a tensor of rank {rank}")
    return tuple(sorted(found))
