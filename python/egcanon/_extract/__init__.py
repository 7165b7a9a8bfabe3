"""Extraction: the cheapest terms that an e-graph holds."""

from ._extraction import Extraction
from ._methods import extract

__all__ = ["Extraction", "extract"]
