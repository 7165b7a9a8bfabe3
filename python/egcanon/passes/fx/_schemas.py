"""Read an operator's effects from its schema and tags, and correct what those leave out."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tag

from egcanon.passes.fx._arguments import slots_in
from egcanon.passes.fx._binding import Parameter, bind, without_defaults
from egcanon.passes.fx._effect import OUTSIDE, RANDOM, UNKNOWN, WRITES, Call, Effect, opaque
from egcanon.passes.fx._names import name_set

_BUILT_IN = ("aten", "prims")

# Each of the lists below holds the starts or the ends of operators' names.

# These return nothing, and their only effect is to raise. A repeat can't fail.
_CHECKS = ("_assert_", "sym_constrain_range", "_linalg_check_errors", "_validate_")

# These look pure, but have undeclared writes or read more than their operands' values.
_NOT_FUNCTIONS = (
    "_copy_from",
    "_cudnn_rnn_flatten_weight",
    "_cufft_",
    "_cslt_sparse_mm_search",
    "_lazy_clone",
    "_make_dual",
    "_make_token",
    "_resize_output",
    "_unpack_dual",
    "_version",
    "from_file",
    "get_gradients",
    "is_leaf",
    "is_set_to",
    "output_nr",
    "retains_grad",
)

# Other operators that take running statistics update them, without saying so.
_KEEPS_STATISTICS = ("_backward", "_functional", "_no_training", "_no_update")

# Common operators whose results are new, though no tag or `out=` variant shows it.
_ALLOCATES = tuple(
    name_set(
        "conv1d conv2d conv3d conv_transpose max_pool scaled_dot_product_ _scaled_dot_product_",
        "batch_norm native_batch_norm layer_norm group_norm instance_norm rms_norm",
        "zeros ones full empty rand new_ lift_fresh_copy index_put masked_fill repeat flip roll",
    )
)
_ALLOCATING_TAGS = frozenset({Tag.pointwise, Tag.core, Tag.view_copy})

# Whole names. These may return their operand itself, and change nothing when called again.
_IDEMPOTENT = name_set("alpha_dropout contiguous dropout feature_alpha_dropout feature_dropout to")


@dataclass(frozen=True)
class Schema:
    """What one overload of an operator declares."""

    name: str
    parameters: tuple[Parameter, ...]
    trusted: bool
    """Whether the schema, as corrected here, names every tensor that the operator writes."""
    custom: bool
    random: bool
    allocates: bool
    sequence: bool
    rebinds: bool
    """Whether a write may make its target share the memory of another operand."""


def call_overload(overload: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | None:
    """Analyse a call of one overload, such as `aten.add.Tensor`."""
    schema = schema_of(overload)
    bound = bind(schema.parameters, args, kwargs)
    if bound is None:
        return None
    return Call(overload, without_defaults(schema.parameters, bound), effect_of(schema, bound))


@cache
def overloads_of(namespace: str, name: str) -> tuple[Schema, ...]:
    """Return an operator's overloads, less its `out=` variants and those of TorchScript."""
    return tuple(
        schema_of(overload)
        for overload in _overloads(namespace, name)
        if not _has_out(overload) and torch._C._dispatch_has_kernel(overload.name())
    )


@cache
def schema_of(overload: Any) -> Schema:
    declared, tags = overload._schema, set(overload.tags)
    name = declared.name.partition("::")[2]
    parameters = tuple(map(Parameter.of, declared.arguments))
    custom = overload.namespace not in _BUILT_IN
    returns = [str(result.type) for result in declared.returns]
    return Schema(
        name=name,
        parameters=parameters,
        trusted=_declares_its_writes(overload, name),
        custom=custom,
        random=bool(tags & {Tag.nondeterministic_seeded, Tag.nondeterministic_bitwise})
        or any(parameter.type == "Generator" for parameter in parameters),
        allocates=not any("Tensor" in kind or kind in ("t", "Any") for kind in returns)
        or (not custom and _allocates(overload, name)),
        sequence=len(returns) > 1 or any("List[" in kind and "Tensor" in kind for kind in returns),
        rebinds=name.startswith("set_") or custom,
    )


