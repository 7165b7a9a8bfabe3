"""Where extensions built before the errors moved look for them."""

from ._support.errors import InputError, OutOfMemoryError, StateError

__all__ = ["InputError", "OutOfMemoryError", "StateError"]
