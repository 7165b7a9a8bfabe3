"""Canonicalize and rewrite built-in examples, which need no files."""

from __future__ import annotations

import argparse
import operator

from .._bulk.result import Result
from .._egraph.graph import EGraph
from .._image.image import Image
from .._native import Rule
from .._support.text import printable
from . import errors, job
from .output import Progress, print_json

# Each term's name, operator and children.
_TERMS = [
    ("a", "a", []),
    ("k", "k", []),
    ("x", "x", []),
    ("b", "b", []),
    ("a*x", "*", ["a", "x"]),
    ("x*k", "*", ["x", "k"]),
    ("a*x + b", "+", ["a*x", "b"]),
    ("b + x*k", "+", ["b", "x*k"]),
    ("exp(a*x + b)", "exp", ["a*x + b"]),
    ("exp(b + x*k)", "exp", ["b + x*k"]),
]

_START = "(+ (+ (* x 3) 0) (* 5 x))"
_RULES = [
    ("add-zero", "(+ ?a 0)", "?a"),
    ("factor", "(+ (* ?a ?b) (* ?a ?c))", "(* ?a (+ ?b ?c))"),
    ("shift", "(* ?a 8)", "(<< ?a 3)"),
]

_STORY = """\
A program computes both exp(a*x + b) and exp(b + x*k). Then an optimizer proves
that k = a. What else is equal now, and how much work is done twice?

One union, k = a, goes in. Canonicalizing finds everything that follows from it.
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", metavar="OUT", help="write the result as .json, .json.gz, .npz or .dot"
    )
    job.add_options(parser)


def example() -> tuple[Image, job.Unions]:
    """The demo's e-graph and its one union."""
    names = [name for name, _, _ in _TERMS]
    op_names = list(dict.fromkeys(op for _, op, _ in _TERMS))
    offsets, children = [0], []
    for _, _, operands in _TERMS:
        children += [names.index(operand) for operand in operands]
        offsets.append(len(children))
    image = Image(
        [op_names.index(op) for _, op, _ in _TERMS],
        offsets,
        children,
        op_names=op_names,
        class_names=names,
        commutative=[op_names.index("*"), op_names.index("+")],
        roots=[len(names) - 2, len(names) - 1],
    )
    return image, [(names.index("k"), names.index("a"))]


def execute(args: argparse.Namespace) -> int:
    if args.output is not None:
        job.check_output(args, args.output)
    with Progress("starting") as progress:
        result, summary = job.canonicalized(*example(), args, progress)
    if args.output is not None:
        result.write(args.output)
    if args.json:
        print_json(job.with_rounds(summary, result))
        return errors.OK
    print(_STORY, job.report(summary, result), sep="\n")
    if args.readback == "full":
        print(f"\n{_findings(result)}")
    if args.output is not None:
        print(f"\nWrote {printable(args.output)}")
    print(f"\n`egcanon run FILE` does this to an e-graph from egg or egglog.\n\n{_rewrite()}")
    return errors.OK


def _rewrite() -> str:
    graph = EGraph(commutative=["+", "*"], fold={"+": operator.add, "*": operator.mul})
    root = graph.add_term(_START)
    report = graph.saturate([Rule(lhs, rhs, name=name) for name, lhs, rhs in _RULES])
    lines = [
        "Rules find the equalities for you, as in `egcanon saturate FILE.rules`:\n",
        *(f"  rule {name}: {lhs} => {rhs}" for name, lhs, rhs in _RULES),
        f"\n{report}\n",
        "With constants folded, and * costing 4, the cheapest form of",
        f"  {_START}",
        "is",
        f"  {graph.extract(root, costs={'*': 4}).term()}",
    ]
    return "\n".join(lines)


def _findings(result: Result) -> str:
    lines = [f"  {_TERMS[old][0]:>12} = {_TERMS[new][0]}" for old, new in result.rewrites.tolist()]
    if len(set(result.image.roots.tolist())) == 1:
        lines.append("\nThe two results are one value, so the program needs only one of them.")
    return "\n".join(["Now known to be equal:", *lines])
