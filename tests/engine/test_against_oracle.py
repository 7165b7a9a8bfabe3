import pytest

import egcanon
from oracle import Graph, assert_matches, close, random_graph


def test_the_worked_example():
    rows = [(0, (), 10), (0, (), 20), (1, (10, 10), 30), (1, (10, 20), 40)]
    graph = Graph([*rows, (2, (30, 30), 50), (2, (30, 40), 60)])
    result = egcanon.canonicalize(graph.image(), schedule="synchronous")
    assert [r.merges for r in result.rounds] == [1, 1, 1, 0]
    assert result.rewrites.tolist() == [[20, 10], [40, 30], [60, 50]]


@pytest.mark.parametrize("block", range(10))
def test_small_graphs_on_both_schedules(block):
    for seed in range(150 * block, 150 * (block + 1)):
        graph = random_graph(seed)
        image, expected = graph.image(), close(graph)
        assert_matches(egcanon.canonicalize(image, graph.unions, schedule="synchronous"), expected)
        fastest = egcanon.canonicalize(image, graph.unions)
        assert_matches(fastest, expected, rounds=False)

        again = egcanon.canonicalize(fastest.image)
        assert (again.image, again.total_pairs, len(again.rewrites)) == (fastest.image, 0, 0)
        lighter = egcanon.canonicalize(image, graph.unions, readback="signatures")
        assert lighter.signatures.tolist() == expected.signatures


@pytest.mark.parametrize("max_rounds", [0, 1, 2, 5])
def test_stopping_early_and_going_on_ends_the_same(max_rounds):
    for seed in range(200):
        graph = random_graph(seed)
        early = egcanon.canonicalize(graph.image(), graph.unions, max_rounds=max_rounds)
        assert early.max_rounds == max_rounds
        assert_matches(early, close(graph, max_rounds))
        assert egcanon.canonicalize(early.image).image == close(graph).graph.image()


@pytest.mark.parametrize("seed", [3, 4, 13])
def test_graphs_large_enough_for_threads(seed):
    graph = random_graph(seed, 140_000)
    image, expected = graph.image(), close(graph, 4)
    for threads in (1, 4):
        result = egcanon.canonicalize(image, graph.unions, max_rounds=4, threads=threads)
        assert_matches(result, expected)
    ends = [
        egcanon.canonicalize(image, graph.unions, schedule=schedule, threads=threads)
        for schedule in ("fastest", "synchronous")
        for threads in (1, 2, 7)
    ]
    assert all(end.image == ends[0].image for end in ends)
    assert all((end.row_map == ends[0].row_map).all() for end in ends)
