"""Number the values of a routine and its bodies, with the keys and operands of `survivors`.

Each value gets a row. A node with bodies takes their results as further operands, so two Ifs are
equal when their conditions and their branches' results are. A body's parameter is keyed by its
position and by how many loops are nested within the body. That key is the same in equal loops, and
differs from those of all the loops around it.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from onnx import AttributeProto, TensorProto, TypeProto, helper

from ..._support.errors import InputError
from . import _types
from ._constants import Constants
from ._graph import Call, Graph, Model, Op, Ref, Routine
from ._operators import Operator, Operators

# The row of an input that is left out.
ABSENT = 0

# In place of a node's index, for the values that no node defines.
INPUT, INITIALIZER = -1, -2

# Only the bodies of these operators are known to see the values around them.
_CONTROL_FLOW = frozenset({"If", "Loop", "Scan", "SequenceMap"})

# A graph, the index of a node in it, and a value that this defines.
Place = tuple[Graph, int, Ref]

# Scanning a graph yields the scans of its bodies, so that nesting takes no Python stack.
_Scan = Iterator[Any]


@dataclass(eq=False)
class GraphRows:
    """Where one graph lies among the rows."""

    scope: tuple[int, ...]
    reads: list[list[int]] = field(default_factory=list)
    """The rows of each node's inputs."""
    results: list[int] = field(default_factory=list)
    effects: dict[int, str] = field(default_factory=dict)
    """Why some nodes are not known to be pure."""
    loops: int = 0
    """How deep bodies with parameters nest, from this one inwards."""


