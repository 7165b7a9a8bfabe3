"""A rules file's rules, terms and settings, and the graph that they describe."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from typing import Any

from .._image.image import Image
from .._labels.names import marked
from .._native import Rule, RulesItems
from .._support.errors import InputError
from .graph import EGraph

DEFAULT_ITERATIONS = 30


@dataclass
class RulesFile:
    """A file's items. Terms are text, and operators are names as a graph file has them."""

    rules: list[Rule]
    terms: list[str]
    max_iterations: int
    commutative: list[str]
    fold: list[str]
    costs: dict[str, float]

    @property
    def texts(self) -> list[tuple[str, str, str]]:
        """Each rule's name and sides."""
        return [(rule.name, rule.lhs, rule.rhs) for rule in self.rules]

    def load(
        self, start: Image | None = None, *, explain: bool = False
    ) -> tuple[EGraph, list[int]]:
        """A graph that holds `start` and the terms, and the classes of its roots and of those."""
        settings: dict[str, Any] = {
            "commutative": self.commutative,
            "fold": self.fold,  # Even an empty list makes it an error for two numbers to meet.
            "explain": explain,
        }
        graph = EGraph(**settings) if start is None else EGraph.from_image(start, **settings)
        roots = [] if start is None else start.roots.tolist()
        return graph, roots + [graph.add_term(term) for term in self.terms]


def read_rules(path: str | os.PathLike[str]) -> RulesFile:
    """Reads the UTF-8 file at `path`, or standard input for `"-"`."""
    name = "standard input" if path == "-" else os.fsdecode(path)
    try:
        if path == "-" and sys.stdin is None:
            raise InputError("it is closed")
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            items = RulesItems(file.read())
        rules = [_rule(*texts) for texts in items.rules]
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return RulesFile(
        rules,
        items.terms,
        DEFAULT_ITERATIONS if items.iterations is None else items.iterations,
        [*map(marked, items.commutative)],
        items.folds,
        {marked(op): cost for op, cost in items.costs},
    )


def _rule(name: str, lhs: str, rhs: str, when: str | None, place: tuple[int, int]) -> Rule:
    try:
        return Rule(lhs, rhs, name=name, when=when)
    except InputError as error:
        raise InputError(f"line {place[0]}, column {place[1]}: {error}") from None
