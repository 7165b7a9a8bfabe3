"""Decide which calls are pure, and give one key to those that mean the same."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from onnx import TypeProto

from . import _schemas, _types
from ._attributes import GRAPH_TYPES, Kind
from ._graph import Attribute, Call, FunctionId, Op, Routine, canonical_domain

# Convolution, pooling and Scan give these defaults, the same for every item, in prose alone.
_LIST_DEFAULTS = {
    **{"strides": 1, "dilations": 1, "pads": 0, "output_padding": 0},
    **{f"scan_{side}_{what}": 0 for side in ("input", "output") for what in ("axes", "directions")},
}


class Function(NamedTuple):
    """What a caller needs to know of one of the model's functions."""

    defaults: frozenset[Attribute]
    effect: str | None


class Operator(NamedTuple):
    """What a call means."""

    key: int
    effect: str | None
    """Why it is not known to be pure, whatever its operands and bodies are."""
    standard: str = ""
    """Its name, if it is a standard operator of the default domain."""
    is_commutative: bool = False


class Operators:
    """The operators of one routine, under its opsets."""

    def __init__(self, routine: Routine, functions: Mapping[FunctionId, Function]) -> None:
        self._opsets = routine.opsets
        self._default_opsets = routine.default_opsets
        self._functions = functions
        self._keys: dict[Hashable, int] = {}
        self._resolved: dict[Call, Operator] = {}

    def key(self, meaning: Hashable) -> int:
        """A small number for anything that compares exactly. Those of constants are negative."""
        return self._keys.setdefault(meaning, len(self._keys))

    def resolve(self, call: Call) -> Operator:
        """What a call means."""
        operator = self._resolved.get(call)
        if operator is None:
            operator = self._resolved[call] = self._resolve(call)
        return operator

    def can_copy(self, op: Op, slot: int, declared: TypeProto) -> bool:
        """Whether an Identity can stand for this output of a node, and would be any simpler."""
        # A function may use only what it imports itself, in the version that the model has.
        identity, in_model = (_schemas.lookup("", "Identity", v) for v in self._default_opsets)
        if identity is None or in_model is None or identity.version != in_model.version:
            return False
        if ("", "Identity", "") in self._functions:
            return False
        if not isinstance(op, int) and self.resolve(op).standard == "Identity":
            return False
        if declared.WhichOneof("value"):
            return _types.type_string(declared) in identity.output_types[0]
        schema = None if isinstance(op, int) else self._schema(canonical_domain(op[0]), op[1])
        if schema is None or not schema.output_types:
            return False
        possible = schema.output_types[min(slot, len(schema.output_types) - 1)]
        return possible <= identity.output_types[0]

    def carries_shapes(self, op: Op) -> bool:
        """Whether shape inference follows the values of a shape through a node."""
        schema = None if isinstance(op, int) else self._schema(canonical_domain(op[0]), op[1])
        return schema is not None and schema.carries_shapes

    def _schema(self, domain: str, name: str) -> _schemas.Schema | None:
        return _schemas.lookup(domain, name, self._opsets.get(domain, 0))

    def _resolve(self, call: Call) -> Operator:
        domain, name, overload, attributes = call
        domain = canonical_domain(domain)
        function = self._functions.get((domain, name, overload))
        schema = self._schema(domain, name)
        label = f"{domain}::{name}" if domain else name
        if function is None and (schema is None or overload):
            return Operator(self.key(call), self._why_unknown(domain, label))

        effect = None
        if schema and schema.is_random:
            effect = f"{label} is random"
        elif function and function.effect:
            effect = f"in the function {label}, {function.effect}"
        elif any(map(_is_graph_reference, attributes)):
            effect = f"{label} is given its body by the function's caller"

        # Runtimes disagree on which one wins where a function has a standard operator's name.
        if schema and not function:
            attributes = _without_defaults(attributes, schema)
        elif function and not schema:
            attributes = tuple(set(attributes) - function.defaults)
        key = self.key((domain, name, overload, frozenset(attributes)))
        if schema and not function and not domain:
            return Operator(key, effect, name, schema.is_commutative)
        return Operator(key, effect)

    def _why_unknown(self, domain: str, label: str) -> str:
        version, newest = self._opsets.get(domain, 0), _schemas.newest_opset(domain)
        if newest is not None and version > newest:
            return f"opset {version} is newer than the installed onnx knows"
        return f"{label} is not known to be pure"


def _is_graph_reference(attribute: tuple[str, int, Any]) -> bool:
    _, kind, value = attribute
    return kind == Kind.REFERENCE and (value[0] in GRAPH_TYPES or value[0] == Kind.UNDEFINED)


def _without_defaults(
    attributes: tuple[tuple[str, int, Any], ...], schema: _schemas.Schema
) -> tuple[Attribute, ...]:
    kept = [attribute for attribute in attributes if attribute not in schema.defaults]
    if not schema.has_list_defaults:
        return tuple(kept)
    defaults = dict(_LIST_DEFAULTS)
    if any(name in ("auto_pad", "output_shape") for name, _, _ in kept):
        del defaults["pads"]  # Left out, they are computed.
    return tuple(
        (name, kind, value)
        for name, kind, value in kept
        if kind != Kind.INTS or set(value) != {defaults.get(name)}
    )
