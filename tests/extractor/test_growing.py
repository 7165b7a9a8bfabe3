"""Extraction from an `EGraph` in place, against oracles that read its image."""

import math
import pickle
import random
from fractions import Fraction
from itertools import pairwise

import pytest

import egcanon
from egcanon import ClassId, EGraph, InputError, Rule
from extractor.terms import every_term, price, random_graph, rows_of

SUMS = [Rule("(+ ?a ?b)", "(+ ?b ?a)"), Rule("(+ (+ ?a ?b) ?c)", "(+ ?a (+ ?b ?c))")]


def least_tree_costs(rows):
    """By trying every row until nothing changes, in exact arithmetic."""
    costs, changed = {}, True
    while changed:
        changed = False
        for eclass, cost, children in rows:
            if cost < math.inf and all(child in costs for child in children):
                total = Fraction(cost) + sum(costs[child] for child in children)
                if total < costs.get(eclass, math.inf):
                    costs[eclass], changed = total, True
    return costs


def checked(graph, roots, **options):
    """An extraction whose rows, terms and costs all agree with the graph's image."""
    found, image = graph.extract(roots, **options), graph.to_image()
    assert found.roots.tolist() == [graph.find(root) for root in roots]
    assert [graph.lookup(term) for term in found.terms] == found.roots.tolist()
    assert price(image, found) == pytest.approx((found.tree_cost, found.dag_cost))
    rows = rows_of(image)
    assert all(rows[row][1] < math.inf for row in found.rows)
    return found


@pytest.mark.parametrize("seed", range(4))
def test_small_graphs_against_brute_force(seed):
    rng, outcomes = random.Random(seed), set()
    for _ in range(60):
        graph, ids = random_graph(rng, rng.randint(2, 11), [0, 0, 1, 2, 3, 7, 0.25, math.inf])
        roots = rng.choices(ids, k=rng.randint(1, 3))
        terms = list(every_term(rows_of(graph.to_image()), [*map(graph.find, roots)]))
        outcomes.add(bool(terms))
        if not terms:
            with pytest.raises(InputError, match="no finite term"):
                graph.extract(roots)
            continue
        least_tree, least_dag = map(min, zip(*terms, strict=True))
        methods = ("tree", "greedy", "search", "exact")
        tree, greedy, search, exact = (checked(graph, roots, method=m) for m in methods)
        assert tree.tree_cost == least_tree and tree.optimal
        assert tree.dag_cost >= greedy.dag_cost >= search.dag_cost >= exact.dag_cost == least_dag
        assert all(each.dag_cost == least_dag for each in (greedy, search) if each.optimal)
    assert outcomes == {True, False}


