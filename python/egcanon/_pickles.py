"""The names by which pickles refer to egcanon. Users have stored them, so none may change."""

from __future__ import annotations

import functools
import importlib
import sys
from types import ModuleType
from typing import Any

# What pickles need beside the public names, as attributes of `egcanon`, and where each lies.
PRIVATE = {
    "_ClassArray": "_support.ids.ClassArray",
    "_ClassData": "_labels.class_data.ClassData",
    "_ClassLeaf": "_explain.proof.ClassLeaf",
    "_Givens": "_explain.proof.Givens",
    "_Labels": "_labels.labels.labels_without_marks",
    "_MarkedLabels": "_labels.labels.Labels",
    "_OperatorId": "_support.ids.OperatorId",
    "_Proof": "_explain.proof.Proof",
    "_Spelling": "_labels.names.Spelling",
    "_blank_graph": "_egraph.graph.blank_graph",
    "_restore_image": "_image.image.restore_image",
    "_restore_names": "_labels.names.restore_names",
    "_restore_result": "_bulk.result.restore_result",
}

# The first release's pickles name the modules that its code lay in. Those that have moved since:
_MOVED = {
    "_canonicalize.canonicalize": "canonicalize",
    "_class_data.ClassData": "_ClassData",
    "_files.reading.read": "read",
    "_image._restore_image": "_restore_image",
    "_labels.Labels": "_Labels",
    "_names._unpickle": "_restore_names",
    "_operators.OperatorId": "_OperatorId",
    "_resident.resident": "resident",
    "_result.Readback": "Readback",
    "_result._restore_result": "_restore_result",
    "_rounds.Round": "Round",
}
_STILL_THERE = ("_image", "_labels")


def register_private(package: str) -> None:
    """Puts the private names into `package`."""
    for name, path in PRIVATE.items():
        module, _, inner = path.rpartition(".")
        item = getattr(importlib.import_module(f"{package}.{module}"), inner)
        item.__module__, item.__qualname__ = package, name
        setattr(sys.modules[package], name, item)


def register_moved(package: str) -> None:
    """Makes the old names resolve, once they are asked for."""
    for old in {path.rpartition(".")[0] for path in _MOVED}:
        name = f"{package}.{old}"
        module = importlib.import_module(name) if old in _STILL_THERE else ModuleType(name)
        vars(sys.modules.setdefault(name, module))["__getattr__"] = functools.partial(
            _moved, package, old
        )


def _moved(package: str, module: str, name: str) -> Any:
    if (new := _MOVED.get(f"{module}.{name}")) is None:
        raise AttributeError(f"module '{package}.{module}' has no attribute {name!r}")
    return getattr(sys.modules[package], new)
