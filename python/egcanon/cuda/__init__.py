"""Canonicalizing device arrays, and the CUDA backend's settings. This doesn't import CuPy."""

from .._support.publish import publish as _publish
from ._cache import cache
from ._canonicalize import DeviceResult, canonicalize
from ._settings import Settings, configure, override, settings

__all__ = [
    "DeviceResult",
    "Settings",
    "cache",
    "canonicalize",
    "configure",
    "override",
    "settings",
]

_publish(__name__)
