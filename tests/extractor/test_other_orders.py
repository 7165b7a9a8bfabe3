"""`measure=` and `alternatives`, against lists of every term of small graphs."""

import itertools
import random
from collections import defaultdict

import pytest

from egcanon import ClassId, EGraph, InputError, Rule
from extractor.terms import random_graph

COSTS = {"a": 1, "b": 2, "c": 4, "f": 1, "g": 2, "+": 1, "h": 3}


def parts(term):
    return (term[0], term[1:]) if isinstance(term, tuple) else (term, ())


def fold(function, term):
    op, children = parts(term)
    return function(op, [fold(function, child) for child in children])


def cost(term):
    return fold(lambda op, values: COSTS[op] + sum(values), term)


def normal(term):
    """With the children of `+`, which commutes, in one order."""
    return fold(lambda op, below: repr((op, sorted(below) if op == "+" else below)), term)


def terms_up_to(graph, most):
    """For each class, every term that costs at most this much."""
    classes = graph.classes().tolist()
    by_cost = defaultdict(list)
    for total, eclass in itertools.product(range(1, most + 1), classes):
        for op, children in graph.nodes(eclass):
            for shares in itertools.product(range(1, most), repeat=len(children)):
                if COSTS[op] + sum(shares) == total:
                    options = (by_cost[part] for part in zip(children, shares, strict=True))
                    made = ((op, *below) if below else op for below in itertools.product(*options))
                    by_cost[eclass, total].extend(made)
    return {c: [t for total in range(most + 1) for t in by_cost[c, total]] for c in classes}


def small_graphs(seed, count):
    rng = random.Random(seed)
    for _ in range(count):
        graph, ids = random_graph(rng, rng.randint(2, 9), [1], unions=0.4, subsumes=False)
        graph.rebuild()
        yield graph, graph.find(rng.choice(ids))


def test_alternatives_are_the_cheapest_distinct_terms():
    lengths = set()
    for graph, root in small_graphs(0, 60):
        expected = {normal(term): cost(term) for term in terms_up_to(graph, 6)[root]}
        found = graph.alternatives(root, len(expected) + 3, costs=COSTS)
        costs = [*map(cost, found)]
        assert costs == sorted(costs) and len({*map(normal, found)}) == len(found)
        assert {normal(term): cost(term) for term in found if cost(term) <= 6} == expected
        assert {graph.lookup(term) for term in found} == {root}
        assert graph.alternatives(root, 2, costs=lambda op, _: COSTS[op]) == found[:2]
        lengths.add(len(found) == len(expected) + 3)
    assert lengths == {True, False}


def test_alternatives_on_a_free_cycle_and_a_long_chain():
    graph = EGraph()
    top = x = graph.add("x")
    graph.union(x, graph.add("f", x, cost=0))
    assert graph.alternatives(x, 3) == ["x", ("f", "x"), ("f", ("f", "x"))]
    assert graph.alternatives(x, 0) == []
    for _ in range(3000):
        top = graph.add("g", top)
    assert len(graph.alternatives(top, 3)) == 3


def test_alternatives_end_with_the_terms():
    graph = EGraph()
    root = graph.add_term("(+ (+ a b) c)")
    graph.saturate([Rule("(+ ?a ?b)", "(+ ?b ?a)"), Rule("(+ (+ ?a ?b) ?c)", "(+ ?a (+ ?b ?c))")])
    assert len(graph.alternatives(root, 10**30)) == 12
    graph.subsume("(+ a b)")
    assert len(graph.alternatives(root, 100)) == 10


def size_then_text(op, values):
    return 1 + sum(size for size, _ in values), op + "".join(text for _, text in values)


MEASURES = {
    "depth": lambda op, values: 1 + max(values, default=0),
    "the dearest operator": lambda op, values: max([COSTS[op], *values]),
    "size, then text": size_then_text,
    # Here a tree can measure less than its subtrees.
    "g forgives": lambda op, values: 0 if op == "g" else min(9, COSTS[op] + sum(values)),
}


@pytest.mark.parametrize("name", MEASURES)
def test_no_term_measures_less(name):
    measure, exact = MEASURES[name], 0
    for graph, root in small_graphs(1, 50):
        found = graph.extract(root, measure=lambda node: measure(node.op, node.values))
        [term] = found.terms
        assert graph.lookup(term) == root and found.optimal
        others = [fold(measure, other) for other in terms_up_to(graph, 6)[root]]
        assert all(fold(measure, term) <= other for other in others)
        exact += fold(measure, term) in others
    assert exact > 30


def test_a_measure_sees_each_row_once_with_its_ids():
    graph, nodes = EGraph(), []
    x, root = graph.add("x"), graph.add_term("(f x 2)")
    graph.union(x, graph.add("g", root))
    found = graph.extract([root], measure=lambda node: nodes.append(node) or 1 + sum(node.values))
    assert (found.term(), found.tree_cost, len(nodes)) == ("(f x 2)", 3, 4)
    [top] = [node for node in nodes if node.op == "f"]
    assert (top.eclass, top.children, top.values) == (root, (x, graph.lookup(2)), (1, 1))
    assert {*map(type, [top.eclass, *top.children])} == {ClassId}


def test_the_least_tree_may_go_round_a_cycle_but_not_for_ever():
    graph = EGraph()
    x = graph.add("x")
    graph.union(x, graph.add("f", x))
    found = graph.extract(x, measure=lambda node: max(node.values[0] - 1, 0) if node.values else 2)
    assert found.term() == "(f (f x))"
    with pytest.raises(InputError, match="class 0 still falls"):
        graph.extract(x, measure=lambda node: sum(node.values) - 1)


def test_a_late_fall_passes_up_a_long_chain():
    graph = EGraph()
    top = x = graph.add("x")
    graph.union(x, graph.add("forgiven", graph.add("dear")))
    for _ in range(1000):
        top = graph.add("f", top)
    own = {"x": 1, "dear": 10**6, "forgiven": 0}
    found = graph.extract(top, measure=lambda node: own.get(node.op, 1 + sum(node.values)))
    assert "(forgiven dear)" in found.term()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda g: g.extract(0, measure=3), TypeError, "measure must be a function"),
        (lambda g: g.extract(0, measure=len, costs={}), InputError, "can't be combined"),
        (lambda g: g.extract(0, measure=len, method="exact"), InputError, "can't be combined"),
        (lambda g: g.extract(0, measure=lambda node: None), InputError, "is None"),
        (lambda g: g.extract(0, measure=lambda node: float("nan")), InputError, "is nan"),
        (lambda g: g.extract(0, measure=lambda node: node.op), TypeError, "'<' not supported"),
        (lambda g: g.extract(0, measure=lambda node: 1 / 0), ZeroDivisionError, "by zero"),
        (lambda g: g.alternatives(0, -1), InputError, "k is -1"),
        (lambda g: g.alternatives(0, None), InputError, "k is None"),
        (lambda g: g.alternatives([0], 1), TypeError, "one class"),
        (lambda g: g.alternatives(9, 1), InputError, "names class 9"),
        (lambda g: g.alternatives(0, 1, costs={"x": -1}), InputError, "the cost of 'x' is -1"),
    ],
)
def test_refusals(call, error, message):
    graph = EGraph()
    graph.union(graph.add("x"), graph.add(1))
    with pytest.raises(error, match=message):
        call(graph)
    assert graph.extract(0).term() == "x"
