"""Read a graph into a table: each node's key, operands and effects."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.fx.graph import CodeGen

from egcanon._support.errors import InputError
from egcanon.passes.fx import _bodies, _literals, _modules
from egcanon.passes.fx._arguments import flatten
from egcanon.passes.fx._attributes import Attributes
from egcanon.passes.fx._bodies import Body, Location
from egcanon.passes.fx._builtins import acts_on_sequences, sequence_effect
from egcanon.passes.fx._commutative import swap_obstacle
from egcanon.passes.fx._effect import OUTSIDE, PURE, WRITES, Effect, main_reason, opaque
from egcanon.passes.fx._memory import Memory, with_bases
from egcanon.passes.fx._patterns import Pattern, Patterns
from egcanon.passes.fx._schemas import is_idempotent
from egcanon.passes.fx._table import OUTSIDE_ROW, Table

_EXTERNAL = Effect(aliases=(OUTSIDE,))
_BINDS_A_SIZE = "defines a size that depends on data"
_CHECKPOINTED = "is marked for activation checkpointing"
_CONTAINER_METHODS = frozenset(dir(list)) | frozenset(dir(set)) | frozenset(dir(dict))

_Row = tuple[int, Sequence[int], Effect]


@dataclass
class Context:
    """What the scans of a program's graphs share."""

    patterns: Patterns
    locations: Mapping[GraphModule, Location]
    bodies: dict[GraphModule, Body] = field(default_factory=dict)
    """The graphs that have been analysed."""

    constants: Mapping[str, Any] = field(default_factory=dict)
    """An exported program's constants, by path."""

    constant_paths: Mapping[str, str] = field(default_factory=dict)
    """The path of each placeholder that takes one of those."""

    has_outdated_records: bool = False


def scan(module: GraphModule, context: Context) -> Table:
    """Return the table of a graph whose bodies are all in `context`."""
    table = Table(module, has_outdated_records=context.has_outdated_records)
    reader = _Scan(table, module, context, table.rows)
    reader.run()
    reader.find_literals()
    return table


