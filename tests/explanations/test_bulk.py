import dataclasses
import functools
import pickle
import random

import numpy as np
import pytest

import egcanon
from egcanon._explain.proof import COMMUTE, IMAGE, UNION
from explanations.replay import MAX_STEPS, is_reordering, mutants, planted, replay, split
from oracle import Graph, close, random_graph


def step_judge(graph):
    @functools.cache
    def classes(term):
        if hasattr(term, "id"):
            return {term.id}
        op, children = split(term)
        rows = (row for row in graph.rows if (row[0], len(row[1])) == (op, len(children)))
        return {c for _, ids, c in rows if all(map(set.__contains__, map(classes, children), ids))}

    def allows(reason, left, right):
        if reason == "commute":
            return is_reordering(left, right, graph.commutative)
        if reason == "image":
            return classes(left) & classes(right)
        a, b = graph.unions[int(reason.removeprefix("union "))]
        return a in classes(left) and b in classes(right)

    return classes, allows


def are_equal(graph, indices, a, b):
    find = close(dataclasses.replace(graph, unions=[graph.unions[i] for i in indices])).find
    return find[a] == find[b]


@pytest.mark.parametrize("batch", range(4))
def test_every_merge_of_a_random_graph_has_a_proof_that_needs_each_of_its_unions(batch):
    explained = 0
    for seed in range(batch, 160, 4):
        graph = random_graph(seed)
        image, find = graph.image(), close(graph).find
        merges = [(a, b) for a, b in find.items() if a != b]
        for a, b in merges:
            egcanon.explain(image, graph.unions, a, b).check()
        for a, b in random.Random(seed).sample(merges, min(2, len(merges))):
            why = egcanon.explain(image, graph.unions, a, b)
            assert are_equal(graph, why.unions, a, b)
            for spared in why.unions:
                assert not are_equal(graph, set(why.unions) - {spared}, a, b)
            if len(graph.rows) < 20:  # The terms of a larger one may be exponentially long.
                classes, allows = step_judge(graph)
                steps = replay(why, allows)
                assert a in classes(steps[0].term)
                assert why.num_steps > MAX_STEPS or b in classes(steps[-1].term)
                explained += 1
        if len(leaders := sorted(set(find.values()))) > 1:
            with pytest.raises(egcanon.InputError, match="aren't equal"):
                egcanon.explain(image, graph.unions, *leaders[-2:])
    assert explained > 5


def towers(height, arity):
    """Two towers of one operator, over the leaves 0 and 1. Their tops are the last two classes."""
    ops = np.r_[1, 2, np.zeros(2 * height, int)]
    offsets = np.r_[0, 0, arity * np.arange(2 * height + 1)]
    return egcanon.Image(ops, offsets, np.arange(2 * height).repeat(arity))


def test_a_deep_cascade_is_one_step():
    height = 35_000  # Past the work that the search for a short proof may take.
    why = egcanon.explain(towers(height, 1), [(0, 1)], 2 * height, 2 * height + 1)
    assert (why.unions, why.num_steps, why.check().assumed) == ([0], 1, {"union 0"})
    _, last = why.steps()
    term = last.term
    for _ in range(height):
        _, term = term
    assert term == 2
    assert len(repr(last)) < 200
    assert "(0 [2])" in str(why)


@pytest.mark.parametrize(("height", "count"), [(40, "1,099,511,627,776"), (2000, "over 1e+308")])
def test_exponentially_many_steps_stay_cheap(height, count):
    why = egcanon.explain(towers(height, 2), [(1, 0)], 2 * height, 2 * height + 1)
    why.check()
    assert f"in {count} steps by union 0" in str(why)
    assert len(str(why)) < 4000
    assert why.to_dot().count("subgraph") == height + 1


