"""Read a model's main graph as a program in the tensor language.

Shapes are inferred from the graph's inputs. Declarations of other values are often stale, so they
give only ranks and element types that can't be inferred, and typical sizes.
"""

import math
import re
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import Any

from numpy.typing import NDArray
from onnx import NodeProto, TypeProto, checker, defs, helper, numpy_helper, shape_inference

from .._tensor.analysis import broadcast_shapes
from .._tensor.language import ShapeError, Value
from .._tensor.program import Program
from .._tensor.sizes import Dim, is_never_negative, is_unwieldy, symbol
from . import _integers
from ._constants import SMALL
from ._graph import Ref
from ._lower import Node, has_open_rank, lower, reshape_target
from ._rows import Rows
from ._vocabulary import DTYPES, ELEMENT_TYPES

_INFERENCE_ERRORS = (shape_inference.InferenceError, checker.ValidationError, ValueError)


class Lowered:
    """The program of a main graph. A value's handle is its name, or an array for a Gemm's scale."""

    def __init__(self, rows: Rows) -> None:
        self._rows, self._model = rows, rows.model
        self.graph = graph = rows.routine.graphs[0]
        self.opset = rows.routine.opsets.get("", 0)
        self.program = Program()
        self.values: dict[str, Value] = {}
        self.nodes: dict[Value, int] = {}
        """The index of the node that computes each value that is in the language."""
        self.integers: dict[Value, _integers.Integers] = {}
        self.constants: dict[Value, int] = {}
        self.sources: dict[Hashable, tuple[str, int]] = {}
        """A value and an axis that have each symbol as their size."""
        self.names: dict[Hashable, Hashable] = {}
        """The declared name of each symbol that has one. Runtimes let axes of one name differ."""
        self.hints: dict[Hashable, int] = {}
        """Typical values of the sizes that can't be inferred, from their declarations."""
        self.shape_reads: dict[int, Value] = {}
        """The Shape and Size nodes, with the value that each measures."""

        name = self._model.name
        inner = (
            ref for body in rows.routine.graphs[1:] for refs in body.node_inputs for ref in refs
        )
        self.pinned = {name(ref) for ref in (*graph.outputs, *inner) if ref}
        """The names that must stay, because they are outputs or a body reads them."""
        self._read = set(self.pinned)
        self._read_outside = set(self.pinned)
        self._unranked: set[str] = set()

        inputs = set(graph.inputs)
        for ref in graph.inputs:
            declared = self._model.declared_type(graph, ref)
            if _is_ranked(declared):
                self._add_opaque(ref, declared, _dims(declared, {}), is_moderate=True)
        self.is_static = not self.sources and len(self.values) == len(inputs)
        """Whether the inputs have fixed shapes, so that `hints` are unlikely to be stale."""
        for ref, constant in graph.initializers:
            if ref not in inputs:
                self._add_constant(name(ref), constant)
        for index, op in enumerate(graph.ops):
            if not isinstance(op, int):
                self._add_node(index, rows.operators.resolve(op).standard)
            elif len(graph.node_outputs[index]) == 1:
                self._add_constant(name(graph.node_outputs[index][0]), op)

    def roots(self) -> list[Value]:
        """The values that something outside the language needs, and the results of dead nodes."""
        used = {index for value, index in self.nodes.items() if value.handle in self._read}
        return [
            value
            for name, value in self.values.items()
            if name in self._read_outside or (value in self.nodes and self.nodes[value] not in used)
        ]

    def array(self, value: Value) -> NDArray[Any]:
        """The elements of a constant that no node computes."""
        is_stored = value in self.constants
        return self._rows.constants.array(self.constants[value]) if is_stored else value.handle

    def _add_constant(self, name: str, constant: int) -> None:
        table = self._rows.constants
        element_type, shape = table.shapes.get(constant, (0, ()))
        if element_type not in DTYPES or any(size < 0 for size in shape):
            return
        dtype = DTYPES[element_type]
        # NumPy can't compute with bfloat16.
        is_known = (
            constant in table.readers and constant not in table.unread and dtype != "bfloat16"
        )
        is_number = is_known and math.prod(shape) == 1 and "float" in dtype
        magnitude = abs(table.array(constant).item()) if is_number else 0.0
        value = self.values[name] = self.program.input(
            name,
            shape,
            dtype,
            constant=is_known,
            magnitude=0.0 if math.isnan(magnitude) else magnitude,
            is_moderate=True,
        )
        if is_known:
            self.constants[value] = constant
            if _integers.is_small(shape, dtype):
                self.integers[value] = table.array(constant).astype("int64").astype(object)

    def _add_node(self, index: int, op_type: str) -> None:
        reads = [self._model.name(ref) if ref else "" for ref in self.graph.node_inputs[index]]
        while reads and not reads[-1]:
            reads.pop()
        node = None
        if op_type and index not in self.graph.bodies and all(n in self.values for n in reads if n):
            proto = self._model.node_proto(self.graph.nodes[index])
            node = Node(proto, [self.values.get(name) for name in reads], self.integers)
        is_unranked = not self._unranked.isdisjoint(reads) or (
            node and reads and has_open_rank(node)
        )
        is_lowered = False
        if node is not None and reads and not is_unranked:
            with suppress(ShapeError):
                is_lowered = self._lower(index, node)
        if index not in self.shape_reads:
            self._read.update(reads)
            self._read_outside.update(() if is_lowered else reads)
        if is_unranked:
            # A declaration would give the rank that the exporter happened to see.
            self._unranked.update(
                map(self._model.name, filter(None, self.graph.node_outputs[index]))
            )
        elif not is_lowered:
            self._add_results(index, node)

    def _lower(self, index: int, node: Node) -> bool:
        """Define a node's results, as integers that are followed or as values of the language."""
        names = list(node.proto.output)
        if (integers := _integers.of_source(node)) is not None:
            if node.proto.op_type != "ConstantOfShape":
                self.shape_reads[index] = node.operands[0]
            value = self.values[names[0]] = self.program.input(names[0], integers.shape, "int64")
            self.integers[value] = integers
            return True
        terms = lower(node, self.opset, self.program)
        if any(is_unwieldy(dim) for term in terms for dim in term.tensor.shape):
            return False
        # A node that must keep one result's name can't stay for the sake of its others.
        if not all(names) or (len(names) > 1 and not self.pinned.isdisjoint(names)):
            return False
        for name, term in zip(names, terms, strict=True):
            if (integers := _integers.of_term(term, self.integers)) is None:
                value = self.program.define(name, term)
                self.nodes[value] = index
            else:
                value = self.program.input(name, integers.shape, term.tensor.dtype)
                self.integers[value] = integers
            self.values[name] = value
        return True

    def _add_results(self, index: int, node: Node | None) -> None:
        """Add the results of a node outside the language, as far as their types are known."""
        symbols: dict[str, Dim] = {}
        inferred = {} if node is None else self._infer(node, symbols)
        for ref in filter(None, self.graph.node_outputs[index]):
            declared = self._model.declared_type(self.graph, ref)
            found = inferred.get(self._model.name(ref), TypeProto())
            element_type = found.tensor_type.elem_type or declared.tensor_type.elem_type
            dims = None if node is None else _computed_shape(node)
            if dims is None and _is_ranked(found):
                dims = _dims(found, symbols)
            elif dims is None and _is_ranked(declared):
                dims = [None] * len(declared.tensor_type.shape.dim)
            if dims is not None and element_type in DTYPES:
                self._add_opaque(ref, declared, dims, element_type)

    def _add_opaque(
        self,
        ref: Ref,
        declared: TypeProto,
        dims: Sequence[Dim | None],
        element_type: int = 0,
        **facts: bool,
    ) -> None:
        """Each size that is not known gets a symbol of its own."""
        name, hints = self._model.name(ref), declared.tensor_type.shape.dim
        shape: list[Dim] = []
        for axis, dim in enumerate(dims):
            if dim is None:
                label = f"{name}[{axis}]"
                dim, self.sources[label] = symbol(label), (name, axis)
                if len(hints) == len(dims) and _is_name(hints[axis].dim_param):
                    self.names[label] = hints[axis].dim_param
                elif len(hints) == len(dims) and hints[axis].dim_value > 0:
                    self.hints[label] = hints[axis].dim_value
            shape.append(dim)
        dtype = DTYPES[element_type or declared.tensor_type.elem_type]
        self.values[name] = self.program.input(name, shape, dtype, **facts)

    def _infer(self, node: Node, symbols: dict[str, Dim]) -> dict[str, TypeProto]:
        """Ask onnx for the types of a node's results. `symbols` gets the names of their sizes."""
        proto: NodeProto = node.proto
        types, data = {}, {}
        for value in filter(None, node.inputs):
            shape = [dim if isinstance(dim, int) else repr(dim) for dim in value.tensor.shape]
            symbols.update(zip(map(str, shape), value.tensor.shape, strict=True))
            element_type = ELEMENT_TYPES[value.tensor.dtype]
            types[value.handle] = helper.make_tensor_type_proto(element_type, shape)
            if value in self.constants and sum(map(int, shape)) <= SMALL and len(shape) <= 1:
                array = self._rows.constants.array(self.constants[value])
                data[value.handle] = numpy_helper.from_array(array)
        schema = defs.get_schema(proto.op_type, self.opset)
        try:
            return shape_inference.infer_node_outputs(schema, proto, types, data)
        except _INFERENCE_ERRORS:
            return {}


