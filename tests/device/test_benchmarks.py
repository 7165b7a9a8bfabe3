"""The GPU report on the stand-in, and the host's share on the device that plays results back."""

import json
import os
import sys

import pytest

import gpu_report
from egcanon import _native, cuda
from harness import gpu_timings

pytestmark = pytest.mark.harness


@pytest.fixture
def report(tmp_path):
    def report(*arguments):
        path = tmp_path / "report.md"
        toy = ["--rows", "200", "--repeats", "1", "--families", "cyclic", "chain"]
        return gpu_report.main([*toy, "--output", str(path), *arguments]), path.read_text()

    return report


@pytest.fixture
def commands(monkeypatch):
    """The steps that need a real device pass without running."""
    commands = []

    def run_step(step, command, seconds):
        commands.append(command)
        return gpu_report.Verdict(step, True, "fine")

    monkeypatch.setattr(gpu_report, "run_step", run_step)
    monkeypatch.setattr(gpu_report, "find_sanitizer", lambda: "compute-sanitizer")
    return commands


def test_the_report_has_every_table(machine, commands, report):
    code, text = report()
    assert code == 0
    assert [command[2] for command in commands] == ["pytest", "memcheck", "initcheck"]
    headings = ["Stand-in", "CPU ×1", "GPU, on the device", "Readback", "memcheck: passed"]
    for expected in (*headings, "| bucket_rows", "| narrow_ids", "| sign_survivors", "| chain"):
        assert expected in text
    assert gpu_timings.thread_counts(12) == [1, 2, 4, 8, 12]


def test_the_report_fails_on_a_wrong_answer(simulate, commands, report):
    simulate(mutant=_native.kernel_source().replace("+ 0x7F4A7C15u", "+ 1"))
    code, text = report()
    assert code == 1 and "Timing cyclic: **failed** (cyclic: the GPU and the CPU disagree)" in text


def test_the_report_says_what_did_not_run(machine, commands, report, monkeypatch):
    monkeypatch.setattr(gpu_report, "find_sanitizer", lambda: None)
    code, text = report("--seconds", "0")
    assert code == 1 and "pip install nvidia-cuda-sanitizer-api" in text and "no time left" in text


def test_the_checks_are_reported_whatever_ends_the_timings(
    machine, commands, report, monkeypatch, tmp_path
):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(gpu_timings, "measure", fail)
    error = RuntimeError("cudaErrorIllegalAddress")
    code, text = report()
    assert code == 1 and "memcheck: passed" in text and "chain: **failed** (cudaError" in text
    error = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        report()
    text = (tmp_path / "report.md").read_text()
    assert "memcheck: passed" in text and "Timings: **failed** (unfinished)" in text


def test_without_a_device_there_is_no_report(monkeypatch, tmp_path, capsys):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert gpu_report.main(["--output", str(tmp_path / "report.md")]) == 1
    assert "needs CuPy" in capsys.readouterr().err and not os.listdir(tmp_path)


def test_a_step_passes_fails_or_is_stopped():
    def run(script, seconds=60):
        return gpu_report.run_step("step", [sys.executable, "-c", script], seconds)[1:3]

    assert run("print('a\\n== 3 passed ==')") == (True, "3 passed")
    assert run("raise SystemExit('2 errors')") == (False, "2 errors")
    assert run("import time; time.sleep(600)", 0) == (
        False,
        "unfinished after 0 s: raise --seconds",
    )


def test_the_sanitizer_s_workload_launches_every_kernel(machine):
    sys.modules["cupy"].cuda.set_allocator = lambda allocator: None
    assert gpu_report.main(["--exercise"]) == 0
    assert set(machine.simulator.parameters) <= set(machine.counts)


def test_the_host_s_share_needs_no_device(fresh_process, tmp_path):
    import field  # Here, because `pytest -m gpu` collects this file without the peers installed.

    path = tmp_path / "field.json"
    toy = ["--rows", "400", "--warmups", "0", "--repeats", "1"]
    assert field.main([*toy, "--only", "host_share", "--json", str(path)]) == 0
    rows = json.loads(path.read_text())["sections"]["host_share"]["rows"]
    handoffs = {row["Family"]: row["Handoff"] for row in rows}
    assert handoffs == {"twin": "no", "sparse": "no", "hot": "no", "chain": "yes"}
    assert all(row["ns a row"] > 0 and row["Bytes copied a row"] > 20 for row in rows)
    assert cuda.cache.num_entries == 0
