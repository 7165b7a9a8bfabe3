"""Follow the writes of a graph, to learn which values may change, and when."""

from collections.abc import Iterable

from egcanon.passes.fx._table import OUTSIDE_ROW, Table


def with_bases(table: Table, rows: Iterable[int]) -> set[int]:
    """Return `rows`, and every row that one of them may be a view of."""
    found = set(rows)
    stack = list(found)
    while stack:
        for base in table.bases(stack.pop()):
            if base not in found:
                found.add(base)
                stack.append(base)
    return found


class Memory:
    """What the writes of a graph mean for merging.

    A row that is `written`, directly or through a view, equals no other row. So two equal rows
    that view written memory view the same memory, and two reads of them agree unless a write comes
    in between. A row's version is the last write to its operands, or the last barrier, before it.
    """

    def __init__(self, table: Table) -> None:
        self._table = table
        active = [row for row, e in enumerate(table.effects) if e.writes or e.barrier]
        self.written = with_bases(table, (t for row in active for t in table.targets(row)))
        self.versions: dict[int, int] = {}
        self._groups: list[int] = []
        self._last_write: dict[int, int] = {}
        if active:
            self._groups = _alias_groups(table)
            self._assign_versions(active[0])

    def is_written(self, row: int) -> bool:
        """Whether the graph may write to memory that `row` shares."""
        return bool(self._last_write) and self._groups[row] in self._last_write

    def is_unchanged(self, row: int, view: int) -> bool:
        """Whether `row` and a view of it are never written, and are computed in one mode."""
        return not self.is_written(view) and self.versions.get(row) == self.versions.get(view)

    @property
    def writes_outside(self) -> bool:
        """Whether the graph may write to an input, an attribute or a global."""
        return OUTSIDE_ROW in self.written

    def _assign_versions(self, start: int) -> None:
        table, groups, last_write = self._table, self._groups, self._last_write
        barrier = 0
        for row in range(start, len(groups)):
            version = barrier
            for operand in table.operands[row]:
                written = last_write.get(groups[operand], 0)
                if written > version:
                    version = written
            if version:
                self.versions[row] = version
            effect = table.effects[row]
            if effect.barrier:
                barrier = row
            if effect.writes:
                last_write.update((groups[target], row) for target in table.targets(row))


def _alias_groups(table: Table) -> list[int]:
    """Return a label for each row, the same for any two that may share memory."""
    parents = list(range(len(table.effects)))

    def find(row: int) -> int:
        while parents[row] != row:
            parents[row] = row = parents[parents[row]]
        return row

    for row, effect in enumerate(table.effects):
        if effect.aliases:
            for base in table.bases(row):
                roots = find(row), find(base)
                parents[max(roots)] = min(roots)
    for row, parent in enumerate(parents):
        parents[row] = parents[parent]
    return parents
