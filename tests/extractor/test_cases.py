"""Hand-made e-graphs: sharing, cycles, extreme depths and costs, bad input and printing."""

import math
import multiprocessing
import pickle
import random
import sys

import numpy as np
import pytest

import egcanon
from egcanon._extract import _highs
from extractor.terms import image_of, price

each_method = pytest.mark.parametrize("method", ["tree", "greedy", "search", "exact"])


def fused_outputs(count):
    """Roots that cost 2 each alone, or 2 * count - 1 together through one fused row."""
    rows = [(0, 2 * count - 1, [])]
    for root in range(1, count + 1):
        rows += [(root, 2, []), (root, 0, [0])]
    return image_of(rows, range(1, count + 1))


def set_cover(seed, elements, sets):
    rng = random.Random(seed)
    rows = [(eclass, rng.randint(10, 20), []) for eclass in range(sets)]
    roots = range(sets, sets + elements)
    rows += [(root, 0, [eclass]) for root in roots for eclass in rng.sample(range(sets), 6)]
    return image_of(rows, roots)


def chain(depth, arity):
    """Class i has class i - 1 as each of its children. A dearer row also leads back up."""
    below = np.repeat(np.arange(depth - 1), arity)
    offsets = np.concatenate([[0], np.arange(depth) * arity, [len(below) + 1]])
    ops, eclasses = np.zeros(depth + 1, int), np.append(np.arange(depth), 0)
    return egcanon.Image(ops, offsets, np.append(below, depth - 1), eclasses, roots=[depth - 1])


@pytest.mark.parametrize("count", [2, 5, 12])
def test_greedy_finds_a_gain_that_no_single_switch_shows(count):
    image = fused_outputs(count)
    assert egcanon.extract(image, method="tree").dag_cost == 2 * count
    assert egcanon.extract(image).dag_cost == 2 * count - 1


def test_the_search_frees_shared_classes():
    image = set_cover(0, 25, 30)
    search, exact = (egcanon.extract(image, method=each) for each in ("search", "exact"))
    assert search.dag_cost == exact.dag_cost


@each_method
def test_a_million_levels(method):
    found = egcanon.extract(chain(10**6, 1), method=method, time_limit=1)
    assert np.array_equal(found.rows, np.arange(10**6))
    assert found.tree_cost == found.dag_cost == 10**6


@each_method
def test_tree_cost_may_overflow(method):
    found = egcanon.extract(chain(3000, 2), method=method)
    assert (found.tree_cost, found.dag_cost) == (math.inf, 3000)
    assert found.optimal == (method != "tree")
    assert len(found.term()) < 30 * 3000


def test_very_wide_rows_do_not_stall_the_search():
    # Two rows share every leaf. Looking through them for each leaf would be quadratic.
    width = 500_000
    shared, leaves = width + 2, np.arange(width)
    arities = [*[0] * width, width, width, 0, 1, 0, 1, 0]
    image = egcanon.Image(
        np.arange(len(arities)),
        np.cumsum([0, *arities]),
        np.concatenate([leaves, leaves, [shared, shared]]),
        np.append(np.arange(shared + 1), [shared + 1] * 2 + [shared + 2] * 2),
        costs=np.append(np.zeros(shared), [3, 0, 2, 0, 2]),
        roots=[width, width + 1, shared + 1, shared + 2],
    )
    for method in ("greedy", "search"):
        assert egcanon.extract(image, method=method).dag_cost == 3


def test_pruning_stops_at_the_time_limit():
    # Only pruning shows that the leaf of class 1 is useless, as class 0 is paid for anyway.
    image = image_of([(0, 3, []), (1, 0, [0]), (1, 2, [])], [0, 1])
    for method in ("greedy", "search"):
        assert egcanon.extract(image, method=method).optimal
        assert not egcanon.extract(image, method=method, time_limit=0).optimal


def test_a_deep_term_prints():
    term = egcanon.extract(chain(10**5, 1), method="tree").term()
    assert term == "(0 " * (10**5 - 1) + "0" + ")" * (10**5 - 1)


@each_method
def test_a_free_cycle_is_no_term(method):
    rows = [(0, 0, [1]), (1, 0, [0]), (0, 0, [0]), (0, 5, []), (1, 4, [])]
    found = egcanon.extract(image_of(rows, [0, 1]), method=method)
    assert (found.rows.tolist(), found.dag_cost) == ([4, 0], 4)


@pytest.mark.parametrize("method", ["greedy", "search", "exact"])
@pytest.mark.parametrize("scale", [5e-324, 1, 2.0**1020])
def test_any_magnitude_of_costs(method, scale):
    image = fused_outputs(3)
    assert egcanon.extract(image, costs=image.costs * scale, method=method).dag_cost == 5 * scale


@each_method
def test_costs_whose_sum_overflows(method):
    image = fused_outputs(3)
    found = egcanon.extract(image, costs=np.full(image.num_rows, 1e308), method=method)
    assert (len(found.rows), found.dag_cost) == (3, math.inf)


