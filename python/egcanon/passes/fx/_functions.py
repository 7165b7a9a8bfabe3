"""The effects of the torch functions and tensor methods that `symbolic_trace` records."""

import inspect
from collections.abc import Hashable
from dataclasses import replace
from types import FunctionType
from typing import Any

import torch
import torch.nn.functional as F

from egcanon.passes.fx._arguments import literal_key, slots_in
from egcanon.passes.fx._binding import bind, without_defaults
from egcanon.passes.fx._effect import PURE, WRITES, Call, Effect, main_reason
from egcanon.passes.fx._names import name_set
from egcanon.passes.fx._schemas import Schema, effect_of, is_switched_off, overloads_of

_BINDINGS = (
    torch._C._VariableFunctions,
    *(torch._C._nn, torch._C._linalg, torch._C._fft, torch._C._special),
)

# Methods with no operator of their name: the first kind returns numbers or a copy, the second
# may return the tensor itself.
_UNSHARED = name_set(
    "dim element_size get_device is_contiguous ndimension nelement new_tensor numel size",
    "storage_offset stride tolist",
)
_CONVERSIONS = name_set(
    "bfloat16 bool byte cdouble cfloat char contiguous cpu cuda double float half int long short",
    "to type xpu",
)

# Python functions with no operator of their name, or with one that lacks their effects.
_DROPOUTS = name_set("dropout1d dropout2d dropout3d")
_RANDOM = name_set("fractional_max_pool2d fractional_max_pool3d gumbel_softmax")
_ONE_RESULT = name_set(
    "_threshold affine_grid cross_entropy fold grid_sample interpolate local_response_norm",
    "lp_pool1d lp_pool2d lp_pool3d multilabel_soft_margin_loss normalize softmin softsign",
    "tanhshrink",
)
_MANY_RESULTS = {"unique", *(f"adaptive_max_pool{rank}d_with_indices" for rank in "123")}
_ACTS_AS = {
    **dict.fromkeys(_DROPOUTS, "dropout"),
    **dict.fromkeys(_RANDOM, "rand"),
    **dict.fromkeys(_ONE_RESULT, "type_as"),
    **dict.fromkeys(_MANY_RESULTS, "sort"),
}


