"""Shapes on which a simple design is quadratic. At these sizes it would never finish."""

import numpy as np
import pytest

import egcanon
from egcanon.bench import FAMILIES, family

SCHEDULES = ["fastest", "synchronous"]
SIZE = 200_000


def run(ops, arities, children, unions, schedule, **options):
    offsets = np.concatenate([[0], np.cumsum(arities, dtype=int)])
    image = egcanon.Image(ops, offsets, children, **options)
    result = egcanon.canonicalize(image, unions, schedule=schedule, backend="cpu")
    assert result.converged
    slots = len(ops) + len(children)
    assert result.rounds.rows_examined.sum() <= slots * np.log2(len(ops))
    return result


@pytest.mark.parametrize("name", FAMILIES)
def test_the_families_agree_across_schedules(name):
    work = family(name, SIZE)
    columns = work.ops, np.diff(work.child_offsets), work.children, work.unions
    fastest, synchronous = (run(*columns, s, eclasses=work.eclasses) for s in SCHEDULES)
    assert fastest.image == synchronous.image
    assert np.array_equal(fastest.row_map, synchronous.row_map)
    if name.startswith("chain"):
        assert len(synchronous.rounds) == SIZE // 2


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("commutative", [[], [2]])
def test_a_wide_row_whose_children_merge_one_a_round(schedule, commutative):
    half = SIZE // 2
    steps = np.arange(half)
    ops = [3, *[0] * (half - 1), 4, *[0] * (half - 1), 2, 2]
    arities = [0, *[1] * (half - 1)] * 2 + [half, half]
    children = np.concatenate([steps[:-1], steps[:-1] + half, steps, steps + half])
    result = run(ops, arities, children, [(0, half)], schedule, commutative=commutative)
    assert result.find(SIZE + 1) == SIZE


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_a_much_used_class_whose_least_id_falls_every_round(schedule):
    # x = f(x) swallows f(x), f(f(x)), ... whose ids descend, while SIZE rows use x.
    top = SIZE - 1
    chain = np.arange(top, -1, -1)
    ops = np.concatenate([[1], np.zeros(top, int), 2 + np.arange(SIZE)])
    children = np.concatenate([chain[:-1], np.full(SIZE, top)])
    eclasses = np.concatenate([chain, SIZE + np.arange(SIZE)])
    arities = [0] + [1] * (2 * SIZE - 1)
    result = run(ops, arities, children, [(top, top - 1)], schedule, eclasses=eclasses)
    assert result.find(top) == 0 and result.image.num_classes == SIZE + 1


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_wide_rows_over_the_end_of_a_long_chain_of_unions(schedule):
    leaves = np.arange(SIZE)
    unions = np.stack([leaves[:-1], leaves[1:]], axis=1)[::-1]
    ops = np.concatenate([leaves + 1, np.zeros(SIZE, int)])
    result = run(ops, [0] * SIZE + [3] * SIZE, np.full(3 * SIZE, SIZE - 1), unions, schedule)
    assert result.image.num_classes == 2


@pytest.mark.parametrize("rows", [2_000, SIZE])
def test_a_late_merge_costs_only_the_rows_that_it_reaches(rows):
    # Two chains over two leaves, and a last row that repeats the first leaf in the second's class.
    work = family("chain", rows)
    tail = 100
    ops = np.append(work.ops, work.ops[0])
    arities = np.append(np.diff(work.child_offsets), 0)
    unions = [(rows // 2 - tail, rows - tail)]
    eclasses = np.append(np.arange(rows), rows // 2)
    late = run(ops, arities, work.children, unions, "fastest", eclasses=eclasses)
    exact = run(ops, arities, work.children, unions, "synchronous", eclasses=eclasses)
    assert late.image == exact.image and late.image.num_classes == rows // 2
    assert np.array_equal(late.row_map, exact.row_map)
    assert len(late.rounds) == 1 and late.rounds[0].rows_examined <= 2 * rows


@pytest.mark.parametrize("with_unions", [True, False])
def test_a_large_unordered_image_with_wide_commutative_rows_and_sparse_ids(with_unions):
    # Two copies of six layers. Without unions, the copies' leaves are equal rows.
    rng, width, layers = np.random.default_rng(0), 15_000, 6
    half = width * layers
    arities = np.where(np.arange(half) < width, 0, rng.integers(1, 6, half))
    below = np.repeat((np.arange(half) // width - 1) * width, arities)
    children = below + rng.integers(width, size=len(below))
    ops = np.where(arities, rng.integers(3, size=half), 3 + np.arange(half))
    ops = np.concatenate([ops, ops + (arities == 0) * width * with_unions])
    ids = rng.permutation(2 * half) * 20_000
    columns = ops, np.tile(arities, 2), ids[np.concatenate([children, children + half])]
    unions = np.stack([ids[:width], ids[half : half + width]], axis=1) if with_unions else None
    fastest, synchronous = (
        run(*columns, unions, s, eclasses=ids, commutative=[1]) for s in SCHEDULES
    )
    assert fastest.image == synchronous.image
    assert np.array_equal(fastest.find(ids[:half]), fastest.find(ids[half:]))
    for part in ("row_map", "rewrites", "signatures", "total_pairs", "total_merges", "readback"):
        assert np.array_equal(getattr(fastest, part), getattr(synchronous, part)), part
