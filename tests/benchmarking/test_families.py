import numpy as np
import pytest

import egcanon
from egcanon.bench import FAMILIES, family


def solved(work, **options):
    return egcanon.canonicalize(work.to_image(), work.unions, backend="cpu", **options)


def parents_before_children(work):
    """The share of child slots that name a class whose rows all come later."""
    image = work.to_image()
    _, first_row = np.unique(image.eclasses, return_index=True)
    rows = np.repeat(np.arange(work.num_rows), np.diff(work.child_offsets))
    return np.mean(first_row[work.children] > rows)


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("rows", [8, 9, 31, 100, 4001])
def test_every_size_is_a_valid_image_of_about_that_many_rows(name, rows):
    work = family(name, rows)
    assert work.name == name
    assert rows - 8 < work.to_image().num_rows <= rows
    assert solved(work).converged


@pytest.mark.parametrize("name", FAMILIES)
def test_the_seed_decides_everything(name):
    first, again, other = (family(name, 1000, seed=seed) for seed in (1, 1, 2))
    assert first.to_image() == again.to_image()
    assert np.array_equal(first.unions, again.unions)
    assert (first.to_image() == other.to_image()) == (name in ("chain", "hot"))


def test_twin_merges_each_row_with_its_copy_and_sparse_hardly_any():
    half = np.arange(16_000)
    twin, sparse = family("twin", 32_000), family("sparse", 32_000)
    assert twin.to_image() == sparse.to_image()
    assert (len(twin.unions), len(sparse.unions)) == (1000, 10)
    result = solved(twin)
    assert np.array_equal(result.find(half), result.find(half + len(half)))
    assert result.image.num_rows > 0.99 * len(half)
    assert solved(sparse).image.num_rows > 0.99 * sparse.num_rows


@pytest.mark.parametrize(("plain", "permuted"), [("twin", "shuffled"), ("chain", "chain-shuffled")])
def test_shuffling_loses_the_order_and_keeps_the_rounds(plain, permuted):
    works = family(plain, 4000), family(permuted, 4000)
    assert parents_before_children(works[0]) == 0
    assert 0.4 < parents_before_children(works[1]) < 0.6
    assert np.mean(works[1].eclasses == np.arange(4000)) < 0.01
    first, second = (solved(work, schedule="synchronous").rounds for work in works)
    assert [each.merges for each in first] == [each.merges for each in second]


def test_chain_takes_a_round_a_level():
    rounds = solved(family("chain", 200), schedule="synchronous").rounds
    assert [each.merges for each in rounds] == [1] * 99 + [0]


def test_hot_puts_every_parent_in_one_bucket():
    result = solved(family("hot", 2000), schedule="synchronous")
    assert result.rounds[0].pairs == 999
    assert result.image.num_classes == 2


def test_cyclic_is_closed_until_a_twentieth_of_its_classes_are_joined():
    work = family("cyclic", 16_000)
    image = work.to_image()
    assert (image.num_classes, len(work.unions)) == (4000, 100)
    assert parents_before_children(work) > 0.2
    assert egcanon.canonicalize(image, backend="cpu").total_pairs == 0
    assert 2000 <= solved(work).image.num_classes < 2100


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "twins"}, "no family 'twins'; choose from twin, "),
        ({"name": "twin", "rows": 7}, "rows .* not 7"),
        ({"name": "twin", "rows": 2**40}, "rows must be from"),
        ({"name": "twin", "seed": -1}, "seed .* not -1"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(egcanon.InputError, match=message):
        family(**arguments)