def _is_name(text: Any) -> bool:
    """Exporters also write "?", "-1" or "None", for sizes that have nothing in common."""
    return isinstance(text, str) and text != "None" and re.search(r"[^\W\d]", text) is not None


def _is_ranked(declared: TypeProto) -> bool:
    return declared.tensor_type.elem_type in DTYPES and declared.tensor_type.HasField("shape")


def _dims(declared: TypeProto, symbols: Mapping[str, Dim]) -> list[Dim | None]:
    return [
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else symbols.get(dim.dim_param)
        for dim in declared.tensor_type.shape.dim
    ]


def _computed_shape(node: Node) -> list[Dim | None] | None:
    """The shape of a result that the values of the node's inputs give, which onnx can't see."""
    op_type = node.proto.op_type
    try:
        if op_type == "Reshape" and len(node.inputs) == 2:
            dims = reshape_target(node)
        elif op_type == "Expand" and len(node.inputs) == 2:
            pairs = zip_longest(
                (node.sizes(1) or [])[::-1], node.operands[0].tensor.shape[::-1], fillvalue=1
            )
            dims = [None if a is None else broadcast_shapes((a,), (b,))[0] for a, b in pairs][::-1]
        elif op_type == "ConstantOfShape":
            dims = node.sizes(0) or []
        elif op_type == "Range" and (node.sizes(0), node.sizes(2)) == ([0], [1]):
            dims = node.sizes(1) or []
        else:
            return None
    except ShapeError:
        return None
    return [dim if dim is not None and is_never_negative(dim) else None for dim in dims]
