"""One egglog program in a process of its own, cold. Prints one line of JSON.

Usage: egglog_probe.py THREADS FILE.egg [INPUTS.npz COMMANDS]
With inputs, each array is inserted into the table of its name, and then the commands run.
"""

from __future__ import annotations

import json
import sys
import time
from pathlib import Path

import numpy as np
from peak_memory import held

from egcanon.egglog import Program


def main(threads: str, path: str, inputs: str | None = None, commands: str = "") -> None:
    tables = {} if inputs is None else dict(np.load(inputs))
    before, start = held("VmRSS"), time.perf_counter()
    program = Program(directory=".", threads=int(threads))
    program.run(Path(path).read_text("utf-8"))
    for name, columns in tables.items():
        program.insert(name, *columns)
    program.run(commands)
    found = {"seconds": time.perf_counter() - start, "peak": held("VmHWM"), "before": before}
    print(json.dumps(found | {"sizes": program.sizes()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
