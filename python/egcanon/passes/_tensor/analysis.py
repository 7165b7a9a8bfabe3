"""The shape and dtype of each operator's result, and the e-graph analysis that tracks them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest
from typing import Any, NamedTuple

from ..._support.errors import InputError
from .sizes import Dim, Shape, Size, Sliced, Span, broadcast_of, product, symbol

ARITHMETIC = ("add", "sub", "mul", "div")
COMMUTATIVE = ("add", "mul")
LAYOUT = ("transpose", "reshape", "broadcast", "take", "concat")

# In a term, an operator's parameters are leaves that come before its operands.
PARAMETER_COUNTS = {
    **dict.fromkeys(("matmul", *ARITHMETIC), 0),
    **dict.fromkeys(("map", "transpose", "reshape", "broadcast", "concat"), 1),
    **dict.fromkeys(("take", "normalize", "reduce", "attention"), 2),
}


class ShapeError(InputError):
    """An operator's operands don't fit it."""


class Tensor(NamedTuple):
    """What is known of a value. A size that is not an int is symbolic."""

    shape: Shape
    dtype: str
    constant: bool = False
    can_reassociate: bool = False
    """Whether rules may change the order of its arithmetic."""
    needs_gradient: bool = False
    magnitude: float = 0.0
    """Its absolute value if it is one known number, and otherwise 0."""
    is_moderate: bool = False
    """Whether it is an input, a weight or a mask, and so no larger than the program's inputs."""

    @property
    def rank(self) -> int:
        return len(self.shape)

    def size(self, axis: int) -> Dim:
        """The size of a negative axis. As in broadcasting, one that is missing has size 1."""
        return self.shape[axis] if -axis <= len(self.shape) else 1


@dataclass(frozen=True)
class Typed:
    """A function whose result doesn't have the dtype of its first operand."""

    function: Hashable
    dtype: str


@lru_cache(maxsize=1 << 14)
def infer(op: str, params: tuple[Any, ...], operands: tuple[Tensor, ...]) -> Tensor:
    """The result of an operator. Sizes that might agree at run time are taken to agree."""
    dtype = operands[0].dtype
    if op in ("map", "reduce") and isinstance(params[0], Typed):
        dtype = params[0].dtype
    elif op not in ("map", "normalize", "attention") and any(x.dtype != dtype for x in operands):
        raise ShapeError(f"{op} has operands of {' and '.join(x.dtype for x in operands)}")
    shape = _shape(op, params, [x.shape for x in operands])
    is_static = all(isinstance(size, int) for size in shape)
    is_cast = op == "map" and isinstance(params[0], Typed) and len(operands) == 1
    keeps_values = op in LAYOUT or is_cast
    return Tensor(
        shape,
        dtype,
        constant=is_static and all(x.constant for x in operands),
        needs_gradient="float" in dtype and any(x.needs_gradient for x in operands),
        magnitude=operands[0].magnitude if op in LAYOUT and len(operands) == 1 else 0.0,
        is_moderate=keeps_values and all(x.is_moderate or "float" not in x.dtype for x in operands),
    )


def broadcast_shapes(*shapes: Shape) -> Shape:
    result: list[Dim] = []
    for dims in zip_longest(*map(reversed, shapes), fillvalue=1):
        static = {dim for dim in dims if isinstance(dim, int) and dim != 1}
        symbolic = [dim for dim in dims if isinstance(dim, Size)]
        if len(static) > 1:
            raise ShapeError(f"the shapes {', '.join(map(str, shapes))} don't broadcast")
        result.append(static.pop() if static else broadcast_of(symbolic) if symbolic else 1)
    return tuple(reversed(result))


def with_size(shape: Shape, axis: int, size: Dim) -> Shape:
    """A shape with one axis changed."""
    dims = list(shape)
    dims[axis] = size
    return tuple(dims)


