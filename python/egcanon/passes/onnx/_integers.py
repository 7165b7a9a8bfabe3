"""Follow the small integer tensors with which exporters compute shapes.

An element is an int, a symbolic size, or None where it is not known. Bools are 0 and 1.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, numpy_helper

from .._tensor import language as tl
from .._tensor.language import Step, Term, Value
from .._tensor.sizes import is_never_negative, is_unwieldy, product, quotient
from ._lower import Node

Integers = NDArray[np.object_]

DTYPES = ("int64", "int32", "bool")
MOST_ELEMENTS = 1024

# Narrower or larger than this, an int might have wrapped around.
_LIMITS = {"int64": 1 << 63, "int32": 1 << 31, "bool": 2}


def is_small(shape: Sequence[Any], dtype: str) -> bool:
    is_static = all(isinstance(size, int) for size in shape)
    return dtype in DTYPES and is_static and 0 <= np.prod(shape, dtype=object) <= MOST_ELEMENTS


def of_source(node: Node) -> Integers | None:
    """The result of a node that makes integers out of a shape."""
    op_type, attributes = node.proto.op_type, node.attributes
    shape = node.operands[0].tensor.shape
    if op_type == "Shape":
        return np.array(shape[attributes.get("start", 0) : attributes.get("end")], object)
    if op_type == "Size":
        return np.array(product(shape), object)
    fill = attributes.get("value") if op_type == "ConstantOfShape" else None
    if fill is None or fill.data_type != TensorProto.INT64 or fill.data_location:
        return None
    dims = node.sizes(0) or []
    value = numpy_helper.to_array(fill).item()
    return np.full(dims, value, object) if is_small(dims, "int64") else None


def of_term(term: Term, known: Mapping[Value, Integers]) -> Integers | None:
    """The result of a term whose operands are known."""
    found: dict[Term, Integers] = {}
    for step in tl.steps_of(term):
        has_operands = all(x in found or x in known for x in step.operands)
        if not (has_operands and is_small(step.tensor.shape, step.tensor.dtype)):
            return None
        operands = [found[x] if isinstance(x, Step) else known[x] for x in step.operands]
        found[step] = np.array(_apply(step, operands), object)
    return found[term] if isinstance(term, Step) else known.get(term)


def _apply(step: Step, operands: list[Integers]) -> Any:
    x, shape = operands[0], [size for size in step.tensor.shape if isinstance(size, int)]
    operation: tuple[Any, ...] = (step.op, *step.params)
    match operation:
        case ("reshape", _):
            return x.reshape(shape)
        case ("broadcast", _):
            return np.broadcast_to(x, shape)
        case ("transpose", perm):
            return x.transpose(perm)
        case ("concat", axis):
            return np.concatenate(operands, axis)
        case ("take", axis, picks):
            return x.take(np.array(tl.indices_of(picks, x.shape[axis]), np.intp), axis)
    name = step.function if step.op == "map" else step.op
    function = _FUNCTIONS.get(name[0] if isinstance(name, tuple) else name)
    if function is None:
        return np.full(shape, None)

    def element(*values: Any) -> Any:
        result = None if None in values else function(*values)
        limit = _LIMITS[step.tensor.dtype]
        if isinstance(result, int):
            return int(result) if (0 if limit == 2 else -limit) <= result < limit else None
        return None if result is None or limit == 2 or is_unwieldy(result) else result

    return np.frompyfunc(element, len(operands), 1)(*operands)


def _are_plain(a: Any, b: Any) -> bool:
    """Whether every convention for dividing these gives the same result."""
    return isinstance(a, int) and isinstance(b, int) and a >= 0 and b > 0


def _equal(a: Any, b: Any) -> bool | None:
    if a == b:
        return True
    return False if is_never_negative(a - b - 1) or is_never_negative(b - a - 1) else None


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": lambda a, b: a // b if _are_plain(a, b) else quotient(a, b),
    "mod": lambda a, b: a % b if _are_plain(a, b) else None,
    "cast": lambda value: value,
    "equal": _equal,
    "where": lambda condition, a, b: a if condition else b,
}
