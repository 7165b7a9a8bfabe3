"""Makes rules from functions on terms, so that a rule is written with the language's builders."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from ...._native import Match, Rule, Var
from ..analysis import ARITHMETIC, PARAMETER_COUNTS
from ..language import Step, Tensor, Term, Value, steps_of

# The patterns of one operator, by name. Rules about a function are written for each arity.
FORMS = {
    **{op: f"({op} ?x ?y)" for op in ("matmul", *ARITHMETIC)},
    **{op: f"({op} ?p ?x)" for op in ("transpose", "reshape", "broadcast")},
    **{op: f"({op} ?p ?q ?x)" for op in ("take", "reduce")},
    **{f"map{n}": f"(map ?p {' '.join(('?x', '?y', '?z')[:n])})" for n in (1, 2, 3)},
    **{f"normalize{n}": f"(normalize ?p ?q {' '.join(('?x', '?y', '?z')[:n])})" for n in (1, 2, 3)},
    **{f"concat{n}": f"(concat ?p {' '.join(('?x', '?y', '?z', '?w')[:n])})" for n in (2, 3, 4)},
}
ELEMENTWISE = (*ARITHMETIC, "map1", "map2", "map3")
NORMALIZE = ("normalize1", "normalize2", "normalize3")
CONCAT = ("concat2", "concat3", "concat4")

# A constant is computed only once, so its form doesn't matter. These rules apply to it anyway,
# because they show that constants are equal, which keeps the graph finite and small.
_ON_CONSTANTS = ("associate", "transpose-transpose", "reshape-reshape")

_Rewrite = TypeVar("_Rewrite", bound=Callable[..., "Term | None"])


class RuleList(list[Rule]):
    """Collects a module's rules."""

    def add(self, name: str, lhs: str, rewrite: Callable[..., Term | None]) -> None:
        """`rewrite` gets the variables of `lhs` as keywords, and returns None to decline."""
        self.append(Rule(lhs, _RightSide(name, lhs, rewrite), name=name))

    def rule(self, name: str, lhs: str) -> Callable[[_Rewrite], _Rewrite]:
        """`add`, as a decorator."""

        def register(rewrite: _Rewrite) -> _Rewrite:
            self.add(name, lhs, rewrite)
            return rewrite

        return register

    def nested(self, outer: str, forms: Iterable[str]) -> Callable[[_Rewrite], _Rewrite]:
        """A rule for a unary operator over each of some forms.

        The function gets the inner step, and then the parameters of the outer operator.
        """
        params = " ".join(f"?outer{n}" for n in range(PARAMETER_COUNTS[outer]))

        def register(rewrite: _Rewrite) -> _Rewrite:
            for form in forms:
                lhs = f"({outer} {params} {FORMS[form]})"
                op = form.rstrip("1234")
                self.add(f"{outer}-{op}", lhs, _on_inner_step(rewrite, outer, op))
            return rewrite

        return register


def _on_inner_step(
    rewrite: Callable[..., Term | None], outer: str, op: str
) -> Callable[..., Term | None]:
    start = PARAMETER_COUNTS[outer]
    end = start + PARAMETER_COUNTS[op]

    def on_match(**variables: Any) -> Term | None:
        bound = tuple(variables.values())
        return rewrite(Step(op, bound[start:end], bound[end:]), *bound[:start])

    return on_match


class _RightSide:
    def __init__(self, name: str, lhs: str, rewrite: Callable[..., Term | None]) -> None:
        self._variables = {name: Var(name) for name in re.findall(r"\?(\w+)", lhs)}
        self._rewrite = rewrite
        # A constant that is broadcast to a symbolic size is no longer one.
        self._skips_constants = name not in _ON_CONSTANTS and "broadcast" not in lhs

    def __call__(self, match: Match) -> Any:
        bound = {
            name: Value(variable, data) if isinstance(data := match.data(name), Tensor) else data
            for name, variable in self._variables.items()
        }
        if self._skips_constants and all(
            x.tensor.constant for x in bound.values() if isinstance(x, Value)
        ):
            return None
        term = self._rewrite(**bound)
        return None if term is None else as_tuples(term, {}, lambda value: value.handle)


def as_tuples(term: Term, done: dict[Step, Any], leaf: Callable[[Value], Any]) -> Any:
    """A term as an e-graph takes it. `done` remembers its steps."""
    for step in steps_of(term, done):
        operands = (done[x] if isinstance(x, Step) else leaf(x) for x in step.operands)
        done[step] = (step.op, *((param,) for param in step.params), *operands)
    return done[term] if isinstance(term, Step) else leaf(term)
