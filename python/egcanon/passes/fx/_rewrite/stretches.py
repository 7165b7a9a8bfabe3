"""Cut a graph into stretches in which nothing is written, and read each into the language.

Within a stretch every value stays as it was computed, so a rewrite may read any earlier one.
"""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import Node

from egcanon.passes._tensor.language import Value
from egcanon.passes._tensor.program import Program
from egcanon.passes._tensor.sizes import Size
from egcanon.passes.fx._attributes import Attributes
from egcanon.passes.fx._gradients import gradient_flow, is_recorded_with_gradient, needs_gradient
from egcanon.passes.fx._memory import with_bases
from egcanon.passes.fx._names import name_of, name_set, source_of
from egcanon.passes.fx._plan import Merges
from egcanon.passes.fx._program import TracedProgram
from egcanon.passes.fx._rewrite.calls import Template, Translator
from egcanon.passes.fx._rewrite.examples import Examples
from egcanon.passes.fx._table import OUTSIDE_ROW

# These see a tensor's place in its storage, or the storage around it.
_READS_STORAGE = name_set(
    "as_strided as_strided_copy as_strided_scatter storage_offset sym_storage_offset"
)
_CHANGES_LAYOUT = name_set(
    "as_strided_ resize_ resize_as_ set_ squeeze_ swapaxes_ swapdims_ t_ transpose_ unsqueeze_"
)
_READS_SHAPE = name_set("_assert_tensor_metadata dim ndim numel shape size sym_numel sym_size")
_COPIES = name_set("clone detach_ lift_fresh_copy")


@dataclass
class Stretch:
    program: Program
    roots: list[Value]
    sealed: set[Value]
    """The roots that may neither gain nor lose a use."""


