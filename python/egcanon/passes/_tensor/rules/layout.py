"""Rules that move, combine and cancel transposes, reshapes, broadcasts and concatenations."""

from functools import partial
from typing import Any

from .. import language as tl
from ..analysis import ARITHMETIC, COMMUTATIVE, Typed
from ..language import Span, Step, Term
from ..sizes import Shape, product
from .writing import CONCAT, ELEMENTWISE, NORMALIZE, RuleList

RULES = RuleList()
Perm = tuple[int, ...]


@RULES.nested("transpose", ["transpose"])
def _compose_transposes(inner: Step, perm: Perm) -> Term:
    return tl.transpose(inner.operands[0], [inner.params[0][axis] for axis in perm])


@RULES.rule("transpose-as-reshape", "(transpose ?perm ?x)")
def _transpose_as_reshape(perm: Perm, x: Term) -> Term | None:
    shape = x.tensor.shape
    moved = [axis for axis in perm if shape[axis] != 1]
    return tl.reshape(x, [shape[axis] for axis in perm]) if moved == sorted(moved) else None


@RULES.nested("transpose", ELEMENTWISE)
def _transpose_operands(inner: Step, perm: Perm) -> Term:
    return inner.over(*(_transposed(x, perm) for x in inner.operands))


@RULES.nested("transpose", CONCAT)
def _transpose_parts(inner: Step, perm: Perm) -> Term:
    axis = perm.index(inner.params[0] + len(perm))
    return tl.concat(axis, *(tl.transpose(x, perm) for x in inner.operands))


@RULES.nested("transpose", ["broadcast"])
def _transpose_before_broadcasting(inner: Step, perm: Perm) -> Term:
    shape = [inner.tensor.shape[axis] for axis in perm]
    return tl.broadcast(_transposed(inner.operands[0], perm), shape)


@RULES.nested("transpose", ["matmul"])
def _transpose_product(inner: Step, perm: Perm) -> Term | None:
    rank = len(perm)
    if min(perm[-2:]) < rank - 2:
        return None
    a, b = inner.operands if perm[-1] == rank - 1 else reversed(inner.operands)
    return tl.matmul(_transposed(a, perm), _transposed(b, perm))


def _transposed(x: Term, perm: Perm) -> Term:
    """An operand that broadcasts, transposed as the result is."""
    missing = len(perm) - x.tensor.rank
    if all(size == 1 for size in x.tensor.shape):
        return x
    if all(axis < missing for axis in perm[:missing]):
        return tl.transpose(x, [axis - missing for axis in perm[missing:]])
    return tl.transpose(tl.unsqueeze(x, range(missing)), perm)


@RULES.rule("matmul-transposes", "(matmul (transpose ?p ?a) (transpose ?q ?b))")
def _multiply_before_transposing(p: Perm, a: Term, q: Perm, b: Term) -> Term | None:
    if all(list(perm) == [*range(len(perm) - 2), len(perm) - 1, len(perm) - 2] for perm in (p, q)):
        return tl.swap_last_axes(tl.matmul(b, a))
    return None


@RULES.nested("map", ["transpose", "broadcast"])
def _map_first(inner: Step, function: Any) -> Term | None:
    # The gradient of a broadcast is a sum, which a cast must not move into half precision.
    if inner.op == "broadcast" and isinstance(function, Typed) and "float16" in function.dtype:
        return None
    return inner.over(Step("map", (function,), inner.operands))


def _combine_before_transposing(op: str, perm: Perm, x: Term, y: Term) -> Term:
    return tl.transpose(Step(op, (), (x, y)), perm)


@RULES.nested("reduce", ["transpose"])
def _reduce_before_transposing(inner: Step, function: Any, axes: tuple[int, ...]) -> Term | None:
    (perm,), (x,) = inner.params, inner.operands
    if function not in ("sum", "mean") or not x.tensor.can_reassociate:
        return None
    return tl.transpose(tl.reduce(function, [perm[axis] for axis in axes], x), perm)


