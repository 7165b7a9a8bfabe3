"""The ATen calls that compute each operator of the tensor language."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Node
from torch.fx.node import map_aggregate

from egcanon._support.errors import InputError
from egcanon.passes._tensor import language as tl
from egcanon.passes._tensor.analysis import ARITHMETIC, COMMUTATIVE, Typed
from egcanon.passes._tensor.language import Span, Step, Term, Value
from egcanon.passes._tensor.sizes import Dim, product
from egcanon.passes.fx._arguments import Slot
from egcanon.passes.fx._rewrite.builder import Builder
from egcanon.passes.fx._rewrite.spellings import REDUCTIONS

aten = torch.ops.aten

_HANDLE = operator.attrgetter("handle")
_END = 2**63 - 1
_SOFTMAXES = {"softmax": aten._softmax.default, "log_softmax": aten._log_softmax.default}
_OVERLOADS = {"sum": aten.sum.dim_IntList, "mean": aten.mean.dim}


def write_term(b: Builder, term: Term, done: dict[Step, Node], read: Callable[[Value], Any]) -> Any:
    """Add the calls for the steps that are not in `done`. `read` gives a node or a number."""
    for step in tl.postorder(term, _new_operands, done) if isinstance(term, Step) else ():
        operands = [done[x] if isinstance(x, Step) else read(x) for x in _operands(step)]
        is_fused = len(operands) > len(step.operands)
        done[step] = _addmm(b, step, *operands) if is_fused else _write(b, step, operands)
        b.note_sizes(done[step], step.tensor.shape)
    return done[term] if isinstance(term, Step) else read(term)


def _operands(step: Step) -> Sequence[Term]:
    """A step's operands, or the bias and the factors of a linear layer in half precision.

    Written apart, its product would be rounded, and could overflow, before the bias is added.
    """
    if step.op == "add" and "float16" in step.tensor.dtype:
        for x, bias in (step.operands, step.operands[::-1]):
            if isinstance(x, Step) and x.op == "matmul" and x.operands[1].tensor.rank == 2:
                is_bias = bias.tensor.rank == 1 and x.tensor.shape == step.tensor.shape
                return (bias, *x.operands) if is_bias else step.operands
    return step.operands


def _new_operands(term: Step) -> list[Step]:
    return [x for x in _operands(term) if isinstance(x, Step)]


def _addmm(b: Builder, step: Step, bias: Node, x: Node, w: Node) -> Node:
    left = _operands(step)[1].tensor.shape
    for node, term in zip((bias, x, w), _operands(step), strict=True):
        b.note_sizes(node, term.tensor.shape)
    rows = b.call(aten.reshape.default, x, b.sizes((product(left[:-1]), left[-1])))
    result = b.call(aten.addmm.default, bias, rows, w)
    return b.call(aten.reshape.default, result, b.sizes(step.tensor.shape))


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
            left, right = map(Value, operands, (x.tensor for x in step.operands))
            return _matmul(b, left, right, step.tensor.shape)
        case ("transpose", perm):
            return b.call(aten.permute.default, x, list(perm))
        case ("reshape", shape):
            return b.call(aten.reshape.default, x, b.sizes(shape))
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
        case ("reduce", ("norm", p), axes):
            # On an empty fake tensor, the maximum norm refuses a negative axis.
            return b.call(aten.linalg_vector_norm.default, x, p, [n + rank for n in axes], True)
        case ("reduce", Typed(name), (axis,)):
            return b.call(getattr(aten, str(name)).default, x, axis, True)
        case ("attention", (_, scale, gqa), is_causal):
            operands = [_with_dense_rows(b, each) for each in operands]
            fused, mask = aten.scaled_dot_product_attention.default, (*operands, None)[3]
            return b.call(fused, *operands[:3], mask, 0.0, is_causal, scale=scale, enable_gqa=gqa)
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


def _matmul(b: Builder, left: Value, right: Value, shape: Sequence[Dim]) -> Any:
    """Call `mm` or `bmm`. `matmul` would copy a matrix for each batch that shares it."""
    rank, (*batch, _, columns) = len(shape), right.tensor.shape
    if left.tensor.shape[:-2] == tuple(batch) and rank <= 3 and batch != [1]:
        return b.call(aten.bmm.default if batch else aten.mm.default, left.handle, right.handle)
    kept = [n for n in range(rank - 2) if right.tensor.size(n - rank) != 1]
    height = left.tensor.shape[-2]
    is_narrow = isinstance(height, int) and isinstance(columns, int) and columns < height
    if kept and is_narrow and product(left.tensor.shape[:-2]) == 1:
        # Transposing narrow matrices costs less than reading a tall one for each of them.
        transposed = tl.matmul(tl.swap_last_axes(right), tl.swap_last_axes(left))
        return write_term(b, tl.swap_last_axes(transposed), {}, _HANDLE)
    # The batch axes that the right operand lacks join the rows of the left one.
    perm = [*kept, *(n for n in range(rank) if n not in kept)]
    x = tl.transpose(tl.unsqueeze(left, range(rank - left.tensor.rank)), perm)
    outer, rows = [shape[n] for n in kept], x.tensor.shape[len(kept) : -1]
    x = tl.reshape(x, (*x.tensor.shape[: len(kept)], product(rows), x.tensor.shape[-1]))
    # Joining batch axes may copy, which is much quicker along the order in memory.
    is_by_columns = b.examples.dim(b.examples.values[right.handle].stride(-2)) == 1
    turned = tl.swap_last_axes if is_by_columns and len(kept) > 1 else lambda term: term
    y = turned(right)
    y = tl.reshape(y, (*(size for size in batch if size != 1), *y.tensor.shape[-2:]))
    if kept:
        wide = (tl.broadcast(each, (*outer, 1, 1)) for each in (x, y))
        x, y = (tl.reshape(each, (product(outer), *each.tensor.shape[-2:])) for each in wide)
    result = tl.reshape(tl.matmul(x, turned(y)), (*outer, *rows, columns))
    result = tl.transpose(result, [perm.index(n) for n in range(rank)])
    return write_term(b, result, {}, _HANDLE)


def _with_dense_rows(b: Builder, x: Node) -> Node:
    """Attention's fused kernels need a last stride of 1, which a rewritten operand may lack."""
    if all(b.examples.dim(stride) == 1 for stride in b.examples.values[x].stride()[-1:]):
        return x
    return b.call(aten.clone.default, x, memory_format=torch.contiguous_format)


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
    if (function[0] if isinstance(function, tuple) else function) == "cast":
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