class Reader:
    """Reads one graph. `plan` is what `cse` knows of its effects, aliases and observers."""

    def __init__(self, plan: Merges, attributes: Attributes, program: TracedProgram) -> None:
        self.plan, self.attributes = plan, attributes
        self.examples = Examples(plan.table)
        self.templates: dict[Hashable, Template] = {}
        table, is_root = plan.table, plan.table.module is program.root
        self._named = program.named if is_root else set()
        constants = program.constants if is_root else {}
        self._constants = {program.inputs.get(path): value for path, value in constants.items()}
        readers = (row for node, row in table.rows.items() if name_of(node) in _READS_STORAGE)
        self._fixed = with_bases(table, (x for row in readers for x in table.operands[row]))
        self._last_write = _last_writes(plan)
        self._is_sole_view = _sole_views(plan)
        self._in_place = set(table.consumed.values())
        self._trained = self._trained_rows(program.trained if is_root else set())
        self._is_outside = [True]
        for row in range(1, len(table.nodes)):
            self._is_outside.append(any(self._is_outside[base] for base in table.bases(row)))
        self.unused: set[Node] = set()
        """The pure calls whose tensors nothing needs. `make_fx` records many."""
        for node, row in reversed(table.rows.items()):
            is_tensor = node.op.startswith("call") and self.examples.tensor(node) is not None
            if is_tensor and plan.is_erasable(row) and self.unused.issuperset(node.users):
                self.unused.add(node)
        self.unused -= {node for node in self.unused if node.name in self._named}

    def obstacle(self) -> str | None:
        """Return why the graph can't be read, if it can't."""
        nodes, examples = self.plan.table.rows, self.examples
        if any(name_of(node) in _CHANGES_LAYOUT for node in nodes):
            return "changes a tensor's shape or strides in place"
        if examples.kind and self.plan.table.has_outdated_records:
            return "reads a tensor that was converted after tracing"
        inputs = [node for node in nodes if node.op == "placeholder"]
        if inputs and examples.values.keys().isdisjoint(inputs):
            return "has no recorded shapes (ShapeProp records them)"
        return None

    def must_own_memory(self, node: Node) -> bool:
        """Whether whatever replaces `node` has to be a new tensor."""
        plan = self.plan
        has_writes = bool(plan.memory.written or plan.table.consumed)
        return has_writes or plan.is_observed(plan.table.rows[node]) or node.name in self._named

    def is_reachable(self, handle: Any) -> bool:
        """Whether the caller could overwrite a tensor between a forward and a backward pass."""
        if not isinstance(handle, Node):
            return isinstance(handle, str)
        row = self.plan.table.rows[handle]
        is_seen = self._is_outside[row] or self.plan.is_observed(row)
        return is_seen and self.examples.tensor(handle) is not None

    def stretches(self) -> Iterator[Stretch]:
        """Yield the stretches that hold anything to rewrite."""
        table, nodes = self.plan.table, []
        for node, row in table.rows.items():
            nodes.append(node)
            if table.effects[row].barrier or table.effects[row].writes:
                yield from self._read(nodes)
                nodes = []
        yield from self._read(nodes)

    def _read(self, nodes: list[Node]) -> Iterator[Stretch]:
        translator = Translator(
            self.examples,
            self.attributes,
            self.templates,
            self._literal,
            self._in_place,
            self._needs_gradient,
        )
        members, defined, sealed = set(nodes), {}, set()
        for node in nodes:
            source = source_of(node, self.examples.values)
            is_allowed = source in members and self._may_rewrite(node) and self._may_rewrite(source)
            if is_allowed and (value := translator.define(node, source)):
                defined[node] = value
                if self._must_keep_uses(node):
                    sealed.add(value)
                    del translator.values[node]  # Its users see it as an input.
        reads = {node: {x.handle for x in value.reads} for node, value in defined.items()}

        def is_covered(node: Node, user: Node) -> bool:
            """Whether the language accounts for this use of `node`."""
            if user in defined or user in self.unused:
                return user in self.unused or node in reads[user]
            if user not in members or self.plan.table.effects[self.plan.table.rows[user]].must_run:
                return False
            if name_of(user) in _READS_SHAPE:
                shape = defined[node].tensor.shape
                is_plain = not any(isinstance(dim, Size) and dim.is_derived for dim in shape)
                is_returned = any(each.op == "output" for each in user.users)
                return is_plain and not is_returned and user.all_input_nodes == [node]
            items = [item for item in user.users if item not in self.unused]
            return bool(items) and all(
                node in reads.get(item, ()) and source_of(item, self.examples.values) is user
                for item in items
            )

        read = set().union(*reads.values())
        inner = {n for n in read & defined.keys() if all(is_covered(n, user) for user in n.users)}
        roots = [v for node, v in defined.items() if node not in inner or v in sealed]
        if roots:
            yield Stretch(translator.program, roots, sealed)

    def _trained_rows(self, parameters: set[str]) -> list[bool]:
        """Return, for each row, whether it requires a gradient as the flags now stand."""
        table = self.plan.table
        calls = (node for node in table.rows if node.op.startswith("call"))
        # Dynamo guards the grad mode, so its records of the calls are the whole truth.
        if self.examples.kind == "example_value" and not any(map(is_recorded_with_gradient, calls)):
            return [False] * len(table.nodes)
        paths = (path for path in table.paths if needs_gradient(self.attributes[path]))
        sources = {row for path in paths for row in table.paths[path]}
        nodes = (n for n in table.rows if n.name in parameters or is_recorded_with_gradient(n))
        sources.update(table.rows[node] for node in nodes)
        return gradient_flow(table, sources.__contains__)

    def _needs_gradient(self, handle: Node | str) -> bool:
        if isinstance(handle, str):
            return needs_gradient(self.attributes[handle])
        return self._trained[self.plan.table.rows[handle]]

    def _must_keep_uses(self, node: Node) -> bool:
        """Whether autograd, `unflatten` or a later write could tell which nodes read `node`."""
        row = self.plan.table.rows[node]
        is_output = row in self.plan.exposed and any(user.op == "output" for user in node.users)
        return is_output or node.name in self._named or self._last_write[row] > row

    def _may_rewrite(self, node: Node) -> bool:
        table, row = self.plan.table, self.plan.table.rows[node]
        effect = table.effects[row]
        if effect.must_run or not node.op.startswith("call") or node in self.unused:
            return False
        # A rewrite may keep an operand for the backward pass, so nothing may overwrite it later.
        if row in self._fixed or any(self._last_write[x] > row for x in table.operands[row]):
            return False
        if effect.aliases and (self.plan.memory.is_written(row) or not self._is_sole_view[row]):
            return False
        return not node.meta.get("custom")

    def _literal(self, node: Any) -> Any:
        """Return the integers in a tensor literal, or `None` if `node` isn't one."""
        table = self.plan.table
        while isinstance(node, Node) and not self.plan.memory.is_written(table.rows[node]):
            if node.target is torch.tensor:
                return node.args[0] if node.args and not node.kwargs.keys() - {"device"} else None
            if node.op.startswith("call"):
                node = node.args[0] if node.args and name_of(node) in _COPIES else None
            elif table.effects[table.rows[node]].aliases:
                return None
            else:
                is_input = node.op == "placeholder"
                value = self._constants[node.name] if is_input else self.attributes[node.target]
                with torch._subclasses.fake_tensor.unset_fake_temporarily():
                    return value.tolist() if value.dtype in (torch.int32, torch.int64) else None
        return None


def _last_writes(plan: Merges) -> list[int]:
    """Return, for each row, the last row that writes to it, to a view of it or to its base."""
    table = plan.table
    last = [0] * len(table.nodes)
    for row in reversed(range(len(last))):
        for base in table.bases(row):
            last[base] = max(last[base], last[row])
        for target in table.targets(row):
            last[target] = max(last[target], row)
    last[OUTSIDE_ROW] = 0
    for row in range(len(last)):
        last[row] = max([last[row], *(last[base] for base in table.bases(row))])
    return last


def _sole_views(plan: Merges) -> list[bool]:
    """Return, for each row, whether no observer could tell it from a copy."""
    table = plan.table
    observed = [row for row in range(len(table.nodes)) if plan.is_observed(row)]
    handed = [*table.returned, *(x for rows in table.control_flow_operands.values() for x in rows)]
    exits = Counter([*set(handed), *(base for row in observed for base in set(table.bases(row)))])
    is_sole = [True] * len(table.nodes)
    for row in observed:
        bases = table.bases(row)
        is_sole[row] = row != OUTSIDE_ROW and all(is_sole[b] and exits[b] == 1 for b in bases)
    return is_sole
