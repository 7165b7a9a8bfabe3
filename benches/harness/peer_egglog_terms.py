"""The simplifier of `terms.py` in egglog's Python package, by its two routes.

Both saturate, fold and guard with egglog's own primitives, and extract all terms in one call,
as a list. Each term is a command of its own, since a command's time grows faster than its size.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import egglog
from egglog import StringLike, bindings, eq, i64, i64Like, ne, rewrite, union


class Num(egglog.Expr):
    def __init__(self, value: i64Like) -> None: ...
    @classmethod
    def var(cls, name: StringLike) -> Num: ...
    def __add__(self, other: Num) -> Num: ...
    def __sub__(self, other: Num) -> Num: ...
    def __mul__(self, other: Num) -> Num: ...
    def __truediv__(self, other: Num) -> Num: ...
    def __lshift__(self, other: Num) -> Num: ...


class Terms(egglog.Expr):
    def __init__(self, first: Num, rest: Terms) -> None: ...
    @classmethod
    def empty(cls) -> Terms: ...


@egglog.function(unextractable=True)
def last(count: i64Like) -> Terms: ...


_FUNCTIONS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "<<": operator.lshift,
}
_METHODS = {getattr(Num, f"__{f.__name__}__"): op for op, f in _FUNCTIONS.items()}


def _expression(term: Any) -> Num:
    if isinstance(term, tuple):
        return _FUNCTIONS[term[0]](*map(_expression, term[1:]))
    return Num.var(term) if isinstance(term, str) else Num(term)


def _term(expression: Num) -> Any:
    function, arguments = egglog.get_callable_fn(expression), egglog.get_callable_args(expression)
    if len(arguments) == 1:
        return arguments[0].value
    return _METHODS[function], *map(_term, arguments)


def add_by_classes(terms: Sequence[Any]) -> egglog.EGraph:
    graph = egglog.EGraph()
    for term in terms:
        graph.register(_expression(term))
    return graph


def count_by_classes(graph: egglog.EGraph) -> int:
    return sum(size for _, size in graph.all_function_sizes())


def simplify_by_classes(terms: Sequence[Any]) -> list[Any]:
    (a, b), (m, n) = egglog.vars_("a b", Num), egglog.vars_("m n", i64)
    rules = egglog.ruleset(
        *(rewrite(f(Num(m), Num(n))).to(Num(f(m, n))) for f in map(_FUNCTIONS.get, "+-*")),
        rewrite(a + b).to(b + a),
        rewrite(a * b).to(b * a),
        rewrite(a + Num(0)).to(a),
        rewrite(a - Num(0)).to(a),
        rewrite(a * Num(1)).to(a),
        rewrite(a * Num(0)).to(Num(0)),
        rewrite(a - a).to(Num(0)),
        rewrite(a + a).to(a * Num(2)),
        rewrite((a + b) - b).to(a),
        rewrite((a - b) + b).to(a),
        rewrite(a - (a - b)).to(b),
        rewrite((a * Num(n)) / Num(n)).to(a, ne(n).to(i64(0))),
        rewrite(a * Num(n)).to(a << Num(n.log2()), n > 1, eq(n & (n - 1)).to(i64(0))),
    )
    graph = egglog.EGraph()
    graph.register(union(last(0)).with_(Terms.empty()))
    for count, term in enumerate(reversed(terms)):
        graph.register(union(last(count + 1)).with_(Terms(_expression(term), last(count))))
    graph.run(rules.saturate())
    best, rest = [], graph.extract(last(len(terms)))
    for _ in terms:
        first, rest = egglog.get_callable_args(rest)
        best.append(_term(first))
    return best


_NAMES = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "<<": "Shl"}
_OPERATORS = {name: op for op, name in _NAMES.items()}

_DECLARATIONS = f"""
(datatype Num (Int i64) (Var String) {" ".join(f"({name} Num Num)" for name in _OPERATORS)})
(datatype Terms (Empty) (Cons Num Terms))
(constructor Last (i64) Terms :unextractable)
"""

_RULES = """
(rewrite (Add (Int m) (Int n)) (Int (+ m n)))
(rewrite (Sub (Int m) (Int n)) (Int (- m n)))
(rewrite (Mul (Int m) (Int n)) (Int (* m n)))
(rewrite (Add a b) (Add b a))
(rewrite (Mul a b) (Mul b a))
(rewrite (Add a (Int 0)) a)
(rewrite (Sub a (Int 0)) a)
(rewrite (Mul a (Int 1)) a)
(rewrite (Mul a (Int 0)) (Int 0))
(rewrite (Sub a a) (Int 0))
(rewrite (Add a a) (Mul a (Int 2)))
(rewrite (Sub (Add a b) b) a)
(rewrite (Add (Sub a b) b) a)
(rewrite (Sub a (Sub a b)) b)
(rewrite (Div (Mul a (Int n)) (Int n)) a :when ((!= n 0)))
(rewrite (Mul a (Int n)) (Shl a (Int (log2 n))) :when ((> n 1) (= (& n (- n 1)) 0)))
"""


def _text(term: Any) -> str:
    if isinstance(term, tuple):
        return f"({_NAMES[term[0]]} {_text(term[1])} {_text(term[2])})"
    return f'(Var "{term}")' if isinstance(term, str) else f"(Int {term})"


def _run(graph: bindings.EGraph, program: str) -> list[Any]:
    return graph.run_program(*graph.parse_program(program))


def add_by_text(terms: Sequence[Any]) -> bindings.EGraph:
    graph = bindings.EGraph()
    for command in (_DECLARATIONS, *map(_text, terms)):
        _run(graph, command)
    return graph


def count_by_text(graph: bindings.EGraph) -> int:
    sizes = _run(graph, " ".join(f"(print-size {name})" for name in ("Int", "Var", *_OPERATORS)))
    return sum(output.size for output in sizes)


def simplify_by_text(terms: Sequence[Any]) -> list[Any]:
    graph = bindings.EGraph()
    _run(graph, f"{_DECLARATIONS} {_RULES} (union (Last 0) (Empty))")
    for count, term in enumerate(reversed(terms)):
        _run(graph, f"(union (Last {count + 1}) (Cons {_text(term)} (Last {count})))")
    best = _run(graph, f"(run-schedule (saturate (run))) (extract (Last {len(terms)}))")[-1]
    node = best.termdag.get

    def as_tuples(index: int) -> Any:
        call = node(index)
        if len(call.args) == 1:
            return node(call.args[0]).value.value
        return _OPERATORS[call.name], *map(as_tuples, call.args)

    found, rest = [], best.term
    for _ in terms:
        first, rest = node(rest).args
        found.append(as_tuples(first))
    return found
