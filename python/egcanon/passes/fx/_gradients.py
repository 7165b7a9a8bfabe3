"""Find where a gradient may flow, and the calls across which it changes precision."""

from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.node import map_aggregate

from egcanon.passes.fx._effect import NEW_LEAF
from egcanon.passes.fx._names import name_of
from egcanon.passes.fx._records import KINDS, record_of
from egcanon.passes.fx._table import Table


def is_hidden_from_autograd(graph: Graph) -> bool:
    """Whether `torch.compile` will run the graph, having derived the gradients already."""
    # AOTAutograd describes its inputs, but so it does in the graphs that it exports.
    if torch._guards.TracingContext.try_get() is None:
        return False
    inputs = graph.find_nodes(op="placeholder", sort=False)
    is_described = any("desc" in node.meta for node in inputs)
    return is_described and not any(needs_gradient(node.meta.get("val")) for node in inputs)


def needs_gradient(*values: Any) -> bool:
    return any(getattr(value, "requires_grad", False) is True for value in values)


def is_recorded_with_gradient(node: Node) -> bool:
    # `make_fx` detaches its examples, and notes the flag in the metadata alone.
    return needs_gradient(*map(node.meta.get, KINDS))


def gradient_flow(table: Table, is_source: Callable[[int], bool] | None = None) -> list[bool]:
    """Return, for each row, whether a gradient flows through it to a source.

    By default the sources are all that may ever need one, whatever their flags say now.
    """
    flows: list[bool] = []
    returned = set(table.returned)
    for row, node in enumerate(table.nodes):
        effect = table.effects[row]
        if is_source is not None:
            starts = is_source(row)
        elif node is None or not node.op.startswith("call"):
            starts = node is None or bool(effect.aliases)  # A literal has no alias outside.
        else:
            starts = effect.barrier or bool(effect.writes) or effect.must_run == NEW_LEAF
        flows.append(starts or any(map(flows.__getitem__, table.operands[row])))
        # Reading every record would slow `cse`, and too much flow only keeps nodes apart.
        is_read = is_source is not None or starts or row in returned
        if flows[row] and is_read and node is not None and _is_discrete(record_of(node)):
            flows[row] = False
        elif flows[row] and effect.writes:
            for target in table.targets(row):
                flows[target] = True
    return flows


def narrows(node: Node) -> bool:
    """Whether a call's result may have less precision than an operand, as after `x.bfloat16()`.

    If one such call stands for several, their gradients add up in the lower precision.
    """
    record, operands = record_of(node), map(record_of, node.all_input_nodes)
    results = record if isinstance(record, tuple | list) else [record]
    widest = max((_width(getattr(x, "dtype", None)) for x in operands), default=0)
    if any(0 < _width(getattr(x, "dtype", None)) < widest for x in results):
        return True
    # Only `symbolic_trace` leaves the dtypes open.
    is_aten = isinstance(node.target, torch._ops.OpOverload)
    if "example_value" in node.meta or (is_aten and record is not None):
        return False
    arguments: list[Any] = []
    map_aggregate((node.args[1:], node.kwargs), arguments.append)
    computed = {name_of(x) for x in arguments if isinstance(x, Node)}
    name = name_of(node)
    return (
        name in ("half", "bfloat16", "type_as")
        or "dtype" in computed
        or (name in ("to", "type") and bool(computed - {"device"}))
        or any(0 < _width(x) < 4 for x in arguments)
    )


def _is_discrete(record: Any) -> bool:
    dtype = getattr(record, "dtype", None)
    return isinstance(record, int | torch.SymInt) or (dtype is not None and not _width(dtype))


def _width(dtype: Any) -> int:
    """Return the bytes of a floating-point dtype's real part, and 0 for anything else."""
    if not isinstance(dtype, torch.dtype) or not (dtype.is_floating_point or dtype.is_complex):
        return 0
    return int(dtype.itemsize) // (2 if dtype.is_complex else 1)
