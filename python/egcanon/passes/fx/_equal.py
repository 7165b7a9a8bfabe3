"""Check the values that the user declares equal, and find their rows."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import torch
from torch.fx import Node

from egcanon._support.errors import InputError
from egcanon.passes.fx._attributes import Attributes
from egcanon.passes.fx._table import Table

Value: TypeAlias = Node | str
"""A node, a node's name, or the path of a parameter or buffer."""


def declared_rows(
    table: Table, equal: Iterable[tuple[Value, Value]], inputs: Mapping[str, str]
) -> list[list[int]]:
    """Return the rows of each pair. `inputs` names the placeholder of each exported attribute."""
    pairs = list(equal)
    names = {node.name: node for node in table.rows} if pairs else {}
    names.update((path, names[name]) for path, name in inputs.items() if name in names)
    groups = []
    for index, pair in enumerate(pairs):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InputError(f"equal[{index}] is {pair!r}, not a pair")
        left, right = (_resolve(table, names, value, index) for value in pair)
        _check_alike(left[1], right[1], index)
        groups.append(left[0] + right[0])
    return groups


def _resolve(table: Table, names: dict[str, Node], value: Any, index: int) -> tuple[list[int], Any]:
    """Return the rows of `value`, and an example of it if one is known."""
    node = names.get(value) if isinstance(value, str) else value
    if isinstance(node, Node) and node in table.rows:
        if node.op != "get_attr" or node.target not in table.paths:
            return [table.rows[node]], node.meta.get("val")
        value = node.target
    if isinstance(value, str) and value in table.paths:
        return table.paths[value], _attribute(table, value)
    if isinstance(value, str) and isinstance(tensor := _attribute(table, value), torch.Tensor):
        return [], tensor
    raise InputError(
        f"equal[{index}] holds {value!r}, which is not a node of the outermost graph, "
        "the name of one, or the path of a parameter or buffer"
    )


def _attribute(table: Table, path: str) -> Any:
    try:
        return Attributes(table.module)[path]
    except InputError:
        return None


def _check_alike(left: Any, right: Any, index: int) -> None:
    if not (isinstance(left, torch.Tensor) and isinstance(right, torch.Tensor)):
        return
    # Symbolic sizes may well be equal, and comparing them would add a guard.
    sizes = zip(left.shape, right.shape, strict=False)
    differ = any(type(m) is int and type(n) is int and m != n for m, n in sizes)
    if differ or (left.dtype, left.device, left.ndim) != (right.dtype, right.device, right.ndim):
        raise InputError(f"equal[{index}] joins {_describe(left)} with {_describe(right)}")


def _describe(tensor: torch.Tensor) -> str:
    return f"{tensor.dtype}{list(tensor.shape)} on {tensor.device}"
