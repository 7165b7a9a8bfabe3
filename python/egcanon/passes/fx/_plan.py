"""Decide which nodes of a graph are replaced by which. Nothing is edited here."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import replace
from functools import partial

from torch.fx import GraphModule, Node

from egcanon.passes._survivors import survivors
from egcanon.passes.fx._arguments import flatten
from egcanon.passes.fx._bodies import Body, Location
from egcanon.passes.fx._effect import UNKNOWN, WRITES, main_reason
from egcanon.passes.fx._equal import Value, declared_rows
from egcanon.passes.fx._gradients import gradient_flow, is_hidden_from_autograd, narrows
from egcanon.passes.fx._lifetimes import Lifetimes
from egcanon.passes.fx._memory import Memory, with_bases
from egcanon.passes.fx._patterns import Patterns
from egcanon.passes.fx._program import TracedProgram
from egcanon.passes.fx._records import is_outdated
from egcanon.passes.fx._scan import Context, scan
from egcanon.passes.fx._table import OUTSIDE_ROW, Table

_CALLER, _SIZES = -1, -2
_OBSERVED = {
    _CALLER: "would make an output share memory",
    _SIZES: "would join two sizes that depend on data",
    None: "would make operands of control flow share memory",
}
_WRITTEN = "is written later, or passed to a call that may write to it"
_STALE = "follows a write to an operand, a change of mode or an unknown call"
_REACHABLE = "equals another captured tensor for now, but can be reached from outside the graph"
_EXPOSED = "would change the gradient of an output, or keep that output for the backward pass"
_NARROWS = "would add up a gradient in lower precision"
_OUTDATED = "has swapped operands whose recorded dtype or layout may be out of date"
_MEMORY = "would keep a value alive for longer"
_NAMED = "is named by the signature of a submodule"


class Merges:
    """The merges of one graph.

    The engine finds the rows with equal values. Sharing one object among them is a further
    question, which matters wherever someone can see memory. Those *observers* are the caller, who
    gets the outputs, each control-flow call, and torch's record of the sizes that depend on data.
    No two rows with one observer are merged.
    """

    def __init__(
        self,
        table: Table,
        patterns: Patterns,
        *,
        keep_peak_memory: bool,
        is_body: bool = False,
        declared: Collection[list[int]] = (),
        named: Collection[str] = (),
    ) -> None:
        self.table = table
        self.replaced: dict[int, int] = {}
        """The survivor of each row that is replaced."""
        self.memory = Memory(table)
        self._patterns = patterns
        self._held = dict.fromkeys(table.reachable, _REACHABLE)
        self._returned = frozenset(table.returned)
        self._observers = _observers(table)
        is_hidden = not is_body and is_hidden_from_autograd(table.module.graph)
        self.flows = [False] * len(table.nodes) if is_hidden else gradient_flow(table)
        """For each row, whether a gradient may flow through it, now or later."""
        self._narrowing: list[int] = []
        # Whoever gets an output may ask for its gradient, or overwrite it. Either goes wrong if it
        # has taken over the uses of a repeat.
        outputs = with_bases(table, (r for r in table.returned if self.flows[r] or is_body))
        self.exposed = {row for row in outputs if _is_call(table.nodes[row])}
        """The outputs, and their bases, whose uses autograd may be able to see."""
        self.first = self._find_equal_rows(declared)
        """For each row, the first in its scope that has the same value."""
        self._choose_survivors(named, Lifetimes(table, self.replaced) if keep_peak_memory else None)

    def survivor(self, row: int) -> int:
        """Return the row that will stand for `row`."""
        return self.replaced.get(row, row)

    def is_observed(self, row: int) -> bool:
        """Whether an output or an operand of control flow may share the memory of `row`."""
        return row in self._observers

    def is_seen_by(self, row: int, observer: int) -> bool:
        """Whether an operand of the call at row `observer` may share the memory of `row`."""
        return observer in self._observers.get(row, ())

    def is_erasable(self, row: int) -> bool:
        """Whether a node may go once nothing uses it."""
        return not self.table.effects[row].must_run and self.table.node(row).op != "placeholder"

    def _find_equal_rows(self, declared: Collection[list[int]]) -> list[int]:
        table, memory = self.table, self.memory
        symmetric = self._allow_swaps()
        keys = [
            None if e.must_run else key for key, e in zip(table.keys, table.effects, strict=True)
        ]
        if not memory.writes_outside:
            for row, key in table.literals.items():
                keys[row] = key
        for row in memory.written | self.exposed:
            keys[row] = None
        for row, version in memory.versions.items():
            if keys[row] is not None:
                keys[row] = versioned = self._patterns.number("after", version, keys[row])
                if table.keys[row] in symmetric:
                    symmetric.add(versioned)
        scopes = (
            [table.auxiliary.get(row, ()) for row in range(len(keys))] if table.auxiliary else None
        )
        equal = [pair for rows in declared for pair in self._declare(rows)]
        pairs = (pair for pair in table.idempotent_pairs if None not in map(keys.__getitem__, pair))
        equal += [pair for pair in pairs if memory.is_unchanged(*pair)]
        find = partial(survivors, keys, table.operands, commutative=symmetric, scopes=scopes)
        first = find(equal=equal)
        repeats = (row for row, other in enumerate(first) if other != row and self.flows[row])
        self._narrowing = [
            r for r in repeats if _is_call(table.nodes[r]) and narrows(table.node(r))
        ]
        for row in self._narrowing:
            keys[row] = None
        return find(equal=equal) if self._narrowing else first

    def _allow_swaps(self) -> set[int]:
        """Give new keys to the rows whose operands may be swapped, and return those keys."""
        table, keys = self.table, set()
        for row in table.swappable:
            # A write such as `t_` or `resize_` changes a layout, and not its record.
            if table.has_outdated_records or any(map(self.memory.is_written, table.operands[row])):
                table.swap_obstacles[row] = _OUTDATED
            else:
                table.keys[row] = key = self._patterns.number("symmetric", table.keys[row])
                keys.add(key)
        return keys

    def _declare(self, rows: list[int]) -> list[tuple[int, int]]:
        if any(map(self.memory.is_written, rows)):
            self._held[max(rows)] = "is declared equal, but one of the two may be written"
            return []
        return [(rows[0], row) for row in rows[1:]]

    def _choose_survivors(self, named: Collection[str], lifetimes: Lifetimes | None) -> None:
        table = self.table
        for row, first in enumerate(self.first):
            if first != row and row not in table.auxiliary and row not in table.bodies:
                survivor = lifetimes.survivor(row, first) if lifetimes else first
                self._choose(row, survivor, named)
                if lifetimes:
                    lifetimes.note(row, first)
        if lifetimes:
            kept = {r for r, why in self._held.items() if why == _MEMORY and self.is_erasable(r)}
            for row in lifetimes.unneeded(kept):
                del self._held[row]
                self.replaced[row] = self.first[row]
            self.replaced = {row: self.survivor(to) for row, to in sorted(self.replaced.items())}

    def _choose(self, row: int, survivor: int | None, named: Collection[str]) -> None:
        observers = self._observers.get(row)
        # The survivor of an output takes over its name.
        renamed = survivor if survivor and row in self._returned else row
        if named and any(self.table.node(lost).name in named for lost in (row, renamed)):
            self._held[row] = _NAMED
        elif survivor is None:
            self._held[row] = _MEMORY
        elif observers and not self._may_share(row, survivor, observers):
            self._held[row] = _OBSERVED[next((o for o in _OBSERVED if o in observers), None)]
        else:
            self.replaced[row] = survivor
            if observers:
                self._observers.setdefault(survivor, set()).update(observers)

    def _may_share(self, row: int, first: int, observers: set[int]) -> bool:
        """Whether no observer could tell if `first` stood in for `row`."""
        table = self.table
        node, other = table.node(row), table.node(first)
        if node.op == other.op == "get_attr" and node.target == other.target:
            return row not in self._returned
        if node.op in ("placeholder", "get_attr") or other.op in ("placeholder", "get_attr"):
            return False
        return (
            table.keys[row] == table.keys[first]
            and self.is_erasable(row)
            and observers.isdisjoint(self._observers.get(first, ()))
            and [*map(self.survivor, table.bases(row))] == [*map(self.survivor, table.bases(first))]
        )

    def held_back(self) -> list[tuple[str, str]]:
        """Return each call of unknown effect, and each node that repeats another but stays."""
        table, memory = self.table, self.memory
        reasons = {**table.swap_obstacles, **dict.fromkeys(memory.versions, _STALE)}
        reasons.update(dict.fromkeys(self._narrowing, _NARROWS))
        reasons.update(dict.fromkeys(self.exposed, _EXPOSED))
        reasons.update(dict.fromkeys(memory.written, _WRITTEN))
        reasons.update((row, e.must_run) for row, e in enumerate(table.effects) if e.must_run)
        held = {row: why for row, why in reasons.items() if why == UNKNOWN}
        held_keys = {table.keys[row] for row in reasons} - {None}
        twins: dict[Hashable, int] = {}
        for row, key in enumerate(table.keys if held_keys else ()):
            if key in held_keys and row not in table.auxiliary and self.first[row] == row:
                reads = [self._identity(operand) for operand in table.operands[row]]
                if row in table.swap_obstacles:
                    reads.sort()
                twin = twins.setdefault((key, *reads), row)
                if twin != row and (why := self._why_apart(reasons, row, twin)):
                    held[row] = why
        held.update(self._held)
        return [(self._name(row), held[row]) for row in sorted(held) if self._name(row)]

    def _identity(self, row: int) -> int:
        """Each call of a layer has rows of its own for its tensors, so those go by their keys."""
        key = self.table.keys[row]
        return ~key if key is not None and self.table.nodes[row] is None else self.first[row]

    def _why_apart(self, reasons: dict[int, str], row: int, twin: int) -> str | None:
        if reasons.get(row) in (None, _STALE):
            if twin in self.memory.written:
                return "repeats a value that may be written"
            if twin in self.exposed:
                return reasons[twin]
        return reasons.get(row, self.table.effects[twin].must_run)

    def _name(self, row: int) -> str:
        node = self.table.nodes[row]
        if node is None:
            return next((path for path, rows in self.table.paths.items() if row in rows), "")
        return str(node.name) if node in self.table.rows else ""

    def as_body(self) -> Body:
        """Sum the graph up for its callers."""
        effects = self.table.effects
        return Body(
            key=self._patterns.number("body", *self._normal_form()),
            must_run=main_reason({effect.must_run for effect in effects} - {WRITES}),
            self_contained=not self.memory.is_written(OUTSIDE_ROW)
            and not any(effect.barrier for effect in effects),
            writes=bool(self.memory.written),
            returns_alias=self.is_seen_by(OUTSIDE_ROW, _CALLER),
        )

    def _normal_form(self) -> list[Hashable]:
        """Return the graph as it will be once merged, with positions in place of names."""
        table = self.table
        form: list[Hashable] = []
        places: dict[int, int] = {}
        for row, node in enumerate(table.nodes):
            if row in self.replaced:
                places[row] = places[self.replaced[row]]
                continue
            places[row] = len(form)
            form.append((table.keys[row], *(places[operand] for operand in table.operands[row])))
            if node is not None and node.op == "placeholder":
                # An input may gather the remaining arguments, or have a default.
                form.append((node.target.count("*"), id(node) if node.args else None))
        outputs: list[Node] = []
        flatten([node.args for node in table.module.graph.find_nodes(op="output")], form, outputs)
        return [*form, *(places[table.rows[node]] for node in outputs)]


def plan_program(
    program: TracedProgram,
    locations: Mapping[GraphModule, Location],
    patterns: Patterns,
    equal: Iterable[tuple[Value, Value]] = (),
    keep_peak_memory: bool = False,
) -> dict[GraphModule, Merges]:
    """Plan each graph of `locations`, in which a body comes before the graphs that run it."""
    *bodies, root = locations
    context, plans = Context(patterns, locations), {}
    context.has_outdated_records = patterns.check_records and _has_outdated_records(locations)
    plan = partial(Merges, patterns=patterns, keep_peak_memory=keep_peak_memory)
    for body in bodies:
        plans[body] = plan(scan(body, context), is_body=True)
        context.bodies[body] = plans[body].as_body()
    paths = {name: path for path, name in program.inputs.items() if path in program.constants}
    table = scan(root, replace(context, constants=program.constants, constant_paths=paths))
    declared = declared_rows(table, equal, program.inputs)
    return {**plans, root: plan(table, declared=declared, named=program.named)}


def _has_outdated_records(locations: Mapping[GraphModule, Location]) -> bool:
    """A converted tensor changes the values of every graph that it flows into."""
    return any(
        is_outdated(node, location.attributes[node.target])
        for module, location in locations.items()
        for op in ("get_attr", "call_module")
        for node in module.graph.find_nodes(op=op, sort=False)
    )


def _is_call(node: Node | None) -> bool:
    return node is not None and node.op.startswith("call")


def _observers(table: Table) -> dict[int, set[int]]:
    observers = {row: {_CALLER} for row in with_bases(table, table.returned)}
    # Given one tensor twice, torch would remember its size and find one symbol where two were.
    for call, passed in {**table.control_flow_operands, _SIZES: table.size_sources}.items():
        for row in with_bases(table, passed):
            observers.setdefault(row, set()).add(call)
    return observers