def call_function(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | None:
    """Analyse a call of a function. Return `None` unless it is one of torch's own."""
    if isinstance(function, torch._ops.OpOverloadPacket):
        schemas = overloads_of(*function._qualified_op_name.split("::"))
        return _call_operator(function, schemas, args, kwargs)
    if function is torch.tensor:  # It has no schema, and always copies.
        return Call(function, (args, kwargs), PURE)
    name = getattr(function, "__name__", None)
    if not isinstance(name, str):
        return None
    if any(getattr(module, name, None) is function for module in _BINDINGS):
        return _call_operator(name, overloads_of("aten", name), args, kwargs)
    if getattr(torch.Tensor, name, None) is function:
        return call_method(name, args, kwargs)
    for module in (F, torch.functional):
        # The test of `__module__` rejects a function that someone has patched in.
        if vars(module).get(name) is function and function.__module__ == module.__name__:
            return _call_python(function, args, kwargs)
    return None


def call_method(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | None:
    """Analyse a call of a method. Return `None` unless tensors have it."""
    if name in _UNSHARED or name in _CONVERSIONS:
        aliases = slots_in(args[:1]) if name in _CONVERSIONS else ()
        call = _call_operator(name, overloads_of("aten", name), args, kwargs)
        arguments = call.arguments if call else (args, kwargs)
        return Call(("method", name), arguments, Effect(aliases=aliases))
    method = getattr(torch.Tensor, name, None)
    if not callable(method):
        return None
    if isinstance(method, FunctionType):
        return _call_python(method, args, kwargs)
    schemas = overloads_of("aten", name)
    # `x.where(c, y)` is not `torch.where(x, c, y)`.
    is_function = all(s.parameters and s.parameters[0].name == "self" for s in schemas)
    return _call_operator(name if is_function else ("method", name), schemas, args, kwargs)


def _call_operator(
    name: Hashable, schemas: tuple[Schema, ...], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Call | None:
    """Analyse a call whose overload torch picks at run time, by allowing for all that fit."""
    kwargs = dict(kwargs)
    out = kwargs.pop("out", None)
    # Python's bindings add these keywords, which no schema has.
    for keyword in ("as_tuple", "requires_grad"):
        if kwargs.get(keyword) is False and name != "requires_grad_":
            del kwargs[keyword]
    fits = [(s, bound) for s in schemas if (bound := bind(s.parameters, args, kwargs)) is not None]
    # The 1 in `x.max(1)` is a dimension, not a tensor to compare with.
    fits = [fit for fit in fits if not _takes_a_number_for_a_tensor(*fit)] or fits
    if fits:
        effect = _combined([effect_of(schema, bound) for schema, bound in fits])
    elif schemas and not isinstance(name, torch._ops.OpOverloadPacket):
        effect = _effect_of_any(schemas, args, kwargs)
        effect = replace(effect, sequence=effect.sequence or "as_tuple" in kwargs)
    else:
        # A packet's `out=` variants have keywords of any name.
        return None
    forms = [without_defaults(schema.parameters, bound) for schema, bound in fits]
    agree = len({literal_key(form) for form in forms}) == 1
    extra = {} if out is None else {"out": out}
    arguments = forms[0] | extra if agree else (args, kwargs | extra)
    return Call(name, arguments, _writing(effect, out))


def _takes_a_number_for_a_tensor(schema: Schema, bound: dict[str, Any]) -> bool:
    tensors = (bound[p.name] for p in schema.parameters if p.type == "Tensor")
    return any(isinstance(value, int | float | complex) for value in tensors)


def _call_python(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | None:
    """Analyse one of the Python functions that wrap an operator."""
    name = _ACTS_AS.get(function.__name__, function.__name__)
    schemas = overloads_of("aten", name)
    try:
        signature = inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return None
    if not schemas:
        return None
    signature.apply_defaults()
    bound = dict(signature.arguments)
    effect = _effect_of_any(schemas, args, kwargs, bound)
    effect = _writing(effect, bound.get("out"))
    if bound.get("inplace", False) is not False:
        effect = _writing(effect, bound.get("input"))
    if bound.get("max_norm") is not None:
        # The oldest spelling of `embedding_bag` has these two the other way round.
        effect = _writing(effect, (bound.get("weight"), bound.get("input")))
    return Call(function, bound, effect)


def _effect_of_any(
    schemas: tuple[Schema, ...],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    known: dict[str, Any] | None = None,
) -> Effect:
    """Allow for any operand in any parameter whose value isn't `known`, as in `x.view(n, 2)`."""
    anything = (args, tuple(kwargs.values()))
    effects = []
    for schema in schemas:
        bound = {p.name: (known or {}).get(p.name, anything) for p in schema.parameters}
        if args and "self" in bound and schema.parameters[0].name == "self":
            bound["self"] = args[0]
        if known and is_switched_off(schema.name, known):
            schema = replace(schema, random=False)
        effects.append(effect_of(schema, {**bound, "*": anything}))
    return _combined(effects)


def _writing(effect: Effect, target: Any) -> Effect:
    slots = slots_in(target)
    return _combined([effect, Effect(WRITES, slots, slots) if slots else PURE])


def _combined(effects: list[Effect]) -> Effect:
    return Effect(
        must_run=main_reason(effect.must_run for effect in effects),
        aliases=tuple({slot for effect in effects for slot in effect.aliases}),
        writes=tuple({slot for effect in effects for slot in effect.writes}),
        barrier=any(effect.barrier for effect in effects),
        sequence=any(effect.sequence for effect in effects),
    )
