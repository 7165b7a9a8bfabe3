"""What the driver gives back, and what it takes back from CuPy, when memory is short."""

import gc
import sys

import numpy as np
import pytest

import egcanon
from device.harness import parity
from device.harness.parity import check_run
from device.harness.stand_in import CUDARuntimeError
from egcanon import cuda

SMALL, LARGE = parity.hot_bucket(20), parity.hot_bucket(600)
ROOM = 1 << 20


@pytest.fixture
def no_automatic_collection():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("device", [0, 1])
def test_a_run_takes_the_memory_that_lies_free_in_cupys_pool(machine, device):
    cupy, machine.capacity = sys.modules["cupy"], ROOM
    with cupy.cuda.Device(device):
        cupy.zeros((ROOM,), np.uint8)
        machine.stream.synchronize()
        assert machine.bytes_pooled == ROOM
        check_run(*SMALL)


def test_a_run_takes_the_memory_that_lies_free_in_the_pinned_pool(machine):
    machine.pinned.capacity = ROOM
    sys.modules["cupyx"].empty_pinned((ROOM,), np.uint8)
    assert machine.pinned.nbytes == ROOM
    check_run(*SMALL)


def test_a_run_takes_the_memory_of_arrays_that_only_a_cycle_keeps(machine, no_automatic_collection):
    machine.capacity = ROOM
    cycle = [sys.modules["cupy"].zeros((ROOM,), np.uint8)]
    cycle.append(cycle)
    machine.stream.synchronize()
    del cycle
    assert machine.bytes_allocated == ROOM
    check_run(*SMALL)


def test_the_pool_gives_way_before_the_cache_does(machine):
    check_run(*LARGE)
    machine.capacity = machine.bytes_allocated + ROOM
    sys.modules["cupy"].zeros((ROOM,), np.uint8)
    machine.stream.synchronize()
    check_run(*SMALL)
    assert (cuda.cache.num_entries, machine.bytes_pooled) == (2, 0)


@pytest.mark.parametrize("from_arrays", [False, True])
def test_room_is_made_for_the_kernels_too(machine, monkeypatch, from_arrays):
    cupy = sys.modules["cupy"]
    load = cupy.RawModule

    def load_if_there_is_room(**module):
        if machine.bytes_pooled:
            raise CUDARuntimeError(2, "CUDA_ERROR_OUT_OF_MEMORY")
        return load(**module)

    monkeypatch.setattr(cupy, "RawModule", load_if_there_is_room)
    cupy.zeros((ROOM,), np.uint8)
    machine.stream.synchronize()
    if from_arrays:
        assert cuda.canonicalize([0, 0], [0, 0, 0], []).num_rows == 1
    else:
        check_run(*SMALL)


def test_memory_that_is_in_use_is_left_alone(machine):
    machine.capacity = ROOM
    kept = sys.modules["cupy"].asarray(np.full(ROOM, 7, np.uint8))
    with pytest.raises(egcanon.OutOfMemoryError):
        check_run(*SMALL)
    assert set(kept.get()) == {7}


def test_pinned_memory_counts_towards_the_bound_and_goes_with_its_entry(machine):
    check_run(*LARGE)
    check_run(*SMALL)
    assert cuda.cache.nbytes == machine.bytes_held > machine.bytes_allocated
    cuda.cache.max_bytes = machine.bytes_allocated
    assert 0 < machine.bytes_held <= cuda.cache.max_bytes
    cuda.cache.clear()
    assert machine.pinned.nbytes == 0