def _shape(op: str, params: tuple[Any, ...], shapes: list[Shape]) -> Shape:
    operation: Sequence[Any] = (op, *params, *shapes)
    match operation:
        case ("matmul", a, b) if min(len(a), len(b)) >= 2:
            _common(a[-1], b[-2], f"the inner sizes of {a} @ {b}")
            return (*broadcast_shapes(a[:-2], b[:-2]), a[-2], b[-1])
        case ("add" | "sub" | "mul" | "div", _, _) | ("map", *_):
            return broadcast_shapes(*shapes)
        case ("normalize", _, axes, x, *_) if set(axes) <= set(range(-len(x), 0)):
            return shapes[0]
        case ("reduce", _, axes, x) if set(axes) <= set(range(-len(x), 0)):
            return tuple(1 if axis in axes else x[axis] for axis in range(-len(x), 0))
        case ("attention", _, _, q, k, v, *_) if len(q) == len(k) == len(v) >= 2:
            return (*q[:-1], v[-1])
        case ("transpose", perm, x) if sorted(perm) == list(range(len(x))):
            return tuple(x[axis] for axis in perm)
        case ("reshape", shape, x):
            _common(product(x), product(shape), f"the element counts of {x} and {shape}")
            return tuple(shape)
        case ("broadcast", shape, x):
            return broadcast_shapes(x, shape)
        case ("take", axis, picks, x) if -len(x) <= axis < 0:
            return with_size(x, axis, _length(picks, x[axis]))
        case ("concat", axis, x, *_) if -len(x) <= axis < 0:
            length = sum(shape[axis] for shape in shapes if len(shape) == len(x))
            result = with_size(x, axis, length)
            for shape in shapes:
                fitted = with_size(shape, axis, length) if len(shape) == len(x) else shape
                result = _common_shape(result, fitted, "the operands of concat")
            return result
    raise ShapeError(f"{op} with the parameters {params} doesn't apply to the shapes {shapes}")


def _length(picks: Span | tuple[int, ...], size: Dim) -> Dim:
    if not isinstance(picks, Span):
        return len(picks)
    return len(picks.of(size)) if isinstance(size, int) else symbol(Sliced(size, picks))


def _common(a: Dim, b: Dim, what: str) -> Dim:
    """The simpler of two expressions for one size."""
    if a == b:
        return a
    if isinstance(a, int) and isinstance(b, int):
        raise ShapeError(f"{what} differ: {a} is not {b}")
    return min(a, b, key=lambda dim: (isinstance(dim, Size), len(repr(dim)), repr(dim)))


def _common_shape(a: Shape, b: Shape, what: str) -> Shape:
    what = f"{what}, of shapes {a} and {b},"
    _common(len(a), len(b), f"the ranks of {what}")
    return tuple(_common(m, n, what) for m, n in zip(a, b, strict=True))


class Analysis:
    """Gives a tensor's class its `Tensor`, and a parameter's class the parameter itself."""

    def __init__(self, reassociated_dtypes: Sequence[str]) -> None:
        self._dtypes = reassociated_dtypes

    def make(self, op: Any, children: Sequence[Any]) -> Any:
        tensor = _apply(op, children) if children else getattr(op, "tensor", None)
        return tensor._replace(can_reassociate=tensor.dtype in self._dtypes) if tensor else op

    def merge(self, x: Any, y: Any) -> Any:
        if x == y:
            return x
        if not (isinstance(x, Tensor) and isinstance(y, Tensor) and x.dtype == y.dtype):
            raise ShapeError(f"a rule equates {x!r} with {y!r}")
        shape = _common_shape(x.shape, y.shape, "two tensors that a rule equates")
        # What holds of one way to compute a value holds of the value.
        facts: list[Any] = [*map(max, x[2:], y[2:])]
        return Tensor(shape, x.dtype, *facts)


def _apply(op: Any, children: Sequence[Any]) -> Tensor:
    if op not in PARAMETER_COUNTS:
        raise ShapeError(f"a rule uses {op!r}, but the operators are {', '.join(PARAMETER_COUNTS)}")
    count = PARAMETER_COUNTS[op]
    params, operands = tuple(children[:count]), tuple(children[count:])
    is_tensor = [isinstance(child, Tensor) for child in children]
    if not operands or any(is_tensor[:count]) or not all(is_tensor[count:]):
        raise ShapeError(f"{op} takes {count} parameters and then tensors, not {list(children)}")
    return infer(op, params, operands)
