"""Measure rounds, threads, backends and readback modes.

Times every combination of the chosen options on built-in families or on your own files, and checks
that they all give one result. With a GPU it measures CUDA too, with and without graph replay.
"""

from __future__ import annotations

import argparse
import errno
import json
import os
from pathlib import Path

from .._files import atomic
from .._image.reading import read
from .._support.arguments import MODES, SCHEDULES
from .._support.errors import InputError
from ..bench import FAMILIES, Workload, _plot, family, measure
from ..bench._measure import BACKENDS
from ..bench._workload import random_unions
from . import errors
from .output import Progress, print_json


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "workloads",
        nargs="*",
        metavar="WORKLOAD",
        help=f"a file, or one of {', '.join(FAMILIES)} (default: every family)",
    )
    add("--rows", type=int, default=200_000, help="rows in a family (default: 200000)")
    add("--unions", type=int, default=0, metavar="N", help="join N random pairs in each file")
    add("--seed", type=int, default=0, help="seed of the families and the unions (default: 0)")
    add("--backend", nargs="+", choices=BACKENDS, help="default: those that can run")
    add("--schedule", nargs="+", choices=SCHEDULES, default=SCHEDULES, help="default: both")
    add("--threads", nargs="+", type=int, metavar="N", help="default: 1, and one a core")
    add("--readback", nargs="+", choices=MODES, default=MODES, help="default: all")
    add("--warmups", type=int, default=1, metavar="N", help="untimed runs (default: 1)")
    add("--repeats", type=int, default=5, metavar="N", help="timed runs (default: 5)")
    add(
        "--collisions",
        choices=["warn", "merge", "separate"],
        default="warn",
        help="as for `egcanon run`",
    )
    add("--json", action="store_true", help="print JSON instead of tables")
    add("-o", "--output", metavar="OUT", help="also write the JSON to this file")
    add("--plot", metavar="PICTURE", help="draw rounds and readback modes in a .png, .svg or .pdf")


def execute(args: argparse.Namespace) -> int:
    names = args.workloads or FAMILIES
    _check(args, len(names))
    workloads = [_workload(name, args) for name in names]
    with Progress("measuring the memory's bandwidth") as progress:
        report = measure(
            workloads,
            backends=args.backend,
            schedules=args.schedule,
            threads=args.threads,
            readbacks=args.readback,
            warmups=args.warmups,
            repeats=args.repeats,
            on_progress=lambda status: setattr(progress, "status", status),
        )
    # Neither a closed pipe nor a full disk should lose the other output.
    try:
        if args.output:
            with atomic.replacing(args.output) as file:
                file.write(json.dumps(report.to_dict()).encode() + b"\n")
        if args.plot:
            report.plot(args.plot)
    finally:
        if args.json:
            print_json(report.to_dict())
        else:
            print(report)
    return errors.OK


def _check(args: argparse.Namespace, workloads: int) -> None:
    """Fails before the measuring, where it can."""
    if min(args.unions, args.seed) < 0:
        raise errors.UsageError("--unions and --seed can't be negative")
    if args.unions and all(name in FAMILIES for name in args.workloads):
        raise errors.UsageError("--unions is for files: a family has unions of its own")
    if args.plot:
        _plot.check(args.plot, workloads)
    for path in map(Path, filter(None, (args.output, args.plot))):
        if not path.parent.is_dir():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path.parent))
        if path.resolve() in (
            Path(name).resolve() for name in args.workloads if name not in FAMILIES
        ):
            raise errors.UsageError(f"{path} is an input, and would be overwritten")


def _workload(name: str, args: argparse.Namespace) -> Workload:
    if name in FAMILIES:
        return family(name, args.rows, seed=args.seed)
    if not os.path.exists(name):
        raise InputError(f"{name} is neither a file nor a family ({', '.join(FAMILIES)})")
    image = read(name, collisions=args.collisions)
    unions = random_unions(image, args.unions, args.seed) if args.unions else None
    return Workload.of(image, unions, name=name)
