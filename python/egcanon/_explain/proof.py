"""A proof as plain arrays, and what it may take as given."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._image.image import Image
from .._labels.labels import Labels
from .._labels.names import marked, value_of
from .._support.types import Ids

# How a lemma follows from its parts. From COMMUTE on, it is one step.
CHAIN, CONGRUENCE, COMMUTE, FOLD, RULE, UNION, IMAGE = range(7)

# As an operator, the leaf that stands for a class with no finite term. As a row, that leaf's.
NONE = 2**32 - 1


@dataclass(frozen=True)
class ClassLeaf:
    """Stands, in a term, for a class that has no finite term."""

    id: int
    name: str

    def __repr__(self) -> str:
        return f"<class {self.name}>"


# A term in which one child is being rewritten: the term that it becomes, the child's position, and
# the term that it was. The children to the left are already the new ones.
Hole = tuple[int, int, int]


class Rewrite(NamedTuple):
    """One step. `context` goes from the outside in, and is valid until the next step."""

    context: list[Hole]
    old: int
    new: int
    lemma: int
    forward: bool


@dataclass(frozen=True, eq=False)
class Proof:
    """Terms and lemmas, each after those that it is made of. The last lemma is the whole proof.

    A part is twice a lemma's index, plus one if it is read from left to right. `sources` has the
    rule, union or class that a step refers to. `members` has triples of a term, a class of the
    image that holds it, and its top row. `reasons` has the steps' pairs of a kind and a source.
    """

    ops: Ids
    child_offsets: Ids
    children: Ids
    members: Ids
    lefts: Ids
    rights: Ids
    kinds: Ids
    sources: Ids
    part_offsets: Ids
    parts: Ids
    reasons: Ids
    num_steps: float

    @property
    def sides(self) -> tuple[int, int]:
        return self.lefts.item(-1), self.rights.item(-1)

    def children_of(self, term: int) -> Sequence[int]:
        offsets = self.child_offsets
        return self.children.data[offsets.item(term) : offsets.item(term + 1)]

    def parts_of(self, lemma: int) -> Sequence[int]:
        return self.parts.data[self.part_offsets.item(lemma) : self.part_offsets.item(lemma + 1)]

    def rewrites(self, from_the_end: bool = False) -> Iterator[Rewrite]:
        """The steps, in order or last first."""
        kinds, lefts, rights = self.kinds.data, self.lefts.data, self.rights.data
        children, offsets = self.children.data, self.child_offsets.data
        parts, part_offsets = self.parts.data, self.part_offsets.data
        context: list[Hole] = []
        # Each part to come, with the number of holes above it, and the one that it adds.
        pending: list[tuple[int, int, Hole | None]] = [(2 * len(kinds) - 1, 0, None)]
        while pending:
            part, depth, hole = pending.pop()
            context[depth:] = () if hole is None else (hole,)
            lemma, is_reversed = part >> 1, not part & 1
            kind, old, new = kinds[lemma], lefts[lemma], rights[lemma]
            if is_reversed:
                old, new = new, old
            if kind >= COMMUTE:
                yield Rewrite(context, old, new, lemma, not is_reversed or kind in (COMMUTE, IMAGE))
                continue
            own = parts[part_offsets[lemma] : part_offsets[lemma + 1]]
            holes: Sequence[Hole | None] = [None] * len(own)
            if kind == CONGRUENCE:
                start, other = offsets[old], offsets[new]
                places = range(offsets[old + 1] - start)
                holes = [
                    (new, at, old) for at in places if children[start + at] != children[other + at]
                ]
            order = range(len(own))
            if from_the_end == (is_reversed and kind == CHAIN):
                order = order[::-1]
            pending += [(own[at] ^ is_reversed, len(context), holes[at]) for at in order]


@dataclass(frozen=True, eq=False)
class Givens:
    """What was asked, and what a proof's numbers refer to. None of it comes from the search."""

    image: Image
    """The rows that were in their classes from the start."""
    operators: Mapping[int, Any]
    """By id. A bulk run's are the image's names, and a growing graph's are values."""
    # A bulk run has these:
    classes: tuple[int, int] | None = None
    unions: Ids | None = None
    # A growing graph has these:
    terms: tuple[Any, Any] | None = None
    rule_names: Mapping[int, str] = field(default_factory=dict)
    union_reasons: Mapping[int, str] = field(default_factory=dict)
    folds: Mapping[int, Callable[..., Any] | str] = field(default_factory=dict)
    functions: dict[str, Callable[..., Any]] = field(default_factory=dict)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # An older release kept a file's operators as plain text, with their numbers apart.
        if state.pop("is_file", False):
            state["operators"] = {op: marked(name) for op, name in state["operators"].items()}
        state.pop("constants", None)
        vars(self).update({"functions": {}} | state)

    def value(self, op: int) -> Any:
        return value_of(self.operators[op])

    @property
    def labels(self) -> Labels:
        return self.image._labels or Labels()

    def reason(self, kind: int, source: int) -> str:
        if kind == RULE:
            return self.rule_names[source]
        if kind == UNION:
            return self.union_reasons[source] if self.unions is None else f"union {source}"
        return {COMMUTE: "commute", FOLD: "fold", IMAGE: "image"}[kind]


def top_operators(proof: Proof, givens: Givens) -> list[Any]:
    """Each term's operator, as the user knows it."""
    operators = list(map(givens.operators.get, proof.ops.tolist()))
    members = proof.members.reshape(-1, 3)
    for term, eclass, _ in members[members[:, 2] == NONE].tolist():
        operators[term] = ClassLeaf(eclass, givens.labels.class_text(eclass))
    return operators
