import signal

import pytest

import egcanon
from oracle import Graph, assert_matches, close, random_graph


def chains(depth):
    """f(f(...a)) and f(f(...b)), with a = b."""
    rows = [(1, (), 0), (2, (), 1)] + [(0, (c - 2,), c) for c in range(2, 2 * depth + 2)]
    return Graph(rows, [(0, 1)])


def test_stepping_matches_the_oracle_after_every_round():
    for seed in range(80):
        graph = random_graph(seed)
        with egcanon.resident(graph.image(), graph.unions) as resident:
            results = [resident.read()]
            for expected in close(graph).rounds:
                assert resident.step()[:2] == expected
                results.append(resident.read())
            assert resident.step() == (0, 0, 0, 0.0)
            assert_matches(resident.run(), close(graph))
        for rounds, result in enumerate(results):
            assert_matches(result, close(graph, rounds))


def test_reset_and_load_reuse_the_buffers():
    large = random_graph(1, 2000)
    large.rows.append((0, (large.rows[0][2],) * 5000, large.rows[0][2]))
    large.costs = None
    with egcanon.resident(large.image(), large.unions, backend="cpu") as resident:
        buffers = resident.census()
        assert {"nodes", "table"} <= set(buffers)
        for seed in range(100):
            graph = random_graph(seed)
            resident.load(graph.image(), graph.unions)
            assert_matches(resident.run(1), close(graph, 1))
            assert_matches(resident.run(2), close(graph, 3))
            resident.reset()
            assert_matches(resident.read(), close(graph, 0))
            assert_matches(resident.run(), close(graph))
            assert resident.census() == buffers


def test_a_larger_image_gets_larger_buffers_and_a_bad_one_changes_nothing():
    with egcanon.resident(chains(2).image()) as resident:
        graph = chains(50)
        resident.load(graph.image(), graph.unions)
        resident.step()
        with pytest.raises(egcanon.InputError, match="names class 99"):
            resident.load(chains(2).image(), [(0, 99)])
        assert_matches(resident.run(), close(graph))
        assert resident.columns()["ops"].tolist() == [1, 2] + [0] * 50


def test_a_graph_goes_on_after_on_round_raises():
    graph = chains(5)
    with egcanon.resident(graph.image(), graph.unions) as resident:
        with pytest.raises(ZeroDivisionError):
            resident.run(on_round=lambda _: 1 / 0)
        assert_matches(resident.read(), close(graph, 1))
        assert_matches(resident.run(), close(graph))


def test_overlapping_calls_and_calls_after_close_are_errors():
    image = chains(3).image()
    with egcanon.resident(image) as resident:
        for intrusion in (resident.reset, resident.close):
            with pytest.raises(egcanon.StateError, match="in use by another call"):
                resident.run(on_round=lambda _, intrusion=intrusion: intrusion())
            resident.reset()
    resident.close()
    calls = [resident.step, resident.run, resident.read, resident.reset, resident.census]
    for call in [*calls, lambda: resident.load(image)]:
        with pytest.raises(egcanon.StateError, match="closed"):
            call()


def test_ctrl_c_during_a_load_leaves_rows_and_names_in_step(monkeypatch):
    old = egcanon.Image([0], [0, 0], [], op_names=["old"])
    new = egcanon.Image([0, 1], [0, 0, 0], [], op_names=["new", "newer"])
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with egcanon.resident(old, backend="cpu") as graph:
        load = graph._session.load

        def interrupted_load(*arguments):
            fitted = load(*arguments)
            signal.raise_signal(signal.SIGINT)
            return fitted

        monkeypatch.setattr(graph._session, "load", interrupted_load)
        try:
            with pytest.raises(KeyboardInterrupt):
                graph.load(new)
        finally:
            signal.signal(signal.SIGINT, handler)
        assert graph.run().image == new
