"""The CUDA backend's launch settings and cache. Importing this doesn't import CuPy."""

from .._support.publish import publish as _publish
from ._cache import cache
from ._settings import Settings, configure, override, settings

__all__ = ["Settings", "cache", "configure", "override", "settings"]

_publish(__name__)
