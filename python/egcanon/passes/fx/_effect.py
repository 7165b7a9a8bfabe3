"""What a call does, besides computing its value."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

RANDOM = "draws random numbers"
WRITES = "writes to a tensor"
UNKNOWN = "is not known to be pure"
NEW_LEAF = "makes a tensor that collects its own gradient"

OUTSIDE = -1
"""The slot for all the memory that outlives a run: inputs, parameters, buffers and globals."""


@dataclass(frozen=True)
class Effect:
    """The effects of one call. A slot is the position of an operand among the call's operands."""

    must_run: str | None = None
    """Why the call must run even if an equal one already has."""

    aliases: tuple[int, ...] = ()
    """The operands whose memory the result may share."""

    writes: tuple[int, ...] = ()
    """The operands whose data or metadata the call may change."""

    barrier: bool = False
    """Whether the call may change what later ones compute, as grad mode and autocast do."""

    sequence: bool = False
    """Whether the result may be a tuple or a list of tensors."""


PURE = Effect()


def main_reason(reasons: Iterable[str | None]) -> str | None:
    """Choose one reason. `WRITES` comes last, as a body may write only to its own tensors."""
    return min(filter(None, reasons), key=lambda why: (why == WRITES, why), default=None)


def opaque(slots: tuple[int, ...]) -> Effect:
    """The worst case: a call that may keep, write and return whatever it can reach."""
    reach = (*slots, OUTSIDE)
    return Effect(UNKNOWN, aliases=reach, writes=reach, barrier=True)


@dataclass(frozen=True)
class Call:
    """A call in normal form: two that have the same `name` and `arguments` are the same."""

    name: Hashable
    arguments: Any
    effect: Effect
