"""Growing graphs and what comes of them, for `record`. Stored pickles name the functions here."""

import json
import operator
import pickle
from fractions import Fraction

import egcanon
from egcanon import EGraph, Rule, Var

RULES_FILES = {
    "every-item.rules": """\
\ufeff# Größe\r
commutative + * "my op"
fold + - * /  # All four.
iterations 9
rule math::zero: (+ ?a 0) => ?a
rule factor:(+ (* ?a ?b) (* ?a ?c)) <=> (* ?a (+ ?b ?c))
rule if true: (if true ?a ?b) => ?a
rule arrow: (=> ?p ?p) => if
\tterm (+ (* x 3) (+ 0 (* 5 x)))
term (if true (/ 2 6) (+ 0.1 0.2))
term ("my op" "a # b; c" "7")
term(=> (f #1) (f #1))
term (* 18446744073709551616 (- 2.5 1e3))
""",
}


class Size:
    def make(self, op, children):
        return 1 + sum(children)

    def merge(self, x, y):
        return min(x, y)


class Titled(EGraph):
    pass


def square(x):
    return x * x


def is_not_zero(match):
    return match.constant("a") != 0


def doubled(match):
    return ("*", 2, Var("a"))


def rules():
    return [
        Rule("(+ ?a 0)", "?a", name="add-zero"),
        Rule(("*", Var("a"), 1), Var("a")),
        Rule("(/ ?a ?a)", "1", name="cancel", when=is_not_zero),
        Rule("(+ ?a ?a)", doubled, name="double"),
        Rule("(g ?a)", "?b", name="undo", where=[("a", "(h ?b)")]),
        Rule('(Mul (Var "n") (Num 2))', '(Add (Var "n") (Var "n"))', name="typed"),
        Rule("(Add ?a ?a)", "(Shl ?a (Num (+ 2 -1)))", name="shift"),
    ]


def graphs(images):
    """Each graph with its report, and two terms that it has found equal."""
    fold = {"+": operator.add, "*": operator.mul, "/": operator.truediv, "square": square}
    folded = EGraph(commutative=["+", "*"], fold=fold, explain=True)
    start = "(+ (* (g (h x)) (/ y y)) (+ (square 3) -9))"
    folded.add_term(start)
    folded.union(folded.add_term("(+ z z)"), folded.add("w"), "by hand")
    folded.add_term(("f", ("+", Fraction(1, 3), 2**70), ("+", 0.25, 0.5), "7", ((1, "t"),), None))

    analyzed = Titled(analysis=Size())
    analyzed.title = "sizes"
    analyzed.add_term("(f (+ (* a 1) 0) (k a))")
    analyzed.add("dear", analyzed.add(-0.0), analyzed.add(True), cost=7.5)

    typed = EGraph.from_image(images["typed"], fold={"+": operator.add}, explain=True)
    unnamed = EGraph.from_image(images["plain"], explain=True)
    unnamed.union(unnamed.add(9, 2), 3)
    unnamed.add("named", 3)

    made = {
        "folded": (folded, start, "x"),
        "analyzed": (analyzed, None, None),
        "typed": (typed, '(Add (Var "n") (Var "n"))', '(Shl (Var "n") (Num 1))'),
        "unnamed": (unnamed, (9, (1, 0)), (1, 0)),
    }
    return {
        name: (graph, graph.saturate(rules()), *sides) for name, (graph, *sides) in made.items()
    }


def samples(images):
    """Groups of objects, each for a pickle of its own."""
    made = graphs(images)
    pending = EGraph()
    pending.add_term("(f (k a) (k b))")
    pending.union(pending.add("a"), pending.add("b"))
    wrong = EGraph(fold={}, explain=True)
    wrong.add_term("(g (h 2))")
    wrong.union(wrong.add_term("(g (h 2))"), wrong.add(3))
    try:
        wrong.saturate(rules())
    except egcanon.ContradictionError as error:
        contradiction = error
    whys = [graph.explain(left, right) for graph, _, left, right in made.values() if left]
    whys.append(egcanon.explain(images["typed"], [(2, 3)], 2, 3))
    return {
        **{f"graph-{name}": [graph, *sides] for name, (graph, _, *sides) in made.items()},
        "graph-pending": [pending, None, None],
        "rules": [*rules(), Var("a")],
        "reports": [report for _, report, _, _ in made.values()],
        "explanations": [*whys, whys[0].check(rules()), contradiction],
        "extractions": [
            graph.extract(graph.classes(), method="tree") for graph, *_ in made.values()
        ],
    }


def view_of_graph(graph):
    """What a graph holds. Operators' ids and the order of rows are left out, as they may change."""
    image = graph.to_image()
    names, offsets = image.op_names, image.child_offsets.tolist()
    subsumed = [False] * image.num_rows if image.subsumed is None else image.subsumed.tolist()
    columns = image.ops.tolist(), image.eclasses.tolist(), image.costs.tolist(), subsumed
    rows = [
        [eclass, repr(names[op]), image.children[start:end].tolist(), cost, is_subsumed]
        for op, eclass, cost, is_subsumed, start, end in zip(
            *columns, offsets[:-1], offsets[1:], strict=True
        )
    ]
    classes = [int(eclass) for eclass in graph.classes()]
    seen = {
        "type": type(graph).__name__,
        "rows": sorted(rows),
        "commutative": sorted(repr(names[op]) for op in image.commutative.tolist()),
        "find": [int(graph.find(eclass)) for eclass in range(max(classes) + 1)],
        "class_data": [image.class_data(eclass) for eclass in classes],
    }
    if isinstance(graph, Titled):
        seen |= {"title": graph.title, "data": [graph.data(eclass) for eclass in classes]}
    return seen


def later_use(stored):
    """What comes of working on with a stored graph."""
    graph, left, right = pickle.loads(stored)
    seen = {}
    if left is not None:
        why = graph.explain(left, right)
        why.check(rules())
        seen["reasons"] = sorted(why.reasons)
    root = graph.add_term("(k (+ (g (h (* 4 1))) 0))")
    seen["stop"] = graph.saturate(rules()).stop
    return seen | {"term": graph.extract(root).term(), "size": [graph.num_rows, graph.num_classes]}


def outcome(printed):
    """What doesn't depend on time in the output of `egcanon saturate --json`."""
    keys = ("rows", "classes", "rows_after", "classes_after", "stop", "tree_cost")
    found = json.loads(printed)
    return {key: found[key] for key in keys} | {"rules": sorted(found["rules"])}
