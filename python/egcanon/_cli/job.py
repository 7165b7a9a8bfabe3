"""One canonicalization as `run` and `demo` do it: its options, its summary and its report."""

from __future__ import annotations

import argparse
import sys
import time
from collections.abc import Sequence
from typing import Any

from .._backends.rounds import Round
from .._bulk.canonicalize import canonicalize
from .._bulk.result import Result
from .._image.image import Image
from .._support.text import abridged, counted, duration, table
from . import options
from .errors import UsageError
from .output import Progress

Summary = dict[str, Any]
Unions = list[tuple[int, int]]


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--max-rounds", type=options.count, metavar="N", help="stop after N rounds")
    add(
        "--readback",
        choices=["none", "signatures", "full"],
        default="full",
        help="how much of the result to copy out (default: full)",
    )
    add("--backend", choices=["auto", "cpu", "cuda"], default="auto", help="(default: auto)")
    add(
        "--schedule",
        choices=["synchronous", "fastest"],
        default="synchronous",
        help="synchronous rounds are the same on every backend (default: synchronous)",
    )
    options.add_threads(parser)
    add("--json", action="store_true", help="print one line of JSON for each e-graph")


def check_output(args: argparse.Namespace, path: str | None = None) -> None:
    """Refuses an output that can't be made, before any time is spent."""
    if args.readback != "full":
        raise UsageError(f"-o needs --readback full, not {args.readback}")
    if path is not None:
        options.check_graph_output(path)


def canonicalized(
    image: Image, unions: Unions, args: argparse.Namespace, progress: Progress
) -> tuple[Result, Summary]:
    """Runs the job that `args` describes."""
    task = progress.status = f"canonicalizing {counted(image.num_rows, 'row')}"
    rounds = merges = 0

    def show(latest: Round) -> None:
        nonlocal rounds, merges
        rounds, merges = rounds + 1, merges + latest.merges
        progress.status = f"{task}: round {rounds:,}, {merges:,} merges"

    # Watching the rounds makes them synchronous, and a terminal must not change the route.
    watches = sys.stderr.isatty() and args.schedule == "synchronous"
    start = time.perf_counter()
    result = canonicalize(
        image,
        unions,
        backend=args.backend,
        schedule=args.schedule,
        max_rounds=args.max_rounds,
        readback=args.readback,
        threads=args.threads,
        on_round=show if watches else None,
    )
    summary = _summary(image, unions, result, time.perf_counter() - start)
    summary["collision_merges"] = _collision_merges(image, unions, result, args)
    return result, summary


def _summary(image: Image, unions: Unions, result: Result, seconds: float) -> Summary:
    readback = result.readback
    return {
        "rows": image.num_rows,
        "classes": image.num_classes,
        # Each pair drops a row and each merge a class, so these need no readback.
        "rows_after": image.num_rows - result.total_pairs,
        "classes_after": image.num_classes - _merges_among(unions) - result.total_merges,
        "converged": result.converged,
        "backend": result.backend,
        "seconds": seconds,
        "num_rounds": len(result.rounds),
        "total_pairs": result.total_pairs,
        "total_merges": result.total_merges,
        "readback": {
            key: getattr(readback, key)
            for key in ("mode", "bytes_read", "bytes_full", "bytes_avoided")
        },
    }


def _collision_merges(
    image: Image, unions: Unions, result: Result, args: argparse.Namespace
) -> int:
    """How many of the run's merges follow from the file's equal rows, without any union."""
    if not (unions and result.total_merges):
        return result.total_merges
    unlabelled = Image._wrap(image._core, None)  # Or it would repeat the run's warnings.
    alone = canonicalize(unlabelled, max_rounds=args.max_rounds, threads=args.threads)
    # A merge that the unions make themselves isn't among the run's.
    still_apart = [(alone.find(a), alone.find(b)) for a, b in unions]
    return alone.total_merges - (_merges_among(unions) - _merges_among(still_apart))


def about_collisions(summary: Summary) -> str:
    merges = counted(summary["total_merges"], "merge")
    return f"{summary['collision_merges']:,} of {merges} came from collisions alone"


def _merges_among(unions: Sequence[tuple[int, int]]) -> int:
    parents: dict[int, int] = {}
    for a, b in unions:
        while a in parents:
            a = parents[a]
        while b in parents:
            b = parents[b]
        if a != b:
            parents[max(a, b)] = min(a, b)
    return len(parents)


def with_rounds(summary: Summary, result: Result) -> Summary:
    """The summary as `--json` prints it."""
    keys = ("pairs", "merges", "rows_examined", "seconds")
    return {**summary, "rounds": [{key: getattr(r, key) for key in keys} for r in result.rounds]}


def report(summary: Summary, result: Result) -> str:
    """Rows and classes before and after, the rounds, and how the run ended."""
    sizes = [(key, summary[key], summary[f"{key}_after"]) for key in ("rows", "classes")]
    parts = [table(["", "before", "after"], sizes)]
    if len(result.rounds):
        parts.append(_rounds_table(result))
    if summary["collision_merges"]:
        parts.append(f"{about_collisions(summary)}. `--collisions separate` keeps those apart.")
    rounds = counted(len(result.rounds), "round")
    ending = "Fixed point" if result.converged else "Stopped short of a proven fixed point"
    readback = result.readback
    parts.append(
        f"{ending} after {rounds}, in {duration(summary['seconds'])} on {result.backend}. "
        f"Read back {readback.bytes_read:,} of {readback.bytes_full:,} bytes."
    )
    return "\n\n".join(parts)


def _rounds_table(result: Result) -> str:
    def line(index: int) -> list[object]:
        r = result.rounds[index]
        return [index + 1, r.pairs, r.merges, r.rows_examined, duration(r.seconds)]

    lines = abridged(len(result.rounds), line)
    return table(["round", "pairs", "merges", "rows examined", "time"], lines, left=0)
