"""From Python's terms to a graph, and on to simplified terms, against egglog's Python package."""

from __future__ import annotations

import operator
import random
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from types import ModuleType
from typing import Any

from egcanon import EGraph, Match, Rule, Var
from egcanon.bench import Timing, _timing

from .context import Context
from .findings import Findings, Mismatch, Skip, Target, ratio

_DEPTH = 5
_VARIABLES = "uvwxyz"
_SIDES = ("egcanon", "egglog, classes", "egglog, text")
_ROUTES = (
    "egglog gets the terms as its Python classes, or as program text through its bindings, and × "
    "is against the faster of the two."
)
_EXACTLY = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": Fraction,
    "<<": lambda value, bits: value * 2**bits,
}


def _peer() -> ModuleType:
    try:
        from . import peer_egglog_terms
    except ImportError:
        raise Skip("egglog is not installed (pip install egglog)") from None
    return peer_egglog_terms


def _random_terms(context: Context) -> list[Any]:
    rng = random.Random(context.seed)

    def term(depth: int) -> Any:
        if depth == 0 or (depth < _DEPTH and rng.random() < 0.1):
            return rng.choice([*_VARIABLES, 0, 1, 2, 3, 4])
        op = rng.choice("+++--***/")
        return op, term(depth - 1), rng.choice([2, 3, 4]) if op == "/" else term(depth - 1)

    return [term(_DEPTH) for _ in range(context.terms)]


def _size(term: Any) -> int:
    return 1 + sum(map(_size, term[1:])) if isinstance(term, tuple) else 1


def _cost(term: Any) -> int:
    """As egglog counts: a leaf is a constructor and its literal."""
    return 1 + sum(map(_cost, term[1:])) if isinstance(term, tuple) else 2


def _value(term: Any) -> Any:
    if isinstance(term, tuple):
        return _EXACTLY[term[0]](*map(_value, term[1:]))
    return ord(term) ** 3 if isinstance(term, str) else term


def _add(terms: Sequence[Any]) -> EGraph:
    graph = EGraph()
    for term in terms:
        graph.add_term(term)
    return graph


def _is_power_of_two(match: Match) -> bool:
    n = match.constant("n")
    return n is not None and n > 1 and n & (n - 1) == 0


def _shift(match: Match) -> Any:
    return "<<", Var("a"), match.constant("n").bit_length() - 1


def _simplify(terms: Sequence[Any]) -> list[Any]:
    rules = [
        Rule("(+ ?a ?b)", "(+ ?b ?a)"),
        Rule("(* ?a ?b)", "(* ?b ?a)"),
        Rule("(+ ?a 0)", "?a"),
        Rule("(- ?a 0)", "?a"),
        Rule("(* ?a 1)", "?a"),
        Rule("(* ?a 0)", "0"),
        Rule("(- ?a ?a)", "0"),
        Rule("(+ ?a ?a)", "(* ?a 2)"),
        Rule("(- (+ ?a ?b) ?b)", "?a"),
        Rule("(+ (- ?a ?b) ?b)", "?a"),
        Rule("(- ?a (- ?a ?b))", "?b"),
        Rule("(/ (* ?a ?n) ?n)", "?a", when=lambda match: match.constant("n") not in (None, 0)),
        Rule("(* ?a ?n)", _shift, when=_is_power_of_two),
    ]
    graph = EGraph(fold={"+": operator.add, "-": operator.sub, "*": operator.mul})
    roots = [graph.add_term(term) for term in terms]
    if graph.saturate(rules, scheduler="all").stop != "saturated":
        raise Mismatch("the simplifier didn't saturate")
    return graph.extract(roots, costs=lambda _, children: 1 if children else 2, method="tree").terms


def _time(context: Context, sides: Sequence[Callable[..., Any]], terms: list[Any]) -> list[Timing]:
    return _timing.in_turns([partial(side, terms) for side in sides], **context.runs())


def _speedup(ours: Timing, *theirs: Timing) -> float:
    return min(ratio(route, ours) for route in theirs)


def add_term(context: Context) -> Findings:
    """Adding nested tuples, against egglog's Python package"""
    peer, terms = _peer(), _random_terms(context)
    rows = _add(terms).num_rows
    by_classes = peer.count_by_classes(peer.add_by_classes(terms))
    if not rows == by_classes == peer.count_by_text(peer.add_by_text(terms)):
        raise Mismatch("egglog has another number of distinct nodes")
    times = _time(context, (_add, peer.add_by_classes, peer.add_by_text), terms)
    nodes = sum(map(_size, terms))
    each = {
        f"{side}, µs a node": t.median / nodes * 1e6 for side, t in zip(_SIDES, times, strict=True)
    }
    return Findings(
        f"{len(terms):,} random arithmetic terms go into a new graph. {_ROUTES}",
        [{"Nodes": nodes, "Distinct": rows, **each, "×": _speedup(*times)}],
        [Target("`add_term` a node, egglog", _speedup(*times), "≥", 10)],
    )


def simplifier(context: Context) -> Findings:
    """A simplifier from terms to terms, against egglog's Python package"""
    peer, terms = _peer(), _random_terms(context)
    sides = _simplify, peer.simplify_by_classes, peer.simplify_by_text
    results = [side(terms) for side in sides]
    for side, result in zip(_SIDES, results, strict=True):
        if list(map(_value, result)) != list(map(_value, terms)):
            raise Mismatch(f"{side} changed a term's value")
        if list(map(_cost, result)) != list(map(_cost, results[0])):
            raise Mismatch(f"{side} found terms of another cost")
    times = _time(context, sides, terms)
    sizes = {"Nodes": sum(map(_size, terms)), "After": sum(map(_size, results[0]))}
    return Findings(
        f"Each side makes 13 rules, adds {len(terms):,} random arithmetic terms, saturates with "
        "folding, and extracts the least trees as tuples. Two rules have guards, which are Python "
        f"functions for egcanon and built-in primitives for egglog. {_ROUTES}",
        [{**sizes, **dict(zip(_SIDES, times, strict=True)), "×": _speedup(*times)}],
        [Target("A simplifier from terms to terms, egglog", _speedup(*times), "≥", 5)],
    )
