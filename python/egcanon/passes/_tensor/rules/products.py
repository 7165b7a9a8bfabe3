"""Rules that reassociate, factor and distribute products. They change the order of rounding.

A product's rounding error is bounded by a small multiple of `|a| @ |b|`, in any order. `RULES` keep
about that bound, and let no intermediate value grow much beyond what reassociating would allow.
`FAST_MATH_RULES` may round before a cancellation, or overflow, where the original doesn't.
"""

import itertools
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from .. import language as tl
from ..analysis import broadcast_shapes
from ..language import Step, Term
from ..sizes import product
from .writing import RuleList

Axes = tuple[int, ...]
RULES, FAST_MATH_RULES = RuleList(reorders=True), RuleList(reorders=True)

# The axis of the left and of the right factor that a product sums over.
_INNER_AXIS = (-1, -2)

# Moving a scale may multiply the values in between by a factor in this range.
_LEAST_GROWTH, _MOST_GROWTH = 2.0**-16, 16.0


@RULES.rule("associate", "(matmul (matmul ?a ?b) ?c)")
def _associate_right(a: Term, b: Term, c: Term) -> Term:
    return tl.matmul(a, tl.matmul(b, c))


@RULES.rule("associate", "(matmul ?a (matmul ?b ?c))")
def _associate_left(a: Term, b: Term, c: Term) -> Term:
    return tl.matmul(tl.matmul(a, b), c)


def _product(side: int, x: Term, other: Term) -> Term:
    """A product with `x` as its left (0) or right (1) factor."""
    return tl.matmul(other, x) if side else tl.matmul(x, other)


def _factor(op: str, side: int, x: Term, y: Term, w: Term, **others: Term) -> Term:
    """`(x @ w + b) ± (y @ w + c)` is `(x ± y) @ w + (b ± c)`, with any number of `b`, or no `c`."""
    factored = _product(side, Step(op, (), (x, y)), w)
    c = others.pop("c", None)
    if not others:
        return factored if c is None else Step(op, (), (factored, c))
    b = reduce(tl.add, others.values())
    return tl.add(factored, b if c is None else Step(op, (), (b, c)))


def _add_scaling(name: str, lhs: str, op: str, rewrite: Callable[..., Any], earlier: bool) -> None:
    """Adds a rule that applies `?scale` earlier or later: by default, only where that is safe."""

    def where_safe(**terms: Any) -> Any:
        scale = terms["scale"].tensor
        # A scale of unknown size may be what keeps the other factor finite, or be a 0 to divide by.
        is_safe = op == "mul" and scale.is_moderate
        if is_safe and not earlier:  # Then only as a factor of an outer product, which associates.
            x = terms["x"].tensor
            count = product(broadcast_shapes(x.shape, scale.shape))
            is_safe = x.is_moderate and count not in (product(x.shape), product(scale.shape))
        if scale.magnitude:
            growth = scale.magnitude if (op == "mul") == earlier else 1 / scale.magnitude
            is_safe = _LEAST_GROWTH <= growth <= _MOST_GROWTH
        term = rewrite(op, **terms)
        # Scaled weights are computed ahead of time, and then checked.
        steps = tl.steps_of(term) if term and scale.magnitude else ()
        is_precomputed = any(step.op == op and step.tensor.constant for step in steps)
        return term if is_safe or (is_precomputed and term.op == "matmul") else None

    RULES.add(name, lhs, where_safe)
    FAST_MATH_RULES.add(name, lhs, partial(rewrite, op))


def _scale_bias(op: str, x: Term, w: Term, b: Term, scale: Term) -> Term | None:
    """`(x @ w + b) * s` is `(x @ w) * s + b * s`, where `b` is a bias and `s` can move on."""
    # After a slice to one row, sizes alone would take a residual for a bias and a gate for a scale.
    can_move = scale.tensor.size(-1) == 1 or scale.tensor.size(-2) == 1 != x.tensor.shape[-2]
    if not (can_move and (b.tensor.rank <= 1 or b.tensor.constant)):
        return None
    return tl.add(tl.arithmetic(op, tl.matmul(x, w), scale), tl.arithmetic(op, b, scale))


