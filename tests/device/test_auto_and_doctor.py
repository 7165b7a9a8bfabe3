import json
import os
import sys
from types import SimpleNamespace

import pytest

import egcanon
from device.harness import parity
from device.harness.stand_in import CUDARuntimeError, OutOfMemoryError
from egcanon import _cli, _native
from egcanon._bulk import backend
from egcanon.cuda import _auto, _selfcheck


@pytest.fixture
def clock(monkeypatch):
    """Replaces the probe's clock with one on which each backend has the costs that a test sets."""
    clock = SimpleNamespace(now=0, timed=[], cpu=(0, 100), gpu=(0, 1))

    def charge(name, rows, option):
        fixed, per_row = getattr(clock, name)
        clock.now += fixed + per_row * rows
        clock.timed.append((name, rows, option))

    def on_cpu(image, unions, synchronous, limit, readback, threads):
        charge("cpu", image.num_rows, (synchronous, readback, threads))

    class TimedSession(_auto.CudaSession):
        def read(self, mode):
            charge("gpu", self.num_input_classes, mode)
            return super().read(mode)

    native = SimpleNamespace(**{**vars(_native), "canonicalize": on_cpu})
    monkeypatch.setattr(_auto, "_native", native)
    monkeypatch.setattr(_auto, "CudaSession", TimedSession)
    monkeypatch.setattr(_auto, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    monkeypatch.setattr(_auto, "_PROBE_ROWS", (32, 128))
    monkeypatch.setattr(_auto, "_PROBE_LAYERS", 2)
    return clock


@pytest.fixture
def every_image_is_large(monkeypatch, clock):
    monkeypatch.setattr(backend, "_FEWEST_ROWS", 0)
    monkeypatch.setattr(backend, "_ROWS_TO_START", 0)


def run(**options):
    result = egcanon.canonicalize(*parity.chain(3), **options)
    assert result.total_merges == 3
    return result.backend


def wrong_kernels():
    return _native.kernel_source().replace("+ 0x7F4A7C15u", "+ 1")


def test_a_small_image_never_touches_the_device(machine):
    assert run() == "cpu"
    assert not machine.counts


def test_the_probe_merges_a_layer_in_each_round():
    image, unions = _auto.probe(1 << 12)
    outcome = _native.canonicalize(image, unions, True, None, "full", 1)
    assert len(outcome.rounds) == _auto._PROBE_LAYERS
    assert 0.45 * image.num_rows < outcome.image.num_rows < 0.55 * image.num_rows


def test_auto_decides_from_its_timings(machine, every_image_is_large, clock):
    clock.cpu, clock.gpu = (0, 10), (900, 1)  # They meet at 100 rows.
    backends = [egcanon.canonicalize(*parity.chain(depth)).backend for depth in (30, 70)]
    assert backends == ["cpu", "cuda"]
    clock.gpu = (0, 11)
    assert egcanon.canonicalize(*parity.chain(70), readback="none").backend == "cpu"


def test_auto_checks_once_and_times_each_kind_of_job_once(machine, every_image_is_large, clock):
    assert run(threads=1) == "cuda"
    assert set(clock.timed) == {
        (name, rows, option)
        for name, option in [("cpu", (False, "full", 1)), ("gpu", "full")]
        for rows in (32, 128)
    }
    assert (egcanon.cuda.cache.misses, egcanon.cuda.cache.nbytes) == (1, machine.bytes_held)
    loads, clock.timed = machine.counts["begin_load"], []
    assert run(threads=1) == "cuda"
    assert (machine.counts["begin_load"], clock.timed) == (loads + 1, [])

    checks = machine.counts["narrow_ids"]
    assert run(threads=1, readback="none", max_rounds=9) == "cuda"
    assert {option for *_, option in clock.timed} == {(True, "none", 1), "none"}
    assert machine.counts["narrow_ids"] == checks > 0


def test_auto_starts_cuda_once_its_images_add_up(machine, every_image_is_large, clock, monkeypatch):
    monkeypatch.setattr(backend, "_ROWS_TO_START", 20)
    assert (run(), run()) == ("cpu", "cpu")
    assert not machine.counts and not clock.timed
    assert run() == "cuda"


def test_auto_weighs_a_device_that_is_already_in_use(machine, every_image_is_large, monkeypatch):
    monkeypatch.setattr(backend, "_ROWS_TO_START", 1000)
    assert (run(), run(backend="cuda"), run()) == ("cpu", "cuda", "cuda")


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no CPU affinity here")
def test_auto_and_doctor_count_the_cores_that_they_may_use_now(
    machine, every_image_is_large, clock, capsys
):
    allowed = os.sched_getaffinity(0)
    run()
    clock.timed.clear()
    os.sched_setaffinity(0, {min(allowed)})
    try:
        run(threads=8, readback="none")
        _cli.main(["doctor"])
    finally:
        os.sched_setaffinity(0, allowed)
    assert {option[2] for name, _, option in clock.timed if name == "cpu"} == {1}
    assert ", 1 usable core\n" in capsys.readouterr().out


def test_auto_avoids_a_device_that_gets_the_known_answer_wrong(simulate, every_image_is_large):
    simulate(mutant=wrong_kernels())
    with pytest.warns(RuntimeWarning, match="wrong signatures") as warnings:
        assert (run(), run()) == ("cpu", "cpu")
    assert len(warnings) == 1


def test_auto_and_doctor_survive_a_cupy_that_raises_anything(machine, every_image_is_large, capsys):
    def before_launch(*_):
        raise TypeError("Unsupported type")

    machine.before_launch = before_launch
    with pytest.warns(RuntimeWarning, match="Unsupported type"):
        assert run() == "cpu"
    assert _cli.main(["doctor"]) == 0
    assert "Unsupported type" in capsys.readouterr().out


def test_auto_falls_back_without_memory_a_device_or_cupy(
    machine, every_image_is_large, monkeypatch
):
    assert run() == "cuda"
    egcanon.cuda.cache.clear()
    machine.capacity = 1000
    assert run() == "cpu"
    machine.capacity, machine.num_devices = 1 << 30, 0
    assert run() == "cpu"
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert run() == "cpu"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("obstacle", ["memory", "the pool", "host memory", "a busy device"])
def test_auto_returns_to_the_gpu_once_an_obstacle_has_passed(
    machine, every_image_is_large, monkeypatch, obstacle
):
    def refuse(_):
        raise OutOfMemoryError() if obstacle == "the pool" else MemoryError()

    with monkeypatch.context() as meanwhile:
        if obstacle == "memory":
            meanwhile.setattr(machine, "capacity", 1000)
        elif obstacle == "the pool":
            meanwhile.setattr(sys.modules["cupy"], "asarray", refuse)
        elif obstacle == "host memory":
            meanwhile.setattr(_selfcheck, "_fields", refuse)
        else:
            busy = CUDARuntimeError(46, "cudaErrorDevicesUnavailable")
            meanwhile.setattr(machine, "compile_error", busy)
        assert run() == "cpu"
    assert run() == "cuda"


def test_doctor_says_why_cuda_is_unavailable(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert _cli.main(["doctor"]) == 0
    report = capsys.readouterr().out
    assert "cpu: works" in report
    assert "cuda: unavailable: the CUDA backend needs CuPy" in report
    assert _cli.main(["doctor", "--require", "cuda"]) == 3


def test_doctor_names_a_device_that_works(cupy, capsys):
    assert _cli.main(["doctor", "--require", "cuda", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)["backends"]["cuda"]
    assert report["works"] and "sm_" in report["detail"]


def test_doctor_reports_a_wrong_answer(simulate, capsys):
    simulate(mutant=wrong_kernels())
    assert _cli.main(["doctor", "--require", "cuda"]) == 3
    assert "wrong signatures" in capsys.readouterr().out
