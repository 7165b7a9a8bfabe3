"""Attributes as values that compare exactly: floats by their bits, and tensors by their ids."""

from array import array
from collections.abc import Hashable, Sequence
from math import isnan
from struct import pack
from typing import Any

from onnx import AttributeProto, TensorProto

from ..._support.errors import InputError
from ._constants import Constants, field_bytes
from ._graph import Attribute, Call, Op, canonical_domain


class Kind:
    """The types of attributes. Looking one up on AttributeProto is several times slower."""

    UNDEFINED = AttributeProto.UNDEFINED
    INT, INTS = AttributeProto.INT, AttributeProto.INTS
    FLOAT, FLOATS = AttributeProto.FLOAT, AttributeProto.FLOATS
    STRING, STRINGS = AttributeProto.STRING, AttributeProto.STRINGS
    TENSOR, TENSORS = AttributeProto.TENSOR, AttributeProto.TENSORS
    GRAPH, GRAPHS = AttributeProto.GRAPH, AttributeProto.GRAPHS
    SPARSE_TENSOR = AttributeProto.SPARSE_TENSOR

    REFERENCE = -1
    """Not one of ONNX's: the caller of a function supplies the value."""


GRAPH_TYPES: frozenset[int] = frozenset({Kind.GRAPH, Kind.GRAPHS})


def of_proto(attribute: AttributeProto, constants: Constants) -> Attribute:
    """An AttributeProto. Of graphs only the number is kept, since their nodes get rows."""
    if attribute.ref_attr_name:
        return attribute.name, Kind.REFERENCE, (attribute.type, attribute.ref_attr_name)
    return attribute.name, attribute.type, _value(attribute, constants)


def float_bits(values: Sequence[float]) -> bytes:
    """Floats as a file would hold them."""
    return pack(f"<{len(values)}f", *array("f", values))


def _value(attribute: AttributeProto, constants: Constants) -> Hashable:
    match attribute.type:
        case Kind.TENSOR:
            return constants.of_proto(attribute.t)
        case Kind.INT:
            return attribute.i
        case Kind.INTS:
            return tuple(attribute.ints)
        case Kind.FLOAT:
            return _floats(attribute, "f", [attribute.f])
        case Kind.FLOATS:
            return _floats(attribute, "floats", attribute.floats[:])
        case Kind.STRING:
            return attribute.s
        case Kind.STRINGS:
            return tuple(attribute.strings)
        case Kind.TENSORS:
            return tuple(map(constants.of_proto, attribute.tensors))
        case Kind.SPARSE_TENSOR if attribute.name == "sparse_value":
            return constants.of_densified(attribute.sparse_tensor)
        case Kind.GRAPH:
            return 1
        case Kind.GRAPHS:
            return len(attribute.graphs)
        case Kind.UNDEFINED:
            raise InputError(f"the attribute {attribute.name!r} has no type")
    return bytes(attribute.SerializeToString())


def _floats(attribute: AttributeProto, field: str, values: list[float]) -> bytes:
    if not any(map(isnan, values)):
        return float_bits(values)
    bits = bytearray(field_bytes(attribute, field))
    del bits[::5]  # Each float follows a tag of one byte.
    return bytes(bits)


class Ops(dict[Call, Op]):
    """What each call does: the id of a Constant node's tensor, however it is spelled, or itself."""

    def __init__(self, constants: Constants) -> None:
        self._constants = constants

    def __missing__(self, call: Call) -> Op:
        domain, name, overload, attributes = call
        op: Op | None = None
        if (canonical_domain(domain), overload, len(attributes)) == ("", "", 1):
            if name == "Constant":
                op = _constant(attributes[0], self._constants)
            elif name == "ConstantOfShape" and attributes[0] == self._default_fill():
                op = (domain, name, overload, ())
        return self.setdefault(call, call if op is None else op)

    def _default_fill(self) -> Attribute:
        """The default of ConstantOfShape, which its schema gives in prose alone."""
        return "value", Kind.TENSOR, self._constants.of_bytes(TensorProto.FLOAT, (1,), bytes(4))


def _constant(attribute: tuple[str, int, Any], constants: Constants) -> int | None:
    match attribute:
        case ("value", Kind.TENSOR, tensor):
            return int(tensor)
        case ("sparse_value", Kind.SPARSE_TENSOR, int(tensor)):
            return tensor
        case ("value_int", Kind.INT, value):
            return constants.of_bytes(TensorProto.INT64, (), pack("<q", value))
        case ("value_ints", Kind.INTS, values):
            data = pack(f"<{len(values)}q", *values)
            return constants.of_bytes(TensorProto.INT64, (len(values),), data)
        case ("value_float", Kind.FLOAT, bits):
            return constants.of_bytes(TensorProto.FLOAT, (), bits)
        case ("value_floats", Kind.FLOATS, bits):
            return constants.of_bytes(TensorProto.FLOAT, (len(bits) // 4,), bits)
        case ("value_string", Kind.STRING, text):
            return constants.of_key(TensorProto.STRING, (), (text,))
        case ("value_strings", Kind.STRINGS, texts):
            return constants.of_key(TensorProto.STRING, (len(texts),), texts)
    return None
