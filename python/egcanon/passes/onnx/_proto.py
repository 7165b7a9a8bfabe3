"""Read and edit a ModelProto."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

from numpy.typing import NDArray
from onnx import (
    FunctionProto,
    GraphProto,
    ModelProto,
    NodeProto,
    OperatorSetIdProto,
    TypeProto,
    helper,
)

from ..._support.errors import InputError
from . import _attributes
from ._attributes import GRAPH_TYPES, Kind, Ops
from ._constants import Constants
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

# Serializing one of these is the quickest way to recognize it.
_SMALL_TYPES = frozenset({Kind.INT, Kind.FLOAT, Kind.STRING, Kind.INTS, Kind.FLOATS, Kind.STRINGS})


class ProtoModel:
    """A ModelProto, in which values are names."""

    def __init__(self, model: ModelProto, constants: Constants) -> None:
        if not model.HasField("graph"):
            raise InputError("the model has no graph")
        self._constants = constants
        self._ops = Ops(constants)
        self._attributes: dict[bytes, Attribute] = {}
        self._types: dict[Graph, dict[str, TypeProto]] = {}
        self.ir_version = model.ir_version
        self.frozen = None
        if model.training_info:
            self.frozen = "the model's training_info refers to its values"
        elif getattr(model, "configuration", None):
            self.frozen = SHARDED
        self._imports = imports = _imports(model.opset_import)
        self.main = Routine.of(nested(Graph(model.graph), self._fill), imports, imports)
        self.functions = {
            (canonical_domain(each.domain), each.name, each.overload): self._function(each)
            for each in model.functions
        }
        if len(self.functions) != len(model.functions):
            raise InputError("two of the model's functions have the same domain, name and overload")

    def name(self, ref: Ref) -> str:
        return str(ref)

    def declared_type(self, graph: Graph, ref: Ref) -> TypeProto:
        if graph not in self._types:
            infos = list(graph.source.value_info)
            if not isinstance(graph.source, FunctionProto):
                infos += [*graph.source.input, *graph.source.output]
            self._types[graph] = {info.name: info.type for info in infos}
        return self._types[graph].get(ref) or TypeProto()

    def apply(self, edits: list[Edit]) -> None:
        _check_names(edits)
        for edit in edits:
            _add_initializers(edit.graph.source, edit.added_initializers)
            nodes = edit.graph.nodes
            for node, slot, name in edit.rewired:
                nodes[node].input[slot] = name
            for node, old, new in edit.renamed:
                nodes[node].output[edit.graph.node_outputs[node].index(old)] = new
            if edit.removed_nodes or edit.removed_initializers or edit.added_nodes:
                _remove_values(edit)
                _replace_nodes(edit)

    def node_proto(self, node: NodeProto) -> NodeProto:
        return node

    def rename(self, body: Graph, old: str, new: str) -> None:
        sources = [body.source]
        for source in sources:
            declarations = (source.input, source.output, source.value_info, source.initializer)
            for named in chain(*declarations, (one.values for one in source.sparse_initializer)):
                if self.name(named.name) == old:
                    named.name = new
            for node in source.node:
                for names in (node.input, node.output):
                    for slot, name in enumerate(names):
                        if self.name(name) == old:
                            names[slot] = new
                for attribute in node.attribute:
                    sources += [attribute.g] if attribute.HasField("g") else attribute.graphs

    def _function(self, function: FunctionProto) -> Routine:
        defaults = (_attributes.of_proto(one, self._constants) for one in function.attribute_proto)
        return Routine.of(
            nested(Graph(function), self._fill),
            _imports(function.opset_import),
            self._imports,
            frozenset(defaults),
        )

    def _fill(self, graph: Graph) -> None:
        source, constants = graph.source, self._constants
        if isinstance(source, FunctionProto):
            graph.inputs, graph.outputs = source.input[:], source.output[:]
        else:
            graph.inputs = [info.name for info in source.input]
            graph.outputs = [info.name for info in source.output]
            graph.initializers = [
                (one.name, constants.of_proto(one)) for one in source.initializer[:]
            ]
            for sparse in source.sparse_initializer:
                graph.initializers.append((sparse.values.name, constants.of_sparse(sparse)))
            if source.quantization_annotation:
                self.frozen = ANNOTATED
        nodes = graph.nodes = source.node[:]
        graph.node_inputs = [node.input[:] for node in nodes]
        graph.node_outputs = [node.output[:] for node in nodes]
        ops, exact = self._ops, self._exact
        graph.ops = [
            ops[node.domain, node.op_type, node.overload, exact(graph, index, attributes)]
            if (attributes := node.attribute)
            else (node.domain, node.op_type, node.overload, ())
            for index, node in enumerate(nodes)
        ]

    def _exact(self, graph: Graph, node: int, attributes: Any) -> tuple[Attribute, ...]:
        """A node's attributes. Any bodies among them are added to the graph."""
        found = []
        for attribute in attributes[:]:
            if attribute.type in _SMALL_TYPES:
                wire = attribute.SerializeToString()
                if (exact := self._attributes.get(wire)) is None:
                    exact = _attributes.of_proto(attribute, self._constants)
                    self._attributes[wire] = exact
            else:
                exact = _attributes.of_proto(attribute, self._constants)
                if exact[1] in GRAPH_TYPES:
                    for body in [attribute.g] if exact[1] == Kind.GRAPH else attribute.graphs:
                        graph.add_body(node, attribute.name, body)
            found.append(exact)
        return tuple(found)


