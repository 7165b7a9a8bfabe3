"""Write long sets of names compactly."""

from typing import Any


def name_set(*lines: str) -> frozenset[str]:
    """Return the names in `lines`, which spaces separate."""
    return frozenset(" ".join(lines).split())


def function_ids(module: Any, *lines: str) -> frozenset[int]:
    """Return the ids of the named functions that `module` has. A graph's targets may not hash."""
    return frozenset(
        id(getattr(module, name)) for name in name_set(*lines) if hasattr(module, name)
    )
