"""Extraction against brute force, on small random e-graphs."""

import itertools
import math
import random

import pytest

import egcanon
from extractor.terms import image_of, price, random_rows


def rows_worth_sharing(rng, count, scale=1):
    """Each class has a dear leaf, and cheap rows over other classes. Half of them are roots."""
    rows = [(eclass, scale * rng.randint(5, 12), []) for eclass in range(count)]
    for eclass in [*range(count)] * 2:
        children = rng.sample(range(count), rng.randint(1, 2))
        rows.append((eclass, scale * rng.randint(0, 4), children))
    return rows, range(count // 2)


def every_term(rows, roots):
    """The (tree cost, DAG cost) of each way to choose one row a class that has no cycle."""
    classes = sorted({eclass for eclass, _, _ in rows})
    members = [[r for r, row in enumerate(rows) if row[0] == eclass] for eclass in classes]

    def tree(eclass, choice, above, used):
        if eclass in above:
            return math.inf
        used.add(choice[eclass])
        _, cost, children = rows[choice[eclass]]
        return cost + sum(tree(child, choice, above | {eclass}, used) for child in children)

    for chosen in itertools.product(*members):
        choice, used = dict(zip(classes, chosen, strict=True)), set()
        total = sum(tree(root, choice, frozenset(), used) for root in set(roots))
        if total < math.inf:
            yield total, sum(rows[row][1] for row in used)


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
        found = {m: egcanon.extract(image, method=m) for m in ("tree", "greedy", "exact")}
        for extraction in found.values():
            assert price(image, extraction) == (extraction.tree_cost, extraction.dag_cost)
        least_tree, least_dag = map(min, zip(*terms, strict=True))
        assert found["tree"].tree_cost == least_tree
        assert found["tree"].dag_cost >= found["greedy"].dag_cost >= least_dag
        assert found["exact"].dag_cost == least_dag
        assert found["exact"].optimal
        assert found["greedy"].dag_cost == least_dag or not found["greedy"].optimal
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
        assert extractor.expand(reduced, chosen)[2] == least
        gains += extractor.expand(reduced, start)[2] > least
    assert gains >= 10


def test_greedy_is_close_to_exact_and_repeats():
    rng = random.Random(2)
    ratios = []
    for _ in range(10):
        image = image_of(*rows_worth_sharing(rng, 16))
        greedy, exact = egcanon.extract(image), egcanon.extract(image, method="exact")
        assert greedy == egcanon.extract(image)
        assert exact == egcanon.extract(image, method="exact")
        assert price(image, greedy) == (greedy.tree_cost, greedy.dag_cost)
        ratios.append(greedy.dag_cost / exact.dag_cost)
    assert min(ratios) >= 1
    assert math.prod(ratios) < 1.02 ** len(ratios)
