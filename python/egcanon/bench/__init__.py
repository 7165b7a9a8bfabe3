"""Measures canonicalization on built-in families of workloads, or on your own images."""

from .._support.publish import publish as _publish
from ._case import Case, Phases, Run, Variant
from ._families import FAMILIES, family
from ._measure import measure
from ._report import Report
from ._timing import Timing
from ._workload import Workload

__all__ = [
    "FAMILIES",
    "Case",
    "Phases",
    "Report",
    "Run",
    "Timing",
    "Variant",
    "Workload",
    "family",
    "measure",
]

_publish(__name__)
