"""Apply a file's rewrite rules, and print the cheapest terms.

Prints the iterations, the rules that cost most, why the run stopped, and the cheapest form of each
term, with shared subterms named $1, $2 and so on. Each item of a rules file starts a line:
`rule NAME: LHS => RHS` (or <=>, or just `LHS => RHS`, each with an optional `if EXPRESSION`),
`term TERM`, `iterations N`, `commutative OP...`, `fold OP...`, `cost OP NUMBER`.
"""

from __future__ import annotations

import argparse
import itertools
from typing import Any

from .._egraph.graph import EGraph
from .._egraph.report import Iteration, Saturation
from .._egraph.rules_file import DEFAULT_ITERATIONS, RulesFile, read_rules
from .._extract import Extraction
from .._files import pictures
from .._image.image import Image
from .._image.reading import read
from .._support.errors import ContradictionError, InputError
from .._support.text import counted, printable
from . import errors, explained, options
from .output import Progress, print_json

_MAX_ROWS = 1_000_000


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE.rules", help="the rules and terms; - is standard input")
    add(
        "--term",
        action="append",
        default=[],
        dest="terms",
        metavar="TERM",
        help="add this term after the file's, and extract it too; may repeat",
    )
    add("--graph", metavar="FILE", help="start from this e-graph, and extract its roots too")
    add("-o", "--output", metavar="OUT", help="write the e-graph as .json, .json.gz, .npz or .dot")
    add(
        "--max-iterations",
        type=options.or_none(options.count),
        default=argparse.SUPPRESS,
        metavar="N",
        help=f"or none (default: the file's `iterations`, else {DEFAULT_ITERATIONS})",
    )
    add(
        "--max-rows",
        type=options.or_none(options.count),
        default=_MAX_ROWS,
        metavar="N",
        help=f"or none (default: {_MAX_ROWS})",
    )
    add(
        "--time-limit",
        type=options.or_none(options.seconds),
        metavar="SECONDS",
        help="for saturating, and again for extracting (default: none)",
    )
    add(
        "--scheduler",
        choices=["backoff", "all"],
        default="backoff",
        help="rest the rules that match too much, or apply every match (default: backoff)",
    )
    options.add_threads(parser)
    options.add_method(parser)
    options.add_collisions(parser)
    add(
        "--explain",
        nargs=2,
        metavar="TERM",
        help="show by which rules these two terms of the saturated graph are equal",
    )
    add("--plot", metavar="PICTURE", help="draw growth and time by rule in a .png, .svg or .pdf")
    add("--json", action="store_true", help="print one line of JSON")


def execute(args: argparse.Namespace) -> int:
    _check(args)
    with Progress(f"reading {args.file}") as progress:
        program = read_rules(args.file)
        program.terms += args.terms
        start = _start(program, args, progress)
        try:
            graph, roots = program.load(start, explain=bool(args.explain))
            before = {"rows": graph.num_rows, "classes": graph.num_classes}
            report = _saturate(graph, program, args, progress)
        except ContradictionError as error:
            raise _with_steps(error, program, start, args, progress) from None
        # Saved first, so that a root with no finite term doesn't lose the run.
        if args.output is not None:
            progress.status = f"writing {args.output}"
            graph.to_image(roots).write(args.output)
        if args.plot is not None:
            report.plot(args.plot)
        why = _explanation(graph, program, report, args, progress) if args.explain else {}
        progress.status = f"extracting from {counted(graph.num_rows, 'row')}"
        found = None
        if roots:
            found = graph.extract(
                roots, costs=program.costs or None, method=args.method, time_limit=args.time_limit
            )
    text = "" if found is None else found.term()
    if args.json:
        after = {"rows_after": graph.num_rows, "classes_after": graph.num_classes}
        files = {"file": args.file, "graph": args.graph, "output": args.output}
        print_json(files | before | after | report.to_dict() | _as_json(found, text) | why)
        return errors.OK
    sizes = f"{counted(before['rows'], 'row')} in {counted(before['classes'], 'class', 'classes')}"
    print(f"{printable(args.file)}: {counted(len(program.rules), 'rule')}, {sizes}\n\n{report}\n")
    print(_as_text(found, text))
    if why:
        print(f"\n{why['explanation']['text']}")
    if written := [printable(path) for path in (args.output, args.plot) if path]:
        print(f"\nWrote {' and '.join(written)}")
    return errors.OK


