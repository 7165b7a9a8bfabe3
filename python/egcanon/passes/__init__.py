"""Common subexpression elimination that never merges wrongly.

`survivors` serves any IR. The adapters `egcanon.passes.onnx` and `egcanon.passes.fx` are built on
it. Each needs an extra, so each is imported on first use.
"""

from .._support import lazy as _lazy
from .._support.publish import publish as _publish
from ._report import Report
from ._survivors import survivors

__all__ = ["Report", "survivors"]

__getattr__ = _lazy.submodules(__name__, "fx", "onnx")

_publish(__name__)