class Rows:
    """The rows of one routine."""

    def __init__(
        self,
        model: Model,
        routine: Routine,
        operators: Operators,
        constants: Constants,
        commutative: bool,
    ) -> None:
        self.model = model
        self.routine = routine
        self.operators = operators
        self.constants = constants
        self.keys: list[int | None] = [None]
        self.operands: list[Sequence[int]] = [()]
        self.places: list[Place | None] = [None]
        self.scopes: list[tuple[int, ...]] = [()]
        self.commutative: set[int] = set()
        self.equal: list[tuple[int, int]] = []
        self.held: list[tuple[int, str]] = []
        self.frozen: str | None = None
        self.graph_rows: dict[Graph, GraphRows] = {}
        self.visible: dict[Ref, int] = {"": ABSENT, None: ABSENT}
        self._may_commute = commutative
        self._plain_keys: dict[Op, int] = {}

        scans = [self._scan(routine.graphs[0], (0,))]
        while scans:
            if (inner := next(scans[-1], None)) is None:
                scans.pop()
            else:
                scans.append(inner)

    def type_of(self, row: int) -> TypeProto:
        """The type of a row's value, as far as the model gives it."""
        place, key = self.places[row], self.keys[row]
        if key in self.constants.shapes:
            return helper.make_tensor_type_proto(*self.constants.shapes[key])
        return self.model.declared_type(place[0], place[2]) if place else TypeProto()

    def _scan(self, graph: Graph, scope: tuple[int, ...]) -> _Scan:
        own = self.graph_rows[graph] = GraphRows(scope)
        visible = self.visible
        outer = {ref: visible.pop(ref) for ref in _leaves(graph) if ref in visible}
        parameters = self._add_leaves(graph, scope)

        # This loop is most of the pass's time, so its common case is written inline.
        keys, operands, places, plain_keys = self.keys, self.operands, self.places, self._plain_keys
        all_reads, row_of = own.reads, visible.__getitem__
        columns = zip(graph.ops, graph.node_inputs, graph.node_outputs, strict=True)
        for node, (op, inputs, outputs) in enumerate(columns):
            try:
                reads = [*map(row_of, inputs)]
            except KeyError as error:
                raise self._undefined(graph, node, error.args[0]) from None
            all_reads.append(reads)
            while reads and reads[-1] == ABSENT:
                reads.pop()
            key = plain_keys.get(op)
            if key is not None and len(outputs) == 1 and (ref := outputs[0]) not in visible:
                visible[ref] = len(keys)
                keys.append(key)
                operands.append(reads)
                places.append((graph, node, ref))
                continue
            if node in graph.bodies:
                yield from self._scan_bodies(graph, node)
            self._add_node(graph, node, op, reads)

        self._assign_scope(scope)
        own.results = [self._result(graph, ref) for ref in graph.outputs]
        if graph.parent is not None:
            own.loops += bool(parameters)
            for position, row in enumerate(parameters):
                keys[row] = self.operators.key(("parameter", own.loops, position))
            for ref in graph.definitions():
                visible.pop(ref, None)
            visible.update(outer)

    def _scan_bodies(self, graph: Graph, node: int) -> _Scan:
        own, op = self.graph_rows[graph], graph.ops[node]
        self._assign_scope(own.scope)
        sees_outer = (
            not isinstance(op, int) and self.operators.resolve(op).standard in _CONTROL_FLOW
        )
        for _, body in graph.bodies[node]:
            yield self._scan(body, (*(own.scope if sees_outer else ()), len(self.graph_rows)))
            own.loops = max(own.loops, self.graph_rows[body].loops)

    def _assign_scope(self, scope: tuple[int, ...]) -> None:
        """Put the rows that were added since the last call in this scope."""
        self.scopes += [scope] * (len(self.keys) - len(self.scopes))

    def _add(self, key: int | None, operands: Sequence[int], place: Place | None) -> int:
        row = len(self.keys)
        self.keys.append(key)
        self.operands.append(operands)
        self.places.append(place)
        if place is not None:
            if place[2] in self.visible:
                raise InputError(f"the value {self.model.name(place[2])!r} is defined twice")
            self.visible[place[2]] = row
        return row

    def _add_leaves(self, graph: Graph, scope: tuple[int, ...]) -> list[int]:
        """Add the initializers, then the inputs, and return the rows of the inputs."""
        inputs = set(graph.inputs)
        overridable = set()
        for ref, constant in graph.initializers:
            if ref in inputs:
                overridable.add(ref)
                continue
            row = self._add(constant, (), (graph, INITIALIZER, ref))
            if constant in self.constants.unread:
                self.held.append((row, self.constants.unread[constant]))
        rows = [self._add(None, (), (graph, INPUT, ref)) for ref in graph.inputs]
        for ref, row in zip(graph.inputs, rows, strict=True):
            if ref in overridable:
                self.held.append((row, "a graph input can override this initializer"))
        self._assign_scope(scope)
        return rows

    def _add_node(self, graph: Graph, node: int, op: Op, reads: list[int]) -> None:
        outputs = graph.node_outputs[node]
        if isinstance(op, int):
            key, operands, reason = op, reads, self.constants.unread.get(op)
            if reason is None:
                self._plain_keys[op] = op
        else:
            key, operands, reason = self._meaning(graph, node, op, reads)
            if reason is not None:
                self.graph_rows[graph].effects[node] = reason
        is_pure = node not in self.graph_rows[graph].effects

        if len(outputs) == 1 and outputs[0]:
            rows = [self._add(key if is_pure else None, operands, (graph, node, outputs[0]))]
        else:
            # Which outputs are asked for can change what they hold, as in Split.
            key = self.operators.key((key, tuple(map(bool, outputs))))
            whole = [self._add(key if is_pure else None, operands, None)]
            rows = [
                self._add(self.operators.key(("output", slot)), whole, (graph, node, ref))
                for slot, ref in enumerate(outputs)
                if ref
            ]
        if reason is not None:
            self.held.extend((row, reason) for row in rows)
        elif self._may_commute and len(rows) == 1 and not isinstance(op, int):
            self._allow_swap(self.operators.resolve(op), rows[0])

    def _meaning(
        self, graph: Graph, node: int, call: Call, reads: list[int]
    ) -> tuple[int, list[int], str | None]:
        """A call's key and operands, and why it is not known to be pure."""
        operator = self.operators.resolve(call)
        if node in graph.bodies:
            return self._meaning_with_bodies(graph, node, operator, reads)
        if operator.standard == "Dropout":
            is_off = self._is_inference(call, reads)
            return operator.key, reads, None if is_off else "Dropout may be in training mode"
        if operator.standard == "BatchNormalization" and len(graph.node_outputs[node]) > 1:
            # ONNX Runtime does, and so changes whatever shares their storage, in any function.
            self.frozen = "BatchNormalization in training may overwrite its statistics"
            return operator.key, reads, self.frozen
        if operator.effect is None and not (self._may_commute and _may_swap(operator)):
            self._plain_keys[call] = operator.key
        return operator.key, reads, operator.effect

    def _meaning_with_bodies(
        self, graph: Graph, node: int, operator: Operator, reads: list[int]
    ) -> tuple[int, list[int], str | None]:
        operands, effect = list(reads), operator.effect
        signature: list[Hashable] = [operator.key, len(reads)]
        for name, body in sorted(graph.bodies[node], key=lambda named: named[0]):
            own = self.graph_rows[body]
            operands += own.results
            # After no iterations, the shape of a result comes from its declaration.
            declared = [
                _types.static_type(self.model.declared_type(body, ref)) if body.inputs else None
                for ref in body.outputs
            ]
            signature.append((name, len(body.inputs), own.loops, tuple(declared)))
            effect = effect or next(iter(own.effects.values()), None)
        return self.operators.key(tuple(signature)), operands, effect

    def _is_inference(self, dropout: Call, reads: list[int]) -> bool:
        if self.routine.opsets[""] < 12:  # From 7 to 11, the runtime chooses the mode.
            return ("is_test", AttributeProto.INT, 1) in dropout[3]
        false = self.constants.of_key(TensorProto.BOOL, (), b"\0")
        return len(reads) < 3 or self.keys[reads[2]] == false

    def _allow_swap(self, operator: Operator, row: int) -> None:
        """Declare a row equal to one whose operands have no order, where that is exact."""
        reads = self.operands[row]
        if operator.standard in ("Max", "Min"):
            if not any(_types.is_integer(self.type_of(read)) for read in (row, *reads)):
                return
        elif not operator.is_commutative or len(reads) != 2:
            return
        key = self.operators.key(("unordered", operator.key))
        self.commutative.add(key)
        self.equal.append((row, self._add(key, reads, None)))

    def _result(self, graph: Graph, ref: Ref) -> int:
        row = self.visible.get(ref, ABSENT)
        place = self.places[row]
        if place is None or place[0] is not graph:
            raise InputError(f"the output {self.model.name(ref)!r} is not defined in its graph")
        return row

    def _undefined(self, graph: Graph, node: int, ref: Ref) -> InputError:
        return InputError(
            f"node {node} ({graph.nodes[node].op_type}) reads {self.model.name(ref)!r}, which "
            "nothing before it defines; nodes must be in topological order"
        )


def _leaves(graph: Graph) -> list[Ref]:
    """The values that may hide an outer one of the same name."""
    if graph.parent is None:
        return []
    return [*filter(None, graph.inputs), *(ref for ref, _ in graph.initializers if ref)]


def _may_swap(operator: Operator) -> bool:
    return operator.is_commutative or operator.standard in ("Max", "Min")
