"""Common subexpression elimination and tensor rewrites for ONNX models."""

from typing import TYPE_CHECKING

from ..._support.errors import BackendError
from ..._support.publish import publish as _publish

__all__ = ["CSEPass", "cse", "optimize"]

_INSTALL = 'install the onnx extra: pip install ".[onnx]" in a clone of egcanon'

try:
    from ._cse import cse
    from ._optimize import optimize
except ImportError as _error:
    raise BackendError(f"the ONNX pass can't be loaded ({_error}); {_INSTALL}") from _error

if TYPE_CHECKING:
    from ._pass import CSEPass


def __getattr__(name: str) -> object:
    # onnx-ir is slow to import, and a ModelProto doesn't need it.
    if name != "CSEPass":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        from ._pass import CSEPass
    except ImportError as error:
        raise BackendError(f"CSEPass needs onnx-ir; {_INSTALL}") from error
    return CSEPass


_publish(__name__)
