import json
import sys

import pytest

import egcanon
from device.harness import parity
from egcanon import _cli, _native
from egcanon._bulk import backend as _backend
from egcanon.cost import ImageCounts
from egcanon.cuda import _auto


def binary_rows(rows):
    return ImageCounts(rows, 2 * rows)


def test_the_estimate_weighs_start_up_readback_and_threads():
    assert _auto.should_win(binary_rows(10**7), "full", 1, started=True)
    assert not _auto.should_win(binary_rows(10**5), "full", 1, started=True)
    assert not _auto.should_win(binary_rows(10**7), "full", 1, started=False)
    assert _auto.should_win(binary_rows(10**9), "full", 1, started=False)
    assert not _auto.should_win(binary_rows(10**8), "full", 16, started=True)
    assert _auto.should_win(binary_rows(10**8), "none", 16, started=True)


def test_the_shortcuts_skip_no_binary_image_that_the_estimate_would_take():
    assert not _auto.should_win(binary_rows(_backend._FEWEST_ROWS), "none", 1, started=True)
    assert not _auto.should_win(binary_rows(_backend._FEWEST_ROWS_COLD), "none", 1, started=False)


@pytest.fixture
def every_image_is_large(monkeypatch):
    monkeypatch.setattr(_backend, "_FEWEST_ROWS", 0)
    monkeypatch.setattr(
        _auto, "should_win", lambda _, readback, *__, **___: readback != "signatures"
    )


def run(**options):
    result = egcanon.canonicalize(*parity.chain(3), **options)
    assert result.total_merges == 3
    return result.backend


def wrong_kernels():
    return _native.kernel_source().replace("+ 0x7F4A7C15u", "+ 1")


def test_a_small_image_never_touches_the_device(machine):
    assert run() == "cpu"
    assert not machine.counts


def test_auto_checks_the_device_once_and_then_uses_it(machine, every_image_is_large):
    assert run(readback="signatures") == "cpu"
    assert not machine.counts
    assert run(readback="none") == "cuda"
    loads = machine.counts["begin_load"]
    assert run() == "cuda"
    assert (loads, machine.counts["begin_load"]) == (3, 4)


def test_auto_shuns_a_device_that_gets_the_known_answer_wrong(simulate, every_image_is_large):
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