def _distribute(op: str, side: int, x: Term, y: Term, w: Term) -> Term | None:
    """`(x ± y) @ w` is `x @ w ± y @ w`."""
    axis = _INNER_AXIS[side]
    inner, parts = Step(op, (), (x, y)).tensor.shape[axis], []
    for addend in (x, y):
        addend = tl.unsqueeze(addend, range(2 - addend.tensor.rank))
        if addend.tensor.shape[axis] == inner:
            parts.append(_product(side, addend, w))
        elif addend.tensor.shape[axis] == 1:
            parts.append(tl.mul(addend, tl.reduce("sum", [_INNER_AXIS[1 - side]], w)))
        else:
            return None
    return Step(op, (), tuple(parts))


def _distribute_over_product(
    op: str, side: int, place: int, a: Term, b: Term, y: Term, w: Term
) -> Term | None:
    # The product's own error already bounds what `y` can cancel, so this is as accurate. But a
    # difference is usually there because it cancels, and its errors then no longer average out.
    # Distributing pays only where a product can then reassociate. Elsewhere it would fold the
    # bias of a spelled-out layer norm into the next layer, and the runtime could not fuse the rest.
    addends = (y, tl.matmul(a, b)) if place else (tl.matmul(a, b), y)
    return _distribute(op, side, *addends, w)


@FAST_MATH_RULES.rule("distribute", "(matmul (add ?x ?y) ?w)")
def _distribute_over_broadcast(x: Term, y: Term, w: Term) -> Term | None:
    """In a sum of all pairs, each addend has fewer rows than the sum."""
    is_larger = tl.add(x, y).tensor.shape not in (x.tensor.shape, y.tensor.shape)
    return _distribute("add", 0, x, y, w) if is_larger else None


def _negate_product(side: int, x: Term, other: Term) -> Term:
    return tl.elementwise("neg", _product(side, x, other))


def _scale_factor(side: int, op: str, a: Term, b: Term, scale: Term) -> Term | None:
    """A scale that doesn't vary along one side of a product moves into the other factor."""
    if scale.tensor.size(_INNER_AXIS[side]) != 1:
        return None
    x, other = (b, a) if side else (a, b)
    return _product(side, Step(op, (), (x, scale)), other)


def _scale_product(side: int, op: str, x: Term, scale: Term, other: Term) -> Term | None:
    if scale.tensor.size(_INNER_AXIS[side]) != 1:
        return None
    x = tl.unsqueeze(x, range(2 - x.tensor.rank))
    return Step(op, (), (_product(side, x, other), scale))


@RULES.rule("add-constants", "(add (add (matmul ?x ?w) ?b) ?c)")
def _add_constants(x: Term, w: Term, b: Term, c: Term) -> Term | None:
    are_constant = b.tensor.constant and c.tensor.constant
    return tl.add(tl.matmul(x, w), tl.add(b, c)) if are_constant else None


@RULES.rule("concat-columns", "(concat -1 (matmul ?x ?v) (matmul ?x ?w))")
def _concat_columns(x: Term, v: Term, w: Term) -> Term | None:
    fit = v.tensor.shape[:-1] == w.tensor.shape[:-1]
    return tl.matmul(x, tl.concat(-1, v, w)) if fit else None


def _multiply_parts(
    op: str, side: int, place: int, a: Any, b: Term, y: Term, w: Term
) -> Term | None:
    """`concat(x, y) @ w` is a sum of products, which pays if a part is a product or is repeated."""
    x = tl.matmul(a, b) if op == "matmul" else tl.broadcast(b, a)
    x, y = (y, x) if place else (x, y)
    if not isinstance(joint := x.tensor.shape[_INNER_AXIS[side]], int):
        return None
    spans = tl.Span(0, joint), tl.Span(joint, None)
    first, second = (tl.take(w, _INNER_AXIS[1 - side], span) for span in spans)
    return tl.add(_product(side, x, first), _product(side, y, second))


@RULES.nested("reduce", ["matmul"])
def _reduce_factors(inner: Step, function: Any, axes: Axes) -> Term | None:
    if function not in ("sum", "mean"):
        return None
    a, b = inner.operands
    of_a = [n for n in axes if n == -2 or (n < -2 and b.tensor.size(n) == 1)]
    of_b = [n for n in axes if n not in of_a]
    if any(n < -2 and a.tensor.size(n) != 1 for n in of_b):
        return None
    return tl.matmul(_reduced(function, of_a, a), _reduced(function, of_b, b))


