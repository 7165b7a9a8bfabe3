"""What must hold whether or not a graph is large enough for its work to be split."""

import io
import json
import operator

import pytest

import egcanon
from egcanon import ContradictionError, EGraph, InputError, Rule

# The outer two make the same row, and are far apart in the work.
SPLIT = [
    Rule("(f ?a)", "z", name="f"),
    Rule("(pad ?a)", "(pad ?a)"),
    Rule("(g ?a)", "z", name="g"),
]


def typed_graph(nodes, types, **options):
    nodes = {
        key: {"op": op, "children": below, "eclass": key} for key, (op, below) in nodes.items()
    }
    class_data = {key: {"type": kind} for key, kind in types.items()}
    text = json.dumps({"nodes": nodes, "class_data": class_data})
    return EGraph.from_image(egcanon.read(io.StringIO(text)), **options)


@pytest.mark.parametrize("padding", [10, 10_000])
def test_rules_that_make_one_row_do_not_join_two_constants(padding):
    graph = EGraph(fold={})
    a, b = graph.add_term("(f x)"), graph.add_term("(g x)")
    graph.union_many([(a, graph.add(1)), (b, graph.add(2))])
    for leaf in range(padding):
        graph.add("pad", graph.add(f"v{leaf}"))
    with pytest.raises(ContradictionError) as caught:
        graph.saturate(SPLIT, scheduler="all")
    assert caught.value.rule == "g"
    assert graph.find(a) != graph.find(b)


@pytest.mark.parametrize("padding", [10, 10_000])
def test_rules_that_make_one_row_do_not_join_two_types(padding):
    nodes = {"x": ("x", []), "f": ("f", ["x"]), "g": ("g", ["x"])}
    for leaf in range(padding):
        nodes |= {f"v{leaf}": (f"v{leaf}", []), f"p{leaf}": ("pad", [f"v{leaf}"])}
    graph = typed_graph(nodes, {"f": "Int", "g": "Bool"})
    with pytest.raises(InputError, match="Bool"):
        graph.saturate(SPLIT, scheduler="all")
    assert graph.lookup("(f x)") != graph.lookup("(g x)")


def test_a_fold_does_not_join_two_types():
    nodes = {"two": ("2", []), "num": ("Num", ["two"])}
    graph = typed_graph(nodes, {"two": "i64", "num": "Math"}, fold={"Num": operator.pos})
    assert len(graph.classes()) == 2


def test_ids_do_not_depend_on_which_class_wins_a_union():
    # Which of two equally used classes wins follows their leaders, which threads may race for.
    def new_id(leaves):
        image = egcanon.Image([*leaves, 2, 3], [0, 0, 0, 1, 2], [0, 1], [*leaves, 2, 3])
        graph = EGraph.from_image(image)
        sides = [(0, 1), ((3, 1), (4, (2, 1))), ((3, 1), (5, (6, 1)))]
        graph.saturate([Rule(*pair, when=lambda _: True) for pair in sides], max_iterations=1)
        return graph.lookup((6, 1))

    assert new_id([0, 1]) == new_id([1, 0]) is not None


def test_a_cost_of_one_counts_on_a_row_that_a_rule_made():
    graph = EGraph()
    x, y = graph.add("x"), graph.add("y")
    graph.add("f", x, cost=9)
    graph.saturate([Rule("(f x)", "(g x)")])
    root = graph.add("g", x)
    graph.add("g", y, cost=7)
    graph.union(x, y)
    assert graph.extract(root).dag_cost == 2


def test_the_time_limit_stops_an_analysis_that_never_settles():
    class Depth:
        def make(self, op, children):
            return 1 + max(children, default=0)

        merge = staticmethod(max)

    graph = EGraph(analysis=Depth())
    graph.add_term("(f x)")
    for _ in range(2):
        assert graph.saturate([Rule("(f x)", "x")], time_limit=0.02).stop == "time_limit"
