"""Times `egcanon.read` against the egraph-serialize crate on one large JSON file.

    python benches/read_json.py [--rows 2000000] [--layout pretty|compact] [--repeats 3]

Each reading is a new process with the file in the page cache. The best of a reader's repeats
counts: in a VM, memory that the guest hasn't touched lately is slow to fault in, for every reader.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
TARGET_SPEEDUP = 3

OUR_READER = """
import sys, warnings
import egcanon
from egcanon.bench._timing import timed
warnings.simplefilter("ignore")
read = egcanon.read
seconds, image = timed(lambda: read(sys.argv[1]))
print(seconds, image.num_rows, len(image.children))
"""


def generate(path, rows, layout):
    """An egg-style export: 2.5 nodes a class, up to 3 children each, anywhere in the graph."""
    rng = np.random.default_rng(0)
    eclasses = np.sort(rng.integers(0, rows * 2 // 5, rows))
    ranks = np.arange(rows) - np.searchsorted(eclasses, eclasses)
    children = eclasses[rng.integers(0, rows, (rows, 3))]
    arities = rng.choice(4, rows, p=[0.1, 0.2, 0.6, 0.1])
    ops = np.where(arities == 0, 50 + np.arange(rows), rng.integers(0, 50, rows))
    # The crate's own writer is pretty, with two spaces a level, and egglog's is compact.
    pad = [("\n" + "  " * depth) * (layout == "pretty") for depth in range(5)]
    colon = ": " if layout == "pretty" else ":"
    columns = zip(*(c.tolist() for c in (eclasses, ranks, ops, arities, children)), strict=True)
    with open(path, "w") as file:
        file.write(f'{{{pad[1]}"nodes"{colon}{{')
        for row, (eclass, rank, op, arity, kids) in enumerate(columns):
            listed = ",".join(f'{pad[4]}"{kid}.0"' for kid in kids[:arity]) + pad[3] * (arity > 0)
            file.write(
                f'{"," * (row > 0)}{pad[2]}"{eclass}.{rank}"{colon}{{{pad[3]}"op"{colon}"op{op}",'
                f'{pad[3]}"children"{colon}[{listed}],{pad[3]}"eclass"{colon}"{eclass}",'
                f'{pad[3]}"cost"{colon}{1 + op % 7}.0,{pad[3]}"subsumed"{colon}false{pad[2]}}}'
            )
        file.write(f'{pad[1]}}},{pad[1]}"root_eclasses"{colon}["{eclasses[-1]}"]{pad[0]}}}')


def build_peer():
    command = "cargo build --release -p egcanon-json --example time_peer --message-format=json"
    built = subprocess.run(command.split(), cwd=ROOT, check=True, stdout=subprocess.PIPE)
    messages = map(json.loads, built.stdout.splitlines())
    return next(message["executable"] for message in messages if message.get("executable"))


def measure(command):
    """Seconds, peak bytes, and the rows and child slots that the reader found."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed")
    seconds, *counts = output.split()
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return float(seconds), peak, tuple(counts)


def compare(path, repeats):
    peer = build_peer()
    readers = {
        "egcanon.read": [sys.executable, "-c", OUR_READER, path],
        "crate, from_json_file": [peer, "file", path],
        "crate, serde_json::from_str": [peer, "slice", path],
    }
    runs = [sorted(measure(command) for _ in range(repeats)) for command in readers.values()]
    best = [of_reader[0] for of_reader in runs]
    if len({counts for _, _, counts in best}) != 1:
        sys.exit(f"the readers disagree on the rows and child slots: {best}")
    size, ours = os.path.getsize(path), best[0][0]
    print(f"{size / 1e6:.0f} MB, {int(best[0][2][0]):,} rows")
    print(f"{'':28} {'best':>8} {'worst':>8} {'best / ours':>12} {'peak':>9}")
    for name, of_reader in zip(readers, runs, strict=True):
        (seconds, peak, _), worst = of_reader[0], of_reader[-1][0]
        times = f"{seconds:6.2f} s {worst:6.2f} s {seconds / ours:11.1f}x"
        print(f"{name:28} {times} {peak / 1e6:6.0f} MB")
    return min(seconds for seconds, _, _ in best[1:]) / ours


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--layout", choices=["pretty", "compact"], default="pretty")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--file", help="read this file, generating it first if it is missing")
    parser.add_argument("--generate-only", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.generate_only:
        return generate(args.file, args.rows, args.layout)
    with tempfile.TemporaryDirectory() as folder:
        path = args.file or os.path.join(folder, "large.json")
        if not os.path.exists(path):
            # In a process of its own, since children inherit their parent's peak memory.
            again = [sys.executable, *sys.argv, "--generate-only", "--file", path]
            subprocess.run(again, check=True)
        speedup = compare(path, args.repeats)
    if speedup < TARGET_SPEEDUP:
        sys.exit(f"{speedup:.1f}x misses the target of {TARGET_SPEEDUP}x")


if __name__ == "__main__":
    main()
