"""Compares the DAG costs of "tree", "greedy" and "exact" on a folder of e-graphs.

    python benches/extraction.py FOLDER [--time-limit SECONDS]

FOLDER defaults to $EGCANON_CORPUS. Times leave reading the file out.
"""

import argparse
import os
import statistics
import sys
import time
import warnings
from pathlib import Path

import egcanon

METHODS = ("tree", "greedy", "exact")


def measure(path: Path, time_limit: float) -> dict[str, tuple[egcanon.Extraction, float]]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Many real files name a root that is no class.
        image = egcanon.read(path, collisions="merge")
    results = {}
    for method in METHODS:
        start = time.perf_counter()
        limit = time_limit if method == "exact" else None
        found = egcanon.extract(image, method=method, time_limit=limit)
        results[method] = found, time.perf_counter() - start
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", nargs="?", type=Path, default=os.environ.get("EGCANON_CORPUS"))
    parser.add_argument("--time-limit", type=float, default=10, help="for exact, on each file")
    args = parser.parse_args()
    if args.folder is None:
        print("skipped: give a folder of e-graphs, or set EGCANON_CORPUS")
        return

    print(f"{'file':40}" + "".join(f"{method:>12}{'s':>8}" for method in METHODS) + "  proved")
    measured = []
    for path in sorted(args.folder.rglob("*.json")):
        name = f"{path.parent.name}/{path.stem}"[:39]
        try:
            results = measure(path, args.time_limit)
        except egcanon.InputError as error:
            print(f"{name:40}skipped: {error}")
            continue
        cells = (f"{found.dag_cost:12.6g}{seconds:8.3f}" for found, seconds in results.values())
        print(f"{name:40}{''.join(cells)}  {results['exact'][0].optimal}", flush=True)
        measured.append(results)

    priced = [results for results in measured if results["exact"][0].dag_cost > 0]
    if not priced:
        sys.exit(f"{args.folder} holds no e-graph with roots and a positive cost")
    print(f"\n{len(measured)} files, {sum(r['exact'][0].optimal for r in measured)} proved optimal")
    for method in METHODS:
        ratios = [r[method][0].dag_cost / r["exact"][0].dag_cost for r in priced]
        print(
            f"{method:6} over exact: geometric mean {statistics.geometric_mean(ratios):.4f}, "
            f"worst {max(ratios):.4f}; slowest file {max(r[method][1] for r in measured):.3f} s"
        )


if __name__ == "__main__":
    main()
