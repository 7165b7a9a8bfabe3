"""Compare and spell the declared types of values."""

from onnx import TensorProto, TypeProto

_INTEGERS = frozenset(
    TensorProto.DataType.Value(f"{sign}INT{bits}") for sign in ("", "U") for bits in (8, 16, 32, 64)
)

# An element type, or 0, and the static size of each axis, as far as they are known.
StaticType = tuple[int, tuple[int | None, ...] | None]


def static_type(declared: TypeProto) -> StaticType:
    """A tensor type without the names of its dimensions."""
    tensor = declared.tensor_type
    if not tensor.HasField("shape"):
        return tensor.elem_type, None
    sizes = (dim.dim_value if dim.HasField("dim_value") else -1 for dim in tensor.shape.dim)
    return tensor.elem_type, tuple(size if size >= 0 else None for size in sizes)


def conflict(first: TypeProto, second: TypeProto) -> str | None:
    """Why no value can have both types."""
    kinds = first.WhichOneof("value"), second.WhichOneof("value")
    if all(kinds) and kinds[0] != kinds[1]:
        return f"their types are {kinds[0]} and {kinds[1]}"
    (dtype, dims), (other_dtype, other_dims) = static_type(first), static_type(second)
    if dtype and other_dtype and dtype != other_dtype:
        return f"their element types are {_name(dtype)} and {_name(other_dtype)}"
    if dims is None or other_dims is None:
        return None
    sizes = zip(dims, other_dims, strict=False)
    if len(dims) != len(other_dims) or any(len({*pair} - {None}) > 1 for pair in sizes):
        return f"their shapes are {list(dims)} and {list(other_dims)}"
    return None


def is_integer(declared: TypeProto) -> bool:
    """Whether this is known to be a tensor of integers."""
    return declared.tensor_type.elem_type in _INTEGERS


def type_string(declared: TypeProto) -> str | None:
    """A type as schemas spell it, if runtimes can be relied on to copy it."""
    kind = declared.WhichOneof("value")
    if kind == "sequence_type":
        element = type_string(declared.sequence_type.elem_type)
        return element and f"seq({element})"
    if kind == "tensor_type" and 0 < declared.tensor_type.elem_type <= TensorProto.BFLOAT16:
        return f"tensor({_name(declared.tensor_type.elem_type)})"
    return None


def _name(dtype: int) -> str:
    known = dtype in TensorProto.DataType.values()
    return TensorProto.DataType.Name(dtype).lower() if known else str(dtype)
