"""The names of calls, and a compact way to write long sets of them."""

import operator
from collections.abc import Mapping
from typing import Any

import torch
from torch.fx import Node


def name_of(node: Node) -> str:
    """Return the name of the operator, method or attribute that a call uses."""
    target = node.target
    if isinstance(target, torch._ops.OpOverload):
        return str(target._schema.name.partition("::")[2])
    if target is getattr:
        return str(node.args[1])
    return target if node.op == "call_method" else getattr(target, "__name__", "")


def source_of(node: Node, examples: Mapping[Node, Any]) -> Node:
    """Return the call of which `node` picks one result, or else `node` itself."""
    whole = node.args[0] if node.target is operator.getitem else None
    is_item = isinstance(whole, Node) and isinstance(examples.get(whole), tuple | list)
    return whole if is_item else node


def name_set(*lines: str) -> frozenset[str]:
    """Return the names in `lines`, which spaces separate."""
    return frozenset(" ".join(lines).split())


def function_ids(module: Any, *lines: str) -> frozenset[int]:
    """Return the ids of the named functions that `module` has. A graph's targets may not hash."""
    return frozenset(
        id(getattr(module, name)) for name in name_set(*lines) if hasattr(module, name)
    )
