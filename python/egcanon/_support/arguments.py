"""Checks of the arguments that several entry points share."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from .. import _native
from .errors import InputError

if TYPE_CHECKING:
    from .types import Ids, Mode

BACKENDS = ("auto", "cpu", "cuda")
SCHEDULES = ("fastest", "synchronous")
MODES: tuple[Mode, ...] = ("none", "signatures", "full")

# The system's timers overflow on much longer waits. This one is over three weeks.
_LONGEST_LIMIT = 2_000_000


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} is {value!r}, but must be one of {', '.join(map(repr, choices))}")


def is_integer(value: object) -> bool:
    """Whether `value` is any kind of integer but a bool."""
    return hasattr(value, "__index__") and type(value).__name__ not in ("bool", "bool_")


def checked_count(name: str, value: Any, least: int) -> int | None:
    """An optional count as a plain int."""
    if value is None:
        return None
    if not is_integer(value) or value < least:
        raise InputError(f"{name} is {value!r}, but must be None or an integer of at least {least}")
    return operator.index(value)


def native_count(count: int | None) -> int | None:
    """A count that fits a machine word. No run has more rounds or threads than that."""
    return None if count is None else min(count, 2**32 - 1)


def checked_seconds(name: str, value: Any) -> float | None:
    """An optional time limit. One that is too long to matter is None."""
    if value is None:
        return None
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and value >= 0):
        raise InputError(f"{name} is {value!r}, but must be None or seconds, 0 or more")
    return float(value) if value <= _LONGEST_LIMIT else None


def check_callback(function: object, name: str = "on_round") -> None:
    if function is not None and not callable(function):
        raise TypeError(f"{name} must be callable, not {type(function).__name__}")


def checked_rules(rules: Iterable[_native.Rule]) -> list[_native.Rule]:
    if isinstance(rules, (_native.Rule, str)):
        raise TypeError(f"rules must be a list of Rules, not one {type(rules).__name__}")
    listed = list(rules)
    for place, rule in enumerate(listed):
        if not isinstance(rule, _native.Rule):
            raise TypeError(f"rules[{place}] must be a Rule, not {type(rule).__name__}")
    return listed


def map_ids(ids: Any, look_up: Callable[[Ids], Ids]) -> int | Ids:
    """Applies `look_up` to one id, or to an array of any shape."""
    import numpy as np  # `egcanon egglog` uses the checks above, and starts without NumPy.

    if isinstance(ids, (list, tuple)) and ids and isinstance(ids[0], Iterable):
        ids = np.array(ids, dtype=object)
    if isinstance(ids, np.ndarray) and ids.ndim > 0:
        return look_up(_native.id_column("ids", ids.ravel())).reshape(ids.shape)
    if isinstance(ids, Iterable) and not isinstance(ids, np.ndarray):
        return look_up(_native.id_column("ids", ids))
    return int(look_up(_native.id_column("ids", [ids]))[0])