@RULES.nested("reshape", ["reshape"])
def _compose_reshapes(inner: Step, shape: Shape) -> Term:
    return tl.reshape(inner.operands[0], shape)


@RULES.nested("reshape", [*ELEMENTWISE, *NORMALIZE, "reduce", "matmul", "transpose"])
def _unflatten_operands(inner: Step, shape: Shape) -> Term | None:
    """Exporters flatten batch axes around a product, which hides them from the other rules."""
    old = inner.tensor.shape
    splits = sum(size != 1 for size in shape) > sum(size != 1 for size in old)
    if len(shape) < len(old) or not (splits or len(shape) > len(old) == 2):
        return None
    kept = _axes_involved(inner)
    if kept is None:
        kept = next((n for n in range(len(old) - 1) if old[-1 - n] != shape[-1 - n]), len(old) - 1)
    batch, new_batch = old[: len(old) - kept], shape[: len(shape) - kept]
    if not batch or not _only_regroups(old, shape, kept):
        return None
    operands = []
    for index, x in enumerate(inner.operands):
        own_batch = x.tensor.shape[: max(0, x.tensor.rank - kept)]
        is_shared_matrix = inner.op == "matmul" and index == 1 and kept == 1
        if own_batch == batch and not is_shared_matrix:
            operands.append(tl.reshape(x, new_batch + x.tensor.shape[len(batch) :]))
        elif is_shared_matrix or all(size == 1 for size in own_batch):
            operands.append(x)
        else:
            return None
    if inner.op == "transpose":
        moved = (axis + len(shape) - len(old) for axis in inner.params[0][-kept:])
        return tl.transpose(operands[0], (*range(len(new_batch)), *moved))
    result = inner.over(*operands)
    return result if result.tensor.rank == len(shape) else None


def _axes_involved(step: Step) -> int | None:
    """How many of the last axes a step needs as they are, or None if it is elementwise."""
    if step.op == "matmul":
        return 1 if all(size == 1 for size in step.operands[1].tensor.shape[:-2]) else 2
    if step.op == "transpose":
        perm = step.params[0]
        return len(perm) - next((n for n, axis in enumerate(perm) if n != axis), 0)
    return -min(step.params[1], default=-1) if step.op in ("normalize", "reduce") else None


def _only_regroups(old: Shape, new: Shape, kept: int) -> bool:
    """Whether a reshape keeps the last axes, and the element count of the others."""
    start, new_start = len(old) - kept, len(new) - kept
    if old[start:] != new[new_start:]:
        return False
    # Where a kept axis is empty, the reshape is valid whatever the others are.
    is_never_empty = all(isinstance(size, int) and size for size in old[start:])
    return is_never_empty or product(old[:start]) == product(new[:new_start])


@RULES.rule("matmul-reshape", "(matmul (reshape ?shape ?x) ?w)")
def _multiply_before_reshaping(shape: Shape, x: Term, w: Term) -> Term | None:
    if w.tensor.rank != 2 or x.tensor.rank < 2 or not _only_regroups(x.tensor.shape, shape, 1):
        return None
    return tl.reshape(tl.matmul(x, w), (*shape[:-1], w.tensor.shape[-1]))


@RULES.rule("split-heads", "(reshape ?shape (matmul ?x ?w))")
def _multiply_by_head(shape: Shape, x: Term, w: Term) -> Term | None:
    """Splitting a product's columns into heads makes a batch of products, which can reassociate."""
    rows, (*_, inner, columns) = x.tensor.shape[:-1], w.tensor.shape
    if w.tensor.rank != 2 or len(shape[:-2]) != len(rows) or product(shape[-2:]) != columns:
        return None
    if 1 in shape[-2:] or not _only_regroups((*rows, *shape[-2:]), shape, 2):
        return None
    # An exporter may take the batch size from another input, which has a symbol of its own.
    x = tl.reshape(x, (*shape[:-2], x.tensor.shape[-1]))
    by_head = tl.transpose(tl.reshape(w, (inner, *shape[-2:])), (1, 0, 2))
    rank = len(shape)
    perm = (*range(rank - 3), rank - 2, rank - 3, rank - 1)
    return tl.transpose(tl.matmul(tl.unsqueeze(x, [-3]), by_head), perm)


