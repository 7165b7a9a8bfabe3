"""A NumPy interpreter for tensor terms, which shares no code with the analysis or the rules."""

import math

import numpy as np

from egcanon import Var
from egcanon.passes._tensor.sizes import Broadcast, Sliced, Span

BINARY = {"matmul": np.matmul, "add": np.add, "sub": np.subtract, "mul": np.multiply}
REDUCTIONS = {
    "sum": lambda x, axes: x.sum(axes, keepdims=True),
    "mean": lambda x, axes: x.sum(axes, keepdims=True) / math.prod(x.shape[n] for n in axes),
    "max": lambda x, axes: x.max(axes, keepdims=True, initial=-9),
}


def size(dim, symbols):
    if isinstance(dim, int):
        return dim
    return sum(a * math.prod(symbol(name, symbols) for name in names) for a, names in dim.terms)


def symbol(name, symbols):
    if isinstance(name, Sliced):
        return np.zeros(size(name.dim, symbols))[as_slice(name.span)].size
    if isinstance(name, Broadcast):
        return np.broadcast_shapes(*(size(dim, symbols) for dim in name.dims))[0]
    return symbols[name]


def shape(dims, symbols):
    return tuple(size(dim, symbols) for dim in dims)


def as_slice(span):
    return slice(span.start, span.stop, span.step)


def evaluate(term, values, symbols):
    """`values` has an array or a parameter for each variable."""
    if isinstance(term, Var):
        return values[term.name]
    if not isinstance(term, tuple):
        return term
    op, *args = (term[0], *(evaluate(child, values, symbols) for child in term[1:]))
    if not args:
        return op
    match op, *args:
        case "div", x, y:
            return x / y
        case "map", "neg", x:
            return -x
        case "attention", _, is_causal, q, k, v, *mask:
            weights = np.exp(q @ k.swapaxes(-1, -2))
            weights *= np.broadcast_to(math.prod(mask), weights.shape)
            weights = np.tril(weights) if is_causal else weights
            return (weights / weights.sum(-1, keepdims=True) @ v).reshape(
                *q.shape[:-1], v.shape[-1]
            )
        case "map", _, *operands:  # A function that is neither linear nor symmetric.
            return 2 + np.sin(sum(x * (n + 1) for n, x in enumerate(operands)))
        case "normalize", _, axes, x, *weights:
            result = x / (1 + REDUCTIONS["sum"](x * x, axes))
            return result + np.broadcast_to(math.prod(weights), x.shape)
        case "reduce", function, axes, x:
            return REDUCTIONS[function](x, axes)
        case "transpose", perm, x:
            return x.transpose(perm)
        case "reshape", dims, x:
            return x.reshape(shape(dims, symbols))
        case "broadcast", dims, x:
            return x * np.ones(shape(dims, symbols))
        case "take", axis, picks, x:
            index = as_slice(picks) if isinstance(picks, Span) else list(picks)
            return x.take(np.arange(x.shape[axis])[index], axis)
        case "concat", axis, *operands:
            return np.concatenate(operands, axis)
    return BINARY[op](*args)
