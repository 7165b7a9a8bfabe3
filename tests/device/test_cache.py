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
        check_run(*SMALL)
        assert graph.run().total_merges == 4
    assert counts() == (2, 0, 2)


def test_clearing_frees_the_device_and_spares_a_graph_in_use(machine):
    check_run(*LARGE)
    assert cache.nbytes == machine.bytes_allocated > 0
    with egcanon.resident(*parity.chain(4), backend="cuda") as graph:
        graph.step()
        cache.clear()
        assert graph.run().total_merges == 4
    assert (counts(), machine.bytes_allocated) == ((0, 0, 0), 0)


def test_turned_off_it_keeps_nothing(machine):
    check_run(*SMALL)
    cache.enabled = False
    for _ in range(2):
        assert machine.bytes_allocated == 0
        check_run(*SMALL)
    assert counts() == (0, 0, 3)


def test_the_least_recently_used_entry_goes_first(machine):
    check_run(*SMALL)
    check_run(*LARGE)
    check_run(*SMALL)
    cache.max_bytes = cache.nbytes - 1
    assert machine.bytes_allocated <= cache.max_bytes
    check_run(*SMALL)
    assert counts() == (1, 2, 2)
    cache.max_bytes = cache.nbytes
    check_run(*LARGE)  # Too large to keep, and no reason to evict the other.
    assert machine.bytes_allocated == cache.nbytes == cache.max_bytes
    with pytest.raises(egcanon.InputError):
        cache.max_bytes = -1


def test_idle_entries_make_way_when_memory_runs_out(machine):
    check_run(*LARGE)
    machine.capacity = machine.bytes_allocated
    check_run(*SMALL)
    assert cache.num_entries == 1


def test_a_graph_that_is_never_closed_is_freed(machine):
    egcanon.resident(*SMALL, backend="cuda").step()
    gc.collect()
    assert machine.bytes_allocated == cache.nbytes


def test_size_classes_hold_their_counts_and_waste_little():
    for count in (0, 1, 1024, 1025, 2**20, 2**20 + 1, 3_000_001, 2**30, 2**31 - 1):
        assert (
            count <= _layout.size_class(count) <= max(1024, count * (2 if count <= 2**20 else 1.25))
        )
