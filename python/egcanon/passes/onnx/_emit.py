"""Write terms of the tensor language as ONNX nodes."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import AttributeProto, NodeProto, helper

from .._tensor.analysis import ARITHMETIC, Typed, infer, with_size
from .._tensor.language import Span, Step, Tensor, Term, Value, postorder
from .._tensor.sizes import Broadcast, Dim, Shape, Sliced
from . import _schemas, _types
from ._lowered import Lowered
from ._vocabulary import ELEMENT_TYPES, OP_TYPES, REDUCTIONS

Array = NDArray[Any]
_INT64_MAX = 2**63 - 1
_NEGATIVE_INDICES_SINCE = 11


def can_emit(opset: int, op: str, params: tuple[Any, ...], operands: tuple[Tensor, ...]) -> bool:
    if op == "reshape":
        # Before opset 14, a computed size of 0 would mean "as in the operand".
        old, new = operands[0].shape, params[0]
        return opset >= 14 or _only_ones_differ(old, new) or _fixed_target(old, new) is not None
    if op == "take" and isinstance(params[1], tuple) and len(params[1]) > 1:
        return opset >= _NEGATIVE_INDICES_SINCE or min(params[1]) >= 0
    if op in ("map", "normalize", "reduce", "attention"):
        op_type = OP_TYPES.get((op, _function(params)[0]), "")
    elif op == "matmul" or op in ARITHMETIC:
        op_type = "MatMul" if op == "matmul" else op.title()
    else:
        return True
    # An Einsum, for one, takes types that the operators which spell it out don't.
    schema = _schemas.lookup("", op_type, opset)
    result = helper.make_tensor_type_proto(ELEMENT_TYPES[infer(op, params, operands).dtype], None)
    return schema is not None and _types.type_string(result) in schema.output_types[0]


class Emitter:
    """Collects new nodes and arrays. `computed` has the array of each precomputed step."""

    def __init__(self, lowered: Lowered, computed: Mapping[Step, Array], names: Iterator[str]):
        self._lowered, self._opset = lowered, lowered.opset
        self._computed, self._fresh = computed, names
        self.nodes: list[NodeProto] = []
        self.arrays: dict[str, Array] = {}
        self.names: dict[Term, str] = {}
        self._dim = cache(self._emit_dim)
        self._symbol = cache(self._emit_symbol)
        self._ints = cache(lambda *values: self._array(np.array(values, np.int64)))

    def term(self, term: Term) -> str:
        """The name of a term's result, once the nodes that it needs are added."""
        for top in postorder(term, _run_time_operands, self.names):
            if isinstance(top, Value):
                is_scale = isinstance(top.handle, np.ndarray)
                self.names[top] = self._array(top.handle) if is_scale else top.handle
            elif top.precompute:
                self.names[top] = self._array(self._computed[top])
            else:
                self.names[top] = self.step(top, *map(self.names.__getitem__, top.operands))
        return self.names[term]

    def node(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op_type, inputs, [next(self._fresh)], **attributes))
        return str(self.nodes[-1].output[0])

    def sizes(self, dims: Sequence[Dim]) -> str:
        """A vector of sizes."""
        if all(isinstance(dim, int) for dim in dims):
            return self._ints(*dims)
        return self.node("Concat", *map(self._dim, dims), axis=0)

    def scalar(self, dim: Dim) -> str:
        return self._with_axes("Squeeze", 13, self._dim(dim), [0])

    def _array(self, array: Array) -> str:
        name = next(self._fresh)
        self.arrays[name] = array
        return name

    def step(self, step: Step, x: str, *others: str) -> str:
        """The name of a step's result, given those of its operands."""
        rank, old = step.tensor.rank, step.operands[0].tensor.shape
        operation: tuple[Any, ...] = (step.op, *step.params)
        match operation:
            case ("matmul",):
                return self._matmul(step, x, *others)
            case (op,) if op in ARITHMETIC:
                return self.node(op.title(), x, *others)
            case ("transpose", perm):
                return self.node("Transpose", x, perm=perm)
            case ("reshape", shape):
                return self._reshape(x, old, shape)
            case ("broadcast", shape):
                have = step.operands[0].tensor.size
                grown = [
                    1 if have(n - len(shape)) == want else want for n, want in enumerate(shape)
                ]
                return self.node("Expand", x, self.sizes(grown))
            case ("concat", axis):
                return self.node("Concat", x, *others, axis=axis + rank)
            case ("take", axis, Span() as span):
                return self._slice(x, axis + rank, span)
            case ("take", axis, (index,)) if index < 0 and self._opset < _NEGATIVE_INDICES_SINCE:
                return self._slice(x, axis + rank, Span(index, index + 1 or None))
            case ("take", axis, indices):
                return self.node("Gather", x, self._ints(*indices), axis=axis + rank)
        name, *attributes = _function(step.params)
        op_type = OP_TYPES[step.op, name]
        if op_type in REDUCTIONS:
            axes = [axis + rank for axis in step.params[1]]
            return self._with_axes(op_type, 13 if name == "sum" else 18, x, axes)
        if step.op == "attention":
            result = self.node(op_type, x, *others, is_causal=int(step.params[1]))
        else:
            axis = {} if step.op == "map" else {"axis": step.params[1][0] + rank}
            result = self.node(op_type, x, *others, **axis)
        self.nodes[-1].attribute.extend(map(AttributeProto.FromString, attributes))
        return result

    def _matmul(self, step: Step, x: str, y: str) -> str:
        """Heads that share a matrix become rows, or the runtime would read it once for each."""
        (left, right), shape = (each.tensor for each in step.operands), step.tensor.shape
        if min(left.rank, right.rank) > 2 and right.size(-3) == 1 != left.size(-3):
            rows = left.size(-3) * left.size(-2)
            old, new = (with_size(with_size(s, -3, 1), -2, rows) for s in (left.shape, shape))
            if (
                _fixed_target(left.shape, old)
                and _fixed_target(new, shape)
                and isinstance(rows, int)
                and rows
            ):
                product = self.node("MatMul", self._reshape(x, left.shape, old), y)
                return self._reshape(product, new, shape)
        return self.node("MatMul", x, y)

    def _with_axes(self, op_type: str, input_since: int, x: str, axes: list[int]) -> str:
        if self._opset >= input_since:
            return self.node(op_type, x, self._ints(*axes))
        return self.node(op_type, x, axes=axes)

    def _slice(self, x: str, axis: int, span: Span) -> str:
        stop = _INT64_MAX if span.stop is None else span.stop
        return self.node("Slice", x, *map(self._ints, (span.start, stop, axis, span.step)))

    def _reshape(self, x: str, old: Shape, new: Shape) -> str:
        if (target := _fixed_target(old, new)) is not None:
            return self.node("Reshape", x, self._ints(*target))
        if not _only_ones_differ(old, new):
            return self.node("Reshape", x, self.sizes(new), allowzero=1)
        for op_type, shape in (("Squeeze", old), ("Unsqueeze", new)):
            if 1 in shape:
                x = self._with_axes(op_type, 13, x, [n for n, dim in enumerate(shape) if dim == 1])
        return x

    def _emit_dim(self, dim: Dim) -> str:
        """A vector of one size."""
        if isinstance(dim, int):
            return self._ints(dim)
        return str(dim.computed(self._symbol, partial(self.node, "Mul"), partial(self.node, "Add")))

    def _emit_symbol(self, name: Hashable) -> str:
        if isinstance(name, int):
            return self._ints(name)
        if isinstance(name, Sliced):
            whole = self.node("ConstantOfShape", self._dim(name.dim))
            return self.node("Shape", self._slice(whole, 0, name.span))
        if isinstance(name, Broadcast):
            size, *others = map(self._dim, name.dims)
            for other in others:
                size = self.node("Where", self.node("Equal", size, self._ints(1)), other, size)
            return size
        source, axis = self._lowered.sources[name]
        return self.node("Gather", self.node("Shape", source), self._ints(axis))


def _run_time_operands(term: Term) -> Sequence[Term]:
    return term.operands if isinstance(term, Step) and not term.precompute else ()


def _function(params: tuple[Any, ...]) -> tuple[Any, ...]:
    """A function's name, and then its attributes."""
    function = params[0].function if isinstance(params[0], Typed) else params[0]
    return function if isinstance(function, tuple) else (function,)


def _only_ones_differ(old: Shape, new: Shape) -> bool:
    return [dim for dim in old if dim != 1] == [dim for dim in new if dim != 1]


def _fixed_target(old: Shape, new: Shape) -> list[int] | None:
    """A constant that Reshape reads as `new`, whatever the symbolic sizes are."""
    target = [dim if isinstance(dim, int) else 0 for dim in new]
    open_axes = [axis for axis, size in enumerate(target) if size == 0]
    if all(old[axis : axis + 1] == new[axis : axis + 1] for axis in open_axes):
        return target
    return [size or -1 for size in target] if len(open_axes) == 1 else None