def _check(args: argparse.Namespace) -> None:
    if args.file == args.graph == "-":
        raise errors.UsageError("standard input can be read only once")
    if args.output is not None:
        options.check_graph_output(args.output)
    for flag, terms in (("--term", args.terms), ("--explain", args.explain or ())):
        for term in terms:
            try:
                EGraph().lookup(term)  # It refuses bad text, and variables.
            except InputError as error:
                raise errors.UsageError(f"{flag}: {error}") from None
    if args.plot is not None:
        pictures.check(args.plot)
    options.check_outputs([args.output, args.plot], [args.file])


def _start(program: RulesFile, args: argparse.Namespace, progress: Progress) -> Image | None:
    """The e-graph that the terms are added to, if there is one."""
    if args.graph is not None:
        progress.status = f"reading {args.graph}"
        return read(args.graph, collisions=args.collisions)
    program.terms = program.terms or args.explain
    if not program.terms:
        raise InputError(
            f"{args.file}: nothing to rewrite: add a `term` line, or use --term or --graph"
        )
    return None


def _saturate(
    graph: EGraph, program: RulesFile, args: argparse.Namespace, progress: Progress
) -> Saturation:
    numbers = itertools.count(1)

    def show(latest: Iteration) -> None:
        rows = counted(latest.rows, "row")
        progress.status = f"saturating: {rows} after iteration {next(numbers):,}"

    progress.status = f"saturating {counted(graph.num_rows, 'row')}"
    return graph.saturate(
        program.rules,
        max_iterations=getattr(args, "max_iterations", program.max_iterations),
        max_rows=args.max_rows,
        time_limit=args.time_limit,
        scheduler=args.scheduler,
        threads=args.threads,
        on_iteration=show,
    )


def _explanation(
    graph: EGraph, program: RulesFile, run: Saturation, args: argparse.Namespace, progress: Progress
) -> dict[str, Any]:
    progress.status = "explaining"
    try:
        why = graph.explain(*args.explain)
    except InputError as error:
        ending = f"after {counted(len(run.iterations), 'iteration')}, with stop {run.stop!r}"
        raise InputError(f"--explain: {error} {ending}") from None
    return {"explanation": explained.summary(why, program.rules)}


def _with_steps(
    error: ContradictionError,
    program: RulesFile,
    start: Image | None,
    args: argparse.Namespace,
    progress: Progress,
) -> ContradictionError:
    """The error, with the steps that led to it. A run that kept no log is repeated with one."""
    if error.explanation is None:
        try:
            _saturate(program.load(start, explain=True)[0], program, args, progress)
        except ContradictionError as again:
            error = again
        else:
            return error  # The time limit came first.
    return ContradictionError(f"{error}\n{error.explanation}", error.constants, error.rule)


def _as_json(found: Extraction | None, text: str) -> dict[str, Any]:
    if found is None:
        return {"shared": [], "terms": [], "tree_cost": 0.0, "dag_cost": 0.0}
    lines, roots = text.split("\n"), len(found.roots)
    costs = {"tree_cost": found.tree_cost, "dag_cost": found.dag_cost}
    return {"shared": lines[:-roots], "terms": lines[-roots:]} | costs


def _as_text(found: Extraction | None, text: str) -> str:
    if found is None:
        return "The graph names no roots, so there is no term to print."
    costs = f"DAG cost {found.dag_cost:.12g}, tree cost {found.tree_cost:.12g}"
    return f"Cheapest {'term' if len(found.roots) == 1 else 'terms'} ({costs}):\n{text}"
