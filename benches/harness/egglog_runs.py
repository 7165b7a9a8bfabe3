"""Times one egglog program on either side. Every run is a fresh process."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from egcanon.bench import Timing, _timing

from . import peer_egglog_native
from .findings import Mismatch, Skip

MB = 1e6
# egglog's runs of one program stop early once they have taken this long.
_ENOUGH_SECONDS = 3

METHOD = (
    f"egglog {peer_egglog_native.VERSION} is the native command, as `cargo install` builds it. It "
    "runs once by default and once with `--no-decomp`, and the faster way is repeated unless it "
    f"takes {_ENOUGH_SECONDS} s. Every run on either side is the first of a fresh process, on one "
    "thread, and neither the start nor the end of that process is timed. The tables' sizes agree."
)


class Measured(NamedTuple):
    time: Timing
    peak: int
    sizes: dict[str, int]
    before: int = 0
    """What the process held before the program began."""
    flags: str = ""


def _require_proc() -> None:
    if not Path("/proc/self/status").exists():
        raise Skip("the peak is read from Linux's /proc")


def ours(
    folder: Path, *arguments: str, threads: tuple[int, ...] = (1,), repeats: int
) -> list[Measured]:
    """A result for each thread count, taken in turns. The arguments are the probe's."""
    _require_proc()
    probe, latest = Path(__file__).with_name("egglog_probe.py").absolute(), {}

    def run(count: int) -> float:
        command = [sys.executable, probe, str(count), *arguments]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise Mismatch(f"{arguments[0]} failed:\n{done.stderr[-1000:]}")
        latest[count] = json.loads(done.stdout)
        return latest[count].pop("seconds")

    times = _timing.repeat(lambda: [*map(run, threads)], warmups=0, repeats=repeats)
    return [Measured(time, **latest[count]) for time, count in zip(times, threads, strict=True)]


def theirs(folder: Path, text: str, *, setup: str = "", repeats: int) -> Measured:
    """The faster of egglog's two planners, with the lower of their peaks."""
    _require_proc()
    ways = [(), ("--no-decomp",)]
    first = {flags: peer_egglog_native.run(text, folder, *flags, setup=setup) for flags in ways}
    flags = min(ways, key=lambda flags: first[flags].seconds)
    samples = [first[flags].seconds]
    while len(samples) < repeats and sum(samples) < _ENOUGH_SECONDS:
        samples.append(peer_egglog_native.run(text, folder, *flags, setup=setup).seconds)
    peak = min(run.peak for run in first.values())
    return Measured(Timing(tuple(samples)), peak, first[flags].sizes, flags=" ".join(flags))


def check_sizes(name: str, a: dict[str, int], b: dict[str, int], slack: int = 0) -> None:
    """`slack` is the number of rows, over all tables, by which the two may differ."""
    apart = {t: (a.get(t), b.get(t)) for t in sorted({*a, *b}) if a.get(t) != b.get(t)}
    if a.keys() != b.keys() or sum(abs(x - y) for x, y in apart.values()) > slack:
        raise Mismatch(f"{name}: the sizes differ: {apart}")
