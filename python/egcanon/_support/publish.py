"""Gives public classes and functions their public address, which is the one that pickles record."""

from __future__ import annotations

import inspect
import sys


def publish(package: str) -> None:
    """Makes `package` the `__module__` of all that it exports from its private modules."""
    namespace = vars(sys.modules[package])
    for item in map(namespace.get, namespace["__all__"]):
        if callable(item) and item.__module__.startswith(f"{package}._"):
            if isinstance(item, type):
                # `typing.get_type_hints` would look a field's type up in the new module.
                item.__annotations__ = inspect.get_annotations(item, eval_str=True)
            item.__module__ = package
