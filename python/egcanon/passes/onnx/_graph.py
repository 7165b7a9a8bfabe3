"""A model as the pass sees it, whether it came as a ModelProto or from onnx-ir."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray
from onnx import AttributeProto, NodeProto, TypeProto

# A value: its name in a proto, the object itself in onnx-ir. False for a slot that is left out.
Ref = Any

# Name, type and a value that compares exactly. See _attributes.py.
Attribute = tuple[str, int, Hashable]

# Domain, name, overload and attributes, as the node spells them.
Call = tuple[str, str, str, tuple[Attribute, ...]]

# What a node does: a call, or the id of the constant that it holds.
Op = Call | int

FunctionId = tuple[str, str, str]

# Why a model must not be edited at all.
SHARDED = "the model's device configurations refer to its values"
ANNOTATED = "the model's quantization annotations refer to its values"


@dataclass(eq=False)
class Graph:
    """A main graph, a body or a function, with one entry for each node in each column."""

    source: Any
    parent: "Graph | None" = None
    inputs: Sequence[Ref] = ()
    outputs: Sequence[Ref] = ()
    initializers: list[tuple[Ref, int]] = field(default_factory=list)
    nodes: list[Any] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)
    node_inputs: list[Sequence[Ref]] = field(default_factory=list)
    node_outputs: list[Sequence[Ref]] = field(default_factory=list)
    bodies: "dict[int, list[tuple[str, Graph]]]" = field(default_factory=dict)

    def add_body(self, node: int, attribute: str, source: Any) -> None:
        """Note a body of a node, to be read later."""
        self.bodies.setdefault(node, []).append((attribute, Graph(source, self)))

    def definitions(self) -> Iterator[Ref]:
        """The values that this graph defines itself."""
        initializers = (ref for ref, _ in self.initializers)
        return filter(
            None, chain(self.inputs, initializers, chain.from_iterable(self.node_outputs))
        )


def nested(top: Graph, fill: Callable[[Graph], None] = lambda graph: None) -> list[Graph]:
    """A graph and all the bodies within it, outer ones first. `fill` reads each on the way."""
    graphs = [top]
    for graph in graphs:
        fill(graph)
        graphs.extend(body for bodies in graph.bodies.values() for _, body in bodies)
    return graphs


@dataclass(eq=False)
class Routine:
    """The main graph or a function, with its bodies. No value passes from one to another."""

    graphs: list[Graph]
    opsets: dict[str, int]
    """The version of each domain. Where a function imports none, it is the model's."""
    default_opsets: tuple[int, int]
    """The versions of the domain "", which new nodes use, that it and the model import, or 0."""
    defaults: frozenset[Attribute] = frozenset()

    @classmethod
    def of(
        cls,
        graphs: list[Graph],
        imports: dict[str, int],
        model_imports: dict[str, int],
        defaults: frozenset[Attribute] = frozenset(),
    ) -> "Routine":
        """`imports` are the routine's own, with the domains as they are spelled."""
        pairs = chain(model_imports.items(), imports.items())
        opsets = {canonical_domain(domain): version for domain, version in pairs}
        return cls(graphs, opsets, (imports.get("", 0), model_imports.get("", 0)), defaults)


class NewNode(NamedTuple):
    """A node to put before an old one. Its output may take the place of a removed value."""

    before: int
    op_type: str
    inputs: Sequence[Ref]
    output: Ref
    attributes: Sequence[AttributeProto] = ()


@dataclass(eq=False)
class Edit:
    """The changes to one graph. Nodes go by their index before any change, new values by name."""

    graph: Graph
    removed_nodes: list[int] = field(default_factory=list)
    removed_initializers: list[Ref] = field(default_factory=list)
    rewired: list[tuple[int, int, Ref]] = field(default_factory=list)
    """A node, one of its input slots, and the value to read there."""
    renamed: list[tuple[int, Ref, Ref]] = field(default_factory=list)
    """A node, one of its outputs, and the graph output that this takes the place of."""
    added_nodes: list[NewNode] = field(default_factory=list)
    added_initializers: dict[str, NDArray[Any]] = field(default_factory=dict)


class Model(Protocol):
    """What the pass needs of a model, which reading must leave untouched."""

    main: Routine
    functions: dict[FunctionId, Routine]
    ir_version: int

    frozen: str | None
    """Why nothing may merge, if something outside the graph refers to its values."""

    def name(self, ref: Ref) -> str:
        """A value's name."""

    def declared_type(self, graph: Graph, ref: Ref) -> TypeProto:
        """A value's type as the graph declares it, which is empty if it doesn't."""

    def apply(self, edits: list[Edit]) -> None:
        """Make the edits, which come outer graphs first."""

    def rename(self, body: Graph, old: str, new: str) -> None:
        """Rename a result of one of a body's nodes, if the edits have left it."""

    def node_proto(self, node: Any) -> NodeProto:
        """One of a graph's nodes, which must not be changed."""


def canonical_domain(domain: str) -> str:
    """The default domain has two spellings."""
    return "" if domain == "ai.onnx" else domain
