"""Fast, exact e-graph canonicalization.

Build an `Image` from columns or `read` one from a file, and `canonicalize` it. Or put terms in an
`EGraph`, and `saturate` it with `Rule`s.

The engine releases the GIL, except on images of a few hundred child slots. It declares that it
needs the GIL, and free-threaded Python is untested. A forked child starts its own thread pool. On
Linux, unless `RLIMIT_AS` or `RLIMIT_DATA` is set, up to 256 MiB of freed columns are kept for
reuse, which the kernel may reclaim.
"""

from . import _pickles, census, cost
from ._backends.rounds import Round, Rounds
from ._bulk.canonicalize import canonicalize
from ._bulk.resident import Resident, resident
from ._bulk.result import Readback, Result
from ._egraph.graph import EGraph
from ._egraph.report import Iteration, RuleStats, Saturation
from ._explain.bulk import explain
from ._explain.check import Checked
from ._explain.explanation import Explanation, Step
from ._extract import Extraction, extract
from ._image.image import Image
from ._image.reading import read
from ._native import ClassId, Match, Rule, Var, __version__, parse
from ._support import lazy as _lazy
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
from ._support.publish import publish as _publish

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

__getattr__ = _lazy.submodules(__name__, "bench", "coupling", "cuda", "passes")

_publish(__name__)
_pickles.register(__name__)