def effect_of(schema: Schema, bound: dict[str, Any]) -> Effect:
    """Return the effects of calling `schema` with `bound`, the value of each parameter."""
    everything = slots_in(*bound.values())
    if not schema.trusted:
        return opaque(everything)
    writes = slots_in(*(bound[p.name] for p in schema.parameters if p.written))
    aliases = slots_in(*(bound[p.name] for p in schema.parameters if p.aliased))
    if schema.custom:
        aliases = (*everything, OUTSIDE)
    elif schema.name == "einsum" and len(set(everything)) > 1:
        aliases = ()  # Only an einsum of one tensor may be a view.
    elif not aliases and not schema.allocates:
        aliases = everything
    if writes and schema.rebinds:
        writes = aliases = (*everything, *aliases)
    writes += _statistics_written(schema, bound)
    must_run = None
    if schema.random and not is_switched_off(schema.name, bound):
        must_run = RANDOM
    elif schema.custom:
        # Nothing obliges a custom operator to say that it has randomness or state inside.
        must_run = UNKNOWN
    elif writes:
        must_run = WRITES
    return Effect(must_run, aliases, writes, sequence=schema.sequence)


def is_idempotent(target: Any) -> bool:
    """Whether `target(target(x))` equals `target(x)`, so long as it isn't random."""
    if not isinstance(target, torch._ops.OpOverload):
        return False
    schema = schema_of(target)
    return not schema.custom and schema.name in _IDEMPOTENT


def is_switched_off(name: str, bound: dict[str, Any]) -> bool:
    """Whether the arguments of a random operator turn its randomness off."""
    if bound.get("train") is False or bound.get("training") is False:
        return True
    rate = bound.get("dropout_p", bound.get("dropout"))
    # The fused kernels advance the generator even at a rate of zero.
    if name.startswith(("dropout", "alpha_dropout", "feature_")):
        rate = bound.get("p")
    return isinstance(rate, int | float) and rate == 0


def _statistics_written(schema: Schema, bound: dict[str, Any]) -> tuple[int, ...]:
    if "running_mean" not in bound or schema.name.endswith(_KEEPS_STATISTICS):
        return ()
    if bound.get("training") is False or bound.get("use_input_stats") is False:
        return ()
    return slots_in(bound["running_mean"], bound.get("running_var"))


def _declares_its_writes(overload: Any, name: str) -> bool:
    declared = overload._schema
    if name.startswith(_NOT_FUNCTIONS):
        return False
    if overload.namespace not in _BUILT_IN and Tag.pt2_compliant_tag not in overload.tags:
        return False
    if any("__torch__" in str(argument.type) for argument in declared.arguments):
        return False
    if overload.namespace == "aten" and not torch._C._dispatch_has_kernel(overload.name()):
        # TorchScript's built-ins have loose schemas. Tracers use only those that read sizes.
        return name in ("sym_size", "sym_stride", "size", "stride", "dim", "numel")
    if declared.is_mutable:
        return True
    if name.endswith("_") and not name.endswith("__"):
        return False
    return bool(declared.returns) or (overload.namespace == "aten" and name.startswith(_CHECKS))


def _allocates(overload: Any, name: str) -> bool:
    """Whether every result is new memory. Many operators return a view and don't say so."""
    if overload.namespace != "aten":
        return False
    if name.startswith(_ALLOCATES):
        return True
    if Tag.maybe_aliasing_or_mutating in overload.tags:
        return False
    return not _ALLOCATING_TAGS.isdisjoint(overload.tags) or _has_handwritten_out(name)


@cache
def _has_handwritten_out(name: str) -> bool:
    return any(_has_out(o) and Tag.generated not in o.tags for o in _overloads("aten", name))


def _has_out(overload: Any) -> bool:
    return any(argument.is_out for argument in overload._schema.arguments)


def _overloads(namespace: str, name: str) -> list[Any]:
    packet = getattr(getattr(torch.ops, namespace), name, None)
    if not isinstance(packet, torch._ops.OpOverloadPacket):
        return []
    return [getattr(packet, overload) for overload in packet.overloads()]
