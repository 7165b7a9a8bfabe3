"""Replays a proof with no e-graph. Of the engine it uses only the parser and the arithmetic."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NoReturn

import numpy as np

from .._native import Rule, fold_by_name
from .._support.errors import InputError
from .._support.types import Ids
from .applications import Doubts, replay
from .matching import Matcher
from .printing import Printer, listed
from .proof import CHAIN, COMMUTE, CONGRUENCE, FOLD, IMAGE, NONE, RULE, UNION, Givens, Proof

# For each part of a lemma, the term that it starts from and the one that it leads to.
Ends = list[tuple[int, int]]


@dataclass(frozen=True)
class Checked:
    """A proof holds. These are the reasons of the steps that couldn't be replayed in full."""

    trusted: frozenset[str]
    """Rules whose right side is a function, or rests on an analysis or on a class id.

    Their left side and premises were checked.
    """
    guarded: frozenset[str]
    """Rules whose `when` is a function, reads an analysis, or rests on what wasn't known."""
    assumed: frozenset[str]
    """The given unions, which need no proof."""

    def __str__(self) -> str:
        notes = {
            "Trusted, as the right side is a function": self.trusted,
            "Trusted that the guard held": self.guarded,
            "Assumed, as given": self.assumed,
        }
        kept = (f"{note}: {listed(sorted(of))}." for note, of in notes.items() if of)
        return " ".join(["The proof holds.", *kept])


