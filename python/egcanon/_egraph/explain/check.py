"""Replays a proof. It shares nothing with the engine, and believes nothing that the engine says."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NoReturn

from ..._support.errors import InputError
from .printing import Printer, listed
from .proof import CHAIN, COMMUTE, CONGRUENCE, IMAGE, NONE, UNION, Givens, Proof


@dataclass(frozen=True)
class Checked:
    """A proof holds. These are the reasons of the steps that couldn't be replayed in full."""

    trusted: frozenset[str]
    """Rules whose right side is a function. Their left side and premises were checked."""
    guarded: frozenset[str]
    """Rules with a `when`, which wasn't asked again."""
    assumed: frozenset[Any]
    """The given unions, which need no proof."""

    def __str__(self) -> str:
        notes = {
            "Trusted, as the right side is a function": self.trusted,
            "Trusted that the guard held": self.guarded,
            "Assumed, as given": self.assumed,
        }
        kept = (f"{note}: {listed(sorted(map(str, of)))}." for note, of in notes.items() if of)
        return " ".join(["The proof holds.", *kept])


class Checker:
    """Each lemma is checked once, from the terms of its parts, so the cost is the DAG's size."""

    def __init__(self, proof: Proof, givens: Givens, rules: Iterable[Any]) -> None:
        self.proof, self.givens = proof, givens
        self.ops: list[int] = proof.ops.tolist()
        self.children = _split(proof.children.tolist(), proof.child_offsets.tolist())
        self.sides = list(zip(proof.lefts.tolist(), proof.rights.tolist(), strict=True))
        self.commutative = set(givens.image.commutative.tolist())
        self.members: set[tuple[int, int]] = set()
        self.rules = defaultdict(list)
        for rule in rules:
            self.rules[rule.name].append(rule)
        self.trusted: set[str] = set()
        self.guarded: set[str] = set()
        self.assumed: set[Any] = set()

    def run(self) -> Checked:
        proof = self.proof
        for term, children in enumerate(self.children):
            if children and max(children) >= term:
                _reject("a term contains itself")
        self._check_members()
        checks = {
            CHAIN: self._chain,
            CONGRUENCE: self._congruence,
            COMMUTE: self._commute,
            UNION: self._union,
            IMAGE: self._image,
        }
        all_parts = _split(proof.parts.tolist(), proof.part_offsets.tolist())
        lemmas = zip(proof.kinds.tolist(), proof.sources.tolist(), all_parts, strict=True)
        for lemma, (kind, source, parts) in enumerate(lemmas):
            if parts and max(parts) >= 2 * lemma:
                _reject("a step rests on itself")
            ends = [self.sides[part >> 1][:: 1 if part & 1 else -1] for part in parts]
            if fault := checks[kind](*self.sides[lemma], ends, source):
                printer = Printer(proof, self.givens)
                left, right = map(printer.term, self.sides[lemma])
                by = f" by {printer.reason(lemma)}" if kind >= COMMUTE else ""
                _reject(f"{left} = {right} doesn't follow{by}: {fault}")
        if not self._answers_the_question():
            _reject("it is about other terms than those that were asked about")
        return Checked(*map(frozenset, (self.trusted, self.guarded, self.assumed)))

    def _check_members(self) -> None:
        """Finds in the image each term that the proof says is in one of its classes."""
        image = self.givens.image
        ops, offsets, children = image.ops.data, image.child_offsets.data, image.children.data
        eclasses, leaves = image.eclasses.data, {}
        for term, eclass, row in self.proof.members.reshape(-1, 3).tolist():
            own = self.children[term]
            if row == NONE:
                holds = (self.ops[term], own, leaves.setdefault(term, eclass)) == (NONE, [], eclass)
            else:
                classes = children[offsets[row] : offsets[row + 1]]
                holds = (ops[row], eclasses[row], len(classes)) == (
                    self.ops[term],
                    eclass,
                    len(own),
                )
                holds = holds and self.members.issuperset(zip(own, classes, strict=True))
            if not holds:
                printer = Printer(self.proof, self.givens)
                _reject(f"{printer.term(term)} isn't in class {printer.class_name(eclass)}")
            self.members.add((term, eclass))

    def _answers_the_question(self) -> bool:
        return self.members.issuperset(zip(self.sides[-1], self.givens.classes or (), strict=True))

    # Each of these gives what is wrong with a lemma, if anything. `ends` has its parts' terms.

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


Ends = list[tuple[int, ...]]


def _split(items: list[int], offsets: list[int]) -> list[list[int]]:
    return [items[start:end] for start, end in pairwise(offsets)]


def _reject(fault: str) -> NoReturn:
    raise InputError(f"the proof doesn't hold: {fault}")
