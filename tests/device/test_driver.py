"""What only the stand-in can see or cause: transfers, leaks, captures and failures."""

import signal
import subprocess
import sys

import numpy as np
import pytest

import egcanon
from device.harness import parity, stand_in
from device.harness.parity import check_run, random_graph
from device.harness.stand_in import CUDARuntimeError
from egcanon import BackendError, InputError, _native, census, cuda
from egcanon.cuda import _layout, _source, _staging

CONTROL_BYTES = _layout.CONTROL.itemsize


def test_importing_loads_no_cupy_and_a_small_run_loads_no_driver():
    script = (
        "import sys, egcanon\n"
        "egcanon.canonicalize(egcanon.Image([0], [0, 0], []))\n"
        "assert 'egcanon.cuda' not in sys.modules\n"
        "sys.modules['cupy'] = None\n"
        "import egcanon.cuda\n"
        "print(egcanon.cuda.cache.num_entries)\n"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "0\n"


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"threads_per_block": 0}, InputError),
        ({"threads_per_block": 48}, InputError),
        ({"threads_per_block": 2048}, InputError),
        ({"max_blocks": 0}, InputError),
        ({"max_blocks": 2**16}, InputError),
        ({"rounds_per_batch": _layout.MAX_BATCH + 1}, InputError),
        ({"handoff_after": 0}, InputError),
        ({"max_blocks": True}, TypeError),
        ({"max_blocks": 2.0}, TypeError),
        ({"debug": 1}, TypeError),
        ({"threads": 32}, TypeError),
    ],
)
def test_bad_settings_are_refused(changes, error):
    before = cuda.settings()
    with pytest.raises(error, match=next(iter(changes))):
        cuda.configure(**changes)
    assert cuda.settings() == before


def test_an_override_ends_with_its_block():
    with cuda.override(max_blocks=np.int64(7)), cuda.override(debug=True):
        assert cuda.settings() == cuda.Settings(max_blocks=7, debug=True)
    assert cuda.settings() == cuda.Settings()


@pytest.mark.parametrize("mode", ["none", "signatures", "full"])
def test_bytes_read_are_the_real_transfers(machine, monkeypatch, mode):
    monkeypatch.setattr(_staging, "_PIECE_BYTES", 64)
    image, unions = random_graph(1)
    with egcanon.resident(image, unions, backend="cuda") as graph:
        expected = graph.run()
        before = machine.counts.copy()
        result = graph.read(mode)
        work = machine.counts - before
    assert result.readback.bytes_read == work["bytes_down"]
    assert result.readback.bytes_full == expected.readback.bytes_read
    assert ("sign_survivors" in work, "gather_rows" in work) == (mode != "none", mode == "full")
    check_run(image, unions)


def test_only_control_words_cross_between_batches(machine):
    with egcanon.resident(*parity.chain(11), backend="cuda") as graph:
        before = machine.counts.copy()
        graph.run(readback="none")
        graph.reset()
        graph.columns()
        work = machine.counts - before
    assert (work["captures"], work["replays"]) == (1, 4)
    assert (work["bytes_up"], work["bytes_down"]) == (0, 5 * CONTROL_BYTES)


def test_the_host_keeps_no_copy_of_the_image(machine):
    image, unions = parity.chain(5)
    core = image._core
    references = sys.getrefcount(core)
    session = cuda._session.CudaSession(_source.from_image(core, np.uint32(unions)), None)
    assert sys.getrefcount(core) == references
    session.close()


@pytest.mark.parametrize("settings", [{"graph_replay": False}, {"debug": True}])
def test_the_uncaptured_modes_capture_nothing(machine, settings):
    with cuda.override(**settings):
        check_run(*parity.chain(5))
    assert machine.counts["captures"] == 0


