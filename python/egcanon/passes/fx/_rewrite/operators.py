"""The ATen calls that compute each operator of the tensor language."""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Node
from torch.fx.node import map_aggregate

from egcanon._support.errors import InputError
from egcanon.passes._tensor.analysis import ARITHMETIC, COMMUTATIVE
from egcanon.passes._tensor.language import Span, Step
from egcanon.passes._tensor.sizes import Dim, product
from egcanon.passes.fx._arguments import Slot
from egcanon.passes.fx._rewrite.builder import Builder
from egcanon.passes.fx._rewrite.spellings import REDUCTIONS

aten = torch.ops.aten

_END = 2**63 - 1
_SOFTMAXES = {"softmax": aten._softmax.default, "log_softmax": aten._log_softmax.default}
_OVERLOADS = {"sum": aten.sum.dim_IntList, "mean": aten.mean.dim}


def write_step(b: Builder, step: Step, operands: list[Any]) -> Node:
    """Add the calls that compute `step`. An operand is a node or a number."""
    node = _write(b, step, operands)
    b.note_sizes(node, step.tensor.shape)
    return node


def _write(b: Builder, step: Step, operands: list[Any]) -> Node:
    if step.op in COMMUTATIVE and not b.is_tensor(operands[0]):
        operands.reverse()
    if step.op in ARITHMETIC:
        first = b.tensor(operands[0], step.tensor.dtype)
        return b.call(getattr(aten, step.op).Tensor, first, operands[1])
    operands = [b.tensor(n, x.tensor.dtype) for n, x in zip(operands, step.operands, strict=True)]
    for node, term in zip(operands, step.operands, strict=True):
        b.note_sizes(node, term.tensor.shape)
    x, rank = operands[0], step.operands[0].tensor.rank
    head: Any = (step.op, *step.params)
    match head:
        case ("matmul",):
            return _matmul(b, step, *operands)
        case ("transpose", perm):
            return b.call(aten.permute.default, x, list(perm))
        case ("reshape", shape):
            return _reshape(b, x, step.operands[0].tensor.shape, shape)
        case ("broadcast", shape):
            return b.call(aten.expand.default, x, b.sizes(shape))
        case ("concat", axis):
            return b.call(aten.cat.default, operands, axis + rank)
        case ("take", axis, picks):
            return _take(b, x, axis + rank, picks or Span(0, 0))
        case ("map", _):
            return _map(b, step, operands)
        case ("reduce", ("std" | "var" as name, correction), axes):
            spread = getattr(aten, name).correction
            return b.call(spread, x, list(axes), correction=correction, keepdim=True)
        case ("reduce", name, axes) if name in REDUCTIONS:
            overload = _OVERLOADS.get(name) or getattr(aten, name).default
            return b.call(overload, x, list(axes), True)
        case ("normalize", "safe_softmax", (axis,)):
            return b.call(aten._safe_softmax.default, x, axis)
        case ("normalize", name, (axis,)) if name in _SOFTMAXES:
            return b.call(_SOFTMAXES[name], x, axis, False)
        case ("normalize", (name, eps), axes) if axes == tuple(range(-len(axes), 0)):
            shape = b.sizes(step.tensor.shape[-len(axes) :])
            weight, bias = (*operands[1:], None, None)[:2]
            if name == "rms_norm":
                return b.call(aten.rms_norm.default, x, shape, weight, eps)
            parts = b.call(aten.native_layer_norm.default, x, shape, weight, bias, eps)
            return b.call(operator.getitem, parts, 0)
    raise InputError(f"a rule makes {step.op} with {step.params}, for which torch has no operator")


def _matmul(b: Builder, step: Step, left: Node, right: Node) -> Node:
    """Call `mm` or `bmm`. On a sliced operand, `matmul` would read a matrix once per batch."""
    x, y = (term.tensor.shape for term in step.operands)
    shape = step.tensor.shape
    if all(dim == 1 for dim in y[:-2]):
        rows = (product(x[:-1]), x[-1])
        result = b.call(aten.mm.default, _reshape(b, left, x, rows), _reshape(b, right, y, y[-2:]))
        return _reshape(b, result, (rows[0], y[-1]), shape)
    batch, count = shape[:-2], product(shape[:-2])
    stacks = []
    for node, own in ((left, x), (right, y)):
        full = (*batch, *own[-2:])
        expanded = node if own == full else b.call(aten.expand.default, node, b.sizes(full))
        stacks.append(_reshape(b, expanded, full, (count, *own[-2:])))
    return _reshape(b, b.call(aten.bmm.default, *stacks), (count, *shape[-2:]), shape)


def _reshape(b: Builder, x: Node, old: Sequence[Dim], new: Sequence[Dim]) -> Node:
    return x if tuple(old) == tuple(new) else b.call(aten.reshape.default, x, b.sizes(new))


def _take(b: Builder, x: Node, axis: int, picks: Span | tuple[int, ...]) -> Node:
    if isinstance(picks, Span):
        stop = _END if picks.stop is None else picks.stop
        return b.call(aten.slice.Tensor, x, axis, picks.start, stop, picks.step)
    if len(picks) > 1 and not b.examples.is_aten:
        return b.call(operator.getitem, x, (*[slice(None)] * axis, list(picks)))
    # An exported program could hold a tensor of indices only as a new input.
    rows = [
        b.call(aten.unsqueeze.default, b.call(aten.select.int, x, axis, i), axis) for i in picks
    ]
    return rows[0] if len(rows) == 1 else b.call(aten.cat.default, rows, axis)


def _map(b: Builder, step: Step, operands: list[Node]) -> Node:
    function = step.function
    if function == "cast":
        return b.call(aten._to_copy.default, *operands, dtype=getattr(torch, step.tensor.dtype))
    if function in b.templates:
        op, target, *arguments = b.templates[function]
        args, kwargs = map_aggregate(
            tuple(arguments), lambda x: operands[x.index] if isinstance(x, Slot) else x
        )
        return b.call(target, *args, op=op, **kwargs)
    packet = getattr(aten, str(function), None)
    overload = getattr(packet, "Tensor", None) or getattr(packet, "default", None)
    if overload is None:
        raise InputError(f"a rule maps {function!r}, for which torch has no operator")
    return b.call(overload, *operands)
