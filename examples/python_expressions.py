"""Optimizes Python's integer expressions through `ast`, and checks each by evaluating it.

python examples/python_expressions.py "x * 3 + 5 * x" ...
"""

from __future__ import annotations

import ast
import operator
import random
import sys
from typing import Any

from egcanon import EGraph, Match, Rule

EXPRESSIONS = [
    "x * 3 + 5 * x",
    "a * x * x + b * x + c",
    "(x + y) * 4 // 4 - y",
    "(n * 2 + 0) % 16 + (7 - 3 * 2) * -(-m)",
    "max(x - x, y // 8) * 1",
]

NODES = {
    "+": ast.Add,
    "-": ast.Sub,
    "*": ast.Mult,
    "//": ast.FloorDiv,
    "%": ast.Mod,
    "<<": ast.LShift,
    ">>": ast.RShift,
    "&": ast.BitAnd,
}
SYMBOLS = {node: symbol for symbol, node in NODES.items()}
COSTS = {"*": 4, "//": 12, "%": 12}
FOLD = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "neg": operator.neg,
}


def by_power_of_two(op: str, replacement: str, operand: Any) -> Rule:
    """Rewrites `a op 2**k` to `a replacement operand(k)`."""

    def rewrite(match: Match) -> str | None:
        n = match.constant("n")
        if n is None or n < 2 or n & (n - 1):
            return None
        return f"({replacement} ?a {operand(n.bit_length() - 1)})"

    return Rule(f"({op} ?a ?n)", rewrite, name=f"{op} to {replacement}")


# These hold for Python's ints, of any size and sign. Several don't for floats.
RULES = [
    Rule("(+ ?a 0)", "?a"),
    Rule("(* ?a 1)", "?a"),
    Rule("(* ?a 0)", "0"),
    Rule("(- ?a ?a)", "0"),
    Rule("(- (+ ?a ?b) ?b)", "?a"),
    Rule("(neg (neg ?a))", "?a"),
    Rule("(+ (+ ?a ?b) ?c)", "(+ ?a (+ ?b ?c))"),
    Rule("(* (* ?a ?b) ?c)", "(* ?a (* ?b ?c))"),
    Rule("(+ (* ?a ?b) (* ?a ?c))", "(* ?a (+ ?b ?c))"),
    Rule("(// (* ?a ?n) ?n)", "?a", when=lambda match: match.constant("n") not in (None, 0)),
    by_power_of_two("*", "<<", lambda k: k),
    by_power_of_two("//", ">>", lambda k: k),
    by_power_of_two("%", "&", lambda k: 2**k - 1),
]


def to_term(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value) if type(value) is int:
            return value
        case ast.Name(name):
            return (("name", name),)  # A leaf whose operator is a tuple.
        case ast.UnaryOp(ast.USub(), operand):
            return ("neg", to_term(operand))
        case ast.BinOp(left, op, right) if type(op) in SYMBOLS:
            return (SYMBOLS[type(op)], to_term(left), to_term(right))
        case ast.Call(ast.Name("min" | "max" | "abs" as name), [_, *_] as arguments, []):
            return (name, *map(to_term, arguments))
    raise ValueError(f"`{ast.unparse(node)}` isn't integer arithmetic that this example knows")


def to_node(op: Any, *children: ast.expr) -> ast.expr:
    if isinstance(op, int):
        return ast.Constant(op)
    if isinstance(op, tuple):
        return ast.Name(op[1], ast.Load())
    if op == "neg":
        return ast.UnaryOp(ast.USub(), *children)
    if op in NODES:
        return ast.BinOp(children[0], NODES[op](), children[1])
    return ast.Call(ast.Name(op, ast.Load()), list(children), [])


def optimize(source: str) -> str:
    graph = EGraph(commutative=["+", "*", "&"], fold=FOLD)
    root = graph.add_term(to_term(ast.parse(source, mode="eval").body))
    graph.saturate(RULES, max_iterations=8, max_rows=5_000)
    # Python computes a repeated subexpression again, so the tree's cost is the one that matters.
    [node] = graph.extract(root, costs=COSTS, method="tree").build(to_node)
    return ast.unparse(node)


def check(before: str, after: str, trials: int = 200) -> None:
    """The two must agree wherever the original has a value."""
    rng, codes = (
        random.Random(0),
        [compile(text, "<expression>", "eval") for text in (before, after)],
    )
    names = [name for name in codes[0].co_names if name not in ("min", "max", "abs")]
    for _ in range(trials):
        values = {name: rng.randint(-100, 100) for name in names}
        try:
            expected = eval(codes[0], {}, values)
        except (ZeroDivisionError, ValueError):
            continue
        if eval(codes[1], {}, values) != expected:
            raise AssertionError(f"{before} and {after} differ at {values}")


def main(sources: list[str]) -> None:
    for source in sources or EXPRESSIONS:
        better = optimize(source)
        check(source, better)
        print(f"{source:>45}  ->  {better}")


if __name__ == "__main__":
    main(sys.argv[1:])
