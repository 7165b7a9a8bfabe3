"""Fast, exact e-graph canonicalization.

Build an `Image` from columns or `read` one from a file, and `canonicalize` it. Or put terms in an
`EGraph`, and `saturate` it with `Rule`s.

The engine releases the GIL, except on images of a few hundred child slots. It declares that it
needs the GIL, and free-threaded Python is untested. A forked child starts its own thread pool. On
Linux, unless `RLIMIT_AS` or `RLIMIT_DATA` is set, up to 256 MiB of freed columns are kept for
reuse, which the kernel may reclaim.
"""

import importlib as _importlib
import sys as _sys
import typing as _typing

from . import _pickles
from ._native import ClassId, Match, Rule, Var, __version__, parse
from ._support.errors import (
    BackendError,
    CollisionWarning,
    ContradictionError,
    Error,
    InputError,
    LiteralWarning,
    OutOfMemoryError,
    ReadbackError,
    StateError,
)

if _typing.TYPE_CHECKING:
    from . import census, cost
    from ._api import *  # noqa: F403

# ruff: noqa: F405
__all__ = [
    "BackendError",
    "Checked",
    "ClassId",
    "CollisionWarning",
    "ContradictionError",
    "EGraph",
    "Error",
    "Explanation",
    "Extraction",
    "Image",
    "InputError",
    "Iteration",
    "LiteralWarning",
    "Match",
    "OutOfMemoryError",
    "Readback",
    "ReadbackError",
    "Resident",
    "Result",
    "Round",
    "Rounds",
    "Rule",
    "RuleStats",
    "Saturation",
    "StateError",
    "Step",
    "Var",
    "__version__",
    "canonicalize",
    "census",
    "cost",
    "explain",
    "extract",
    "parse",
    "read",
    "resident",
]

_SUBMODULES = ("bench", "census", "cost", "coupling", "cuda", "egglog", "passes")


def __getattr__(name: str) -> _typing.Any:
    """Imports what hasn't been imported yet."""
    if name in _SUBMODULES:
        return _importlib.import_module(f"{__name__}.{name}")
    if name not in __all__ and name not in _pickles.PRIVATE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    _importlib.import_module(f"{__name__}._api")
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


_pickles.register_moved(__name__)
# NumPy and what needs it would take most of a small `egcanon egglog` job. Any other program gets
# them now, and not in the midst of its work, where memory may be short.
if _sys.argv[1:2] != ["egglog"]:
    _importlib.import_module(f"{__name__}._api")
