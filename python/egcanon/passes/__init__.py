"""Optimizer passes: exact common subexpression elimination, and tensor rewrites.

`survivors` finds the equal nodes of any IR, and `TENSOR_RULES` are the rewrites. The adapters
`egcanon.passes.onnx` and `egcanon.passes.fx` each need an extra, so each is imported on first use.
"""

from .._support import lazy as _lazy
from .._support.publish import publish as _publish
from ._report import Report
from ._survivors import survivors
from ._tensor.rules import TENSOR_RULES

__all__ = ["TENSOR_RULES", "Report", "survivors"]

__getattr__ = _lazy.submodules(__name__, "fx", "onnx")

_publish(__name__)