def _imports(imports: Iterable[OperatorSetIdProto]) -> dict[str, int]:
    return {entry.domain: entry.version for entry in imports}


def _add_initializers(graph: GraphProto, arrays: dict[str, NDArray[Any]]) -> None:
    """Add all or none. They are built in place, since appending a message copies its weights."""
    if not arrays:  # A function has no such field.
        return
    count = len(graph.initializer)
    try:
        for name, array in arrays.items():
            data = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
            element_type = helper.np_dtype_to_tensor_dtype(array.dtype)
            graph.initializer.add(
                name=name, data_type=element_type, dims=array.shape, raw_data=data
            )
    except MemoryError:
        del graph.initializer[count:]
        raise


def _check_names(edits: list[Edit]) -> None:
    """Protobuf reads a name that isn't UTF-8 as bytes, and would refuse to write it halfway."""
    for edit in edits:
        names = [name for _, _, name in edit.rewired]
        names += [name for _, *pair in edit.renamed for name in pair]
        names += [name for new in edit.added_nodes for name in (*new.inputs, new.output)]
        if bad := [name for name in names if type(name) is not str]:
            raise InputError(f"the name {bad[0]!r} is not UTF-8")


def _remove_values(edit: Edit) -> None:
    """Remove initializers, and the declarations of the values that are gone."""
    source = edit.graph.source
    gone = set(edit.removed_initializers)
    if gone:
        _remove(source.initializer, [one.name in gone for one in source.initializer[:]])
        sparse = source.sparse_initializer
        _remove(sparse, [one.values.name in gone for one in sparse])
    gone.update(name for node in edit.removed_nodes for name in edit.graph.node_outputs[node])
    gone.difference_update(edit.graph.outputs)
    gone.update(old for _, old, _ in edit.renamed)
    _remove(source.value_info, [info.name in gone for info in source.value_info[:]])


def _replace_nodes(edit: Edit) -> None:
    nodes = edit.graph.source.node
    ranks: list[int | None] = [2 * node + 1 for node in range(len(nodes))]
    for node in edit.removed_nodes:
        ranks[node] = None
    for before, op_type, inputs, output, attributes in edit.added_nodes:
        nodes.add(op_type=op_type, input=inputs, output=[output], attribute=attributes)
        ranks.append(2 * before)
    _arrange(nodes, ranks)


def _remove(messages: Any, is_gone: list[bool]) -> None:
    if any(is_gone):
        _arrange(messages, [None if gone else 0 for gone in is_gone])


def _arrange(messages: Any, ranks: list[int | None]) -> None:
    """Sort a repeated field by rank, and drop the messages that have none.

    Deleting one at a time would take quadratic time, and refilling the field would copy weights.
    """
    held = messages[:]  # A message keeps its id only while Python holds it.
    last = 2 * len(held)
    order = dict(zip(map(id, held), [last if r is None else r for r in ranks], strict=True))
    messages.sort(key=lambda message: order[id(message)])
    del messages[len(held) - ranks.count(None) :]
