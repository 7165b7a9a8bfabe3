"""Read and edit an onnx-ir model."""

from collections.abc import Iterable
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx import NodeProto, TensorProto, TypeProto

from ..._support.errors import InputError
from . import _attributes
from ._attributes import GRAPH_TYPES, Kind, Ops
from ._constants import SMALL, Constants, Data
from ._graph import (
    ANNOTATED,
    SHARDED,
    Attribute,
    Edit,
    Graph,
    Ref,
    Routine,
    canonical_domain,
    nested,
)

_INTEGER_TYPES: frozenset[int] = frozenset({Kind.INT, Kind.INTS})

_HAS_KNOWN_INSIDES = hasattr(ir.Node, "_inputs") and all(
    hasattr(ir.Value, method) for method in ("_add_usage", "_remove_usage")
)


class IrModel:
    """An onnx-ir model, in which values are objects."""

    def __init__(self, model: ir.Model, constants: Constants) -> None:
        self._constants = constants
        self._ops = Ops(constants)
        self._sources: set[int] = set()
        self.ir_version = model.ir_version
        self.frozen = SHARDED if getattr(model, "device_configurations", None) else None
        self._imports = imports = model.opset_imports
        self.main = Routine.of(nested(Graph(model.graph), self._fill), imports, imports)
        self.functions = {
            (canonical_domain(domain), name, overload): self._function(function)
            for (domain, name, overload), function in model.functions.items()
        }

    def name(self, ref: Ref) -> str:
        return ref.name or ""

    def declared_type(self, graph: Graph, ref: Ref) -> TypeProto:
        declared = TypeProto()
        if ref.type is not None:
            ir.serde.serialize_type_into(declared, ref.type)
            if ref.shape is not None:
                ir.serde.serialize_shape_into(declared, ref.shape)
        return declared

    def apply(self, edits: list[Edit]) -> None:
        # A node's outputs are fixed, so a survivor takes the name of the output it replaces.
        stand_ins = {output: ref for edit in edits for _, ref, output in edit.renamed}
        for edit in edits:
            redefined = _add_values(edit, stand_ins)
            _rewire(edit, stand_ins)
            for old, new in redefined.items():
                for reader, slot in tuple(old.uses()):
                    reader.replace_input_with(slot, new)
            _take_place_of({old: new for _, new, old in edit.renamed} | redefined, edit.graph)
            _remove_nodes(edit)
            for value in edit.removed_initializers:
                del edit.graph.source.initializers[value.name]

    def rename(self, body: Graph, old: str, new: str) -> None:
        for node in body.source:
            for value in node.outputs:
                if value.name == old:
                    value.name = new

    def node_proto(self, node: ir.Node) -> NodeProto:
        return ir.serde.serialize_node(node)

    def _function(self, function: ir.Function) -> Routine:
        defaults = [one for one in function.attributes.values() if one.value is not None]
        return Routine.of(
            nested(Graph(function.graph), self._fill),
            function.opset_imports,
            self._imports,
            frozenset(self._exact(Graph(None), 0, defaults)),
        )

    def _fill(self, graph: Graph) -> None:
        source = graph.source
        if id(source) in self._sources:
            raise InputError(f"the graph {source.name!r} is used twice; give each use a clone")
        self._sources.add(id(source))
        graph.inputs, graph.outputs = list(source.inputs), list(source.outputs)
        graph.initializers = [
            (value, self._tensor(value.const_value)) for value in source.initializers.values()
        ]
        nodes = graph.nodes = list(source)
        graph.node_inputs = [node.inputs for node in nodes]
        graph.node_outputs = [
            outputs if len(outputs := node.outputs) == 1 and outputs[0].name else _given(outputs)
            for node in nodes
        ]
        ops, exact = self._ops, self._exact
        graph.ops = [
            ops[node.domain, node.op_type, node.overload, exact(graph, index, attributes.values())]
            if (attributes := node.attributes.data)
            else (node.domain, node.op_type, node.overload, ())
            for index, node in enumerate(nodes)
        ]
        if _has_annotations(graph.definitions()):
            self.frozen = ANNOTATED

    def _exact(
        self, graph: Graph, node: int, attributes: Iterable[ir.Attr]
    ) -> tuple[Attribute, ...]:
        """A node's attributes. Any bodies among them are added to the graph."""
        found: list[Attribute] = []
        for attribute in attributes:
            kind: int = attribute.type
            name, value = attribute.name, attribute.value
            if attribute.ref_attr_name is not None:
                found.append((name, Kind.REFERENCE, (kind, attribute.ref_attr_name)))
            elif kind in _INTEGER_TYPES:
                found.append((name, kind, value))
            elif kind == Kind.TENSOR:
                found.append((name, kind, self._tensor(value)))
            elif kind == Kind.FLOAT:
                found.append((name, kind, _attributes.float_bits([value])))
            elif kind in GRAPH_TYPES:
                bodies = [value] if kind == Kind.GRAPH else value
                found.append((name, kind, len(bodies)))
                for body in bodies:
                    graph.add_body(node, name, body)
            else:
                proto = ir.serde.serialize_attribute(attribute)
                found.append(_attributes.of_proto(proto, self._constants))
        return tuple(found)

    def _tensor(self, tensor: Any) -> int:
        if type(tensor) is ir.serde.TensorProtoTensor:
            return self._constants.of_proto(tensor.raw)
        if tensor is None:
            return self._constants.unique("it has no data")
        dtype, dims = int(tensor.dtype), tuple(tensor.shape.dims)
        if dtype == TensorProto.STRING:
            return self._constants.of_proto(ir.serde.serialize_tensor(tensor))
        return self._constants.of_reader(dtype, dims, partial(_data, tensor))


