"""Look up a module's attributes."""

from typing import Any

from torch.fx import GraphModule

from egcanon._support.errors import InputError


class Attributes(dict[str, Any]):
    """A module's attributes by dotted path. Each step down is slow, so each is taken once."""

    def __init__(self, module: GraphModule) -> None:
        super().__init__({"": module})

    def __missing__(self, path: str) -> Any:
        owner, _, name = path.rpartition(".")
        try:
            value = self[path] = getattr(self[owner], name)
        except AttributeError:
            raise InputError(f"the graph reads {path!r}, which its module doesn't have") from None
        return value
