"""Terms, patterns and the questions that a graph answers."""

import base64
import math
import pickle
import re
import shutil
from collections import namedtuple

import numpy as np
import pytest

import egcanon
from egcanon import EGraph, InputError, Var, parse

A, B = Var("a"), Var("b")


def test_text_is_tuples():
    term = parse('(f ?a 1 -2.5 "1" (g) inf 100000000000000000000)')
    assert repr(term) == "('f', Var('a'), 1, -2.5, '1', 'g', inf, 100000000000000000000)"
    assert pickle.loads(pickle.dumps(term)) == term and hash(term[1]) == hash(Var("?a"))
    graph = EGraph()
    x = graph.add("x")
    text = '(f ?a 1 -2.5 "1" (g) inf 100000000000000000000)'
    assert graph.add_term(text, a=x) == graph.add_term(term, a=x)
    assert graph.num_rows == 8


def test_only_a_whole_term_is_text():
    graph = EGraph()
    root = graph.add_term(("f", "(g x)", "1", ((1, 2),), None))
    ((_, children),) = graph.nodes(root)
    assert [graph.nodes(c)[0] for c in children] == [
        (op, ()) for op in ("(g x)", "1", (1, 2), None)
    ]
    assert graph.add_term(namedtuple("Call", "op x")("f", 1)) == graph.add("f", graph.add(1))
    assert len({graph.add_term(leaf) for leaf in (1, 1.0, True, ("1",), 0.0, -0.0)}) == 6


@pytest.mark.parametrize("leaf", ["x", "1", "a b", "?a", '"q"', "", "(f)", (1, 2), 1.5])
def test_an_extracted_leaf_is_a_term_for_that_leaf(leaf):
    graph = EGraph()
    (term,) = graph.extract(graph.add(leaf)).terms
    assert graph.lookup(term) == 0


def test_a_shared_subterm_is_visited_once():
    term = "x"
    for _ in range(200):
        term = ("f", term, term)
    graph = EGraph()
    assert graph.add_term(term) == graph.lookup(term) == 200
    assert len(egcanon.Rule(term, "x").name) < 300


def test_depth_has_no_limit():
    term, depth = "x", 200_000
    for _ in range(depth):
        term = ("f", term)
    text = "(f " * depth + "x" + ")" * depth
    graph = EGraph()
    assert graph.add_term(term) == graph.lookup(text) == graph.lookup(parse(text)) == depth


def test_a_term_keeps_the_costs_of_old_rows():
    graph = EGraph()
    graph.add("x", cost=5), graph.add("y", cost=0.5)
    graph.add_term("(f x y)")
    assert graph.to_image().costs.tolist() == [5, 0.5, 1]


def test_keywords_bind_variables():
    graph = EGraph()
    x, y = graph.add("x"), graph.add("y")
    root = graph.add_term("(f ?term ?self)", term=x, self=np.uint32(y), unused=x)
    assert root == graph.lookup("(f x y)")
    assert graph.lookup(A, a=y) == y
    assert graph.lookup("(f y ?a)", a=x) is None
    graph.union(x, y)
    assert graph.lookup("(f y ?a)", a=x) == root


def test_classes_nodes_and_matches():
    graph = EGraph(commutative=["+"])
    root = graph.add_term("(+ y x)")
    y, x, twice = graph.lookup("y"), graph.lookup("x"), graph.add_term("(+ x x)")
    graph.union(twice, root)
    assert graph.classes().tolist() == [y, x, root]
    assert graph.nodes(twice) == [("+", (y, x)), ("+", (x, x))]
    roots, bindings = graph.match(("+", A, B))
    found = sorted(zip(roots, bindings["a"], bindings["b"], strict=True))
    assert found == [(root, y, x), (root, x, y), (root, x, x)]
    assert graph.match("?any")[1]["any"].tolist() == [y, x, root]
    assert graph.match("x")[0].tolist() == [x]
    roots, bindings = graph.match("(unknown ?a)")
    assert (roots.dtype, roots.shape, bindings["a"].shape) == (np.uint32, (0,), (0,))


def test_extraction_takes_any_id_and_either_kind_of_costs():
    graph = EGraph()
    shift, product = graph.add_term("(<< x 1)"), graph.add_term("(* x 1.0)")
    graph.union(product, shift)
    assert graph.extract(product, costs={"<<": 4}).term() == "(* x 1.0)"
    assert graph.extract([product], costs={1.0: 9, "absent": 0}).terms == [("<<", "x", 1)]
    assert graph.extract(np.array([shift]), costs={1: 9}).dag_cost == 3

    def cost(op, children):
        return (
            math.inf
            if any(graph.nodes(c) == [(1.0, ())] for c in children[1:]) * (op == "*")
            else 2
        )

    best = graph.extract(product, costs=cost, method="tree")
    assert (best.term(), best.tree_cost) == ("(<< x 1)", 6)
    assert graph.to_image().eclasses[best.rows[-1]] == shift
    with pytest.raises(InputError, match="the cost of 'x' is None"):
        graph.extract(shift, costs=lambda op, children: None)
    for costs in ({"x": 10**400}, lambda op, children: 10**400):
        with pytest.raises(InputError, match="the cost of 'x' is too large"):
            graph.extract(shift, costs=costs)


def test_extracting_a_merged_id_from_an_image_points_to_find():
    result = egcanon.canonicalize(egcanon.Image([0, 1], [0, 0, 0], []), [(0, 1)])
    with pytest.raises(InputError, match=r"root 1 names no class.*`find`"):
        egcanon.extract(result.image, [1])


def test_extraction_prices_only_what_a_root_reaches_and_follows_every_change():
    graph, priced = EGraph(), []
    graph.add("other", cost=-1)
    root = graph.add_term("(f (g x))")
    best = graph.extract(root, costs=lambda op, children: priced.append(op) or 1)
    assert (priced, best.rows.tolist()) == (["x", "g", "f"], [1, 2, 3])
    assert best == egcanon.extract(graph.to_image(), [root])
    graph.add("x", cost=0.5)
    assert graph.extract(root).dag_cost == 2.5
    graph.add_many(["x"], [0, 0], [], costs=[0])
    assert graph.extract(root).dag_cost == 2
    graph.union(graph.lookup("x"), graph.lookup("(g x)"))
    assert graph.extract(root).term() == "(f x)"
    graph.saturate([egcanon.Rule("(f x)", "y")])
    assert graph.extract(root, costs={"f": 2}).term() == "y"
    with pytest.raises(InputError, match="the cost of 'other' is -1"):
        graph.extract(0)


@pytest.mark.parametrize("has_graphviz", [True, False])
def test_a_notebook_shows_a_small_graph_and_leaves_it_as_it_is(has_graphviz, monkeypatch):
    if not has_graphviz:
        monkeypatch.setenv("PATH", "")
    elif not shutil.which("dot"):
        pytest.skip("needs Graphviz")
    graph = EGraph()
    graph.add_term("(<b> (f x) (f y))")
    graph.union(graph.lookup("x"), graph.lookup("y"))
    page = graph._repr_html_()
    if has_graphviz:
        page += base64.b64decode(re.search(r'base64,(.*?)"', page)[1]).decode()
    assert "5 rows" in page and "&lt;b&gt;" in page and ("<svg" in page) == has_graphviz
    assert graph.rebuild() == 1
    graph.add_term(("wide", *range(500)))
    assert len(graph._repr_html_()) < 200