def test_a_deep_cascade_costs_the_device_a_fixed_number_of_rounds(machine):
    result = egcanon.canonicalize(*parity.chain(5000), backend="cuda", readback="none")
    batches = machine.counts["replays"]
    assert len(result.rounds) == 5001
    assert batches == -(-result.handoff_round // cuda.settings().rounds_per_batch) < 30
    assert (
        result.readback.bytes_read == machine.counts["bytes_down"] - (batches + 1) * CONTROL_BYTES
    )


def test_rounds_that_drop_many_rows_stay_on_the_device(machine):
    leaves = [(1 + leaf // 2, []) for leaf in range(200)]
    image = parity.from_rows([*leaves, *((0, [row]) for row in range(2000))])
    with cuda.override(handoff_after=1):
        result = check_run(image)
    assert (len(result.rounds), result.handoff_round) == (12, None)


def test_a_round_of_many_seconds_is_timed(simulate):
    clock = "static unsigned long long now;\n#define nanoseconds() (now += 100000000000)\n"
    simulate(mutant=f"{clock}{_native.kernel_source()}\n#undef nanoseconds")
    assert {round.seconds for round in check_run(*parity.chain(5)).rounds} == {100}


def test_no_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(BackendError, match=r'not installed.*pip install "\.\[cuda13\]"'):
        check_run(*parity.chain(1))


def test_no_driver_no_device_and_no_compiler(machine):
    machine.compile_error = ImportError("libnvrtc.so.13 not found")
    with pytest.raises(BackendError, match=r"can't be compiled.*libnvrtc.*pip install"):
        check_run(*parity.chain(1))
    machine.num_devices = 0
    with pytest.raises(BackendError, match="no device"):
        check_run(*parity.chain(1))
    machine.driver_error = CUDARuntimeError(35, "cudaErrorInsufficientDriver")
    with pytest.raises(BackendError, match=r"InsufficientDriver.*nvidia-smi"):
        check_run(*parity.chain(1))
    assert machine.bytes_held == 0


def test_a_busy_device_is_not_blamed_on_the_compiler(machine, monkeypatch):
    def select(_):
        raise CUDARuntimeError(46, "cudaErrorDevicesUnavailable")

    monkeypatch.setattr(stand_in.Device, "__enter__", select)
    with pytest.raises(BackendError, match=r"DevicesUnavailable.*nvidia-smi") as caught:
        check_run(*parity.chain(1))
    assert "NVRTC" not in str(caught.value)


def test_too_little_memory_leaks_nothing_even_while_the_error_is_held(machine):
    machine.capacity = 50_000
    with pytest.raises(BackendError, match=r'too little memory.*MiB.*backend="cpu"') as held:
        check_run(*parity.chain(1))
    assert machine.counts["allocations"] > 0
    assert (machine.bytes_held, cuda.cache.num_entries) == (0, 0)
    assert isinstance(held.value, MemoryError)


def test_a_load_that_fails_leaves_the_old_image(machine):
    image, unions = parity.chain(5)
    with egcanon.resident(image, unions, backend="cuda") as graph:
        graph.step()
        machine.capacity = machine.bytes_allocated + 50_000
        with pytest.raises(BackendError):
            graph.load(*parity.chain(2000))
        with pytest.raises(InputError):
            graph.load(image, [(0, 99)])
        expected = egcanon.canonicalize(image, unions, backend="cpu", schedule="synchronous")
        parity.assert_same_result(graph.run(), expected)


def fail_at(machine, kernel, error):
    def before_launch(name, _):
        if name == kernel:
            raise error

    machine.before_launch = before_launch


@pytest.mark.parametrize("kernel", ["begin_load", "restart", "bucket_rows", "begin_batch"])
def test_a_device_failure_ends_the_capture_and_frees_the_buffers(machine, kernel):
    fail_at(machine, kernel, CUDARuntimeError(700, "cudaErrorIllegalAddress"))
    with pytest.raises(BackendError, match=r"IllegalAddress.*doctor"):
        check_run(*parity.chain(3))
    assert (machine.bytes_held, cuda.cache.num_entries) == (0, 0)
    fail_at(machine, None, None)
    check_run(*parity.chain(3))


@pytest.mark.parametrize("kernel", ["clear_buckets", "end_round"])
def test_a_capture_that_another_thread_invalidates_is_tried_again(machine, kernel):
    def invalidate(name, _):
        if name == kernel:
            machine.before_launch = lambda *_: None
            machine.stream.invalidated = True

    machine.before_launch = invalidate
    assert len(check_run(*parity.chain(5)).rounds) == 6
    assert (machine.counts["captures"], machine.counts["replays"]) == (1, 1)


def test_a_failed_graph_says_so_until_it_is_loaded_again(machine):
    with egcanon.resident(*parity.chain(3), backend="cuda") as graph:
        fail_at(machine, "begin_batch", CUDARuntimeError(719, "cudaErrorLaunchFailure"))
        with pytest.raises(BackendError, match="LaunchFailure"):
            graph.step()
        fail_at(machine, None, None)
        with pytest.raises(BackendError, match="earlier CUDA failure"):
            graph.read("full")
        graph.load(*parity.chain(2))
        assert graph.run().total_merges == 2


@pytest.mark.parametrize("kernel", ["begin_batch", "unite_dropped", "gather_rows"])
def test_ctrl_c_leaves_the_graph_usable(machine, kernel):
    def interrupt(name, _):
        if name == kernel:
            machine.before_launch = lambda *_: None
            signal.raise_signal(signal.SIGINT)

    image, unions = parity.chain(20)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with (
            cuda.override(handoff_after=9),
            egcanon.resident(image, unions, backend="cuda") as graph,
        ):
            machine.before_launch = interrupt
            with pytest.raises(KeyboardInterrupt):
                graph.run()
            assert 0 < len(graph.read("none").rounds) <= 9
            expected = egcanon.canonicalize(image, unions, backend="cpu", schedule="synchronous")
            parity.assert_same_result(graph.run(), expected)
    finally:
        signal.signal(signal.SIGINT, previous)


def test_a_graph_stays_on_the_device_that_it_was_opened_on(machine):
    with sys.modules["cupy"].cuda.Device(1):
        graph = egcanon.resident(*parity.chain(3), backend="cuda")
    with graph:
        assert graph.run().total_merges == 3
        graph.load(*parity.chain(2000))
        assert graph.columns()["ops"].data.mem.device == 1


def test_the_census_covers_every_address_in_the_captured_graph(machine):
    with egcanon.resident(*parity.wide_rows(100, True), backend="cuda") as graph:
        graph.step()
        (workspace,) = cuda.cache._lent
        captured = {address for node in workspace.graph.nodes for address in node.addresses}
        assert len(captured) > 15
        assert captured <= {record.address for record in graph.census().values()}


def rebind_children(workspace):
    workspace.buffers.children = workspace.new_arrays({"new": workspace.key.layout.slots})["new"]


def test_a_reset_that_rebinds_a_buffer_is_caught_by_the_census(machine, monkeypatch):
    restart = cuda._rounds.restart
    with egcanon.resident(*parity.chain(3), backend="cuda") as graph:
        monkeypatch.setattr(cuda._rounds, "restart", lambda w: (rebind_children(w), restart(w))[1])
        with pytest.raises(census.CensusError, match="children: moved"):
            graph.reset()


def test_the_stand_in_catches_a_stale_address_and_a_wait_during_capture(machine):
    with egcanon.resident(*parity.chain(3), backend="cuda") as graph:
        graph.step()
        (workspace,) = cuda.cache._lent
        with pytest.raises(BackendError, match="CaptureUnsupported"), workspace.active("waiting"):
            workspace.capture(machine.stream.synchronize)
        rebind_children(workspace)
        with pytest.raises(AssertionError, match="stale address"):
            graph.step()
