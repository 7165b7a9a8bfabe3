"""Choose survivors so that no more memory is live at any point than before."""

from egcanon.passes.fx._table import Table


class Lifetimes:
    """How long each value is needed, as rows are replaced in order.

    A survivor that is still needed where its repeat is computed only takes over the repeat's
    lifetime. One that isn't, such as an activation that checkpointing dropped, would live longer.
    """

    def __init__(self, table: Table, replaced: dict[int, int]) -> None:
        self._table = table
        self._replaced = replaced
        self._last_use = {
            operand: row for row, operands in enumerate(table.operands) for operand in operands
        }
        self._last_use.update(dict.fromkeys(table.returned, len(table.operands)))
        self._live: dict[int, list[int]] = {}

    def survivor(self, row: int, first: int) -> int | None:
        """Return a row of the class of `first` that can replace `row` at no cost in memory."""
        if self._table.node(first).op in ("placeholder", "get_attr"):
            return first
        live = [r for r in self._live.get(first, [first]) if self._last_use.get(r, 0) >= row]
        self._live[first] = live
        # A view keeps its base alive, so only views of the same bases are interchangeable.
        return next((other for other in live if self._bases(other) == self._bases(row)), None)

    def note(self, row: int, first: int) -> None:
        """Take into account that `row` was just replaced, or kept."""
        if row in self._replaced:
            survivor, last_use = self._replaced[row], self._last_use
            last_use[survivor] = max(last_use.get(survivor, 0), last_use.get(row, 0))
        else:
            self._live.setdefault(first, []).append(row)

    def unneeded(self, kept: set[int]) -> list[int]:
        """Return the repeats among `kept` whose users have all been replaced."""
        table, replaced = self._table, self._replaced
        needed = {replaced.get(row, row) for row in table.returned}
        found = []
        for row in reversed(range(len(table.operands))):
            if row in kept and row not in needed:
                found.append(row)
            elif row not in replaced or table.effects[row].must_run:
                needed.update(replaced.get(operand, operand) for operand in table.operands[row])
        return found

    def _bases(self, row: int) -> list[int]:
        return [self._replaced.get(base, base) for base in self._table.bases(row)]
