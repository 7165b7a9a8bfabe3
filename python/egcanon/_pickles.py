"""The names by which pickles refer to egcanon. Users have stored them, so none may change."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

from ._bulk.result import restore_result
from ._egraph.graph import blank_graph
from ._explain.proof import ClassLeaf, Givens, Proof
from ._image.image import restore_image
from ._labels.class_data import ClassData
from ._labels.labels import Labels, labels_without_marks
from ._labels.names import Spelling, restore_names
from ._support.ids import ClassArray, OperatorId

# What pickles need beside the public names, as attributes of `egcanon`.
_PRIVATE: dict[str, Any] = {
    "_ClassArray": ClassArray,
    "_ClassData": ClassData,
    "_ClassLeaf": ClassLeaf,
    "_Givens": Givens,
    "_Labels": labels_without_marks,
    "_MarkedLabels": Labels,
    "_OperatorId": OperatorId,
    "_Proof": Proof,
    "_Spelling": Spelling,
    "_blank_graph": blank_graph,
    "_restore_image": restore_image,
    "_restore_names": restore_names,
    "_restore_result": restore_result,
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


def register(package: str) -> None:
    """Makes all of these names resolve. `package` must have its public names already."""
    namespace = vars(sys.modules[package])
    for name, item in _PRIVATE.items():
        item.__module__, item.__qualname__ = package, name
        namespace[name] = item
    for old, new in _MOVED.items():
        module, _, name = f"{package}.{old}".rpartition(".")
        setattr(sys.modules.setdefault(module, ModuleType(module)), name, namespace[new])
