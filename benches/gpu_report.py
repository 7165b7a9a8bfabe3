"""Checks and times the CUDA backend on a real GPU, and writes the tables for docs/performance.md.

It runs the parity suite and compute-sanitizer, and then times each family beside the CPU. A step
that can't run or runs out of time says so in the report. The exit code is 0 only if none did.
"""

from __future__ import annotations

import argparse
import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import egcanon
from egcanon import cuda
from egcanon.bench import FAMILIES, _machine, family
from egcanon.cuda import _device, _selfcheck
from harness import gpu_timings
from harness.findings import Mismatch, markdown

ROOT = Path(__file__).resolve().parent.parent
# No kernel uses shared memory or a barrier, which is all that racecheck and synccheck look at.
SANITIZER_TOOLS = ("memcheck", "initcheck")
# The shares of the time limit that the checks may take. Each step also gets what those before it
# left over, and the timings get the rest.
PARITY_SHARE = 0.4
SANITIZER_SHARE = 0.1


class Verdict(NamedTuple):
    step: str
    passed: bool
    detail: str
    output: str = ""


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("gpu-report.md"))
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--rows", type=int, default=5_000_000, help="rows in each family")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs, after one warm-up")
    parser.add_argument("--seconds", type=float, default=285, help="the limit for the whole report")
    parser.add_argument("--exercise", action="store_true", help="only run the sanitizer's workload")
    args = parser.parse_args(argv)
    if args.repeats < 1:
        parser.error("--repeats must be at least 1")
    return args


def exercise() -> None:
    """Launches every kernel, with and without replay, and hands a run to the CPU."""
    _device.import_cupy().cuda.set_allocator(None)  # An overrun inside the pool would go unseen.
    _selfcheck.check()
    for name in ("cyclic", "hot", "chain"):
        with cuda.override(handoff_after=4):
            gpu_timings.measure(family(name, 2000), [1], warmups=0, repeats=1)


def run_step(step: str, command: Sequence[str], seconds: float) -> Verdict:
    print(f"{step}...", flush=True)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    # In a session of its own, so that what the sanitizer starts can be stopped with it.
    with subprocess.Popen(command, cwd=ROOT, text=True, start_new_session=True, **pipes) as child:
        try:
            output, _ = child.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            stop(child)
            detail = f"unfinished after {seconds:.0f} s: raise --seconds"
            return Verdict(step, False, detail, child.communicate()[0])
        except BaseException:
            stop(child)
            raise
    last_line = output.strip().rpartition("\n")[2].strip("= ")
    return Verdict(step, child.returncode == 0, last_line, output)


def stop(child: subprocess.Popen[str]) -> None:
    if hasattr(os, "killpg"):
        os.killpg(child.pid, signal.SIGKILL)
    else:
        child.kill()


def find_sanitizer() -> str | None:
    """On the path, in a toolkit, or in NVIDIA's wheel."""
    folders = [*os.get_exec_path(), Path(os.environ.get("CUDA_PATH", "/usr/local/cuda"), "bin")]
    if wheels := importlib.util.find_spec("nvidia"):
        for root in wheels.submodule_search_locations or ():
            folders += [found.parent for found in Path(root).glob("*/**/compute-sanitizer")]
    return shutil.which("compute-sanitizer", path=os.pathsep.join(map(str, folders)))


def run_checks(seconds: float) -> list[Verdict]:
    deadline = time.monotonic() + PARITY_SHARE * seconds
    parity = [sys.executable, "-m", "pytest", "-q", "-m", "gpu", "--tb=short", "tests/device"]
    verdicts = [run_step("Parity suite", parity, PARITY_SHARE * seconds)]
    if (sanitizer := find_sanitizer()) is None:
        missing = (
            "not found: use a toolkit or, for CUDA 13, `pip install nvidia-cuda-sanitizer-api`"
        )
        return [*verdicts, Verdict("compute-sanitizer", False, missing)]
    for tool in SANITIZER_TOOLS:
        # CuPy probes the driver with calls that are allowed to fail.
        options = ["--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no"]
        command = [sanitizer, *options, sys.executable, str(Path(__file__).resolve()), "--exercise"]
        deadline += SANITIZER_SHARE * seconds
        verdicts.append(run_step(f"compute-sanitizer {tool}", command, deadline - time.monotonic()))
    return verdicts


