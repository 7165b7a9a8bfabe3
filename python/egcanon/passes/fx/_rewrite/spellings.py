"""What torch's operators mean in the tensor language.

One function serves an operator's every spelling: `torch.sum(x, 1)`, `x.sum(dim=1)` and
`aten.sum.dim_IntList(x, [1])`. It takes torch's parameters, with a `Value` for each tensor, and
raises `ShapeError` for a call that the language doesn't cover.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

from egcanon.passes._tensor import language as tl
from egcanon.passes._tensor.analysis import Typed
from egcanon.passes._tensor.language import ShapeError, Span, Term, Value
from egcanon.passes._tensor.sizes import Dim, product
from egcanon.passes.fx._names import name_set

_FULL_PRECISION = name_set("float32 float64")


class Call(Protocol):
    """What a function may ask about the call that it translates."""

    shape: tuple[Dim, ...]
    dtype: str
    is_shape_sure: bool
    """Whether `shape` is as recorded. If not, it has symbols that no operand has."""

    def scalar(self, number: Any) -> Term:
        """Return a tensor as it is, and a number as a value of rank 0 and the result's dtype."""

    def cast(self, x: Term) -> Term:
        """Return a tensor in the result's dtype."""

    def index(self, index: Any, size: Dim) -> Any:
        """Return an index or a slice's bound as an int or None, and constant indices as a tuple."""

    def pointwise(self) -> Term:
        """Return the call as an elementwise function that the rules know nothing more about."""


def _linear(c: Call, input: Value, weight: Value, bias: Value | None = None) -> Term:
    result = tl.matmul(input, tl.swap_last_axes(weight) if weight.tensor.rank > 1 else weight)
    return result if bias is None else tl.add(result, bias)


def _addmm(c: Call, input: Value, a: Value, b: Value, *, beta: Any = 1, alpha: Any = 1) -> Term:
    # A factor of 0 makes torch ignore a NaN.
    _require(all(isinstance(factor, int | float) and factor != 0 for factor in (alpha, beta)))
    # Torch scales before it rounds, so in half precision the product alone could overflow.
    _require(alpha == beta == 1 or c.dtype in _FULL_PRECISION)
    return tl.add(_scaled(c, tl.matmul(a, b), alpha), _scaled(c, input, beta))


def _einsum(c: Call, equation: str, *operands: Any, path: Any = None) -> Term:
    _require(isinstance(equation, str))
    operands = tuple(operands[0]) if isinstance(operands[0], tuple | list) else operands
    return tl.einsum(equation, *operands)


def _arithmetic(
    op: str,
    c: Call,
    input: Any,
    other: Any,
    *,
    alpha: Any = 1,
    rounding_mode: str | None = None,
) -> Term:
    tensors = [x for x in (input, other) if isinstance(x, Value)]
    if rounding_mode or "float" not in c.dtype or any(x.tensor.dtype != c.dtype for x in tensors):
        return c.pointwise()
    # A scaled operand, or a number that must come first, would be rounded alone and could overflow.
    leads_with_number = op in ("sub", "div") and not isinstance(input, Value)
    if c.dtype not in _FULL_PRECISION and (alpha != 1 or leads_with_number):
        return c.pointwise()
    return tl.arithmetic(op, c.scalar(input), _scaled(c, c.scalar(other), alpha))


def _scaled(c: Call, x: Term, factor: Any) -> Term:
    return x if factor == 1 else tl.mul(x, c.scalar(factor))


def _transpose(c: Call, input: Value, dim0: int, dim1: int) -> Term:
    perm = list(range(input.tensor.rank))
    if perm:
        perm[dim0], perm[dim1] = perm[dim1], perm[dim0]
    return tl.transpose(input, perm)


def _permute(c: Call, input: Value, *axes: Any, dims: Any = None) -> Term:
    dims = _axes(axes[0] if len(axes) == 1 else axes) if dims is None else dims
    return tl.transpose(input, [axis % input.tensor.rank for axis in dims])


def _movedim(c: Call, input: Value, source: int, destination: int) -> Term:
    _require(isinstance(source, int) and input.tensor.rank > 0)
    perm = list(range(input.tensor.rank))
    perm.insert(destination % len(perm), perm.pop(source))
    return tl.transpose(input, perm)


def _reshape(c: Call, input: Value, *_: Any, **__: Any) -> Term:
    _require(product(input.tensor.shape) == product(c.shape))
    return tl.reshape(input, c.shape)


def _squeeze(c: Call, input: Value, dim: Any = None) -> Term:
    # Whether a symbolic axis goes would depend on its size.
    shape = input.tensor.shape
    _require(all(isinstance(shape[axis], int) for axis in _axes(dim, input) if shape))
    return _reshape(c, input)


