"""Huge costs must not hide a small choice, or else the answer is not called optimal."""

import pytest

import egcanon


def choice_above(depth, order, leaf_cost=1.0):
    """Two rows for the root, over one subterm whose tree doubles `depth` times."""
    graph = egcanon.EGraph()
    shared = graph.add("x", cost=leaf_cost)
    for level in range(depth):
        shared = graph.add("double", shared, shared, cost=1 + level % 3)
    rows = [graph.add(op, shared, cost={"cheap": 1, "costly": 50}[op]) for op in order]
    graph.union(*rows)
    return graph.to_image(rows[:1])


ORDERS = [("cheap", "costly"), ("costly", "cheap")]


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("method", ["tree", "greedy", "search", "exact"])
@pytest.mark.parametrize(("depth", "leaf_cost"), [(70, 1.0), (0, 1e20), (30, 0.1)])
def test_a_small_choice_above_a_huge_cost_is_made_rightly(order, method, depth, leaf_cost):
    found = egcanon.extract(choice_above(depth, order, leaf_cost), method=method)
    assert found.terms[0][0] == "cheap" and found.optimal


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("depth", [300, 1100])
def test_a_tree_beyond_all_precision_is_not_called_optimal(order, depth):
    image = choice_above(depth, order)
    assert not egcanon.extract(image, method="tree").optimal
    assert egcanon.extract(image).terms[0][0] == "cheap"


def test_costs_below_the_solvers_tolerance_leave_its_answer_unproved():
    graph = egcanon.EGraph()
    leaves = [graph.add(name, cost=cost) for name, cost in zip("abc", (3, 3, 4), strict=True)]
    roots = [graph.add("huge", cost=1e20)]
    for op, own in zip("fg", leaves, strict=False):
        roots.append(graph.add(op, own))
        graph.union(roots[-1], graph.add(op, leaves[2]))
    image = graph.to_image(roots)
    assert not egcanon.extract(image, method="exact").optimal
    assert egcanon.extract(image, image.roots[1:], method="exact").optimal