def run_timings(
    args: argparse.Namespace, deadline: float
) -> tuple[list[gpu_timings.Measured], list[Verdict]]:
    threads = gpu_timings.thread_counts(_machine.cores())
    measured, verdicts, longest = [], [], 0.0
    for name in args.families:
        start, step = time.monotonic(), f"Timing {name}"
        if start + 2 * longest > deadline:
            verdicts.append(Verdict(step, False, "no time left: raise --seconds, or lower --rows"))
            continue
        print(f"{step}...", flush=True)
        try:
            work = family(name, args.rows)
            measured.append(gpu_timings.measure(work, threads, warmups=1, repeats=args.repeats))
        # After a kernel's fault, CuPy's own calls raise too.
        except (Mismatch, egcanon.Error, MemoryError, RuntimeError) as error:
            verdicts.append(Verdict(step, False, str(error)))
        longest = max(longest, time.monotonic() - start)
    return measured, verdicts


def tables(measured: Sequence[gpu_timings.Measured], args: argparse.Namespace) -> list[str]:
    names = {name for each in measured for name in each.kernels}
    slowest_first = sorted(names, key=lambda n: -sum(each.kernels.get(n, 0) for each in measured))
    kernels = [
        {"Kernel, in ms": name, **{m.calls["Family"]: m.kernels.get(name, 0.0) for m in measured}}
        for name in slowest_first
    ]
    return [
        f"Each family has {args.rows:,} rows. Times are warm medians of {args.repeats}, ± half the "
        "interquartile range, with answers checked against the CPU's. A call goes from an `Image` "
        "to the full result, or, on the device, from CuPy arrays to CuPy arrays.",
        markdown([each.calls for each in measured]),
        "The phases are a `Resident`'s. Load and readback include their transfers and kernels, and "
        "the rounds include the CPU's after a handoff.",
        markdown([each.phases for each in measured]),
        "A kernel's time adds up its launches in one call without graph replay, each timed between "
        "two CUDA events, so a very short kernel shows the cost of its launch.",
        markdown(kernels),
    ]


def text_of(
    device: str,
    verdicts: Sequence[Verdict],
    measured: Sequence[gpu_timings.Measured],
    args: argparse.Namespace,
) -> str:
    parts = [
        "## On a GPU",
        f"`make gpu-report` on {device}; {_machine.summary(_machine.describe())}.",
        "\n".join(
            f"- {step}: {'passed' if passed else '**failed**'} ({detail})"
            for step, passed, detail, _ in verdicts
        ),
        *(tables(measured, args) if measured else ()),
    ]
    for step, passed, _, output in verdicts:
        if output and not passed:
            parts += [f"### The end of the output: {step}", f"```text\n{output[-6000:]}\n```"]
    return "\n\n".join(parts) + "\n"


def report(args: argparse.Namespace) -> bool:
    deadline = time.monotonic() + args.seconds
    device = _device.describe(_device.current_device())
    verdicts = run_checks(args.seconds)
    # The timings run in this process, so a kernel that hangs would take the checks' results too.
    unfinished = Verdict("Timings", False, "unfinished")
    args.output.write_text(text_of(device, [*verdicts, unfinished], [], args), encoding="utf-8")
    measured, failures = run_timings(args, deadline)
    verdicts += failures
    text = text_of(device, verdicts, measured, args)
    print(f"\n{text}")
    args.output.write_text(text, encoding="utf-8")
    print(f"Written to {args.output}.")
    return all(verdict.passed for verdict in verdicts)


def main(argv: Sequence[str] | None = None) -> int:
    args = parse(argv)
    try:
        if args.exercise:
            exercise()
            return 0
        return 0 if report(args) else 1
    except (Mismatch, egcanon.Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