def _given(outputs: Iterable[ir.Value]) -> list[ir.Value | None]:
    """An output that is left out is a value without a name."""
    return [value if value.name or value.uses() else None for value in outputs]


def _has_annotations(values: Iterable[ir.Value]) -> bool:
    # `meta` would make an empty store for each value, which costs more than the rest of the scan.
    return any(
        "quant_parameter_tensor_names" in value.meta
        for value in values
        if getattr(value, "_metadata", True) is not None
    )


def _data(tensor: Any) -> Data:
    """A tensor's bytes, without a copy where it is large and already in order."""
    if isinstance(tensor, ir.ExternalTensor):
        # A tensor keeps its file open once it is read, so read one that is dropped afterwards.
        tensor = ir.ExternalTensor(
            tensor.location,
            tensor.offset,
            tensor.length,
            tensor.dtype,
            shape=tensor.shape,
            name=tensor.name or "",
            base_dir=tensor.base_dir,
        )
    if tensor.size > SMALL and tensor.dtype.bitwidth >= 8 and np.little_endian:
        array = tensor.numpy()
        if array.dtype == tensor.dtype.numpy():
            return np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    return bytes(tensor.tobytes())


def _rewire(edit: Edit, stand_ins: dict[Ref, ir.Value]) -> None:
    graph = edit.graph
    for node, changes in groupby(edit.rewired, itemgetter(0)):
        inputs = list(graph.node_inputs[node])
        for _, slot, value in changes:
            inputs[slot] = stand_ins.get(value, value)
        _set_inputs(graph.nodes[node], inputs)


def _set_inputs(node: ir.Node, inputs: list[ir.Value | None]) -> None:
    """Replace all of a node's inputs in linear time, for which onnx-ir has no public method."""
    if not _HAS_KNOWN_INSIDES:
        for slot, new in enumerate(inputs):
            node.replace_input_with(slot, new)
        return
    for slot, old in enumerate(node.inputs):
        if old is not (new := inputs[slot]):
            if old is not None:
                old._remove_usage(node, slot)
            if new is not None:
                new._add_usage(node, slot)
    node._inputs = tuple(inputs)


def _add_values(edit: Edit, stand_ins: dict[Ref, ir.Value]) -> dict[ir.Value, ir.Value]:
    """Add the new initializers and nodes, and return the old values that they redefine."""
    graph, redefined = edit.graph, {}
    for name, array in edit.added_initializers.items():
        tensor = ir.Tensor(array, name=name)
        stand_ins[name] = ir.Value(
            name=name, type=ir.TensorType(tensor.dtype), shape=tensor.shape, const_value=tensor
        )
        graph.source.register_initializer(stand_ins[name])
    for before, op_type, inputs, output, protos in edit.added_nodes:
        operands = [stand_ins.get(ref, ref) for ref in inputs]
        value = stand_ins[output] = ir.Value(name=getattr(output, "name", output))
        attributes = [ir.serde.deserialize_attribute(each) for each in protos]
        node = ir.Node("", op_type, operands, attributes, outputs=[value])
        graph.source.insert_before(graph.nodes[before], node)
        if isinstance(output, ir.Value):
            redefined[output] = value
    return redefined


def _take_place_of(replacements: dict[ir.Value, ir.Value], graph: Graph) -> None:
    """Give each new value an old one's name, type and metadata, and its place as an output."""
    for output, value in replacements.items():
        value.name, value.doc_string = output.name, output.doc_string
        value.type, value.shape = output.type, output.shape
        value.metadata_props.update(output.metadata_props)
    for position, output in enumerate(graph.outputs):
        if output in replacements:
            graph.source.outputs[position] = replacements[output]


def _remove_nodes(edit: Edit) -> None:
    graph = edit.graph
    nodes = [graph.nodes[node] for node in edit.removed_nodes]
    graph.source.remove(nodes)
    # Nodes in their bodies too would still count as users of the values that stay.
    for node in graph.bodies.keys() & edit.removed_nodes:
        for _, body in graph.bodies[node]:
            nodes.extend(inner for each in nested(body) for inner in each.nodes)
    for removed in nodes:
        if inputs := removed.inputs:
            _set_inputs(removed, [None] * len(inputs))
