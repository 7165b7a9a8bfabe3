"""Whether one step of a proof is an application of a rule, with its expressions computed again.

The step's premises start with the rule's own. After those, it proves what the expressions relied
on: that a variable equals a constant, or that two variables are equal.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from .._native import Rule, Var, evaluate
from .matching import Bindings, Matcher

_NO_INSTANCE = "it isn't an instance of the rule"


class Doubts(NamedTuple):
    """What had to be taken on trust about a step that is otherwise right."""

    right_side: bool
    guard: bool


def replay(
    matcher: Matcher, rule: Rule, left: int, right: int, premises: list[tuple[int, int]]
) -> Doubts | str:
    """What is in doubt about the step from `left` to `right`, or else what is wrong with it."""
    if len(premises) < len(rule.where):
        return _NO_INSTANCE
    pairs = [(rule.lhs, left)] if callable(rule.rhs) else [(rule.lhs, left), (rule.rhs, right)]
    for (variable, pattern), (subject, found) in zip(rule.where, premises, strict=False):
        pairs += [(_as_var(variable), subject), (pattern, found)]
    if (bindings := matcher.bind(pairs)) is None:
        return _NO_INSTANCE
    facts = _Facts(matcher, bindings, premises[len(rule.where) :])
    is_trusted = callable(rule.rhs) or not all(isinstance(name, str) for name in bindings)
    for variable, expression in rule.let.items():
        name, (value, is_certain) = _as_var(variable).name, facts.value(expression)
        facts.constants[name] = value
        if not is_certain:
            is_trusted = True
            facts.uncertain.add(name)
        elif value is None or (name in bindings and not matcher.is_leaf(value, bindings[name])):
            return f"its expression for ?{name} gives {value!r}"
    if rule.when is None or callable(rule.when):
        return Doubts(is_trusted, rule.when is not None)
    holds, is_certain = facts.value(rule.when)
    return Doubts(is_trusted, not is_certain) if holds or not is_certain else "its guard is false"


class _Facts:
    """What a step has proved about its variables."""

    def __init__(self, matcher: Matcher, bindings: Bindings, equal: list[tuple[int, int]]) -> None:
        self._matcher, self._bindings = matcher, bindings
        self._equal = {*equal, *((b, a) for a, b in equal)}
        proved = {subject: found for subject, found in equal if matcher.constant(found) is not None}
        self.constants = {
            name: matcher.constant(proved[term])
            for name, term in bindings.items()
            if term in proved and isinstance(name, str)
        }
        self.uncertain: set[str] = set()
        """The variables of `let` whose values couldn't be computed again."""

    def value(self, expression: Any) -> tuple[Any, bool]:
        """An expression's value or None, and whether that follows from the facts.

        No proof shows an analysis's value, that a class has no constant, or that two differ.
        """
        is_certain = not any(map(self._is_unproved, _parts(self._matcher.parsed(expression))))

        def are_same(a: str, b: str) -> bool:
            nonlocal is_certain
            pair = self._bindings[a], self._bindings[b]
            is_proved = pair[0] == pair[1] or pair in self._equal
            is_certain &= is_proved
            return is_proved

        constants = {name: value for name, value in self.constants.items() if value is not None}
        value = evaluate(expression, constants, are_same, self._matcher.givens.functions)
        return value, is_certain

    def _is_unproved(self, part: Any) -> bool:
        match part:
            case Var(name=name):
                return name in self.uncertain
            case ("constant?", Var(name=name)):
                return self.constants.get(name) is None
            case ("data", _):
                return True
        return False


def _as_var(variable: str | Var) -> Var:
    return Var(variable) if isinstance(variable, str) else variable


def _parts(expression: Any) -> Iterator[Any]:
    """Each subterm, and a shared one once."""
    seen, pending = set(), [expression]
    while pending:
        if id(part := pending.pop()) not in seen:
            seen.add(id(part))
            yield part
            pending += part[1:] if isinstance(part, tuple) else ()
