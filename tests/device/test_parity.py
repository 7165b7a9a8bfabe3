"""The same bytes as the CPU engine. Each test runs on the stand-in, and on any real GPU."""

import concurrent.futures
import pickle

import numpy as np
import pytest

import egcanon
from device.harness import parity
from device.harness.parity import check_each_round, check_run, random_graph
from egcanon import census, cuda
from egcanon.cuda import _selfcheck

pytestmark = pytest.mark.usefixtures("cupy")


def test_the_known_answer_check_passes_and_leaves_the_cache_alone():
    _selfcheck.check()
    assert (cuda.cache.num_entries, cuda.cache.misses) == (0, 0)


def test_random_graphs_round_by_round():
    for seed in range(60):
        check_each_round(*random_graph(seed))


@pytest.mark.filterwarnings("ignore:.*names no class")
def test_corpus_round_by_round(corpus):
    files = sorted(corpus.rglob("*.json"))
    assert files
    for path in files:
        image = egcanon.read(path, collisions="merge")
        # Most files are closed, so unions are what sets their rounds going.
        unions = np.random.default_rng(0).choice(image.eclasses, (image.num_rows // 200, 2))
        check_each_round(untyped(image), unions)


def untyped(image):
    """The bare columns, in which any two classes may be joined."""
    columns = {name: getattr(image, name) for name in parity.COLUMNS}
    return egcanon.Image(**columns)


@pytest.mark.parametrize(
    "settings",
    [
        {"graph_replay": False},
        {"debug": True},
        {"threads_per_block": 32, "max_blocks": 1, "rounds_per_batch": 1},
        {"threads_per_block": 1024, "max_blocks": 65_535, "rounds_per_batch": 32},
        {"threads_per_block": 96, "max_blocks": 5, "handoff_after": 1},
    ],
    ids=str,
)
def test_no_setting_changes_a_result(settings):
    with cuda.override(**settings):
        for seed in range(6):
            check_run(*random_graph(seed))


def test_tiny_images():
    check_each_round(egcanon.Image([], [0], []))
    check_each_round(egcanon.Image([], [0], [], costs=[]))
    check_each_round(egcanon.Image([7], [0, 0], [], [2**32 - 2]))
    check_each_round(egcanon.Image([7], [0, 1], [0]), [(0, 0)])


@pytest.mark.parametrize("commutative", [False, True])
@pytest.mark.parametrize("arity", [32, 33, 64, 65, 257, 5000])
def test_wide_rows(arity, commutative):
    check_each_round(*parity.wide_rows(arity, commutative))


def test_a_huge_bucket():
    assert check_run(*parity.hot_bucket(5000)).rounds[0].pairs == 4999


def test_more_unions_operators_and_roots_than_rows():
    random = np.random.default_rng(0)
    rows = [(int(op), random.integers(300, size=2)) for op in random.integers(6000, size=300)]
    image = parity.from_rows(rows, commutative=range(0, 6000, 2), roots=np.arange(3000) % 300)
    check_each_round(image, [*[(1, 2)] * 2500, (3, 4)])


def test_a_table_that_fills_with_tombstones():
    # The least id of one class falls in every round, so all of its parents change each time.
    depth, parents = 30, 1900
    rows = [(0, [link + 1]) for link in range(depth)] + [(1, [])]
    rows += [(0, [depth])] + [(2 + parent, [depth]) for parent in range(parents)]
    eclasses = [*range(depth + 1), depth, *range(depth + 1, depth + 1 + parents)]
    result = check_run(parity.from_rows(rows, eclasses=eclasses))
    assert sum(round.rows_examined for round in result.rounds) > 10 * parents


@pytest.mark.parametrize("max_rounds", [0, 1, 3, 4, 7, 50])
def test_a_run_that_is_cut_short(max_rounds):
    with cuda.override(handoff_after=4):
        result = check_run(*parity.chain(20), max_rounds=max_rounds)
    assert result.handoff_round == (4 if max_rounds > 4 else None)


def test_a_deep_cascade_is_finished_by_the_cpu_engine():
    result = check_run(*parity.chain(3000))
    assert result.handoff_round == cuda.settings().handoff_after
    with cuda.override(handoff_after=None):
        assert check_run(*parity.chain(100)).handoff_round is None


def test_every_round_around_a_handoff():
    with cuda.override(handoff_after=2):
        handoffs = [check_each_round(*random_graph(seed)).handoff_round for seed in range(20)]
    assert handoffs.count(2) >= 10


def test_readback_counts_match_the_cpu_s():
    image, unions = random_graph(1)
    for mode in ("none", "signatures", "full"):
        ours, theirs = (
            egcanon.canonicalize(image, unions, backend=backend, readback=mode)
            for backend in ("cuda", "cpu")
        )
        assert ours.readback == theirs.readback


@pytest.mark.parametrize("handoff_after", [None, 2])
def test_reset_and_load(handoff_after):
    def check(image, unions):
        theirs = egcanon.canonicalize(image, unions, backend="cpu", schedule="synchronous")
        ours = graph.run()
        parity.assert_same_result(ours, theirs)
        return ours, theirs

    first = parity.chain(9)
    with (
        cuda.override(handoff_after=handoff_after),
        egcanon.resident(*first, backend="cuda") as graph,
    ):
        before = graph.census()
        earliest = check(*first)
        assert earliest[0].handoff_round == handoff_after
        graph.reset()
        assert len(graph.read("none").rounds) == 0
        check(*first)
        for seed in (1, 2, 4):
            graph.load(*random_graph(seed))
            graph.step()
            graph.reset()
            check(*random_graph(seed))
        census.assert_unchanged(before, graph.census())

        for larger in (parity.hot_bucket(2000), parity.wide_rows(100, True)):
            graph.load(*larger)
            check(*larger)
            assert graph.census() != before
    parity.assert_same_result(*earliest)


@pytest.mark.parametrize("handoff_after", [None, 1])
def test_columns_are_device_arrays_that_outlive_the_graph(cupy, handoff_after):
    image, unions = parity.chain(5)
    with cuda.override(handoff_after=handoff_after):
        with egcanon.resident(image, unions, backend="cuda") as graph:
            result = graph.run()
            columns = graph.columns()
        check_run(*random_graph(1))
    assert result.handoff_round == handoff_after
    assert list(columns) == ["ops", "child_offsets", "children", "eclasses"]
    for name, column in columns.items():
        assert isinstance(column, cupy.ndarray)
        parity.assert_same_bytes(name, cupy.asnumpy(column), getattr(result.image, name))


def test_the_columns_of_an_empty_image(cupy):
    with egcanon.resident(egcanon.Image([], [0], []), backend="cuda") as graph:
        columns = graph.columns()
    assert [cupy.asnumpy(column).tolist() for column in columns.values()] == [[], [0], [], []]


def test_500_runs_share_one_entry_and_never_see_a_stale_address(cupy):
    random = np.random.default_rng(0)
    clutter = {}
    for seed in range(500):
        check_run(*random_graph(seed, rows=int(random.integers(2, 40))))
        assert cuda.cache.num_entries == 1
        clutter[random.integers(8)] = cupy.cuda.Memory(int(random.integers(1, 20_000)))
    assert (cuda.cache.hits, cuda.cache.misses) == (499, 1)


def test_a_result_reports_its_rounds_and_pickles():
    seen = []
    with cuda.override(handoff_after=2):
        result = egcanon.canonicalize(*parity.chain(4), backend="cuda", on_round=seen.append)
    assert seen == list(result.rounds)
    assert [round.rows_examined for round in seen[:2]] == [10, 1]
    assert all(0 < round.seconds < 5 for round in seen[:2])
    restored = pickle.loads(pickle.dumps(result))
    assert (restored.image, restored.handoff_round) == (result.image, 2)


def test_the_caller_s_stream_stays_current(cupy):
    before, chosen = cupy.cuda.get_current_stream(), cupy.cuda.Stream(non_blocking=True)
    chosen.use()
    try:
        with egcanon.resident(*parity.chain(3), backend="cuda") as graph:
            result = graph.run()
            ops = graph.columns()["ops"]
        assert cupy.cuda.get_current_stream() is chosen
    finally:
        before.use()
    parity.assert_same_bytes("ops", cupy.asnumpy(ops), result.image.ops)


def test_threads_share_the_cache():
    def run(seed):
        if seed % 10 == 9:
            cuda.cache.clear()
        check_run(*random_graph(seed, rows=40))

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(40)))
    assert cuda.cache.num_entries <= 4


@pytest.mark.gpu
@pytest.mark.parametrize("cupy", ["gpu"], indirect=True)
def test_sizes_that_fill_a_real_device(cupy):
    check_run(*random_graph(1, rows=1_000_000))
    check_run(*parity.hot_bucket(1_000_000))
    check_run(*parity.wide_rows(1_000_000, True))
    check_run(*parity.chain(500_000))
