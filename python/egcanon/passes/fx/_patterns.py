"""Analyse each distinct pattern of call once: a real graph has many nodes and few patterns."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.fx import Node

from egcanon.passes.fx._arguments import INCOMPARABLE, Slot, by_name, flatten, with_slots
from egcanon.passes.fx._builtins import acts_on_sequences, builtin_effect
from egcanon.passes.fx._commutative import is_symmetric, with_number_last
from egcanon.passes.fx._effect import NEW_LEAF, PURE, Call, Effect, main_reason, opaque
from egcanon.passes.fx._functions import call_function, call_method
from egcanon.passes.fx._names import name_of
from egcanon.passes.fx._schemas import call_overload, is_idempotent


@dataclass(frozen=True, slots=True)
class Pattern:
    """What holds for every call that has one target and the same literals in the same places."""

    key: int
    """Equal for patterns that are spellings of the same call."""

    effect: Effect
    """Its slots count the operands in normal order."""

    order: tuple[int, ...] | None
    """The operands in normal order, if they were written in another."""

    symmetric: bool
    """Whether the call has two operands that the user allows to be swapped."""

    incomparable: bool
    """Whether an argument is an object that can't be compared."""

    complete: bool
    """Whether the key and effect hold for every such call, whatever its operands and users."""


class Patterns:
    """The patterns met so far, and the numbers of their keys."""

    def __init__(self, commutative: bool = False, for_rewriting: bool = False) -> None:
        self.commutative = commutative
        self.for_rewriting = for_rewriting
        """Whether the pass is `optimize`, which never merges nodes."""
        self.check_records = commutative or for_rewriting
        """Whether the pass relies on recorded dtypes and layouts."""
        self._numbers: dict[Hashable, int] = {}
        self.known: dict[tuple[Hashable, ...], Pattern] = {}
        self.runs_autograd = False
        """Whether some call computes gradients, and so sees the history of its operands."""

    def number(self, *key: Hashable) -> int:
        """Return the small integer that stands for `key`."""
        return self._numbers.setdefault(key, len(self._numbers))

    def learn(self, node: Node, spelling: tuple[Hashable, ...], count: int) -> Pattern:
        """Analyse the first call that is written as `spelling`. It has `count` operands."""
        args, kwargs = with_slots(node)
        if self.commutative:
            args = with_number_last(node.target, args)
        incomparable = INCOMPARABLE in spelling
        call = None if incomparable else _analyse(node, args, kwargs)
        if call is None:
            # A layer or a body is told apart by what it holds, which `_scan` adds.
            name = id(node.target) if node.op == "call_function" else node.op
            call = Call(name, (args, kwargs), opaque(tuple(range(count))))
            self.runs_autograd |= _runs_autograd(node)
        effect = call.effect
        if kwargs.get("requires_grad") not in (None, False):
            effect = replace(effect, must_run=main_reason((effect.must_run, NEW_LEAF)))
        tokens, order = _normal_form(call.arguments)
        symmetric = self.commutative and count == 2 and is_symmetric(call)
        pattern = self.known[spelling] = Pattern(
            key=self.number(call.name, *tokens),
            effect=_in_order(effect, order),
            order=None if order == tuple(range(count)) else order,
            symmetric=symmetric and Node in tokens and _has_no_nesting(args, kwargs),
            incomparable=incomparable,
            complete=not symmetric and not _needs_refining(node, effect),
        )
        return pattern


def _analyse(node: Node, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | None:
    target = node.target
    if node.op == "call_method":
        return call_method(target, args, kwargs)
    if node.op != "call_function":
        return None
    if isinstance(target, torch._ops.OpOverload):
        return call_overload(target, args, kwargs)
    effect = None if kwargs else builtin_effect(target, args)
    if effect is not None:
        return Call(target, (args, kwargs), effect)
    return call_function(target, args, kwargs)


def _runs_autograd(node: Node) -> bool:
    # The last is what `torch.compile` records for `torch.func.grad`.
    return node.target is not getattr and name_of(node) in ("backward", "grad", "_autograd_grad")


def _normal_form(arguments: Any) -> tuple[list[Hashable], tuple[int, ...]]:
    """Return the tokens of named or (positional, named) arguments, and the operands' order."""
    args, named = ((), arguments) if isinstance(arguments, dict) else arguments
    tokens: list[Hashable] = [isinstance(arguments, dict)]
    slots: list[Slot] = []
    flatten((args, *by_name(named)), tokens, slots)
    return tokens, tuple(slot.index for slot in slots)


def _in_order(effect: Effect, order: tuple[int, ...]) -> Effect:
    if not effect.aliases and not effect.writes:
        return PURE if effect == PURE else effect
    places = {slot: place for place, slot in enumerate(order)}
    return replace(
        effect,
        aliases=tuple(places.get(slot, slot) for slot in effect.aliases),
        writes=tuple(places.get(slot, slot) for slot in effect.writes),
    )


def _has_no_nesting(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    return sum(isinstance(value, Slot) for value in (*args, *kwargs.values())) == 2


def _needs_refining(node: Node, effect: Effect) -> bool:
    if node.op != "call_function" or effect.writes:
        return True
    return acts_on_sequences(node.target) or is_idempotent(node.target)
