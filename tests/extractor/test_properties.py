"""Extraction against brute force, on small random e-graphs."""

import math
import random
import statistics

import pytest

import egcanon
from extractor.terms import every_term, image_of, price, random_rows


def rows_worth_sharing(rng, count, scale=1):
    """Each class has a dear leaf, and cheap rows over other classes. Half of them are roots."""
    rows = [(eclass, scale * rng.randint(5, 12), []) for eclass in range(count)]
    for eclass in [*range(count)] * 2:
        children = rng.sample(range(count), rng.randint(1, 2))
        rows.append((eclass, scale * rng.randint(0, 4), children))
    return rows, range(count // 2)


@pytest.mark.parametrize("seed", range(8))
def test_small_graphs_against_brute_force(seed):
    rng = random.Random(seed)
    outcomes = set()
    for _ in range(60):
        rows, roots = random_rows(rng, rng.randint(1, 7), [0, 0, 1, 2, 3, 7, 0.25, math.inf])
        image = image_of(rows, roots)
        terms = list(every_term(rows, roots))
        outcomes.add(bool(terms))
        if not terms:
            with pytest.raises(egcanon.InputError, match="no finite term"):
                egcanon.extract(image)
            continue
        found = {m: egcanon.extract(image, method=m) for m in ("tree", "greedy", "search", "exact")}
        for extraction in found.values():
            assert price(image, extraction) == (extraction.tree_cost, extraction.dag_cost)
        least_tree, least_dag = map(min, zip(*terms, strict=True))
        assert found["tree"].tree_cost == least_tree
        assert found["tree"].dag_cost >= found["greedy"].dag_cost >= found["search"].dag_cost
        assert found["exact"].dag_cost == least_dag
        assert found["exact"].optimal
        for method in ("greedy", "search"):
            assert found[method].dag_cost == least_dag or not found[method].optimal
    assert outcomes == {True, False}


@pytest.mark.parametrize("scale", [1, 2.0**-60, 2.0**70])
def test_the_solver_alone_reaches_the_optimum(scale):
    # With no time the search returns its start, so any gain is the solver's own.
    rng = random.Random(1)
    gains = 0
    for _ in range(40):
        rows, roots = rows_worth_sharing(rng, 6, scale)
        terms = list(every_term(rows, roots))
        image = image_of(rows, roots)
        extractor = egcanon._native.Extractor(image._core, image.roots, None, None)
        reduced = extractor.reduce(None)
        start = reduced.search(0.0)
        chosen, proved = egcanon._extract._exact.solve(reduced, start, None)
        least = min(dag for _, dag in terms)
        assert proved
        costs = reduced.columns()[2]
        assert costs[chosen].sum() == extractor.expand(reduced, chosen)[2] == least
        gains += costs[start].sum() > least
    assert gains >= 10


def test_the_searches_are_close_to_exact_and_repeat():
    rng, methods = random.Random(2), ("tree", "greedy", "search", "exact")
    costs = []
    for _ in range(10):
        image = image_of(*rows_worth_sharing(rng, 16))
        found = [egcanon.extract(image, method=method) for method in methods]
        assert found == [egcanon.extract(image, method=method) for method in methods]
        assert all(price(image, each) == (each.tree_cost, each.dag_cost) for each in found)
        costs.append([each.dag_cost for each in found])
        assert costs[-1] == sorted(costs[-1], reverse=True)
    tree, greedy, search, exact = map(statistics.geometric_mean, zip(*costs, strict=True))
    assert search < 1.02 * exact
    assert greedy - exact < (tree - exact) / 4
