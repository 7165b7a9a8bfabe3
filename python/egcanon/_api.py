"""The public names that need NumPy. Importing this module puts them all into `egcanon`."""

import sys

from . import _pickles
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
from ._support.publish import publish

__all__ = [
    "Checked",
    "EGraph",
    "Explanation",
    "Extraction",
    "Image",
    "Iteration",
    "Readback",
    "Resident",
    "Result",
    "Round",
    "Rounds",
    "RuleStats",
    "Saturation",
    "Step",
    "canonicalize",
    "explain",
    "extract",
    "read",
    "resident",
]

vars(sys.modules["egcanon"]).update({name: globals()[name] for name in __all__})
publish("egcanon")
_pickles.register_private("egcanon")
