"""Find the values that tell a runtime the shape of a Loop's result after no iterations.

With no item to stack, ONNX Runtime takes the shape from the body's declaration, and failing that
from shape inference. Inference follows a Shape's values within a graph, but not into a body.
"""

from . import _types
from ._graph import Graph, Op, nested
from ._rows import Rows


def shape_hints(rows: Rows) -> set[int]:
    """The rows that inference can read a shape from, in loops that depend on it."""
    loops = [
        body
        for graph in rows.routine.graphs
        for node, bodies in graph.bodies.items()
        for _, body in bodies
        if _name(rows, graph.ops[node]) == "Loop" and _stacks_an_undeclared_shape(rows, body)
    ]
    if not loops:
        return set()
    graphs = {graph for body in loops for graph in nested(body)}
    hints: set[int] = set()
    for row, place in enumerate(rows.places):
        if place is None or place[0] not in graphs or place[1] < 0:
            continue
        op = place[0].ops[place[1]]
        is_derived = not hints.isdisjoint(rows.operands[row]) and rows.operators.carries_shapes(op)
        if is_derived or _name(rows, op) == "Shape":
            hints.add(row)
    return hints


def _name(rows: Rows, op: Op) -> str:
    return "" if isinstance(op, int) else rows.operators.resolve(op).standard


def _stacks_an_undeclared_shape(rows: Rows, body: Graph) -> bool:
    stacked = body.outputs[len(body.inputs) - 1 :]
    shapes = (_types.static_type(rows.model.declared_type(body, ref))[1] for ref in stacked)
    return any(shape is None or None in shape for shape in shapes)