def test_many_proofs_share_one_long_chain_of_unions():
    n = 1000
    leaves = [(i, (), i) for i in range(n)]
    calls = [
        (n + i, (leaf,), n + 2 * i + side) for i in range(n) for side, leaf in enumerate((0, i))
    ]
    tops = [(2 * n, tuple(range(n + side, 3 * n, 2)), 3 * n + side) for side in (0, 1)]
    unions = [(i, i + 1) for i in range(n - 1)]
    why = egcanon.explain(Graph(leaves + calls + tops).image(), unions, 3 * n, 3 * n + 1)
    why.check()
    assert why.num_steps == n * (n - 1) // 2
    assert len(why._proof.parts) < 60 * n


def test_children_are_paired_as_they_were_when_the_rows_met():
    # (+ a b) = (+ b a) implies a = b here, so that can't be the reason for it.
    rows = [(0, (), 0), (1, (), 1), (2, (0, 1), 2), (2, (1, 0), 3), (3, (2,), 0), (3, (3,), 1)]
    image = Graph(rows, commutative=(2,)).image()
    assert egcanon.explain(image, None, 2, 3).reasons == {"commute"}
    why = egcanon.explain(image, None, 0, 1)
    assert [step.reason for step in why.steps()] == [None, "image", "commute", "image"]


def test_a_class_with_no_finite_term_stands_for_itself():
    image = egcanon.Image(
        [0, 0], [0, 1, 2], [7, 7], [7, 9], op_names=["f"], class_names={7: "loop"}
    )
    why = egcanon.explain(image, [], 7, 9)
    assert (
        repr([step.term for step in why.steps()])
        == "[<class loop>, ('f', <class loop>), <class 9>]"
    )
    assert why.unions == []
    assert str(pickle.loads(pickle.dumps(why))) == str(why)


@pytest.fixture
def why():
    # (+ (f a) c) and (+ d (f b)), where d shares a class with e.
    rows = [(0, (), 0), (1, (), 1), (2, (), 2), (3, (), 3), (4, (0,), 4), (4, (1,), 5)]
    rows += [(5, (4, 2), 6), (5, (3, 5), 7), (6, (), 8), (4, (8,), 3), (4, (8,), 9)]
    image = Graph(rows, commutative=(5,)).image()
    why = egcanon.explain(image, [(0, 1), (2, 9), (8, 8)], 6, 7)
    assert why.reasons == {"union 0", "union 1", "commute", "image"}
    return why


def test_check_rejects_every_change_to_one_number(why):
    count = 0
    for mutant in mutants(why):
        with pytest.raises(egcanon.InputError, match="the proof doesn't hold"):
            mutant.check()
        count += 1
    assert count > 300


def test_check_rejects_wrong_reasons(why):
    kinds = why._proof.kinds.tolist()
    uncommutative = egcanon.Image(*egcanon._image.image.core_columns(why._givens.image._core)[:4])
    for mutant, fault in [
        (planted(why, "sources", kinds.index(UNION), 2), "the union joins other classes"),
        (planted(why, "sources", kinds.index(IMAGE), 9), "the class doesn't hold both"),
        (planted(why, "kinds", kinds.index(UNION), COMMUTE), "one commutative operator"),
        (planted(why, "members", 1, 9), "isn't in class 9"),
    ]:
        with pytest.raises(egcanon.InputError, match=fault):
            mutant.check()
    for change, fault in [
        ({"classes": (6, 6)}, "other terms"),
        ({"image": uncommutative}, "commu"),
    ]:
        with pytest.raises(egcanon.InputError, match=fault):
            egcanon.Explanation(why._proof, dataclasses.replace(why._givens, **change)).check()


def test_a_class_equals_itself_in_no_steps():
    why = egcanon.explain(towers(1, 1), [(0, 1)], 2, 2)
    assert (list(why.steps()), why.reasons, why.unions) == ([((0, 1), None, True)], set(), [])
    assert str(why.check()) == "The proof holds."


@pytest.mark.parametrize(
    ("unions", "a", "message"),
    [([], 9, "class 9 has no row"), ([(0, 9)], 0, r"unions\[0\] names class 9"), ([], -1, "is -1")],
)
def test_bad_ids_are_named(unions, a, message):
    with pytest.raises(egcanon.InputError, match=message):
        egcanon.explain(towers(1, 1), unions, a, 0)
