"""Turns the chosen rows into replacements, and groups those that stand or fall together."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from .analysis import LAYOUT
from .language import Step, Term, Value, postorder
from .program import Program
from .search import Row, Search
from .sizes import product


@dataclass(eq=False)
class Region:
    """Replacements that can be made, or left out, whatever is done with the other regions."""

    replacements: dict[Value, Term]
    added: list[Step]
    """The new steps that would run, and the precomputed ones that these read."""
    removed: list[Value]
    """The values whose nodes would go, and the inputs that nothing would read any more."""


class Candidate:
    """The program that the chosen rows make, as replacements of the old program's values."""

    def __init__(
        self, search: Search, chosen: dict[int, Row], live: Iterable[Value], unstored: set[int]
    ) -> None:
        self._search, self._chosen, self._unstored = search, chosen, unstored
        self._terms: dict[int, Term] = {}  # What gives each class, so far in the program.
        self._computed_constants: set[Value] = set()
        self.replacements: dict[Value, Term] = {}
        self.classes: dict[Step, int] = {}
        for value in live:
            if search.classes[value] in chosen:
                self._visit(value)

    def row(self, step: Step) -> Row | None:
        """The row of an old or a new step, or None for one that an adapter has added."""
        is_new = step in self.classes
        return self._chosen[self.classes[step]] if is_new else self._search.rows.get(step)

    def _visit(self, value: Value) -> None:
        own, rows = self._search.classes, self._search.rows
        is_intact = all(self._chosen.get(own[step]) == rows[step] for step in value.steps)
        if value.definition is None or (is_intact and not self._is_worth_storing(value)):
            earlier = self._terms.setdefault(own[value], value)
            if isinstance(earlier, Step) and value.steps:
                self.replacements[value] = earlier
        else:
            self.replacements[value] = self._build(own[value])

    def _is_worth_storing(self, value: Value) -> bool:
        """Every runtime folds scalars and the layout of weights, so those alone are left."""
        if not value.tensor.constant or self._search.classes[value] in self._unstored:
            return False
        has_arithmetic = any(step.op not in LAYOUT for step in value.steps)
        if has_arithmetic or not self._computed_constants.isdisjoint(value.reads):
            self._computed_constants.add(value)
        return value in self._computed_constants and product(value.tensor.shape) != 1

    def _build(self, root: int) -> Term:
        terms, chosen, split = self._terms, self._chosen, self._search.split
        for own in postorder(root, lambda own: split(chosen[own])[1], terms):
            op, (params, operands) = chosen[own][0], split(chosen[own])
            terms[own] = term = (
                Step(op, params, (*map(terms.__getitem__, operands),)) if operands else op
            )
            if isinstance(term, Step):
                term.precompute = term.tensor.constant and own not in self._unstored
                self.classes[term] = own
        return terms[root]


def reachable(roots: Iterable[Value], replacements: Mapping[Value, Term]) -> dict[Term, None]:
    """The values and new steps that the roots need once the replacements are made."""
    return _closure(roots, lambda term: _reads(term, replacements))


def _closure(roots: Iterable[Term], links: Callable[[Term], Sequence[Term]]) -> dict[Term, None]:
    found = dict.fromkeys(roots)
    pending = list(found)
    for term in pending:
        new = {other: None for other in links(term) if other not in found}
        found |= new
        pending += new
    return found


def _reads(term: Term, replacements: Mapping[Value, Term]) -> Sequence[Term]:
    if isinstance(term, Step):
        return () if term.precompute else term.operands
    return [replacements[term]] if term in replacements else term.reads


def regions_of(
    program: Program, roots: Sequence[Value], replacements: Mapping[Value, Term]
) -> list[Region]:
    """Replacements share a region if they share a new step, or together make a value unneeded."""
    before, after = reachable(roots, {}), reachable(roots, replacements)
    removed = [x for x in program.values if x in before and (x in replacements or x not in after)]
    neighbours: dict[Term, list[Term]] = {value: [] for value in removed}
    neighbours |= {step: [] for step in after if isinstance(step, Step)}
    for term in neighbours:
        links: list[Term] = []
        if isinstance(term, Value):
            links += [x for x in term.reads if x not in after]
        if term in after:
            links += [x for x in _reads(term, replacements) if isinstance(x, Step)]
        for other in links:
            neighbours[term].append(other)
            neighbours[other].append(term)

    regions: list[Region] = []
    seen: set[Term] = set()
    for first in (value for value in removed if value not in seen):
        seen.update(members := _closure([first], neighbours.__getitem__))
        old = [term for term in members if isinstance(term, Value)]
        if own := {value: replacements[value] for value in old if value in after}:
            regions.append(Region(own, [term for term in members if isinstance(term, Step)], old))
    return regions
