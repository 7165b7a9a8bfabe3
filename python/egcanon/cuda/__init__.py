"""The CUDA backend's launch settings and cache. Importing this doesn't import CuPy."""

from ._settings import Settings, configure, override, settings

__all__ = ["Settings", "configure", "override", "settings"]
