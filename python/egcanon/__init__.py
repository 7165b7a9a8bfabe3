"""Fast, exact e-graph canonicalization.

Build an `Image` from columns or `read` one from a file, and `canonicalize` it.
"""

from . import _lazy, census, cost
from ._canonicalize import canonicalize
from ._egraph import EGraph
from ._errors import (
    BackendError,
    CollisionWarning,
    Error,
    InputError,
    OutOfMemoryError,
    ReadbackError,
    StateError,
)
from ._extract import Extraction, extract
from ._files.reading import read
from ._image import Image
from ._native import __version__
from ._resident import Resident, resident
from ._result import Readback, Result
from ._rounds import Round, Rounds

__all__ = [
    "BackendError",
    "CollisionWarning",
    "EGraph",
    "Error",
    "Extraction",
    "Image",
    "InputError",
    "OutOfMemoryError",
    "Readback",
    "ReadbackError",
    "Resident",
    "Result",
    "Round",
    "Rounds",
    "StateError",
    "__version__",
    "canonicalize",
    "census",
    "cost",
    "extract",
    "read",
    "resident",
]

__getattr__ = _lazy.submodules(__name__, "bench", "coupling", "cuda", "passes")
