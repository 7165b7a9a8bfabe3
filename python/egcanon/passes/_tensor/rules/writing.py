"""Makes rules from functions on terms, so that a rule is written with the language's builders."""

import re
from collections.abc import Callable, Iterable
from functools import partial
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
    **{f"attention{n}": f"(attention ?p ?q ?x ?y ?z{' ?w' * (n - 3)})" for n in (3, 4)},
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
    """Collects a module's rules. If they reorder arithmetic, only some dtypes get them."""

    def __init__(self, reorders: bool = False) -> None:
        self._reorders = reorders

    def add(self, name: str, lhs: str, rewrite: Callable[..., Term | None]) -> None:
        """`rewrite` gets the variables of `lhs` as keywords, and returns None to decline."""
        variables = {each: Var(each) for each in re.findall(r"\?(\w+)", lhs)}
        # A constant that is broadcast to a symbolic size is no longer one.
        skips_constants = name not in _ON_CONSTANTS and "broadcast" not in lhs

        def rhs(match: Match) -> Any:
            bound = {
                key: Value(var, data) if isinstance(data := match.data(key), Tensor) else data
                for key, var in variables.items()
            }
            tensors = [x.tensor for x in bound.values() if isinstance(x, Value)]
            if skips_constants and all(x.constant for x in tensors):
                return None
            if self._reorders and not all(x.can_reassociate for x in tensors):
                return None
            term = rewrite(**bound)
            return None if term is None else _as_pattern(term)

        self.append(Rule(lhs, rhs, name=name))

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
                self.add(f"{outer}-{op}", lhs, partial(_on_inner_step, rewrite, outer, op))
            return rewrite

        return register


def _on_inner_step(rewrite: Callable[..., Any], outer: str, op: str, **variables: Any) -> Any:
    bound, start = tuple(variables.values()), PARAMETER_COUNTS[outer]
    end = start + PARAMETER_COUNTS[op]
    return rewrite(Step(op, bound[start:end], bound[end:]), *bound[:start])


def _as_pattern(term: Term) -> Any:
    """A term as an e-graph takes it. The handles of its values are variables."""
    done: dict[Step, Any] = {}
    for step in steps_of(term):
        operands = (done[x] if isinstance(x, Step) else x.handle for x in step.operands)
        done[step] = (step.op, *((param,) for param in step.params), *operands)
    return done[term] if isinstance(term, Step) else term.handle
