"""One graph as columns, with a row for each value."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from torch.fx import GraphModule, Node

from egcanon.passes.fx._effect import OUTSIDE, PURE, Effect

OUTSIDE_ROW = 0
"""The row that stands for all the memory that outlives a run."""


@dataclass
class Table:
    """The values of a graph, in the order in which they are computed."""

    module: GraphModule
    nodes: list[Node | None] = field(default_factory=lambda: [None])
    keys: list[int | None] = field(default_factory=lambda: [None])
    operands: list[Sequence[int]] = field(default_factory=lambda: [()])
    effects: list[Effect] = field(default_factory=lambda: [PURE])

    rows: dict[Node, int] = field(default_factory=dict)
    """The row of each node of the graph."""

    auxiliary: dict[int, tuple[Hashable, ...]] = field(default_factory=dict)
    """The scope of each row that is not a node of this graph, and so can't replace one: a layer's
    parameter or buffer, or a node of a branch."""

    returned: list[int] = field(default_factory=list)

    control_flow_operands: dict[int, Sequence[int]] = field(default_factory=dict)
    """For each control-flow call, the rows that it hands to its bodies."""

    size_sources: list[int] = field(default_factory=list)
    """The rows whose data decides a symbolic size."""

    branches: dict[int, range] = field(default_factory=dict)
    """For each `cond` or loop, the auxiliary rows of its bodies."""

    bodies: set[int] = field(default_factory=set)
    """The rows that read a body."""

    paths: dict[str, list[int]] = field(default_factory=dict)
    """The rows that read each attribute."""

    literals: dict[int, int] = field(default_factory=dict)
    """A key by value for each captured tensor that nothing outside the graph can reach."""

    reachable: list[int] = field(default_factory=list)
    """The captured tensors that equal another for now, but that something else refers to."""

    consumed: dict[Node, Node] = field(default_factory=dict)
    """For `optimize`, each new tensor whose only user overwrites it, and that user. Nothing else
    can see such a write, so it counts as pure."""

    has_outdated_records: bool = False
    """Whether an attribute or a layer of the program was converted after it was recorded."""

    idempotent_pairs: list[tuple[int, int]] = field(default_factory=list)
    """Pairs of rows of which the second repeats an idempotent call on the first."""

    swappable: list[int] = field(default_factory=list)
    """The rows whose operands may be swapped, going by their records."""

    swap_obstacles: dict[int, str] = field(default_factory=dict)
    """Why the operands of these rows may not be."""

    def add(
        self, node: Node | None, key: int | None, operands: Sequence[int], effect: Effect
    ) -> int:
        """Append a row, and return its number."""
        self.nodes.append(node)
        self.keys.append(key)
        self.operands.append(operands)
        self.effects.append(effect)
        return len(self.nodes) - 1

    def node(self, row: int) -> Node:
        """Return the node of a row that has one."""
        node = self.nodes[row]
        assert node is not None
        return node

    def bases(self, row: int) -> list[int]:
        """Return the rows whose memory the value of `row` may share."""
        return self._rows_at(row, self.effects[row].aliases)

    def targets(self, row: int) -> list[int]:
        """Return the rows that computing `row` may write to."""
        return self._rows_at(row, self.effects[row].writes)

    def _rows_at(self, row: int, slots: tuple[int, ...]) -> list[int]:
        operands = self.operands[row]
        return [OUTSIDE_ROW if slot == OUTSIDE else operands[slot] for slot in slots]
