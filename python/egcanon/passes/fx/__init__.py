"""Passes for graphs from `symbolic_trace`, `make_fx`, `export` and `torch.compile`."""

from importlib.util import find_spec as _find_spec

from egcanon._support import errors as _errors
from egcanon._support.publish import publish as _publish

if _find_spec("torch") is None:
    raise _errors.BackendError(
        'egcanon.passes.fx needs PyTorch: run `pip install ".[torch]"` in a clone of egcanon'
    )

from egcanon.passes.fx._optimize import optimize
from egcanon.passes.fx._pass import CSEPass, cse

__all__ = ["CSEPass", "cse", "optimize"]

_publish(__name__)
