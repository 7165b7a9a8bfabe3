"""Spell one ONNX node in the tensor language."""

from collections.abc import Hashable, Mapping, Sequence
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np
from onnx import NodeProto, helper

from .._tensor import language as tl
from .._tensor.analysis import ARITHMETIC, Typed
from .._tensor.language import ShapeError, Span, Term, Value
from .._tensor.program import Program
from .._tensor.sizes import Dim, is_never_negative, product
from . import _vocabulary as words

# Exporters write the largest integer for "to the end".
_NO_END = 1 << 62
# Attention's other attributes, such as a window, may depend on a query's position.
_PLAIN_ATTENTION = {"is_causal", "q_num_heads", "kv_num_heads", "scale", "softcap"}
_PLAIN_ATTENTION |= {"softmax_precision", "qk_matmul_output_mode"}


class Node:
    """A standard node whose inputs are typed. `integers` holds the inputs that are known."""

    def __init__(
        self, proto: NodeProto, inputs: Sequence[Value | None], integers: Mapping[Value, Any]
    ) -> None:
        self.proto, self.inputs, self._integers = proto, inputs, integers
        self.attributes = {each.name: helper.get_attribute_value(each) for each in proto.attribute}

    @property
    def operands(self) -> list[Value]:
        operands = [value for value in self.inputs if value is not None]
        if not operands or len(operands) < len(self.inputs):
            raise ShapeError("an input is left out")
        return operands

    def sizes(self, slot: int, attribute: str = "") -> list[Any] | None:
        """A list that is an input or, in older opsets, an attribute. None if it is left out.

        An element is an int, a symbolic size, or None where it is not known.
        """
        value = self.inputs[slot] if slot < len(self.inputs) else None
        if value is None:
            return self.attributes.get(attribute)
        if value not in self._integers:
            raise ShapeError("its parameters are known only at run time")
        return list(self._integers[value].flat)

    def ints(self, slot: int, attribute: str) -> list[int] | None:
        found = self.sizes(slot, attribute)
        return None if found is None else [_static(item) for item in found]

    def function(self, *without: str) -> Hashable:
        """The operator's name, with its attributes if it has any but those named."""
        name = words.function_name(self.proto.op_type)
        kept = (each for each in self.proto.attribute if each.name not in without)
        attributes = tuple(each.SerializeToString() for each in kept)
        return (name, *attributes) if attributes else name


def lower(node: Node, opset: int, program: Program) -> list[Term]:
    """A term for each output. It raises `ShapeError` for what the language can't say."""
    op_type, attributes, x = node.proto.op_type, node.attributes, node.inputs[0]
    if x is None or (len(node.proto.output) > 1 and op_type != "Split"):
        raise ShapeError("it has no operand, or several results")
    rank, shape = x.tensor.rank, x.tensor.shape
    if op_type.lower() in ARITHMETIC:
        return [tl.Step(op_type.lower(), (), tuple(node.operands))]
    if op_type == "Cast" and _result_dtype(node) == x.tensor.dtype:
        return [x]
    if op_type in ("Pow", "ReduceLogSumExp") and "float" not in x.tensor.dtype:
        raise ShapeError("onnx's evaluator could not precompute it on integers")
    if op_type in words.ELEMENTWISE:
        return [tl.elementwise(node.function(), *node.operands, dtype=_result_dtype(node))]
    if op_type in words.SOFTMAXES | words.NORMS:
        return [_normalize(node, opset)]
    if op_type in words.REDUCTIONS and not attributes.get("noop_with_empty_axes") and rank:
        axes, keep = node.ints(1, "axes") or range(rank), attributes.get("keepdims", 1)
        return [tl.reduce(words.function_name(op_type), axes, x, bool(keep))]
    if op_type in words.ARG_EXTREMES:
        function = Typed(node.function("axis", "keepdims"), "int64")
        return [tl.reduce(function, [attributes.get("axis", 0)], x, attributes.get("keepdims", 1))]
    match op_type, node.inputs:
        case "Identity", _:
            return [x]
        case "Sum", _:
            addends: list[Term] = [*node.operands]
            return [reduce(tl.add, addends)]
        case "MatMul", [_, Value() as b]:
            return [tl.matmul(x, b)]
        case "Einsum", _:
            return [tl.einsum(attributes.get("equation", b"").decode("latin-1"), *node.operands)]
        case "Gemm", [_, _, *_]:
            return [_gemm(node, program)]
        case "Transpose", _:
            return [tl.transpose(x, attributes.get("perm", range(rank)[::-1]))]
        case "Reshape", [_, _]:
            return [tl.reshape(x, _known(reshape_target(node)))]
        case "Flatten", _:
            axis = attributes.get("axis", 1)
            return [tl.reshape(x, (product(shape[:axis]), product(shape[axis:])))]
        case "Squeeze", _:
            ones = (axis for axis, size in enumerate(shape) if size == 1)
            return [tl.squeeze(x, node.ints(1, "axes") or ones)]
        case "Unsqueeze", _:
            return [tl.unsqueeze(x, node.ints(1, "axes") or [])]
        case "Expand", [_, _]:
            return [tl.broadcast(x, _known(node.sizes(1) or []))]
        case "Concat", _:
            return [tl.concat(attributes.get("axis", 0), *node.operands)]
        case "Slice", _:
            return [_slice(node, x)]
        case "Gather", [_, Value() as indices] if indices.tensor.rank <= 1:
            axis = attributes.get("axis", 0)
            picks = tuple(_index(each, _size(x, axis)) for each in node.sizes(1) or [])
            return [tl.take(x, axis, picks) if indices.tensor.rank else tl.select(x, axis, *picks)]
        case "GatherND", [_, Value() as indices] if indices.tensor.shape[1:] == (1,):
            if not attributes.get("batch_dims"):
                return [tl.take(x, 0, tuple(node.ints(1, "") or []))]
        case "Attention", [_, _, _] | [_, _, _, _] if attributes.keys() <= _PLAIN_ATTENTION:
            if attributes.get("q_num_heads") == attributes.get("kv_num_heads") or rank == 4:
                is_causal = attributes.get("is_causal", 0)
                return [tl.attention(node.function("is_causal"), is_causal, *node.operands)]
        case "Split", _:
            return _split(node, x)
    raise ShapeError("it is not in the language")


