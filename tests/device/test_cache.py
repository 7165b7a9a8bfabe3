import gc
import sys

import pytest

import egcanon
from device.harness import parity
from device.harness.parity import check_run
from egcanon import cuda
from egcanon.cuda import _layout, cache

SMALL, LARGE = parity.hot_bucket(20), parity.hot_bucket(600)


def counts():
    return cache.num_entries, cache.hits, cache.misses


def test_other_data_of_a_size_class_is_a_hit(machine):
    check_run(*SMALL)
    allocations = machine.counts["allocations"]
    check_run(*parity.random_graph(1))
    with cuda.override(handoff_after=1):
        check_run(*parity.chain(4))
    assert counts() == (1, 2, 1)
    assert machine.counts["allocations"] == allocations
    assert (machine.counts["compilations"], machine.counts["captures"]) == (1, 1)


def test_another_size_class_setting_or_device_is_a_miss(machine):
    check_run(*SMALL)
    check_run(*LARGE)
    check_run(*parity.wide_rows(50, commutative=True))
    for change in (
        {"threads_per_block": 64},
        {"max_blocks": 1},
        {"rounds_per_batch": 2},
        {"graph_replay": False},
    ):
        with cuda.override(**change):
            check_run(*SMALL)
    assert machine.counts["compilations"] == 1
    with cuda.override(debug=True):
        check_run(*SMALL)
    with sys.modules["cupy"].cuda.Device(1):
        check_run(*SMALL)
    assert counts() == (9, 0, 9)
    assert machine.counts["compilations"] == 3


def test_two_open_graphs_never_share_buffers(machine):
    with egcanon.resident(*parity.chain(4), backend="cuda") as graph:
        graph.step()
        parity.check_each_round(*SMALL)
        assert graph.run().total_merges == 4
    assert counts() == (2, 0, 2)


def test_clearing_frees_the_device_and_spares_a_graph_in_use(machine):
    check_run(*LARGE)
    assert cache.nbytes == machine.bytes_held > 0
    with egcanon.resident(*parity.chain(4), backend="cuda") as graph:
        graph.step()
        cache.clear()
        assert graph.run().total_merges == 4
    assert (counts(), machine.bytes_held) == ((0, 0, 0), 0)


def test_turned_off_it_keeps_nothing(machine):
    check_run(*SMALL)
    cache.enabled = False
    for _ in range(2):
        assert machine.bytes_held == 0
        check_run(*SMALL)
    assert counts() == (0, 0, 3)


def test_the_least_recently_used_entry_goes_first(machine):
    check_run(*SMALL)
    check_run(*LARGE)
    check_run(*SMALL)
    cache.max_bytes = cache.nbytes - 1
    assert machine.bytes_held <= cache.max_bytes
    check_run(*SMALL)
    assert counts() == (1, 2, 2)
    cache.max_bytes = cache.nbytes
    check_run(*LARGE)  # Too large to keep, and no reason to evict the other.
    assert machine.bytes_held == cache.nbytes == cache.max_bytes
    with pytest.raises(egcanon.InputError):
        cache.max_bytes = -1


def test_each_device_bounds_its_own_entries_unless_the_user_sets_a_bound(machine):
    assert cache.max_bytes == 1 << 30
    check_run(*LARGE)
    large = cache.nbytes
    assert cache.max_bytes == machine.capacity // 2
    cache.clear()
    machine.total_memory = 2 * large + 2
    for device in (0, 1):
        with sys.modules["cupy"].cuda.Device(device):
            check_run(*SMALL)
            check_run(*LARGE)
    assert (cache.num_entries, cache.nbytes, cache.max_bytes) == (2, 2 * large, 2 * large + 2)
    cache.max_bytes = 4 * large
    check_run(*SMALL)
    assert cache.num_entries == 3
    cache.max_bytes = None
    assert cache.num_entries == 2


@pytest.mark.parametrize("rows", [100_000, 7_000_000, 20_000_000, 2**30])
def test_the_bytes_of_an_entry_for_each_binary_row_of_its_class(rows):
    def bytes_a_row(**needs):
        counts = {"rows": rows, "slots": 2 * rows, "classes": rows, "roots": 0}
        plain = {"widest_commutative": 0, "has_costs": False, "sparse": False, "resident": False}
        layout = _layout.Layout.holding(**counts, **{**plain, **needs})
        return layout.nbytes / layout.rows

    assert 71 < bytes_a_row() < 75
    assert 99 < bytes_a_row(resident=True) < 107
    assert bytes_a_row(has_costs=True, sparse=True) == pytest.approx(bytes_a_row() + 20, abs=0.01)


def test_a_large_class_has_room_for_costs_and_sparse_ids_only_if_asked(machine, monkeypatch):
    monkeypatch.setattr(_layout, "_LARGEST_GENERAL_CLASS", 0)
    with egcanon.resident(*parity.chain(3), backend="cuda") as graph:
        for seed in range(8):
            graph.load(*parity.random_graph(seed))
            assert graph.run().image == check_run(*parity.random_graph(seed)).image
    needs = {(entry.key.layout.has_costs, entry.key.layout.sparse) for entry in cache._idle}
    assert len(needs) == 4


def test_idle_entries_are_freed_when_memory_runs_out(machine):
    check_run(*LARGE)
    machine.capacity = machine.bytes_allocated
    check_run(*SMALL)
    assert cache.num_entries == 1


def test_a_graph_that_is_never_closed_is_freed(machine):
    egcanon.resident(*SMALL, backend="cuda").step()
    gc.collect()
    assert machine.bytes_held == cache.nbytes


def test_size_classes_hold_their_counts_and_waste_little():
    for count in (0, 1, 1024, 1025, 2**20, 2**20 + 1, 3_000_001, 2**30, 2**31 - 1):
        assert (
            count <= _layout.size_class(count) <= max(1024, count * (2 if count <= 2**20 else 1.25))
        )


def test_idle_entries_are_freed_for_the_checks_of_device_arrays(machine):
    check_run(*LARGE)
    machine.capacity = machine.bytes_allocated
    result = cuda.canonicalize(iter([0, 0]), [0, 0, 0], [], commutative=iter([0]))
    assert (result.num_rows, cache.num_entries) == (1, 1)
