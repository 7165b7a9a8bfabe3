"""Measure rounds, threads, backends and readback modes.

Times every combination of the chosen options on built-in families or on your own files, and checks
that they all give one result. With a GPU it measures CUDA too, with and without graph replay.
Given .rules files, it times their saturation on each thread count, with every match applied.
"""

from __future__ import annotations

import argparse
import json
import os

from .._egraph.rules_file import read_rules
from .._files import atomic
from .._image.reading import read
from .._support.arguments import MODES, SCHEDULES
from .._support.errors import InputError
from ..bench import FAMILIES, Report, Workload, _machine, _plot, family, measure
from ..bench._measure import BACKENDS
from ..bench._saturation import SaturationReport, measure_saturation
from ..bench._workload import random_unions
from . import errors, options
from .output import Progress, print_json


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "workloads",
        nargs="*",
        metavar="WORKLOAD",
        help=f"an e-graph or .rules file, or one of {', '.join(FAMILIES)} (default: every family)",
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
    options.add_collisions(parser)
    add(
        "--max-rows",
        type=options.or_none(options.count),
        default=10_000_000,
        metavar="N",
        help="where a rules file's run stops, or none (default: 10000000)",
    )
    add("--json", action="store_true", help="print JSON instead of tables")
    add("-o", "--output", metavar="OUT", help="also write the JSON to this file")
    add("--plot", metavar="PICTURE", help="draw rounds and readback modes in a .png, .svg or .pdf")


def execute(args: argparse.Namespace) -> int:
    names = args.workloads or FAMILIES
    _check(args, len(names))
    report: Report | SaturationReport
    if any(map(_is_rules_file, names)):
        with Progress("reading") as progress:
            report = _measure_rules(args, progress)
    else:
        report = _measure_images([_workload(name, args) for name in names], args)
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
    inputs = [name for name in args.workloads if name not in FAMILIES]
    options.check_outputs([args.output, args.plot], inputs)


def _measure_images(workloads: list[Workload], args: argparse.Namespace) -> Report:
    with Progress("measuring the memory's bandwidth") as progress:
        return measure(
            workloads,
            backends=args.backend,
            schedules=args.schedule,
            threads=args.threads,
            readbacks=args.readback,
            warmups=args.warmups,
            repeats=args.repeats,
            on_progress=lambda status: setattr(progress, "status", status),
        )


def _measure_rules(args: argparse.Namespace, progress: Progress) -> SaturationReport:
    if not all(map(_is_rules_file, args.workloads)):
        raise errors.UsageError("rules files need a run of their own, with no other workloads")
    if args.unions or args.backend not in (None, ["cpu"]):
        raise errors.UsageError("a rules file runs on the CPU, and takes no --unions")
    if args.plot and len(args.workloads) > 1:
        raise errors.UsageError("--plot draws one rules file at a time")
    threads = args.threads or [1, _machine.cores()]
    if min(args.repeats, *threads) < 1 or args.warmups < 0:
        raise errors.UsageError("--repeats and --threads must be above 0, and --warmups not below")
    runs = {"warmups": args.warmups, "repeats": args.repeats}
    cases = []
    for name, program in [(name, read_rules(name)) for name in args.workloads]:
        if not program.terms:
            raise InputError(f"{name}: nothing to rewrite: add a `term` line")
        progress.status = f"saturating {name}"
        cases.append(
            measure_saturation(name, program, threads=threads, max_rows=args.max_rows, **runs)
        )
    return SaturationReport(_machine.describe(), args.warmups, args.repeats, cases)


def _is_rules_file(name: str) -> bool:
    return name.lower().endswith(".rules")


def _workload(name: str, args: argparse.Namespace) -> Workload:
    if name in FAMILIES:
        return family(name, args.rows, seed=args.seed)
    if not os.path.exists(name):
        raise InputError(f"{name} is neither a file nor a family ({', '.join(FAMILIES)})")
    image = read(name, collisions=args.collisions)
    unions = random_unions(image, args.unions, args.seed) if args.unions else None
    return Workload.of(image, unions, name=name)