def _expand(c: Call, input: Value, *_: Any, **__: Any) -> Term:
    _require(c.is_shape_sure)
    return tl.broadcast(input, c.shape)


def _select(c: Call, input: Term, dim: int, index: Any) -> Term:
    picks = c.index(index, input.tensor.shape[dim])
    _require(isinstance(picks, int))
    return tl.select(input, dim, picks)


def _slice(
    c: Call, input: Term, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1
) -> Term:
    size = input.tensor.shape[dim]
    start, end = c.index(start, size), c.index(end, size)
    _require(isinstance(step, int) and not isinstance(start, tuple) and not isinstance(end, tuple))
    # The tracers write an open end as the largest integer.
    return tl.take(input, dim, Span(start or 0, None if end and end >= 2**62 else end, step))


def _narrow(c: Call, input: Value, dim: int, start: Any, length: Any) -> Term:
    _require(isinstance(start, int) and isinstance(length, int))
    return _slice(c, input, dim, start, None if start < 0 <= start + length else start + length)


def _index_select(c: Call, input: Term, dim: int, index: Any) -> Term:
    _require(input.tensor.rank > 0)
    picks = c.index(index, input.tensor.shape[dim])
    _require(isinstance(picks, tuple) and len(picks) > 0)
    return tl.take(input, dim, picks)


def _index(c: Call, input: Value, indices: Sequence[Any]) -> Term:
    given = [axis for axis, index in enumerate(indices) if index is not None]
    _require(len(given) == 1)
    return _index_select(c, input, given[0], indices[given[0]])


def _getitem(c: Call, input: Value, key: Any) -> Term:
    items = list(key) if type(key) is tuple else [key]
    # Several lists or tensors would be paired up element by element.
    _require(sum(isinstance(item, list | tuple | Value) for item in items) <= 1)
    skipped = input.tensor.rank - sum(item is not None and item is not ... for item in items)
    result: Term = input
    axis = 0
    for item in items:
        if item is ...:
            axis += skipped - 1
        elif item is None:
            result = tl.unsqueeze(result, [axis])
        elif isinstance(item, slice):
            result = _slice(c, result, axis, item.start, item.stop, item.step or 1)
        elif isinstance(item, list | tuple | Value):
            result = _index_select(c, result, axis, item)
        else:
            _require(axis < result.tensor.rank)
            result, axis = _select(c, result, axis, item), axis - 1
        axis += 1
    return result


def _cat(c: Call, tensors: Sequence[Value], dim: int = 0) -> Term:
    _require(isinstance(tensors, tuple | list))
    return tl.concat(dim, *tensors)


def _stack(c: Call, tensors: Sequence[Value], dim: int = 0) -> Term:
    _require(isinstance(tensors, tuple | list))
    return tl.concat(dim, *(tl.unsqueeze(x, [dim]) for x in tensors))


