"""Canonicalize e-graphs from files.

Prints rows and classes before and after, and a table of rounds. Given many files, it prints a line
for each, carries on past a bad one, and exits with that one's code.
"""

from __future__ import annotations

import argparse
import os
import sys
import warnings
from dataclasses import dataclass, field

from .._bulk.result import Result
from .._explain.bulk import explain
from .._files import json_format
from .._files.writing import SUFFIXES
from .._image.image import Image
from .._image.reading import read
from .._labels.labels import has_class
from .._labels.names import has_name
from .._support.errors import BackendError, InputError
from .._support.text import counted, printable, table
from . import errors, explained, job, options
from .output import Progress, print_json

_STANDARD_STREAM = "-"
_COLUMNS = ("file", "rows", "rows_after", "classes", "classes_after", "num_rounds")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="JSON, gzipped JSON or .npz; - is standard input")
    add(
        "-o",
        "--output",
        metavar="OUT",
        help="write the result as .json, .json.gz, .npz or .dot, into a folder, or to - as JSON",
    )
    add(
        "--union",
        nargs=2,
        action="append",
        default=[],
        metavar=("A", "B"),
        help="first merge the classes that the file calls A and B; may be repeated",
    )
    add(
        "--explain",
        nargs=2,
        metavar=("A", "B"),
        help="show why the classes A and B end up equal, and which unions it takes",
    )
    options.add_collisions(parser)
    job.add_options(parser)


@dataclass
class _Outcome:
    """What became of one file. Without a result, the summary holds the error."""

    summary: job.Summary = field(default_factory=dict)
    result: Result | None = None
    code: int = errors.OK


def execute(args: argparse.Namespace) -> int:
    if args.files.count(_STANDARD_STREAM) > 1:
        raise errors.UsageError("standard input can be read only once")
    outputs = _outputs(args)
    code, summaries = errors.OK, []
    for number, (path, output) in enumerate(zip(args.files, outputs, strict=True), 1):
        place = f" ({number} of {len(args.files)})" if len(args.files) > 1 else ""
        outcome = _attempt(path, output, args, Progress(f"reading {path}", suffix=place))
        _print(outcome, args)
        summaries.append(outcome.summary)
        code = max(code, outcome.code)
    if len(args.files) > 1 and not args.json:
        print(_overview(summaries))
    return code


def _outputs(args: argparse.Namespace) -> list[str | None]:
    """Where each file's result goes."""
    output = args.output
    if output is None:
        return [None] * len(args.files)
    if output != _STANDARD_STREAM and (os.path.isdir(output) or output.endswith(("/", os.sep))):
        job.check_output(args)
        return [*_into_folder(output, args.files)]
    if len(args.files) > 1:
        raise errors.UsageError(f"with several files, -o must be a folder, such as {output}/")
    if output == _STANDARD_STREAM and args.json:
        raise errors.UsageError("-o - and --json both need standard output")
    job.check_output(args, None if output == _STANDARD_STREAM else output)
    return [output]


def _into_folder(folder: str, paths: list[str]) -> list[str]:
    sources: dict[str, str] = {}
    for path in paths:
        name = "stdin" if path == _STANDARD_STREAM else os.path.basename(path)
        output = os.path.join(folder, name if name.lower().endswith(SUFFIXES) else f"{name}.json")
        if output in sources:
            raise errors.UsageError(f"{sources[output]} and {path} would both go to {output}")
        sources[output] = path
    os.makedirs(folder, exist_ok=True)
    return list(sources)


def _attempt(
    path: str, output: str | None, args: argparse.Namespace, progress: Progress
) -> _Outcome:
    outcome = _Outcome({"file": path})
    failure = None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            with progress:
                outcome.result, summary = _process(path, output, args, progress)
            outcome.summary.update(summary, output=output)
        except BrokenPipeError:
            raise
        except errors.EXPECTED as error:
            if isinstance(error, BackendError) and not isinstance(error, MemoryError):
                raise  # No other file would fare better.
            failure = error.with_traceback(None)
    outcome.summary["warnings"] = [str(warning.message) for warning in caught]
    for message in outcome.summary["warnings"]:
        errors.show_warning(message)
    if failure is not None:
        outcome.summary["error"] = errors.describe(failure)
        outcome.code = errors.report(failure)
    return outcome


def _process(
    path: str, output: str | None, args: argparse.Namespace, progress: Progress
) -> tuple[Result, job.Summary]:
    image = read(path, collisions=args.collisions)
    try:
        unions = [(class_id(image, a), class_id(image, b)) for a, b in args.union]
        result, summary = job.canonicalized(image, unions, args, progress)
        if args.explain:
            progress.status = "explaining"
            why = explain(image, unions, *(class_id(image, name) for name in args.explain))
            summary["explanation"] = explained.summary(why)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    progress.status = f"writing {output}"
    if output == _STANDARD_STREAM:
        json_format.write(result.image._core, result.image._labels, sys.stdout.buffer)
    elif output is not None:
        result.write(output)
    return result, summary


def class_id(image: Image, name: str) -> int:
    """A class goes by its name, and by its id only if it has none."""
    try:
        return image.class_id(name)
    except InputError:
        is_id = name.isdecimal() and len(name) <= 10 and has_class(image._core, int(name))
        if is_id and not has_name(image.class_names, int(name)):
            return int(name)
        raise


def _print(outcome: _Outcome, args: argparse.Namespace) -> None:
    summary, result = outcome.summary, outcome.result
    if args.json:
        print_json(summary if result is None else job.with_rounds(summary, result))
    elif result is not None and len(args.files) == 1:
        stream = sys.stderr if args.output == _STANDARD_STREAM else sys.stdout
        print(printable(summary["file"]), job.report(summary, result), sep="\n\n", file=stream)
        if args.explain:
            print(f"\n{summary['explanation']['text']}", file=stream)
        if summary["output"] not in (None, _STANDARD_STREAM):
            print(f"Wrote {printable(summary['output'])}")


def _overview(summaries: list[job.Summary]) -> str:
    def ending(summary: job.Summary) -> str:
        return "FAILED" if "error" in summary else "" if summary["converged"] else "stopped"

    lines = [[*(s.get(key, "-") for key in _COLUMNS), ending(s)] for s in summaries]
    failed = sum("error" in summary for summary in summaries)
    overview = table(["file", "rows", "after", "classes", "after", "rounds", ""], lines)
    collided = (s for s in summaries if s.get("collision_merges"))
    notes = "\n".join(f"{printable(s['file'])}: {job.about_collisions(s)}" for s in collided)
    total = f"{counted(len(summaries), 'file')}, {failed:,} failed"
    proved = (s for s in summaries if "explanation" in s)
    proofs = [f"{printable(s['file'])}: {s['explanation']['text']}" for s in proved]
    return "\n\n".join(filter(None, [overview, notes, *proofs, total]))
