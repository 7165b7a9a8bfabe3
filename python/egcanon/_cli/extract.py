"""Print the cheapest terms of an e-graph.

The terms go to standard output, with shared subterms named $1, $2 and so on, and their cost goes
to standard error. The file is taken as it is written: nothing is merged first.
"""

from __future__ import annotations

import argparse
import sys
import time

from .._extract import extract
from .._image.reading import read
from .._support.errors import InputError
from .._support.text import counted, duration
from . import errors, options
from .output import Progress, print_json
from .run import class_id


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="JSON, gzipped JSON or .npz; - is standard input")
    options.add_method(parser)
    add(
        "--root",
        action="append",
        metavar="CLASS",
        help="extract this class instead of the file's roots; may be repeated",
    )
    add(
        "--time-limit",
        type=options.seconds,
        metavar="SECONDS",
        help="settle for the best found by then",
    )
    add("--json", action="store_true", help="print one line of JSON")


def execute(args: argparse.Namespace) -> int:
    with Progress(f"reading {args.file}") as progress:
        # Nothing is merged here, so colliding rows are harmless.
        image = read(args.file, collisions="merge")
        progress.status = f"extracting from {counted(image.num_rows, 'row')}"
        start = time.perf_counter()
        try:
            if args.root is None and not len(image.roots):
                raise InputError("the file names no roots: choose a class with --root")
            roots = None if args.root is None else [class_id(image, name) for name in args.root]
            found = extract(image, roots, method=args.method, time_limit=args.time_limit)
        except InputError as error:
            raise InputError(f"{args.file}: {error}") from None
    seconds = time.perf_counter() - start
    if args.json:
        summary = {"file": args.file, "method": args.method, "seconds": seconds}
        costs = {key: getattr(found, key) for key in ("tree_cost", "dag_cost", "optimal")}
        ids = {"roots": found.roots.tolist(), "rows": found.rows.tolist()}
        print_json(summary | costs | ids | {"term": found.term()})
        return errors.OK
    print(found.term(), flush=True)
    goal = "tree cost" if args.method == "tree" else "DAG cost"
    print(
        f"{counted(len(found.rows), 'row')} in {duration(seconds)}: "
        f"DAG cost {found.dag_cost:.12g}, tree cost {found.tree_cost:.12g}. "
        f"The {goal} is {'optimal' if found.optimal else 'not proved optimal'}.",
        file=sys.stderr,
    )
    return errors.OK
