import pickle

import numpy as np
import pytest

import egcanon
from egcanon import Image, InputError, ReadbackError, canonicalize
from oracle import assert_matches, close, random_graph

# a, b, f(a), f(b), g(f(a)), g(f(b))
COLUMNS = [0, 1, 2, 2, 3, 3], [0, 0, 0, 1, 2, 3, 4], [0, 1, 2, 3]


def test_byte_counts_are_those_of_the_arrays():
    for seed in range(100):
        graph = random_graph(seed)
        full, signatures, none = (
            canonicalize(graph.image(), graph.unions, readback=mode, max_rounds=seed % 5 or None)
            for mode in ("full", "signatures", "none")
        )
        image = full.image
        arrays = [image.ops, image.child_offsets, image.children, image.eclasses, image.roots]
        arrays += [full.signatures, full.row_map, full.rewrites]
        arrays += [image.costs] * (graph.costs is not None)
        total = sum(array.nbytes for array in arrays)
        for result, read in [(full, total), (signatures, 4 * len(graph.rows)), (none, 0)]:
            counts = result.readback
            assert (counts.bytes_read, counts.bytes_full) == (read, total)
            assert counts.bytes_avoided == total - read


@pytest.mark.parametrize("mode", ["none", "signatures"])
def test_what_was_not_read_back_names_the_mode_it_needs(mode):
    result = canonicalize(Image(*COLUMNS), [(0, 1)], readback=mode)
    assert (result.converged, result.total_merges, result.readback.mode) == (True, 2, mode)
    for name in ("image", "rewrites", "row_map"):
        with pytest.raises(ReadbackError, match=f'{name} needs readback="full"'):
            getattr(result, name)
    with pytest.raises(ReadbackError, match='find needs readback="full"'):
        result.find(0)
    if mode == "none":
        with pytest.raises(ReadbackError, match='readback="signatures"'):
            _ = result.signatures


@pytest.mark.parametrize("spacing", [1, 2, 10**8])
def test_find_takes_ids_of_any_shape_and_refuses_unknown_ones(spacing):
    ops, offsets, children = COLUMNS
    image = Image(ops, offsets, np.array(children) * spacing, np.arange(6) * spacing)
    result = canonicalize(image, [(spacing, 0)])
    for one in (3 * spacing, np.uint32(3 * spacing), np.array(3 * spacing)):
        assert result.find(one) == 2 * spacing and type(result.find(one)) is int
    grid, expected = np.arange(6).reshape(3, 2) * spacing, np.array([[0, 0], [2, 2], [4, 4]])
    assert np.array_equal(result.find(grid), expected * spacing)
    assert np.array_equal(result.find(grid.tolist()), expected * spacing)
    assert len(result.find([])) == 0
    for bad in (6 * spacing, 2**32 - 2, -1, 1.0, True, [0, 7 * spacing], *[1] * (spacing > 1)):
        with pytest.raises(InputError, match=r"ids\[\d\]"):
            result.find(bad)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("backend", "gpu"),
        ("schedule", "sync"),
        ("readback", None),
        ("max_rounds", -1),
        ("max_rounds", 1.5),
        ("max_rounds", True),
        ("threads", 0),
    ],
)
def test_bad_options_are_named(name, value):
    with pytest.raises(InputError, match=f"{name} is {value!r}"):
        canonicalize(Image(*COLUMNS), **{name: value})


def test_huge_counts_mean_no_limit():
    result = canonicalize(Image(*COLUMNS), [(0, 1)], max_rounds=10**30, threads=10**30)
    assert result.converged and result.max_rounds == 10**30


@pytest.mark.parametrize("options", [{}, {"schedule": "synchronous"}, {"max_rounds": 2}])
def test_on_round_sees_every_round(options):
    seen = []
    result = canonicalize(Image(*COLUMNS), [(0, 1)], on_round=seen.append, **options)
    assert seen == list(result.rounds)
    assert [r.merges for r in seen] == [1, 1, 0][: options.get("max_rounds")]


def test_rounds_are_a_sequence_over_columns():
    rounds = canonicalize(Image(*COLUMNS), [(0, 1)], schedule="synchronous").rounds
    assert rounds.merges.tolist() == [1, 1, 0] and rounds.rows_examined[0] == 6
    assert isinstance(rounds[-1], egcanon.Round) and list(rounds[1:]) == [rounds[1], rounds[2]]
    assert rounds.seconds.sum() > 0
    with pytest.raises(IndexError):
        rounds[3]


def test_results_pickle():
    for seed in range(20):
        graph = random_graph(seed)
        result = canonicalize(graph.image(), graph.unions, max_rounds=3)
        clone = pickle.loads(pickle.dumps(result))
        assert_matches(clone, close(graph, 3))
        assert (clone.rounds, clone.readback, clone.max_rounds) == (
            result.rounds,
            result.readback,
            3,
        )


def test_a_pickle_holds_only_what_was_read_back():
    image = Image(np.arange(100_000), np.zeros(100_001, int), [])
    for mode in ("none", "signatures", "full"):
        result = canonicalize(image, readback=mode)
        assert len(pickle.dumps(result)) < result.readback.bytes_read + 2000