@dataclass
class _Scan:
    """Appends the nodes of `module`, which is the table's own graph or a branch of it."""

    table: Table
    module: GraphModule
    context: Context
    rows: dict[Node, int]

    def __post_init__(self) -> None:
        self.attributes = self.context.locations[self.module].attributes
        self._captured: dict[int, Any] = {}
        self._captured_rows: dict[int, list[int]] = {}

    def run(self) -> None:
        rows = self.rows
        for node in self.module.graph.nodes:
            op = node.op
            if op == "placeholder":
                if node not in rows:
                    rows[node] = self._add_input(node)
            elif op == "get_attr":
                rows[node] = self._add_attribute(node)
            elif op != "output":
                rows[node] = self._add_call(node)
            elif self.module is self.table.module:
                self.table.returned = self._rows_of(node, node.all_input_nodes)

    def _add_call(self, node: Node) -> int:
        """This runs for nearly every node, so the rare cases are left to `_refine`."""
        tokens: list[Hashable] = [node.op, id(node.target)]
        inputs: list[Node] = []
        flatten(node.args, tokens, inputs)
        if kwargs := node.kwargs:
            tokens.append(tuple(kwargs))
            flatten(kwargs.values(), tokens, inputs)
        spelling, patterns = tuple(tokens), self.context.patterns
        pattern = patterns.known.get(spelling) or patterns.learn(node, spelling, len(inputs))
        if pattern.order:
            inputs = [inputs[slot] for slot in pattern.order]
        operands: Sequence[int] = self._rows_of(node, inputs)
        key, effect = pattern.key, pattern.effect
        if not pattern.complete and not pattern.incomparable:
            key, operands, effect = self._refine(node, pattern, inputs, operands)
        if effect.writes and patterns.for_rewriting and self._is_private(effect, operands):
            self.table.consumed[inputs[effect.writes[0]]], effect = node, PURE
        meta = node.meta
        if annotations := meta.get("custom"):
            key = self._with_stream(key, annotations)
        if meta.get("recompute"):
            effect = replace(effect, must_run=main_reason((effect.must_run, _CHECKPOINTED)))
        if meta.get("unbacked_bindings"):
            # The metadata of later nodes names the symbol that this one defines.
            effect = replace(effect, must_run=main_reason((effect.must_run, _BINDS_A_SIZE)))
            self.table.size_sources += operands
        return self.table.add(node, key, operands, effect)

    def _is_private(self, effect: Effect, operands: Sequence[int]) -> bool:
        """Whether a call's only effect is to overwrite a new tensor that has no other user."""
        slot = effect.writes[0]
        if (
            effect.must_run != WRITES
            or slot == OUTSIDE
            or {*effect.writes, *effect.aliases} != {slot}
        ):
            return False
        target, origin = self.table.nodes[operands[slot]], self.table.effects[operands[slot]]
        is_new = not (origin.aliases or origin.sequence or effect.sequence)
        return is_new and target is not None and "call" in target.op and len(target.users) == 1

    def _with_stream(self, key: int, annotations: Mapping[str, Any]) -> int:
        """Add the stream and the memory pool. Nothing orders a read after another stream's work."""
        place = [annotations.get(name) for name in ("stream", "mempool", "mempool_device")]
        is_placed = any(entry is not None for entry in place)
        return self.context.patterns.number("placed", key, *place) if is_placed else key

    def _rows_of(self, node: Node, inputs: list[Node]) -> list[int]:
        try:
            return list(map(self.rows.__getitem__, inputs))
        except KeyError as error:
            message = f"node {node.name!r} reads {error.args[0].name!r}, which isn't before it"
            raise InputError(message) from None

    def _refine(
        self, node: Node, pattern: Pattern, inputs: list[Node], operands: Sequence[int]
    ) -> _Row:
        """Refine a pattern by what only this node's operands, users or attributes can tell."""
        key, effect = pattern.key, pattern.effect
        slots = tuple(range(len(operands)))
        if node.op == "call_module":
            return self._call_module(node, key, operands) or (key, operands, effect)
        if _bodies.operator_name(node):
            return self._call_higher_order(node, key, inputs, operands) or (key, operands, effect)
        if node.op == "call_method":
            effect = effect if self._is_tensor_method(node) else opaque(slots)
        elif acts_on_sequences(node.target) and not effect.barrier:
            has_sequence = any(self.table.effects[row].sequence for row in operands)
            trusted = self.context.patterns.check_records
            effect = sequence_effect(node, slots, has_sequence, trusted) or effect
        elif _detaches_a_new_literal(node):
            effect = Effect(aliases=slots)
        elif is_idempotent(node.target) and not effect.must_run and len(operands) == 1:
            # `export` traces a second `x.float()` as a call on the first, if that returned `x`.
            if self.table.keys[operands[0]] == key:
                self.table.idempotent_pairs.append((operands[0], len(self.table.nodes)))
        elif effect.writes and _writes_to_an_unknown_list(node):
            effect = opaque(slots)
        if pattern.symmetric:
            if obstacle := swap_obstacle(node, *inputs):
                self.table.swap_obstacles[len(self.table.nodes)] = obstacle
            else:
                self.table.swappable.append(len(self.table.nodes))
        return key, operands, effect

    def _is_tensor_method(self, node: Node) -> bool:
        receiver = node.args[0] if node.args else None
        if not isinstance(receiver, Node):
            return False
        if receiver.op == "get_attr":
            return isinstance(self.attributes[receiver.target], torch.Tensor)
        # Whoever drops the result of `sort` or `add` is calling it on a list or a set.
        return bool(node.users) or node.target not in _CONTAINER_METHODS

    def _call_module(self, node: Node, key: int, operands: Sequence[int]) -> _Row | None:
        layer, number = self.attributes[node.target], self.context.patterns.number
        slots = tuple(range(len(operands)))
        if not isinstance(layer, torch.nn.Module):
            return None
        if _modules.is_input_check(layer):
            return number(key, id(layer)), operands, PURE
        if body := self._body(layer):
            effect = _bodies.running_effect(node, [body], (*slots, OUTSIDE))
            # A body's key leaves out the names of its inputs, and how they are packed.
            is_plain = not node.kwargs and type(layer.graph._codegen) is CodeGen
            key = number(key, body.key, None if is_plain else id(layer))
            return (key, [*operands, OUTSIDE_ROW], effect) if effect else None
        settings = _modules.layer_key(layer)
        if settings is None:
            return None
        tensors = [self._add_weight(f"{node.target}.{n}") for n in _modules.tensors_of(layer)]
        return number(key, settings), [*operands, *tensors], _modules.layer_effect(layer, slots)

    def _call_higher_order(
        self, node: Node, key: int, inputs: list[Node], operands: Sequence[int]
    ) -> _Row | None:
        table = self.table
        modules = [
            self.attributes[value.target]
            for value, row in zip(inputs, operands, strict=True)
            if row in table.bodies and value.op == "get_attr"
        ]
        bodies = [self.context.bodies[module] for module in modules]
        slots = (slot for slot, row in enumerate(operands) if row not in table.bodies)
        effect = _bodies.running_effect(node, bodies, (*slots, OUTSIDE))
        is_own = self.module is table.module
        writes = any(body.writes for body in bodies)
        if effect and is_own and not writes and _bodies.takes_captures(node):
            self._add_branches(node, modules)
        if is_own and _bodies.is_control_flow(node):
            table.control_flow_operands[len(table.nodes)] = [
                row for row in operands if row not in table.bodies
            ]
        # A body may read attributes.
        return (key, [*operands, OUTSIDE_ROW], effect) if effect else None

    def _add_branches(self, call: Node, branches: list[GraphModule]) -> None:
        """Add the nodes of a call's bodies as auxiliary rows, to find repeats of outer nodes."""
        table, passed = self.table, [self.rows[operand] for operand in call.args[-1]]
        # A loop's first inputs change from one step to the next, so they equal nothing outside.
        varying = sum(len(arg) for arg in call.args[:-1] if isinstance(arg, tuple | list))
        inputs = [branch.graph.find_nodes(op="placeholder") for branch in branches]
        if any(len(nodes) != varying + len(passed) for nodes in inputs):
            return
        first = len(table.nodes)
        for branch, nodes in zip(branches, inputs, strict=True):
            start = len(table.nodes)
            captured = dict(zip(nodes[varying:], passed, strict=True))
            _Scan(table, branch, replace(self.context, constant_paths={}), captured).run()
            table.auxiliary.update(dict.fromkeys(range(start, len(table.nodes)), (start,)))
        table.branches[len(table.nodes)] = range(first, len(table.nodes))

    def _add_input(self, node: Node) -> int:
        path = self.context.constant_paths.get(node.name)
        value = self.context.constants[path] if path else None
        if path is None or not _literals.may_be_literal(node, path, value):
            return self.table.add(node, None, (), _EXTERNAL)
        if _literals.is_only_copied(node):
            return self.table.add(node, self._value_key(value), (), PURE)
        return self._note_captured(self.table.add(node, None, (), _EXTERNAL), value)

    def _add_attribute(self, node: Node) -> int:
        table, value = self.table, self.attributes[node.target]
        if isinstance(value, GraphModule) and (body := self._body(value)):
            table.bodies.add(row := table.add(node, body.key, (), PURE))
            return row
        if not _literals.may_be_literal(node, node.target, value):
            return self._add_path(node, node.target)
        if _literals.is_only_copied(node):
            return table.add(node, self._value_key(value), (), PURE)
        return self._note_captured(self._add_path(node, node.target), value)

    def _note_captured(self, row: int, tensor: Any) -> int:
        self._captured[id(tensor)] = tensor
        self._captured_rows.setdefault(id(tensor), []).append(row)
        return row

    def find_literals(self) -> None:
        """Give equal captured tensors one key, unless something outside the graph holds them."""
        table, tensors = self.table, self._captured
        keys = {name: self._value_key(tensor) for name, tensor in tensors.items()}
        counts = Counter(keys.values())
        keys = {name: key for name, key in keys.items() if counts[key] > 1}
        reachable = _literals.reachable(tensors) if keys else set()
        if candidates := keys.keys() - reachable:
            for other in _literals.graph_modules():
                if other is not self.module:
                    reachable |= _changed_through(other, candidates)
        # The caller may write to a tensor that it is given, and the next run would see that.
        returned = with_bases(table, table.returned) if keys else set()
        for name, key in keys.items():
            rows = self._captured_rows[name]
            if name in reachable or not returned.isdisjoint(rows):
                table.reachable += rows
            else:
                table.literals.update(dict.fromkeys(rows, key))

    def _add_weight(self, path: str) -> int:
        row = self._add_path(None, path)
        self.table.auxiliary[row] = (row,)
        return row

    def _add_path(self, node: Node | None, path: str) -> int:
        key = self.context.patterns.number("attribute", id(self.module), path)
        row = self.table.add(node, key, (), _EXTERNAL)
        if self.module is self.table.module:
            self.table.paths.setdefault(path, []).append(row)
        return row

    def _value_key(self, tensor: Any) -> int:
        return self.context.patterns.number("constant", _literals.value_key(tensor))

    def _body(self, module: torch.nn.Module) -> Body | None:
        return self.context.bodies.get(module) if _modules.runs_as_written(module) else None


def _changed_through(module: GraphModule, tensors: set[int]) -> set[int]:
    """Return the ids among `tensors` that a graph may write to, or hand to its caller."""
    table, reads = Table(module), _literals.reads_of(tensors, module)
    if not reads:
        return set()
    try:
        context = Context(Patterns(), {module: Location("", Attributes(module))})
        _Scan(table, module, context, table.rows).run()
    except InputError:
        return set(reads.values())
    changed = Memory(table).written | with_bases(table, table.returned)
    return {tensor for node, tensor in reads.items() if table.rows[node] in changed}


def _detaches_a_new_literal(node: Node) -> bool:
    """`export` follows each literal with a `detach_`, which changes nothing."""
    aten = torch.ops.aten
    return node.target is aten.detach_.default and all(
        source.target is aten.lift_fresh_copy.default and len(source.users) == 1
        for source in node.all_input_nodes
    )


def _writes_to_an_unknown_list(node: Node) -> bool:
    """A list that the graph doesn't spell out may hold any tensor."""
    is_foreach = getattr(node.target, "__name__", "").startswith(("_foreach_", "_fused_"))
    return is_foreach and any(isinstance(first, Node) for first in node.args[:1])