class Checker:
    """Each lemma is checked once, from the terms of its parts, so the cost is the DAG's size."""

    def __init__(self, proof: Proof, givens: Givens, rules: Iterable[Rule]) -> None:
        self.proof, self.givens = proof, givens
        self.ops: list[int] = proof.ops.tolist()
        self.children = _split(proof.children, proof.child_offsets)
        self.commutative = set(givens.image._core.commutative.tolist())
        self.matcher = Matcher(self.ops, self.children, givens)
        self.members: set[tuple[int, int]] = set()
        self.rules: dict[str, list[Rule]] = defaultdict(list)
        for rule in rules:
            self.rules[rule.name].append(rule)
        self.trusted: set[str] = set()
        self.guarded: set[str] = set()
        self.assumed: set[str] = set()

    def run(self) -> Checked:
        proof = self.proof
        if np.any(proof.children >= _owners(proof.child_offsets)):
            _reject("a term contains itself")
        if np.any(proof.parts >> 1 >= _owners(proof.part_offsets)):
            _reject("a step rests on itself")
        self._check_members()
        checks = {
            CHAIN: self._chain,
            CONGRUENCE: self._congruence,
            COMMUTE: self._commute,
            FOLD: self._fold,
            RULE: self._rule,
            UNION: self._union,
            IMAGE: self._image,
        }
        # Indexed by a part, this has the term that it leads to.
        targets = np.stack([proof.lefts, proof.rights], axis=1).ravel()
        ends = [*zip(targets[proof.parts ^ 1].data, targets[proof.parts].data, strict=True)]
        columns = (proof.kinds.data, proof.lefts.data, proof.rights.data, proof.sources.data)
        lemmas = zip(*columns, pairwise(proof.part_offsets.data), strict=True)
        for lemma, (kind, left, right, source, (start, end)) in enumerate(lemmas):
            if fault := checks[kind](left, right, ends[start:end], source):
                printer = Printer(proof, self.givens)
                by = f" by {printer.reason(lemma)}" if kind >= COMMUTE else ""
                _reject(f"{printer.term(left)} = {printer.term(right)} doesn't follow{by}: {fault}")
        if not self._answers_the_question():
            _reject("it is about other terms than those that were asked about")
        return Checked(*map(frozenset, (self.trusted, self.guarded, self.assumed)))

    def _check_members(self) -> None:
        """Finds in the image each term that the proof says is in one of its classes."""
        core, members = self.givens.image._core, self.members
        ops, offsets, children = core.ops.data, core.child_offsets.data, core.children.data
        eclasses = core.eclasses.data
        leaves: dict[int, int] = {}
        for term, eclass, row in zip(*[iter(self.proof.members.data)] * 3, strict=True):
            op, own = self.ops[term], self.children[term]
            if row == NONE:
                holds = op == NONE and not own and leaves.setdefault(term, eclass) == eclass
            else:
                classes = children[offsets[row] : offsets[row + 1]]
                holds = ops[row] == op and eclasses[row] == eclass and len(classes) == len(own)
                holds = holds and members.issuperset(zip(own, classes, strict=True))
            if not holds:
                printer = Printer(self.proof, self.givens)
                _reject(f"{printer.term(term)} isn't in class {printer.class_name(eclass)}")
            members.add((term, eclass))

    def _answers_the_question(self) -> bool:
        sides = self.proof.sides
        if self.givens.terms is not None:
            return self.matcher.bind(zip(self.givens.terms, sides, strict=True)) is not None
        return self.members.issuperset(zip(sides, self.givens.classes or (), strict=True))

    # Each of these gives what is wrong with a lemma, if anything.

    def _chain(self, left: int, right: int, ends: Ends, _: int) -> str | None:
        for start, end in ends:
            if start != left:
                return "a step starts from another term than the last one led to"
            left = end
        return None if left == right else "the steps lead elsewhere"

    def _congruence(self, left: int, right: int, ends: Ends, _: int) -> str | None:
        ours, theirs = self.children[left], self.children[right]
        if not ours or (self.ops[left], len(ours)) != (self.ops[right], len(theirs)):
            return "their operators differ"
        differing = [(a, b) for a, b in zip(ours, theirs, strict=True) if a != b]
        return None if differing == ends else "their children aren't shown to be equal"

    def _commute(self, left: int, right: int, _: Ends, __: int) -> str | None:
        if self.ops[left] != self.ops[right] or self.ops[left] not in self.commutative:
            return "they don't have one commutative operator"
        same = sorted(self.children[left]) == sorted(self.children[right])
        return None if same else "their children differ"

    def _image(self, left: int, right: int, _: Ends, eclass: int) -> str | None:
        holds = self.members.issuperset([(left, eclass), (right, eclass)])
        return None if holds else "the class doesn't hold both"

    def _union(self, left: int, right: int, _: Ends, source: int) -> str | None:
        self.assumed.add(self.givens.reason(UNION, source))
        if (unions := self.givens.unions) is None:
            return None
        holds = self.members.issuperset(zip((left, right), unions[source].tolist(), strict=True))
        return None if holds else "the union joins other classes"

    def _fold(self, left: int, right: int, _: Ends, __: int) -> str | None:
        constants = [*map(self.matcher.constant, self.children[left])]
        if any(constant is None for constant in constants):
            return "a child is no constant"
        if (how := self.givens.folds.get(self.ops[left])) is None:
            return "the operator has no fold function"
        try:
            value = fold_by_name(how, constants) if isinstance(how, str) else how(*constants)
        except ArithmeticError:
            value = None
        holds = value is not None and self.matcher.is_leaf(value, right)
        return None if holds else f"the function gives {value!r}"

    def _rule(self, left: int, right: int, ends: Ends, source: int) -> str | None:
        name = self.givens.reason(RULE, source)
        if name not in self.rules:
            return "no such rule was passed to `check`"
        outcomes = [replay(self.matcher, rule, left, right, ends) for rule in self.rules[name]]
        doubts = [outcome for outcome in outcomes if isinstance(outcome, Doubts)]
        if not doubts:
            return str(outcomes[0])
        if min(doubts).right_side:
            self.trusted.add(name)
        if min(doubts).guard:
            self.guarded.add(name)
        return None


def _owners(offsets: Ids) -> Ids:
    """For each item of some lists that are laid end to end, the index of its list."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.uint32), np.diff(offsets))


def _split(column: Ids, offsets: Ids) -> Sequence[tuple[int, ...]]:
    items = tuple(column.tolist())
    return [items[start:end] for start, end in pairwise(offsets.data)]


def _reject(fault: str) -> NoReturn:
    raise InputError(f"the proof doesn't hold: {fault}")
