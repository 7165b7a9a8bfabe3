"""Read what a tracer or `ShapeProp` recorded about a node's value."""

from typing import Any

import torch
from torch.fx import Node
from torch.fx.passes.shape_prop import TensorMetadata

from egcanon.passes.fx._modules import weight_of

KINDS = ("val", "example_value", "tensor_meta")
"""The entries of `Node.meta` that `make_fx` and `export`, Dynamo, and `ShapeProp` write."""

Layout = list[tuple[Any, Any]]
"""Each dimension's size and stride, as numbers or expressions that compare with no guard."""


def record_of(node: Node) -> Any:
    """Return an example of the node's value or its `TensorMetadata`, or `None` if it has none."""
    return next((node.meta[kind] for kind in KINDS if kind in node.meta), None)


def layout_of(node: Node, record: Any) -> Layout | None:
    """Return the layout of a dense tensor, or `None` if one of the node's records is no such."""
    if isinstance(record, torch.Tensor):
        if record.layout is not torch.strided or record.is_nested or record.is_quantized:
            return None
        strides = record.stride()
    elif isinstance(record, TensorMetadata) and not record.is_quantized:
        # A sparse tensor has no strides. At rank 0, `ShapeProp` also gives it no memory format.
        strides = record.stride
        if strides is None or len(strides) != len(record.shape):
            return None
        if not strides and record.memory_format is None and "val" not in node.meta:
            return None
    else:
        return None
    return [(plain(n), plain(step)) for n, step in zip(record.shape, strides, strict=True)]


def is_outdated(node: Node, value: Any) -> bool:
    """Whether the attribute or layer that `node` uses was converted after it was recorded."""
    record = record_of(node)
    if node.op == "call_module":
        value = weight_of(value)
    if not isinstance(value, torch.Tensor) or not hasattr(record, "dtype"):
        return False
    recorded = layout_of(node, record)
    if node.op == "call_module":
        # A layer's result has its weight's dtype, and is channels-last if that is.
        is_reordered = value.ndim > 3 and not is_row_major(layout_of(node, value) or [])
        # With one item a sample, the two orders have the same strides.
        is_plain = recorded and is_row_major(recorded) and recorded[0][1] != 1
        return record.dtype != value.dtype or bool(is_reordered and is_plain)
    is_static = all(type(number) is int for pair in recorded or () for number in pair)
    return record.dtype != value.dtype or (is_static and recorded != layout_of(node, value))


def is_row_major(layout: Layout) -> bool:
    """Whether the strides are exactly those of a new tensor of that shape."""
    expected = 1
    for size, stride in reversed(layout):
        if stride != expected:
            return False
        expected *= size
    return True


def plain(number: Any) -> Any:
    """Return a size as an int, or as a SymPy expression."""
    if not isinstance(number, torch.SymInt):
        return number
    expression = number.node.expr
    return int(expression) if expression.is_number else expression
