"""Common subexpression elimination that never merges wrongly.

`survivors` serves any IR. The adapters `egcanon.passes.onnx` and `egcanon.passes.fx` are built on
it. Each needs an extra, so each is imported on first use.
"""

from importlib import import_module
from types import ModuleType

from ._report import Report
from ._survivors import survivors

__all__ = ["Report", "survivors"]


def __getattr__(name: str) -> ModuleType:
    if name in ("fx", "onnx"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