@pytest.mark.parametrize("costs", [[1], [0, 1, 5], [0.1, 0.7, 1e-30, 1e9], [1, 3, math.inf]])
@pytest.mark.parametrize(("rows", "unions"), [(300, 0.5), (6000, 0.15)])
def test_larger_graphs_as_they_grow(costs, rows, unions):
    # In the larger, early classes are settled near their roots, and late ones by sweeps.
    rng = random.Random(rows)
    graph, ids = random_graph(rng, rows, costs, unions)
    for _ in range(3):
        least = least_tree_costs(rows_of(graph.to_image()))
        usable = [each for each in ids if graph.find(each) in least]
        for roots in (usable[:1], rng.sample(usable[:60], 2), rng.sample(usable, 5)):
            tree = checked(graph, roots, method="tree")
            assert tree.tree_cost == float(sum(least[root] for root in set(tree.roots.tolist())))
            assert checked(graph, roots).dag_cost <= tree.dag_cost
        for _ in range(rows // 50):
            graph.union(graph.add("g", rng.choice(ids), cost=costs[0]), rng.choice(ids))


def test_a_cost_that_falls_against_the_order_of_the_rows():
    graph, depth = EGraph(), 3000
    levels = [graph.add(level, cost=10**6) for level in range(depth)]
    for upper, lower in pairwise(levels):
        graph.union(upper, graph.add("f", lower))
    graph.union(levels[-1], graph.add("x"))
    assert checked(graph, levels[:1], method="tree").tree_cost == depth


def test_one_row_over_all_the_others():
    graph = EGraph()
    leaves = [graph.add(leaf, cost=2) for leaf in range(500)]
    root = graph.add("all", *leaves)
    graph.union_many([(leaf, graph.add(f"cheap{leaf}")) for leaf in leaves])
    assert checked(graph, [root]).dag_cost == 501


def test_a_small_term_beside_a_large_part():
    graph = EGraph()
    x = large = graph.add("x")
    for _ in range(20_000):
        large = graph.add("f", large)
    root = graph.add("g", large)
    graph.union(root, graph.add("h", graph.add("k", x), graph.add("k", x)))
    tree = checked(graph, [root], method="tree")
    assert (tree.terms, tree.optimal) == ([("h", ("k", "x"), ("k", "x"))], True)
    assert checked(graph, [root]).dag_cost == 3
    # A free row makes the long way the cheapest, however far the search has to go to see it.
    assert graph.extract(root, costs={"f": 0}).dag_cost == 2


def test_ties_keep_a_term_as_it_was_written():
    graph = EGraph()
    written = ["(+ (+ c a) (+ d b))", "(+ e (+ d c))"]
    roots = [graph.add_term(term) for term in written]
    graph.saturate(SUMS)
    for method in ("tree", "greedy", "search"):
        assert [graph.extract(root, method=method).term() for root in roots] == written


def test_every_thread_count_gives_the_same_terms():
    results = []
    for threads in (1, 2, 4):
        graph = EGraph()
        roots = [graph.add_term("(+ (+ (+ (+ (+ (+ (+ (+ a b) c) d) e) f) g) h) i)")]
        roots += [graph.add_term(f"(+ (+ {x} e) (+ b {y}))") for x, y in ("ai", "ch", "hi")]
        graph.saturate(SUMS, scheduler="all", threads=threads)
        found = [checked(graph, roots, method=method) for method in ("tree", "greedy")]
        results.append([*found, graph.alternatives(roots[1], 20)])
    assert results[0] == results[1] == results[2]
    assert results[0][1].dag_cost < results[0][0].dag_cost


def test_a_result_outlives_changes_to_its_graph():
    graph = EGraph()
    graph.union(graph.add_term("(f a)"), graph.add_term("(f b)"))
    root = graph.add_term("(g (f b) c)")
    found, image = graph.extract(root), graph.to_image()
    graph.union(graph.add("a"), graph.add("b"))
    graph.union(root, graph.add("z"))
    assert graph.extract(root).term() == "z"
    del graph
    assert found == egcanon.extract(image, [root]) == pickle.loads(pickle.dumps(found))
    assert found.term() == "(g (f a) c)" and type(found.roots[0]) is ClassId


def test_costs_go_by_the_operators_values():
    graph = EGraph()
    leaves = [1, 1.0, True, "1", Fraction(1, 2), 0.5]
    root = graph.add(leaves[0])
    graph.union_many([(root, graph.add(leaf)) for leaf in leaves])
    for leaf in leaves:
        for costs in ({leaf: 0}, lambda op, _, leaf=leaf: int(repr(op) != repr(leaf))):
            [built] = graph.extract(root, costs=costs).build(repr)
            assert built == repr(leaf)


def test_a_name_prices_all_its_operators_but_those_priced_by_id():
    image = egcanon.Image([0, 1, 2], [0, 0, 0, 0], [], [0, 0, 0], op_names=["a", "a", "b"])
    graph = EGraph.from_image(image)
    assert graph.extract(0, costs={"a": 2}).rows.tolist() == [2]
    assert graph.extract(0, costs={graph.operator(1): 0, "a": 2}).rows.tolist() == [1]


def test_a_root_without_a_term_is_named():
    graph = EGraph.from_image(egcanon.Image([0], [0, 1], [0], class_names=["loop"]))
    with pytest.raises(InputError, match=r"root 0 \('loop'\) has no finite term"):
        graph.extract("loop")


def test_a_notebook_shows_the_terms_as_text():
    graph = EGraph()
    shown = graph.extract(graph.add_term("(< <b> 1)"))._repr_html_()
    assert "(&lt; &lt;b&gt; 1)" in shown and "DAG cost 3" in shown
    long = graph.extract(graph.add("all", *map(graph.add, range(5000))))._repr_html_()
    assert len(long) < 6000 and "more characters" in long