@FAST_MATH_RULES.nested("reduce", ["add", "sub"])
def _reduce_addends(inner: Step, function: Any, axes: Axes) -> Term | None:
    if function not in ("sum", "mean"):
        return None
    shape, parts = inner.tensor.shape, []
    for x in inner.operands:
        if any(x.tensor.size(axis) not in (1, shape[axis]) for axis in axes):
            return None
        if function == "sum":
            x = tl.broadcast(x, [shape[n] if n in axes else 1 for n in range(-len(shape), 0)])
        parts.append(_reduced(function, axes, x))
    return inner.over(*parts)


@RULES.rule("reduce-add", "(reduce ?function ?axes (add (matmul ?x ?w) ?b))")
@RULES.rule("reduce-add", "(reduce ?function ?axes (add (matmul ?x ?w) (mul ?b ?mask)))")
def _reduce_bias(
    function: Any, axes: Axes, x: Term, w: Term, b: Term, mask: Term | None = None
) -> Term | None:
    """Any other addend may cancel the product element by element, as in a sum of residuals."""
    products = tl.matmul(x, w)
    counts = [product(each.tensor.shape) for each in (b, mask) if each]
    if b.tensor.rank > 1 or product(products.tensor.shape) in counts:
        return None
    total = Step("add", (), (products, tl.mul(b, mask) if mask else b))
    return _reduce_addends(total, function, axes)


def _reduce_before_scaling(op: str, function: Any, axes: Axes, x: Term, scale: Term) -> Term | None:
    if function not in ("sum", "mean") or any(scale.tensor.size(axis) != 1 for axis in axes):
        return None
    return Step(op, (), (_reduced(function, axes, x), scale))


def _reduced(function: str, axes: Sequence[int], x: Term) -> Term:
    """The sum or mean of an operand that may lack some of the axes."""
    return tl.reduce(function, [axis for axis in axes if x.tensor.size(axis) != 1], x)


def _matmul_text(side: int, x: str, other: str) -> str:
    return f"(matmul {other} {x})" if side else f"(matmul {x} {other})"


def _sum_text(side: int, x: str, addends: Sequence[str]) -> str:
    return reduce("(add {} {})".format, addends, _matmul_text(side, x, "?w"))


# Sums are not reordered freely: a residual stream of n terms would make 2**n classes. Instead, two
# products are factored if at most three other addends lie between them.
_BETWEEN = ("?b1", "?b2", "?b3")

for _op in ("mul", "div"):
    _add_scaling("move-scale", f"({_op} (add (matmul ?x ?w) ?b) ?scale)", _op, _scale_bias, True)
    _lhs = f"(reduce ?function ?axes ({_op} ?x ?scale))"
    _add_scaling(f"reduce-{_op}", _lhs, _op, _reduce_before_scaling, False)

for _side in (0, 1):
    _lhs = _matmul_text(_side, "(map neg ?x)", "?other")
    RULES.add("move-scale", _lhs, partial(_negate_product, _side))

    for _op, _count, _c in itertools.product(("add", "sub"), range(4), ((), ("?c",))):
        _lhs = f"({_op} {_sum_text(_side, '?x', _BETWEEN[:_count])} {_sum_text(_side, '?y', _c)})"
        RULES.add("factor", _lhs, partial(_factor, _op, _side))

    for _op, _place in (("add", 0), ("sub", 0), ("sub", 1)):
        _addends = "?y (matmul ?a ?b)" if _place else "(matmul ?a ?b) ?y"
        _lhs = _matmul_text(_side, f"({_op} {_addends})", "?w")
        _rules = RULES if _op == "add" else FAST_MATH_RULES
        _rules.add("distribute", _lhs, partial(_distribute_over_product, _op, _side, _place))

    for _op, _place in itertools.product(("matmul", "broadcast"), (0, 1)):
        _parts = f"?y ({_op} ?a ?b)" if _place else f"({_op} ?a ?b) ?y"
        _lhs = _matmul_text(_side, f"(concat {_INNER_AXIS[_side]} {_parts})", "?w")
        RULES.add("split-concat", _lhs, partial(_multiply_parts, _op, _side, _place))

    for _op in ("mul", "div"):
        _lhs = f"({_op} (matmul ?a ?b) ?scale)"
        _add_scaling("move-scale", _lhs, _op, partial(_scale_factor, _side), True)
        _lhs = _matmul_text(_side, f"({_op} ?x ?scale)", "?other")
        _add_scaling("move-scale", _lhs, _op, partial(_scale_product, _side), False)
