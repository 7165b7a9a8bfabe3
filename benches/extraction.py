"""Compares the methods of extraction, in DAG cost and in time, on a folder of e-graphs.

    python benches/extraction.py [FOLDER] [--graph] [--exact SECONDS]

FOLDER defaults to $EGCANON_CORPUS. Times leave reading the file out. "tree" and "greedy" take
turns, and the best time of each counts. The slower methods run once.
"""

import argparse
import os
import statistics
import sys
import warnings
from functools import partial
from pathlib import Path

import egcanon
from egcanon.bench import _timing
from harness.findings import Row, Target, markdown

QUICK = ("tree", "greedy")


def measure(path: Path, args: argparse.Namespace) -> Row:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Many real files name a root that is no class.
        image = egcanon.read(path, collisions="merge")
        if args.graph:
            graph = egcanon.EGraph.from_image(image)
            graph.rebuild()
    extract = partial(graph.extract, None) if args.graph else partial(egcanon.extract, image)
    jobs = {method: partial(extract, method=method) for method in (*QUICK, "search")}
    if args.exact is not None:
        jobs["exact"] = partial(extract, method="exact", time_limit=args.exact)
    once = {method: _timing.timed(job) for method, job in jobs.items()}
    timings = _timing.in_turns([jobs[method] for method in QUICK], warmups=1, repeats=args.repeats)
    seconds = {method: run[0] for method, run in once.items()}
    seconds |= {method: min(timing.samples) for method, timing in zip(QUICK, timings, strict=True)}
    row: Row = {"File": f"{path.parent.name}/{path.stem}"[:32], "Rows": image.num_rows}
    for method, (_, found) in once.items():
        row |= {method: found.dag_cost, f"{method} ms": 1000 * seconds[method]}
    return row | {"Proved": "yes" * found.optimal}


def summarize(rows: list[Row], methods: list[str]) -> None:
    best = methods[-1]
    proved = sum(bool(row["Proved"]) for row in rows)
    print(f"\n{len(rows)} files, {proved} proved optimal by {best}\n")
    lines = []
    for method in methods:
        costs = [row[method] / row[best] for row in rows]
        times = [row[f"{method} ms"] / row["tree ms"] for row in rows]
        lines.append(
            {
                "Method": method,
                f"DAG cost over {best}": f"{statistics.geometric_mean(costs):.4f}",
                "at worst": f"{max(costs):.4f}",
                "Time over tree": statistics.geometric_mean(times),
                "at most": max(times),
                "Slowest file, ms": max(row[f"{method} ms"] for row in rows),
            }
        )
    excess = statistics.geometric_mean(row["greedy"] / row["search"] for row in rows) - 1
    targets = [
        Target("greedy's DAG cost above search's: geometric mean", 100 * excess, "≤", 1, "%"),
        Target("greedy's time over tree's: the worst", lines[1]["at most"], "≤", 3),
    ]
    print(f"{markdown(lines)}\n\n{markdown([target.row() for target in targets])}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", nargs="?", type=Path, default=os.environ.get("EGCANON_CORPUS"))
    parser.add_argument("--graph", action="store_true", help="from an EGraph, not from the image")
    parser.add_argument("--exact", type=float, metavar="SECONDS", help='also run "exact" this long')
    parser.add_argument("--repeats", type=int, default=15, help='of "tree" and "greedy"')
    args = parser.parse_args()
    if args.folder is None:
        print("skipped: give a folder of e-graphs, or set EGCANON_CORPUS")
        return

    rows, methods = [], [*QUICK, "search", *["exact"] * (args.exact is not None)]
    for path in sorted(args.folder.rglob("*.json")):
        try:
            rows.append(measure(path, args))
        except egcanon.InputError as error:
            print(f"skipped {path.name}: {error}", flush=True)
    if not (priced := [row for row in rows if row[methods[-1]] > 0]):
        sys.exit(f"{args.folder} holds no e-graph with roots and a positive cost")
    print(f"\n{markdown(rows)}")
    summarize(priced, methods)


if __name__ == "__main__":
    main()
