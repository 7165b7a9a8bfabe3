"""The effects of Python's operators and built-ins, and of the helpers that tracers insert."""

import builtins
import math
import operator
from typing import Any

import torch

from egcanon.passes.fx._arguments import slots_in
from egcanon.passes.fx._effect import OUTSIDE, PURE, WRITES, Effect
from egcanon.passes.fx._names import function_ids, name_set

_PURE = frozenset().union(
    function_ids(operator, "abs add and_ eq floordiv ge gt index invert le lshift lt matmul mod"),
    function_ids(operator, "mul ne neg not_ or_ pow rshift sub truediv xor"),
    function_ids(builtins, "abs bool divmod float int len pow round"),
    function_ids(math, "ceil cos exp floor log log2 log10 pow sin sqrt tan tanh trunc"),
    function_ids(torch, "sym_float sym_int sym_ite sym_max sym_min sym_not sym_sum _sym_sqrt"),
    function_ids(torch, "Size _assert _check _check_is_size numel"),
    function_ids(torch._C, "_log_api_usage_once"),
)
_SELECTS = function_ids(builtins, "max min") | function_ids(operator, "pos")
_IN_PLACE = function_ids(
    operator,
    "iadd iand ifloordiv ilshift imatmul imod imul ior ipow irshift isub itruediv ixor setitem",
)
_AUTOCAST = function_ids(torch.amp.autocast_mode, "_enter_autocast _exit_autocast")
_MODES = _AUTOCAST | function_ids(torch._C, "_set_grad_enabled")
_JOINS = function_ids(operator, "add mul or_")
_SEQUENCE_OPERATORS = _JOINS | function_ids(operator, "getitem iadd ior setitem")

_METADATA_ATTRIBUTES = name_set("device dtype is_cpu is_cuda is_nested is_sparse layout ndim shape")
_VIEW_ATTRIBUTES = name_set("H T data imag indices mH mT max min real values")


def builtin_effect(function: Any, args: tuple[Any, ...]) -> Effect | None:
    """Return the effects of `function(*args)`, or `None` if it isn't one of these."""
    identity = id(function)
    if identity in _PURE:
        return PURE
    if identity in _SELECTS:
        return Effect(aliases=slots_in(args))
    if identity in _MODES:
        return Effect("changes grad mode or autocast", barrier=True)
    if identity in _IN_PLACE:
        return Effect(WRITES, slots_in(args[:1]), slots_in(args[:1]))
    if function is operator.getitem and len(args) == 2:
        return Effect(aliases=slots_in(args[0]))
    if function is getattr and len(args) == 2 and isinstance(args[1], str):
        if args[1] in _METADATA_ATTRIBUTES:
            return PURE
        if args[1] in _VIEW_ATTRIBUTES:
            return Effect(aliases=slots_in(args[0]))
    return None


def sequence_effect(
    node: Any, slots: tuple[int, ...], has_sequence: bool, trust_shape_prop: bool
) -> Effect | None:
    """Return the effects of an operator if it may be acting on a Python list of tensors.

    Joining or repeating lists copies no tensor, and storing into a list keeps the tensor.
    """
    function, first = node.target, node.args[0]
    is_tensor = _is_tensor(first, trust_shape_prop)
    if function is operator.getitem:
        # An input may be a list, and so may the sum of two inputs.
        outside = (
            (OUTSIDE,) if id(getattr(first, "target", None)) in _JOINS and not is_tensor else ()
        )
        # A slice of a sequence is a sequence, and an item of a module's result may be one.
        is_nested = getattr(first, "op", None) == "call_module"
        if outside or (has_sequence and (is_nested or not isinstance(node.args[1], int))):
            return Effect(aliases=(*slots, *outside), sequence=has_sequence)
    elif id(function) in _IN_PLACE:
        if not is_tensor:
            return Effect(WRITES, slots, slots, sequence=has_sequence)
    elif has_sequence or any(isinstance(arg, tuple | list | dict) for arg in node.args):
        return Effect(aliases=slots, sequence=True)
    return None


def acts_on_sequences(function: Any) -> bool:
    """Whether `sequence_effect` applies to calls of `function`."""
    return id(function) in _SEQUENCE_OPERATORS


def _is_tensor(value: Any, trust_shape_prop: bool) -> bool:
    meta = getattr(value, "meta", {})
    if trust_shape_prop and hasattr(meta.get("tensor_meta"), "dtype"):
        return True
    return isinstance(meta.get("val", meta.get("example_value")), torch.Tensor)
