"""Merge the equal values of an ONNX model, and with --optimize rewrite it into a cheaper form.

External weights are compared too. Those that remain go to OUT.data, and the input's weight files
are never changed. OUT may be IN.
"""

from __future__ import annotations

import argparse
import dataclasses
from typing import TYPE_CHECKING

from .._support.errors import InputError
from .._support.text import printable
from . import errors, output

if TYPE_CHECKING:
    from onnx import ModelProto

    from ..passes import Report


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="IN", help="the model to read")
    parser.add_argument("output", metavar="OUT", help="the model to write")
    parser.add_argument(
        "--commutative", action="store_true", help="also merge swapped operands, where exact"
    )
    parser.add_argument(
        "--equal",
        nargs=2,
        action="append",
        default=[],
        metavar=("A", "B"),
        help="declare two values of the main graph equal; may be repeated",
    )
    parser.add_argument(
        "--optimize",
        action="store_true",
        help="also apply the tensor rewrites; rounding may change",
    )
    parser.add_argument(
        "--size",
        type=_size,
        action="append",
        default=[],
        metavar="NAME=N",
        help="with --optimize, a typical value of a symbolic dimension; may be repeated",
    )
    parser.add_argument(
        "--time-limit",
        type=float,
        metavar="SECONDS",
        help="with --optimize, when to stop searching",
    )
    parser.add_argument(
        "--reassociate-half",
        action="store_true",
        help="with --optimize, also reorder half-precision arithmetic, which may then overflow",
    )
    parser.add_argument(
        "--fast-math",
        action="store_true",
        help="with --optimize, also use the rules that may lose accuracy or overflow",
    )
    parser.add_argument("--json", action="store_true", help="print the whole report as JSON")


def _size(text: str) -> tuple[str, int]:
    name, _, number = text.rpartition("=")
    if not (name.strip() and number.strip().isdecimal()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a name and a size, such as tokens=128")
    return name.strip(), int(number)


def _optimize(model: ModelProto, args: argparse.Namespace, merges: Report) -> Report:
    """Apply the rewrites, and report them together with the merges before them."""
    from ..passes.onnx import optimize

    report = optimize(
        model,
        sizes=dict(args.size),
        time_limit=args.time_limit,
        reassociate_half=args.reassociate_half,
        fast_math=args.fast_math,
        base_dir=args.input,
    )
    held_back = merges.held_back + report.held_back
    return dataclasses.replace(
        report, nodes_before=merges.nodes_before, merged=merges.merged, held_back=held_back
    )


def execute(args: argparse.Namespace) -> int:
    from ..passes.onnx import _files, cse
    from ..passes.onnx._weights import WeightFolder

    is_tuned = args.size or args.time_limit is not None or args.reassociate_half or args.fast_math
    if is_tuned and not args.optimize:
        raise InputError("--size, --time-limit, --reassociate-half and --fast-math need --optimize")
    folder = WeightFolder(args.input)
    with output.Progress(f"optimizing {args.input}"):
        model = _files.load(args.input)
        weights = _files.weight_files(model, folder)
        report = cse(model, commutative=args.commutative, equal=args.equal, base_dir=args.input)
        old = {tensor.name for tensor in model.graph.initializer}
        if args.optimize:
            report = _optimize(model, args, report)
        # If the weights were external, so are the new ones: a model file can't pass 2 GB.
        new = [tensor for tensor in model.graph.initializer if weights and tensor.name not in old]
        data_path = _files.save(model, folder, args.output, weights, new)
    if args.json:
        output.print_json({**dataclasses.asdict(report), "weights": data_path})
        return errors.OK
    for line in str(report).split("\n"):
        print(printable(line))
    print(f"wrote {printable(args.output)}" + (f" and {printable(data_path)}" if data_path else ""))
    return errors.OK
