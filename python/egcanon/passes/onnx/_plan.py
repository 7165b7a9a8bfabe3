"""Turn each value's survivor into edits that keep the model valid and its outputs as they are."""

from collections import defaultdict
from collections.abc import Sequence
from typing import cast

from ._graph import Edit, Graph, NewNode, Ref, nested
from ._loops import shape_hints
from ._names import shadowed_names
from ._rows import INITIALIZER, INPUT, Place, Rows


class EditPlanner:
    """Works out the edits to one routine, and leaves the model as it is."""

    def __init__(self, rows: Rows, survivors: list[int]) -> None:
        self._rows = rows
        self._places = cast(list[Place], rows.places)  # No row without a place is looked up.
        self._survivors = survivors
        self._shadowed = shadowed_names(rows.model, rows.routine)
        self._moved: dict[int, int] = {}  # The row to read in place of another.
        self._renamed: dict[int, Ref] = {}
        self._removed_rows: set[int] = set()
        self._read_rows: set[int] = set()
        self.held = [(row, why) for row, why in rows.held if survivors[row] == row]
        self.edits: list[Edit] = []
        self.nodes_after = 0

        duplicates = self._duplicates()
        graphs = [rows.routine.graphs[0]]
        for graph in graphs:
            edit = self._edit(graph, duplicates.get(graph, {}))
            removed = set(edit.removed_nodes)
            self._rewire(edit, removed)
            self.edits.append(edit)
            self.nodes_after += len(graph.nodes) - len(removed) + len(edit.added_nodes)
            for node, bodies in graph.bodies.items():
                if node not in removed:
                    graphs.extend(body for _, body in bodies)

    def merged(self) -> list[tuple[Ref, Ref]]:
        """Each value that goes, or loses its readers, with its survivor."""
        changed, places = self._removed_rows | self._read_rows, self._places
        return [
            (places[row][2], places[survivor][2])
            for row, survivor in self._moved.items()
            if row != survivor and row in changed
        ]

    def _duplicates(self) -> dict[Graph, dict[int, list[int]]]:
        """The rows that have a survivor other than themselves, by graph and node."""
        found: dict[Graph, dict[int, list[int]]] = defaultdict(dict)
        places, hints = self._rows.places, shape_hints(self._rows)
        for row, survivor in enumerate(self._survivors):
            if row == survivor or (place := places[row]) is None:
                continue
            if self._shadowed and self._is_shadowed(survivor):
                self.held.append((row, "a body reuses the name of the value that this equals"))
            elif row in hints and self._places[survivor][0] is not place[0]:
                self.held.append((row, "it gives a Loop's result its shape after no iterations"))
            else:
                found[place[0]].setdefault(place[1], []).append(row)
        return found

    def _is_shadowed(self, row: int) -> bool:
        graph, _, ref = self._places[row]
        return (graph, self._rows.model.name(ref)) in self._shadowed

    def _edit(self, graph: Graph, duplicates: dict[int, list[int]]) -> Edit:
        edit, own = Edit(graph), self._rows.graph_rows[graph]
        results = set(own.results)
        moved, survivors, node_outputs = self._moved, self._survivors, graph.node_outputs
        copies: list[tuple[int, int]] = []
        for node, rows in duplicates.items():
            if node == INITIALIZER:
                rows = [row for row in rows if row not in results]
                edit.removed_initializers = [self._places[row][2] for row in rows]
                self._removed_rows.update(rows)
            elif (
                node == INPUT
                or node in own.effects
                or not _are_all_outputs(rows, node_outputs[node])
            ):
                pass  # It stays, but its readers move.
            elif results.isdisjoint(rows) or self._replace_outputs(
                edit, node, rows, results, copies
            ):
                edit.removed_nodes.append(node)
                self._removed_rows.update(rows)
            else:
                reason = "it is an output, and an Identity can't stand in or would save nothing"
                self.held.extend((row, reason) for row in rows if row in results)
                continue
            for row in rows:
                moved[row] = survivors[row]
        edit.added_nodes = [
            NewNode(node, "Identity", [self._ref(row)], self._places[row][2])
            for node, row in copies
        ]
        return edit

    def _replace_outputs(
        self,
        edit: Edit,
        node: int,
        rows: list[int],
        results: set[int],
        copies: list[tuple[int, int]],
    ) -> bool:
        """Find another source for each graph output that a node defines, or else change nothing.

        The survivor takes the output's name where it is free to, and an Identity copies it if not.
        """
        graph = edit.graph
        renames: dict[int, int] = {}
        copied = []
        for row in filter(results.__contains__, rows):
            survivor = self._survivors[row]
            home, source, _ = self._places[survivor]
            is_taken = survivor in results or survivor in self._renamed or survivor in renames
            if home is graph and source >= 0 and not is_taken and not self._is_shadowed(row):
                renames[survivor] = row
            else:
                copied.append(row)
        if copied and not self._is_worth_copying(graph, node, copied):
            return False
        for survivor, row in renames.items():
            _, source, ref = self._places[survivor]
            self._renamed[survivor] = self._places[row][2]
            self._moved[survivor] = survivor
            edit.renamed.append((source, ref, self._places[row][2]))
        copies.extend((node, row) for row in copied)
        return True

    def _is_worth_copying(self, graph: Graph, node: int, rows: list[int]) -> bool:
        inner = (each for _, body in graph.bodies.get(node, ()) for each in nested(body))
        if len(rows) > 1 + sum(len(body.nodes) for body in inner):
            return False
        slots = {ref: slot for slot, ref in enumerate(graph.node_outputs[node])}
        return all(
            self._rows.operators.can_copy(
                graph.ops[node], slots[self._places[row][2]], self._rows.type_of(row)
            )
            for row in rows
        )

    def _ref(self, row: int) -> Ref:
        """What a reader of this row reads once the edits are made."""
        survivor = self._survivors[row]
        return self._renamed.get(survivor) or self._places[survivor][2]

    def _rewire(self, edit: Edit, removed: set[int]) -> None:
        moved = self._moved.keys()
        if not moved:
            return
        for node, reads in enumerate(self._rows.graph_rows[edit.graph].reads):
            if node in removed or moved.isdisjoint(reads):
                continue
            for slot, row in enumerate(reads):
                if row in moved:
                    edit.rewired.append((node, slot, self._ref(row)))
                    self._read_rows.add(row)


def _are_all_outputs(rows: list[int], outputs: Sequence[Ref]) -> bool:
    return len(rows) == len(outputs) or len(rows) == sum(map(bool, outputs))