def _with_bias_by_head(shape: Shape, x: Term, w: Term, b: Term) -> Term | None:
    heads = _multiply_by_head(shape, x, w) if b.tensor.shape == w.tensor.shape[-1:] else None
    return heads and tl.add(heads, tl.reshape(b, shape[-2:]))


# In an ordinary layer, splitting the bias too doesn't pay, and would multiply its rows by ten. So
# it takes fewer queries than keys, or a projection from a latent that is narrower than the keys.
@RULES.rule("split-heads", "(matmul ?q (transpose ?perm (reshape ?shape (add (matmul ?x ?w) ?b))))")
def _split_keys(q: Term, perm: Perm, shape: Shape, x: Term, w: Term, b: Term) -> Term | None:
    keys = None if q.tensor.shape[-2] == x.tensor.shape[-2] else _with_bias_by_head(shape, x, w, b)
    return keys and tl.matmul(q, tl.transpose(keys, perm))


@RULES.rule("split-heads", "(reshape ?shape (add (matmul ?x ?w) ?b))")
def _split_latent(shape: Shape, x: Term, w: Term, b: Term) -> Term | None:
    inner, columns = w.tensor.shape[-2:]
    is_latent = isinstance(inner, int) and isinstance(columns, int) and columns > 3 * inner
    return _with_bias_by_head(shape, x, w, b) if is_latent else None


@RULES.nested("broadcast", ["broadcast"])
def _compose_broadcasts(inner: Step, shape: Shape) -> Term:
    return tl.broadcast(inner.operands[0], tl.broadcast(inner, shape).tensor.shape)


def _broadcast_last(op: str, side: int, shape: Shape, x: Term, other: Term) -> Term | None:
    wide = tl.broadcast(x, shape)
    inner = -2 if side else -1
    if op == "matmul" and (x.tensor.rank < 2 or x.tensor.shape[inner] != wide.tensor.shape[inner]):
        return None
    step = Step(op, (), (other, wide) if side else (wide, other))
    return tl.broadcast(step.over(*((other, x) if side else (x, other))), step.tensor.shape)


@RULES.rule("concat-takes", "(concat ?axis (take ?axis ?p ?x) (take ?axis ?q ?x))")
def _rejoin(axis: int, p: tl.Picks, x: Term, q: tl.Picks) -> Term | None:
    if isinstance(size := x.tensor.shape[axis], int):
        p, q = (tl.picks_of(tl.indices_of(picks, size)) for picks in (p, q))
    if not (isinstance(p, Span) and isinstance(q, Span) and p.step == q.step == 1):
        return None
    # On a symbolic axis, only bounds at its two ends are sure to lie around the joint.
    is_sure = isinstance(size, int) or (p.start, q.stop) == (0, None)
    return tl.take(x, axis, Span(p.start, q.stop)) if is_sure and p.stop == q.start else None


for _op in ARITHMETIC:
    _lhs = f"({_op} (transpose ?perm ?x) (transpose ?perm ?y))"
    RULES.add(f"{_op}-transposes", _lhs, partial(_combine_before_transposing, _op))

for _op in ("matmul", *ARITHMETIC):
    _lhs = f"({_op} (broadcast ?shape ?x) ?other)"
    RULES.add(f"{_op}-broadcast", _lhs, partial(_broadcast_last, _op, 0))
    if _op not in COMMUTATIVE:
        _lhs = f"({_op} ?other (broadcast ?shape ?x))"
        RULES.add(f"{_op}-broadcast", _lhs, partial(_broadcast_last, _op, 1))
