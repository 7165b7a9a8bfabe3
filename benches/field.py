"""Measures egcanon against egg, egglog, ABC and its own targets, side by side in one run.

Prints Markdown. Set EGCANON_CORPUS for the real inputs, EGCANON_SATURATION for rules files,
EGCANON_RULESETS for Herbie's, and EGCANON_EGGLOG for egglog's programs. A section whose peer or
input is missing is skipped, with the reason. A missed target is reported. Only a wrong answer fails
the run.
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

import egcanon
from egcanon.bench import FAMILIES, Timing, _machine, _plot
from harness import (
    between,
    bulk,
    datalog,
    egglog_programs,
    headline,
    host_share,
    incremental,
    real,
    saturation,
    scaling,
    terms,
    tiny,
    whole_job,
)
from harness.context import Context
from harness.findings import Findings, Mismatch, Skip, markdown

# A section's name is its function's, and its title is the docstring.
SECTIONS: dict[str, Callable[[Context], Findings]] = {
    section.__name__: section
    for section in (
        bulk.families,
        bulk.synchronous,
        between.between,
        bulk.floor,
        bulk.egglog,
        real.corpus,
        real.circuits,
        incremental.stream,
        incremental.steps,
        terms.add_term,
        terms.simplifier,
        scaling.threads,
        scaling.linearity,
        scaling.scale,
        scaling.memory,
        tiny.tiny,
        host_share.host_share,
        whole_job.whole_job,
        whole_job.herbie,
        saturation.saturation,
        saturation.saturation_egglog,
        saturation.saturation_threads,
        saturation.saturation_memory,
        saturation.saturation_tiny,
        saturation.explanations,
        egglog_programs.programs,
        egglog_programs.programs_threads,
        egglog_programs.programs_as_rules,
        egglog_programs.programs_process,
        datalog.datalog,
    )
}

# The settings that are flags: the least value of each, and its help.
NUMBERS = {
    "rows": (80, "rows in each family; `scale` and `host_share` run ten times as many"),
    "egglog_rows": (8, "rows for egglog"),
    "step_rows": (1, "rows in the larger graph of `steps`"),
    "stream_nodes": (1, "the size at which the recorded saturation stops"),
    "terms": (1, "random terms for `add_term` and `simplifier`"),
    "derived_rows": (1000, "rows that `datalog` derives; it also runs ten times as many"),
    "warmups": (0, "untimed runs of each side"),
    "repeats": (1, "timed runs of each side; short jobs get a multiple"),
    "seed": (0, "seed of the generated inputs"),
}


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument(
        "--workloads", nargs="+", default=[], help="only these rules files or programs, by stem"
    )
    for name, (_, text) in NUMBERS.items():
        flag, default = "--" + name.replace("_", "-"), getattr(Context, name)
        parser.add_argument(flag, type=int, default=default, help=f"{text} (default {default:,})")
    parser.add_argument("--json", type=Path, help="write every sample to this file")
    parser.add_argument("--plot", type=Path, help="draw the headlines in this .png, .svg or .pdf")
    args = parser.parse_args(argv)
    for name, (least, _) in NUMBERS.items():
        if getattr(args, name) < least:
            parser.error(f"--{name.replace('_', '-')} must be at least {least}")
    if args.plot and not headline.PANELS.keys() & args.only:
        parser.error(f"--plot draws {', '.join(headline.PANELS)}, which --only leaves out")
    return args


def run_sections(names: Sequence[str], context: Context) -> dict[str, Findings | Skip]:
    results: dict[str, Findings | Skip] = {}
    for name in names:
        print(f"\n## {SECTIONS[name].__doc__}\n", flush=True)
        try:
            results[name] = found = SECTIONS[name](context)
            print(f"{found.method}\n\n{markdown(found.rows)}", flush=True)
        except Skip as reason:
            results[name] = reason
            print(f"Skipped: {reason}", flush=True)
    return results


def print_targets(results: dict[str, Findings | Skip]) -> None:
    found = [result for result in results.values() if isinstance(result, Findings)]
    if targets := [target.row() for result in found for target in result.targets]:
        print(f"\n## Targets\n\n{markdown(targets)}")
    if skipped := [name for name, result in results.items() if isinstance(result, Skip)]:
        print(f"\nNot measured: {', '.join(skipped)}.")


def as_json(result: Findings | Skip) -> dict[str, object]:
    if isinstance(result, Skip):
        return {"skipped": str(result)}
    targets = [{**asdict(target), "met": target.met} for target in result.targets]
    return {"method": result.method, "rows": result.rows, "targets": targets}


def run(args: argparse.Namespace) -> None:
    for path in filter(None, (args.json, args.plot)):
        path.parent.mkdir(parents=True, exist_ok=True)
    if args.plot:
        _plot.check(args.plot)
    machine, start = _machine.describe(), time.monotonic()
    settings = {name: getattr(args, name) for name in ("families", "workloads", *NUMBERS)}
    print(f"# egcanon against the field\n\n{_machine.summary(machine)}\n")
    print("Times are medians ± half the interquartile range.")
    print(f"Warm-ups: {args.warmups}. Repeats: {args.repeats}.")
    with tempfile.TemporaryDirectory() as scratch:
        results = run_sections(args.only, Context(Path(scratch), **settings))
    print_targets(results)
    print(f"\nThe run took {time.monotonic() - start:.0f} s.")
    if args.json:
        sections = {name: as_json(result) for name, result in results.items()}
        document = {"machine": machine, "settings": settings, "sections": sections}
        args.json.write_text(json.dumps(document, indent=1, default=Timing.to_dict) + "\n")
    drawn = {
        n: found.rows for n in headline.PANELS if isinstance(found := results.get(n), Findings)
    }
    if args.plot and drawn:
        headline.draw(drawn, args.plot, machine=machine)


def main(argv: Sequence[str] | None = None) -> int:
    try:
        run(parse(argv))
    except (Mismatch, egcanon.Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