def test_roots_and_costs_can_be_given():
    image = image_of([(7, 1, []), (7, 2, []), (9, 1, [7])], [9], class_names={7: "x", 9: "y"})
    assert egcanon.extract(image).rows.tolist() == [0, 2]
    assert egcanon.extract(image, 7).rows.tolist() == [0]
    assert egcanon.extract(image, "x").rows.tolist() == [0]
    assert egcanon.extract(image, np.array([9, 7, 9], ">i2")).tree_cost == 3
    assert egcanon.extract(image, costs=np.array([3, 0, 2, 0, 1])[::2]).rows.tolist() == [1, 2]
    nothing = egcanon.extract(image, [], method="exact")
    assert (len(nothing.rows), nothing.dag_cost, nothing.term()) == (0, 0, "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"roots": None}, "no roots"),
        ({"roots": [1]}, "root 1 names no class"),
        ({"roots": [-1]}, "-1"),
        ({"roots": [0, 0, 2]}, r"root 2 \('loop'\) has no finite term"),
        ({"costs": [math.inf, 1]}, "root 0.* has no finite term"),
        ({"costs": [-1, 1]}, r"costs\[0\] is -1.*negative"),
        ({"costs": [-math.inf, 1]}, "negative"),
        ({"costs": [math.nan, 1]}, r"costs\[0\] is NaN"),
        ({"costs": [1]}, "1 entries for 2 rows"),
        ({"costs": [[1, 1]]}, "costs"),
        ({"costs": ["a", "b"]}, "costs"),
        ({"method": "best"}, "best"),
        ({"time_limit": -1}, "time_limit"),
        ({"time_limit": math.nan}, "time_limit"),
        ({"time_limit": True}, "time_limit"),
    ],
)
def test_refusals(arguments, message):
    image = image_of([(0, 1, []), (2, 1, [2])], class_names={0: "leaf", 2: "loop"})
    with pytest.raises(egcanon.InputError, match=message):
        egcanon.extract(image, **{"roots": [0]} | arguments)


def test_a_missing_solver_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "highspy", None)
    with pytest.raises(egcanon.BackendError, match="pip install"):
        egcanon.extract(fused_outputs(2), method="exact")


@pytest.mark.parametrize("time_limit", [0, 0.3])
@pytest.mark.parametrize("in_process", [math.inf, 0])
def test_no_proof_is_claimed_when_time_runs_out(monkeypatch, time_limit, in_process):
    monkeypatch.setattr(_highs, "_MAX_NONZEROS_IN_PROCESS", in_process)
    image = set_cover(1, 1000, 300)
    found = egcanon.extract(image, method="exact", time_limit=time_limit)
    assert not found.optimal
    assert price(image, found)[1] <= egcanon.extract(image, method="tree").dag_cost


@pytest.mark.parametrize("cut_off", ["_MAX_NONZEROS_IN_PROCESS", "_SECONDS_IN_PROCESS"])
def test_a_child_process_gives_the_same_answer(monkeypatch, cut_off):
    image = set_cover(2, 20, 20)
    here = egcanon.extract(image, method="exact", time_limit=math.inf)
    monkeypatch.setattr(_highs, cut_off, 0)
    assert egcanon.extract(image, method="exact", time_limit=1e300) == here
    assert here.optimal


@pytest.mark.parametrize("program", ["missing", "true"])
def test_a_child_process_that_gives_no_answer_is_an_error(monkeypatch, tmp_path, program):
    monkeypatch.setattr(_highs, "_MAX_NONZEROS_IN_PROCESS", 0)
    monkeypatch.setattr(sys, "executable", "true" if program == "true" else str(tmp_path / program))
    with pytest.raises(egcanon.BackendError, match="HiGHS failed"):
        egcanon.extract(set_cover(2, 20, 20), method="exact")


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.parametrize("in_process", [math.inf, 0])
def test_a_forked_daemonic_worker_can_solve(monkeypatch, in_process):
    image = set_cover(2, 20, 20)
    here = egcanon.extract(image, method="exact")
    monkeypatch.setattr(_highs, "_MAX_NONZEROS_IN_PROCESS", in_process)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(egcanon.extract, [image], {"method": "exact"}).get(60) == here


@pytest.mark.parametrize("ones", [[1, 0, 1, 0], [0, 1, 0, 0]])
def test_a_solution_that_is_no_term_is_not_trusted(monkeypatch, ones):
    monkeypatch.setattr("egcanon._extract._model.build", lambda problem, _: problem)
    monkeypatch.setattr(_highs, "solve", lambda *_: (np.array(ones, bool), True))
    rows = [(0, 0, [1]), (0, 1, [2]), (1, 0, [0]), (1, 1, [3]), (2, 4, []), (3, 4, [])]
    image = image_of(rows, [0, 1])
    found = egcanon.extract(image, method="exact")
    assert (price(image, found)[1], found.optimal) == (5, False)


def test_terms_name_what_is_shared():
    rows = [(0, 1, []), (1, 1, []), (2, 1, [0, 1]), (3, 1, [2, 0, 2]), (4, 1, [])]
    image = image_of(rows, [3, 2, 4], op_names=["x", "a b", "+", "$1", "\x1b[0m"])
    found = egcanon.extract(image)
    assert str(found) == '$1 = (+ x "a b")\n("$1" $1 x $1)\n$1\n"\\u001b[0m"'
    assert pickle.loads(pickle.dumps(found)) == found != egcanon.extract(image, 3)
    assert not found.rows.flags.writeable
