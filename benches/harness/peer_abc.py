"""Drives ABC's `&r`, which hashes a circuit's gates as it reads them."""

from __future__ import annotations

import re
import shutil
import subprocess
from pathlib import Path

from egcanon.bench import Timing, _timing

from . import aiger
from .findings import Mismatch, Skip

# Enough reads in one process for their time to stand well clear of the noise in its start-up.
_GATES_A_SAMPLE = 4_000_000
_MAX_READS = 2_000


def strash(
    circuit: aiger.Circuit, scratch: Path, *, warmups: int, repeats: int
) -> tuple[Timing, int]:
    """The time of one read, less start-up, and the gates that are left."""
    program = shutil.which("berkeley-abc") or shutil.which("abc")
    if not program:
        raise Skip("ABC is not installed (apt install berkeley-abc)")
    (scratch / "circuit.aig").write_bytes(aiger.encode(circuit))

    def run(reads: int, then: str = "") -> str:
        script = "&r circuit.aig;" * reads + then
        return subprocess.check_output([program, "-s", "-q", script], cwd=scratch, text=True)

    extra = min(_MAX_READS, 1 + _GATES_A_SAMPLE // len(circuit.gates))

    def sample() -> list[float]:
        start_up_and_first = _timing.seconds(lambda: run(1))
        return [(_timing.seconds(lambda: run(1 + extra)) - start_up_and_first) / extra]

    statistics = run(1, "&ps")
    if not (gates := re.search(r"and\s*=\s*(\d+)", statistics)):
        raise Mismatch(f"ABC didn't read the circuit: {statistics}")
    return _timing.repeat(sample, warmups=warmups, repeats=repeats)[0], int(gates[1])
