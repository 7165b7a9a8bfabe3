"""Say which backends work on this machine, and why the others don't.

Each backend runs a known-answer check. The exit code is 0 unless the CPU engine, or a backend named
by --require, fails.
"""

from __future__ import annotations

import argparse
import importlib.util
import platform

import numpy as np

from .. import Image, __version__, _native, canonicalize
from .._support.errors import BackendError, Error
from .._support.text import counted
from . import errors, output

_EXTRAS = {
    "exact": ["highspy"],
    "onnx": ["onnx", "onnx_ir"],
    "plot": ["matplotlib"],
    "torch": ["torch"],
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--require", choices=["cpu", "cuda"], default="cpu", help="fail unless this backend works"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def execute(args: argparse.Namespace) -> int:
    backends = {}
    with output.Progress("checking the backends"):
        for name, check in (("cpu", _check_cpu), ("cuda", _check_cuda)):
            try:
                backends[name] = {"works": True, "detail": check()}
            except Error as error:
                backends[name] = {"works": False, "detail": str(error)}
    versions = {
        "egcanon": __version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
    }
    extras = {extra: all(map(importlib.util.find_spec, needs)) for extra, needs in _EXTRAS.items()}

    if args.json:
        output.print_json({"versions": versions, "backends": backends, "extras": extras})
    else:
        print(", ".join(f"{name} {version}" for name, version in versions.items()))
        for name, backend in backends.items():
            print(f"{name}: {'works' if backend['works'] else 'unavailable'}: {backend['detail']}")
        for extra, installed in extras.items():
            missing = f'missing: in a clone of egcanon, run `pip install ".[{extra}]"`'
            print(f"extra {extra}: {'installed' if installed else missing}")
    return (
        errors.OK
        if backends["cpu"]["works"] and backends[args.require]["works"]
        else errors.CANNOT_RUN
    )


def _check_cpu() -> str:
    # Two equal leaves, each under the same operator.
    result = canonicalize(Image([0, 0, 1, 1], [0, 0, 0, 1, 2], [0, 1]), backend="cpu")
    if result.rewrites.tolist() != [[1, 0], [3, 2]]:
        raise BackendError("the engine got its known-answer check wrong: reinstall egcanon")
    cores = counted(_native.usable_cores(), "usable core")
    return f"{platform.system()} {platform.machine()}, {cores}"


def _check_cuda() -> str:
    from ..cuda import _device, _selfcheck

    device = _device.describe(_device.current_device())
    try:
        _selfcheck.check()
    except Error as error:
        raise BackendError(f"{device}: {error}") from error
    return device
