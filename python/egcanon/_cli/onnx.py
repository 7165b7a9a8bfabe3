"""Merge the equal values of an ONNX model.

External weights are compared too. Those that remain go to OUT.data, and the input's weight files
are never changed. OUT may be IN.
"""

from __future__ import annotations

import argparse
import dataclasses

from .._support.text import printable
from . import errors, output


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
    parser.add_argument("--json", action="store_true", help="print the whole report as JSON")


def execute(args: argparse.Namespace) -> int:
    from ..passes.onnx import _files, cse
    from ..passes.onnx._weights import WeightFolder

    folder = WeightFolder(args.input)
    with output.Progress(f"optimizing {args.input}"):
        model = _files.load(args.input)
        weights = _files.weight_files(model, folder)
        report = cse(model, commutative=args.commutative, equal=args.equal, base_dir=args.input)
        data_path = _files.save(model, folder, args.output, weights)
    if args.json:
        output.print_json({**dataclasses.asdict(report), "weights": data_path})
        return errors.OK
    for line in str(report).split("\n"):
        print(printable(line))
    print(f"wrote {printable(args.output)}" + (f" and {printable(data_path)}" if data_path else ""))
    return errors.OK
