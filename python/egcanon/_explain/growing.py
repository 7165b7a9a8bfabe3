"""What a graph that explains itself keeps in Python."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from .. import _native
from .._image.image import Image
from .._support.errors import ContradictionError
from .explanation import Explanation
from .printing import grounds
from .proof import NONE, UNION, Givens, Proof


class Explainer:
    """Numbers the reasons for unions, and puts names to the engine's proofs.

    A number never changes, so a graph and its copies share one of these.
    """

    def __init__(
        self,
        start: Image,
        functions: dict[str, Callable[..., Any]],
        reasons: dict[int, str] | None = None,
    ) -> None:
        self._start, self._functions = start, functions
        self._reasons = dict(reasons or {})
        self._numbers = {reason: number for number, reason in self._reasons.items()}
        self._unused = itertools.count(max(self._reasons, default=-1) + 1)

    def number(self, reason: str) -> int:
        if reason not in self._numbers:
            number = next(self._unused)
            self._reasons[number], self._numbers[reason] = reason, number
        return self._numbers[reason]

    def explanation(self, fields: dict[str, Any], known: tuple[Any, ...]) -> Explanation:
        proof = Proof(**fields)
        core, terms, operators, folds, rule_names = known
        unions = proof.sources[proof.kinds == UNION].tolist()
        givens = Givens(
            Image._wrap(core, self._start._labels),
            operators,
            terms=terms,
            rule_names=rule_names,
            union_reasons={n: "union" if n == NONE else self._reasons[n] for n in unions},
            folds=folds,
            functions=self._functions if rule_names else {},
        )
        return Explanation(proof, givens)

    @staticmethod
    def attach(error: ContradictionError, why: Explanation) -> None:
        error.explanation = why
        error.args = (f"{error}, by way of {grounds(why._proof, why._givens, why._reasons())}",)

    def stored(self, graph: _native.EGraph) -> tuple[Any, ...]:
        """The graph's proof log, for a pickle."""
        return dict(self._reasons), *graph._save_log()

    def restore(self, graph: _native.EGraph, stored: tuple[Any, ...]) -> None:
        _, commutative, rule_names, words = stored
        image = self._start
        start = Image(
            image.ops, image.child_offsets, image.children, image.eclasses, commutative=commutative
        )
        graph._restore_log(start._core, rule_names, words)