def has_open_rank(node: Node) -> bool:
    """Whether a Squeeze's rank depends on a size, or on how a runtime reads an empty list."""
    if node.proto.op_type != "Squeeze" or node.inputs[0] is None:
        return False
    axes = node.inputs[1] if len(node.inputs) > 1 else None
    is_static = all(isinstance(size, int) for size in node.inputs[0].tensor.shape)
    if axes is None and "axes" not in node.attributes:
        return not is_static
    return 0 in axes.tensor.shape if axes else not node.attributes["axes"]


def reshape_target(node: Node) -> list[Any]:
    """A Reshape's sizes, with each 0 that stands for the operand's size replaced."""
    target, shape = node.sizes(1) or [], node.operands[0].tensor.shape
    if node.attributes.get("allowzero"):
        return target
    return [shape[n] if size == 0 and n < len(shape) else size for n, size in enumerate(target)]


def _static(size: Any) -> int:
    if not isinstance(size, int):
        raise ShapeError("a size is known only at run time")
    return size


def _known(sizes: list[Any]) -> list[Dim]:
    if any(size is None or not (size == -1 or is_never_negative(size)) for size in sizes):
        raise ShapeError("a size is not known, or may be negative")
    return sizes


def _size(x: Value, axis: int) -> Dim:
    if not -x.tensor.rank <= axis < x.tensor.rank:
        raise ShapeError("an axis is out of range")
    return x.tensor.shape[axis]


def _index(index: Any, size: Dim) -> int:
    """An index that is computed as `size - 1` is -1. Other ones could wrap around twice."""
    return -1 if index is not None and size - index == 1 else _static(index)


def _result_dtype(node: Node) -> str | None:
    op_type = node.proto.op_type
    if op_type == "Cast":
        if node.attributes.get("to") not in words.DTYPES:
            raise ShapeError("it casts to a type that the language lacks")
        return words.DTYPES[node.attributes["to"]]
    if op_type == "Where":
        return node.operands[-1].tensor.dtype
    return "bool" if op_type in words.PREDICATES else None


def _normalize(node: Node, opset: int) -> Term:
    x, *weights = node.operands
    is_softmax = node.proto.op_type in words.SOFTMAXES
    axis = node.attributes.get("axis", 1 if is_softmax and opset < 13 else -1)
    _size(x, axis)
    if any(weight.tensor.dtype != x.tensor.dtype for weight in weights):
        raise ShapeError("its weights have another dtype")
    function, shape = node.function("axis"), x.tensor.shape
    if is_softmax and opset < 13 and len(shape[axis:]) > 1:
        # It spans all later axes, where onnx's evaluator would take just one.
        rows = tl.reshape(x, (*shape[:axis], product(shape[axis:])))
        return tl.reshape(tl.normalize(function, [-1], rows), shape)
    return tl.normalize(function, [axis] if is_softmax else range(len(shape))[axis:], x, *weights)


def _gemm(node: Node, program: Program) -> Term:
    a, b, *bias = node.operands
    dtype, attributes = a.tensor.dtype, node.attributes

    def scaled(term: Term, name: str) -> Term:
        if (scale := attributes.get(name, 1)) == 1:
            return term
        if dtype not in ("float32", "float64"):
            raise ShapeError("its scale doesn't fit its dtype")
        return tl.mul(
            term,
            program.input(np.array(scale, dtype), (), dtype, constant=True, magnitude=abs(scale)),
        )

    left = tl.transpose(a, (1, 0)) if attributes.get("transA") else a
    right = tl.transpose(b, (1, 0)) if attributes.get("transB") else b
    result = scaled(tl.matmul(left, right), "alpha")
    return tl.add(result, scaled(bias[0], "beta")) if bias and attributes.get("beta", 1) else result


def _slice(node: Node, x: Value) -> Term:
    starts, ends = node.sizes(1, "starts") or [], node.sizes(2, "ends") or []
    axes = node.ints(3, "axes") or range(len(starts))
    steps = node.ints(4, "steps") or [1] * len(starts)
    if not len(starts) == len(ends) == len(axes) == len(steps):
        raise ShapeError("its lists differ in length")
    result: Term = x
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        is_open = end == _size(x, axis) or _static(end) >= _NO_END
        first = start if isinstance(start, int) else _index(start, _size(x, axis))
        result = tl.take(result, axis, Span(first, None if is_open else end, step))
    return result


def _split(node: Node, x: Value) -> list[Term]:
    axis, count = node.attributes.get("axis", 0), len(node.proto.output)
    lengths = node.ints(1, "split") or [-(-_static(_size(x, axis)) // count)] * count
    if len(lengths) != count:
        raise ShapeError("it has too many or too few lengths")
    ends = accumulate(lengths)
    return [tl.take(x, axis, Span(end - n, end)) for n, end in zip(lengths, ends, strict=True)]
