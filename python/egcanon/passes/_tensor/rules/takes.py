"""Rules that move a slice or a gather toward the inputs, so that less is computed."""

import sys

from .. import language as tl
from ..analysis import with_size
from ..language import Picks, Span, Step, Term
from ..sizes import Dim, product
from .writing import CONCAT, ELEMENTWISE, NORMALIZE, RuleList

RULES = RuleList()

_FIRST: tuple[Picks, ...] = ((0,), Span(0, 1))
_LAST: tuple[Picks, ...] = ((-1,), Span(-1, None))


@RULES.nested("take", [*ELEMENTWISE, *NORMALIZE, "reduce", "matmul"])
def _take_from_operands(inner: Step, axis: int, picks: Picks) -> Term | None:
    if inner.op in ("normalize", "reduce") and axis in inner.params[1]:
        return None
    if inner.op == "matmul" and axis >= -2:
        a, b = inner.operands
        a, b = (tl.take(a, axis, picks), b) if axis == -2 else (a, tl.take(b, axis, picks))
        return inner.over(a, b)
    size = inner.tensor.shape[axis]
    operands = [_take_before_broadcast(x, axis, picks, size) for x in inner.operands]
    return None if None in operands else inner.over(*filter(None, operands))


def _take_before_broadcast(x: Term, axis: int, picks: Picks, size: Dim) -> Term | None:
    """What to take from an operand whose axis broadcasts to `size`, if that can be told."""
    if -axis > x.tensor.rank or x.tensor.shape[axis] == 1 != size:
        return x
    if x.tensor.shape[axis] == size:
        return tl.take(x, axis, picks)
    # A symbolic size may be `size` or 1. Only the first and last elements are right either way.
    if picks in _FIRST + _LAST:
        return tl.take(x, axis, picks)
    is_last = isinstance(size, int) and size > 0 and picks == Span(size - 1, size)
    return tl.take(x, axis, (-1,)) if is_last else None


@RULES.nested("take", ["attention3", "attention4"])
def _take_queries(inner: Step, axis: int, picks: Picks) -> Term | None:
    (function, is_causal), (q, k, v, *mask) = inner.params, inner.operands
    size = q.tensor.shape[axis]
    # ONNX Runtime refuses attention without queries.
    extremes = [size] if isinstance(size, int) else [1, sys.maxsize]
    if axis != -2 or not (all(map(picks.of, extremes)) if isinstance(picks, Span) else picks):
        return None
    queries = tl.take(q, axis, picks)
    if not is_causal:
        # Nor does it broadcast a mask over queries, which several picks could make out of one.
        is_several = isinstance(picks, tuple) and len(picks) > 1
        if is_several and any(x.tensor.shape[-2:-1] == (1,) != (size,) for x in mask):
            return None
        rows = [_take_before_broadcast(x, axis, picks, size) for x in mask]
        return None if None in rows else inner.over(queries, k, v, *filter(None, rows))
    if mask or size != k.tensor.shape[axis]:
        return None
    first = picks.start if isinstance(picks, Span) else picks[0]
    if picks in ((first,), Span(first, first + 1 or None)):
        # A single query sees the keys up to its own, and needs no mask for that.
        seen = (tl.take(x, axis, Span(0, first + 1 or None)) for x in (k, v))
        return tl.attention(function, False, queries, *seen)
    is_prefix = isinstance(picks, Span) and (picks.start, picks.step) == (0, 1)
    return inner.over(*(tl.take(x, axis, picks) for x in (q, k, v))) if is_prefix else None


@RULES.nested("take", ["transpose"])
def _take_before_transposing(inner: Step, axis: int, picks: Picks) -> Term:
    return inner.over(tl.take(inner.operands[0], inner.params[0][axis], picks))


@RULES.nested("take", ["reshape"])
def _take_before_reshaping(inner: Step, axis: int, picks: Picks) -> Term | None:
    (x,), new = inner.operands, inner.tensor.shape
    old = x.tensor.shape
    before, after = product(new[:axis]), product(new[axis:][1:])
    for source, size in enumerate(old):
        if size != new[axis]:
            continue
        if product(old[:source]) == before or product(old[source + 1 :]) == after:
            taken = tl.take(x, source, picks)
            return tl.reshape(taken, with_size(new, axis, taken.tensor.shape[source]))
    return None


@RULES.nested("take", ["broadcast"])
def _take_then_broadcast(inner: Step, axis: int, picks: Picks) -> Term | None:
    x = _take_before_broadcast(inner.operands[0], axis, picks, inner.tensor.shape[axis])
    return x and tl.broadcast(x, tl.take(inner, axis, picks).tensor.shape)


@RULES.nested("take", ["take"])
def _combine_takes(inner: Step, axis: int, picks: Picks) -> Term | None:
    (inner_axis, inner_picks), (x,) = inner.params, inner.operands
    if inner_axis != axis:
        return tl.take(tl.take(x, axis, picks), inner_axis, inner_picks)
    size = x.tensor.shape[axis]
    if not isinstance(size, int) and isinstance(inner_picks, Span):
        return None
    indices = tl.indices_of(inner_picks, size) if isinstance(size, int) else inner_picks
    if isinstance(picks, Span) and isinstance(indices, range):
        return tl.take(x, axis, tl.picks_of(indices[picks.start : picks.stop : picks.step]))
    return tl.take(x, axis, tuple(indices[n] for n in tl.indices_of(picks, len(indices))))


@RULES.nested("take", CONCAT)
def _take_from_parts(inner: Step, axis: int, picks: Picks) -> Term | None:
    if inner.params[0] != axis:
        return inner.over(*(tl.take(x, axis, picks) for x in inner.operands))
    sizes = [x.tensor.shape[axis] for x in inner.operands]
    static = [size for size in sizes if isinstance(size, int)]
    if len(static) < len(sizes):
        for end, ends in ((0, _FIRST), (-1, _LAST)):
            if picks in ends and isinstance(sizes[end], int) and sizes[end]:
                return tl.take(inner.operands[end], axis, picks)
        return None
    if not isinstance(picks, Span):
        return None
    indices, parts, offset = picks.of(sum(static)), [], 0
    for x, size in zip(inner.operands, static, strict=True):
        # Slicing a range's own positions keeps this quick on a long axis.
        first, last = (len(range(indices.start, n, indices.step)) for n in (offset, offset + size))
        if own := indices[first:last]:
            parts.append(tl.take(x, axis, Span(own[0] - offset, own[-1] - offset + 1, own.step)))
        offset += size
    return tl.concat(axis, *parts) if parts else None
