"""What ONNX's schemas say of the standard operators."""

from dataclasses import dataclass
from functools import lru_cache

from onnx import AttributeProto, NodeProto, defs

from . import _attributes
from ._constants import Constants
from ._graph import Attribute

# Anyone can register a schema in another domain, and it claims to be deterministic by default.
_STANDARD_DOMAINS = ("", "ai.onnx.ml", "ai.onnx.preview", "ai.onnx.preview.training")

# Schemas don't say what commutes. Max and Min are missing because 0.0 and -0.0 tie.
_COMMUTATIVE = frozenset(
    {"Add", "Mul", "Sum", "Mean", "Equal", "And", "Or", "Xor"}
    | {"BitwiseAnd", "BitwiseOr", "BitwiseXor"}
)


@dataclass(frozen=True)
class Schema:
    """One version of a standard operator."""

    version: int
    is_random: bool
    is_commutative: bool
    """Whether two operands may be swapped. With more, the order of rounding would change."""
    has_list_defaults: bool
    carries_shapes: bool
    """Whether shape inference follows the values of a shape through it."""
    defaults: frozenset[Attribute]
    output_types: tuple[frozenset[str], ...]


@lru_cache(maxsize=4096)
def lookup(domain: str, name: str, version: int) -> Schema | None:
    """The schema of a standard operator, in an opset that the installed onnx knows."""
    schema = _find(domain, name, version)
    if schema is None:
        return None
    # A tensor's id means nothing outside one model's table, so such a default is left out.
    skipped = (AttributeProto.UNDEFINED, AttributeProto.TENSOR, AttributeProto.TENSORS)
    defaults = [attribute.default_value for attribute in schema.attributes.values()]
    return Schema(
        version=schema.since_version,
        is_random=_is_random(schema, version),
        is_commutative=(
            not domain and name in _COMMUTATIVE and "broadcast" not in schema.attributes
        ),
        has_list_defaults="auto_pad" in schema.attributes or name == "Scan",
        carries_shapes=schema.has_data_propagation_function,
        defaults=frozenset(
            _attributes.of_proto(default, Constants(None))
            for default in defaults
            if default.type not in skipped
        ),
        output_types=tuple(frozenset(output.types) for output in schema.outputs),
    )


def newest_opset(domain: str) -> int | None:
    """The newest version of a standard domain that the installed onnx knows."""
    if domain not in _STANDARD_DOMAINS:
        return None
    versions: dict[str, tuple[int, int]] = defs.C.schema_version_map()
    return versions[domain][1] if domain in versions else None


def _find(domain: str, name: str, version: int) -> defs.OpSchema | None:
    if not 0 < version <= (newest_opset(domain) or 0):
        return None
    try:
        return defs.get_schema(name, version, domain)
    except (defs.SchemaError, TypeError):  # A name that isn't UTF-8 is a TypeError.
        return None


def _is_random(schema: defs.OpSchema, version: int) -> bool:
    """Whether the operator itself draws random numbers, leaving aside the bodies it is given."""
    if "seed" in schema.attributes or (schema.domain, schema.name) == ("", "Dropout"):
        return True  # Older releases of onnx have no tags.
    tag = getattr(schema, "node_determinism", None)
    if tag is None or tag.name != "NonDeterministic":
        return False
    # The tag also goes to whatever takes a body, or is defined in terms of something that does.
    if any(attr.type == defs.OpSchema.AttrType.GRAPH for attr in schema.attributes.values()):
        return False
    return _may_be_random(list(schema.function_body.node), version)


def _may_be_random(nodes: list[NodeProto], version: int) -> bool:
    """Whether a definition has a random node, or is missing."""
    for node in nodes:
        schema = lookup(node.domain, node.op_type, version)
        if schema is None or schema.is_random:
            return True
        nodes.extend(inner for attribute in node.attribute for inner in attribute.g.node)
    return not nodes
