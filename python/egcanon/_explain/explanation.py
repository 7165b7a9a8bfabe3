"""Why two terms or classes are equal."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from .._labels.names import whole_term
from .._native import Rule
from .._support.arguments import checked_rules
from . import drawing, printing
from .check import Checked, Checker
from .proof import UNION, Givens, Proof, top_operators


class Step(NamedTuple):
    """A term, and the rewrite that made it from the one before.

    `forward` is False where a rule, a union or a fold was read from right to left.
    """

    term: Any
    reason: str | None
    forward: bool

    def __repr__(self) -> str:
        # A term may be too deep for `repr`, or exponentially long.
        return f"Step(term={reprlib.repr(self.term)}, reason={self[1]!r}, forward={self[2]})"


class Explanation:
    """A proof that two terms are equal. `egcanon.explain` and `EGraph.explain` make these.

    It is kept as a DAG, so all but `steps` stays cheap where the steps are exponentially many.
    """

    __slots__ = ("_givens", "_proof")

    def __init__(self, proof: Proof, givens: Givens) -> None:
        self._proof, self._givens = proof, givens

    def steps(self) -> Iterator[Step]:
        """The left term, with no reason, and then the whole term after each rewrite."""
        proof = self._proof
        operators, children = top_operators(proof, self._givens), proof.children.data
        terms: list[Any] = []
        for op, (start, end) in zip(operators, pairwise(proof.child_offsets.data), strict=True):
            is_bare = start == end and not isinstance(op, tuple)
            terms.append(op if is_bare else (op, *map(terms.__getitem__, children[start:end])))
        yield Step(whole_term(terms[proof.sides[0]]), None, True)
        for context, _, new, lemma, forward in proof.rewrites():
            whole = terms[new]
            for done, position, rest in reversed(context):
                whole = (*terms[done][: position + 1], whole, *terms[rest][position + 2 :])
            kind, source = proof.kinds.item(lemma), proof.sources.item(lemma)
            yield Step(whole_term(whole), self._givens.reason(kind, source), forward)

    @property
    def num_steps(self) -> float:
        """The number of rewrites: an int, or past 2**53 a float, which may be infinite."""
        count = self._proof.num_steps
        return int(count) if count <= 2**53 else count

    @property
    def reasons(self) -> frozenset[str]:
        """The reasons of the steps.

        Each is a rule's name, "fold", "commute", "image" for a step within a class of the starting
        image, or a union's reason, which is "union" by default, and "union 3" in a bulk run.
        """
        return frozenset(self._reasons())

    def _reasons(self) -> list[str]:
        pairs = self._proof.reasons.reshape(-1, 2).tolist()
        return list(dict.fromkeys(self._givens.reason(kind, source) for kind, source in pairs))

    @property
    def unions(self) -> list[int] | None:
        """For a bulk run, the indices of given unions that suffice, ascending. Otherwise None.

        None of them can be spared if there are at most three, or at most 32 in an image of up to
        500,000 rows and child slots. Another, smaller set may exist.
        """
        if self._givens.unions is None:
            return None
        pairs = self._proof.reasons.reshape(-1, 2)
        indices: list[int] = pairs[pairs[:, 0] == UNION, 1].tolist()
        return indices

    def check(self, rules: Iterable[Rule] = ()) -> Checked:
        """Replays the proof, and says what it had to take on trust.

        A rule's step must be an instance of the rule of that name in `rules`, with each premise
        proved and each expression computed again. So must each fold be, and each term from an
        image is looked up in its rows. A step that doesn't follow raises `InputError`.

        It uses no e-graph, but it does share the engine's parser and arithmetic.
        """
        return Checker(self._proof, self._givens, checked_rules(rules)).run()

    def to_dot(self) -> str:
        """A Graphviz drawing of the classes in which the proof does something."""
        return "".join(drawing.lines(self._printer()))

    def _printer(self) -> printing.Printer:
        return printing.Printer(self._proof, self._givens)

    def __str__(self) -> str:
        return printing.as_text(self._printer(), self._reasons())

    def _repr_html_(self) -> str:
        return printing.as_html(self._printer(), self._reasons())

    def __reduce__(self) -> tuple[Any, ...]:
        return Explanation, (self._proof, self._givens)

    def __repr__(self) -> str:
        by = f" by {printing.listed(reasons)}" if (reasons := self._reasons()) else ""
        return f"<egcanon.Explanation: {printing.steps(self._proof.num_steps)}{by}>"