def _reduce(
    name: str, c: Call, input: Value, dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Term:
    return tl.reduce(name, _axes(dim, input), input, keepdim)


def _spread(
    name: str,
    c: Call,
    input: Value,
    dim: Any = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Term:
    function = name, int(unbiased) if correction is None else correction
    return tl.reduce(function, _axes(dim, input), input, keepdim)


def _arg_extreme(name: str, c: Call, input: Value, dim: int, keepdim: bool = False) -> Term:
    _require(isinstance(dim, int))
    return tl.reduce(Typed(name, c.dtype), [dim], input, keepdim)


def _norm(
    c: Call, input: Value, p: Any = 2, dim: Any = None, keepdim: bool = False, dtype: Any = None
) -> Term:
    # Over two axes, some spellings mean the norm of a matrix.
    _require(len(_axes(dim, input)) == 1)
    return tl.reduce(("norm", 2 if p in (None, "fro") else p), _axes(dim, input), input, keepdim)


def _unit_vectors(c: Call, input: Value, p: Any = 2, dim: Any = 1, eps: Any = 1e-12) -> Term:
    return tl.div(input, tl.elementwise("clamp_min", _norm(c, input, p, dim, True), c.scalar(eps)))


def _glu(c: Call, input: Value, dim: int = -1) -> Term:
    half: Any = c.shape[dim]
    _require(isinstance(half, int))
    gate = tl.elementwise("sigmoid", tl.take(input, dim, Span(half, None)))
    return tl.mul(tl.take(input, dim, Span(0, half)), gate)


def _attention(
    c: Call,
    query: Value,
    key: Value,
    value: Value,
    attn_mask: Value | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Term:
    _require(dropout_p == 0 and query.tensor.shape[:-1] == c.shape[:-1])
    width, is_plain = query.tensor.size(-1), not (is_causal or enable_gqa)
    has_one_dtype = {x.tensor.dtype for x in (query, key, value)} in ({"float32"}, {"float64"})
    if (
        query.tensor.size(-2) == 1
        and is_plain
        and has_one_dtype
        and isinstance(width, int)
        and width
    ):
        # For a single query, fusing saves nothing, and would hide products that can reassociate.
        scores = tl.matmul(query, tl.swap_last_axes(key))
        scores = _scaled(c, scores, width**-0.5 if scale is None else scale)
        if attn_mask is not None and attn_mask.tensor.dtype == "bool":
            hidden = tl.elementwise("logical_not", attn_mask)
            scores = tl.elementwise("masked_fill", scores, hidden, c.scalar(-math.inf))
        elif attn_mask is not None:
            scores = tl.add(scores, attn_mask)
        return tl.matmul(tl.normalize("safe_softmax", [-1], scores), value)
    operands = filter(None, (query, key, value, attn_mask))
    return tl.attention(("attention", scale, enable_gqa), is_causal, *operands)


def _softmax(name: str, c: Call, input: Value, dim: int | None, *_: Any, **__: Any) -> Term:
    _require(isinstance(dim, int))
    return tl.normalize(name, _axes(dim), input)


def _layer_norm(
    c: Call,
    input: Value,
    normalized_shape: Sequence[int],
    weight: Value | None = None,
    bias: Value | None = None,
    eps: Any = 1e-5,
    cudnn_enable: bool = True,
    name: str = "layer_norm",
) -> Term:
    _require(isinstance(normalized_shape, tuple | list) and (weight is not None or bias is None))
    weights = (x for x in (weight, bias) if x is not None)
    return tl.normalize((name, eps), range(-len(normalized_shape), 0), input, *weights)


def _rms_norm(
    c: Call, input: Value, normalized_shape: Any, weight: Value | None = None, eps: Any = None
) -> Term:
    return _layer_norm(c, input, normalized_shape, weight, None, eps, name="rms_norm")


def _convert(c: Call, input: Value, *_: Any, **__: Any) -> Term:
    return input if input.tensor.dtype == c.dtype else c.cast(input)


def _axes(dim: Any, x: Value | None = None) -> Sequence[int]:
    """With `x`, no axes mean all of them."""
    axes = [dim] if isinstance(dim, int) else dim
    _require(axes is None or (isinstance(axes, tuple | list) and all(type(a) is int for a in axes)))
    return axes or range(x.tensor.rank if x else 0)


def _require(condition: bool) -> None:
    if not condition:
        raise ShapeError("the tensor language doesn't cover this call")


REDUCTIONS = name_set("amax amin logsumexp mean sum")

_NAMES: dict[str, Callable[..., Term]] = {
    "matmul mm bmm mv dot linalg_matmul": lambda c, input, other: tl.matmul(input, other),
    "linear": _linear,
    "addmm addmv baddbmm": _addmm,
    "einsum": _einsum,
    "outer": lambda c, input, vec2: tl.mul(tl.unsqueeze(input, [1]), vec2),
    "add": partial(_arithmetic, "add"),
    "sub subtract": partial(_arithmetic, "sub"),
    "mul multiply": partial(_arithmetic, "mul"),
    "div divide true_divide truediv": partial(_arithmetic, "div"),
    "transpose swapaxes swapdims": _transpose,
    "t T numpy_T": lambda c, input: tl.transpose(input, range(input.tensor.rank)[::-1]),
    "mT": lambda c, input: _transpose(c, input, -1, -2),
    "permute": _permute,
    "movedim moveaxis": _movedim,
    "view view_as reshape reshape_as _unsafe_view flatten unflatten ravel unsqueeze": _reshape,
    "squeeze": _squeeze,
    "expand expand_as broadcast_to": _expand,
    "select": _select,
    "slice": _slice,
    "narrow": _narrow,
    "index_select": _index_select,
    "index": _index,
    "getitem": _getitem,
    "cat concat concatenate": _cat,
    "stack": _stack,
    "softmax _softmax": partial(_softmax, "softmax"),
    "log_softmax _log_softmax": partial(_softmax, "log_softmax"),
    "_safe_softmax": partial(_softmax, "safe_softmax"),
    "layer_norm native_layer_norm": _layer_norm,
    "rms_norm": _rms_norm,
    "norm linalg_norm linalg_vector_norm": _norm,
    "normalize": _unit_vectors,
    "glu": _glu,
    "scaled_dot_product_attention": _attention,
    # A dropout that isn't turned off draws random numbers, and so is never translated.
    "alias clone contiguous dropout": _convert,
    "to _to_copy type_as float double half bfloat16": _convert,
    **{name: partial(_reduce, name) for name in REDUCTIONS},
    **{name: partial(_spread, name) for name in ("std", "var")},
    **{name: partial(_arg_extreme, name) for name in ("argmax", "argmin")},
}
SPELLINGS = {name: function for names, function in _NAMES.items() for name in names.split()}
"""The function for each operator's name."""
