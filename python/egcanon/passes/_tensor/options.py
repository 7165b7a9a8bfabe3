"""The arguments that both adapters' `optimize` take, checked."""

from __future__ import annotations

import time
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass

from ..._native import Rule
from ..._support.arguments import checked_seconds
from ..._support.errors import InputError
from ...cost import HardwareEnvelope
from ...cost import _checks as check
from .prices import DEFAULT_MACHINE
from .rules import TENSOR_RULES

HALF_DTYPES = ("float16", "bfloat16")
FLOAT_DTYPES = ("float32", "float64", *HALF_DTYPES)


@dataclass(frozen=True)
class Options:
    rules: tuple[Rule, ...]
    sizes: Mapping[Hashable, int]
    machine: HardwareEnvelope
    deadline: float | None
    reassociated_dtypes: tuple[str, ...]

    @classmethod
    def checked(
        cls,
        rules: Iterable[Rule] | None = None,
        sizes: Mapping[str, int] | None = None,
        machine: HardwareEnvelope | None = None,
        time_limit: float | None = None,
        reassociate_half: bool = False,
    ) -> Options:
        """The time limit counts from this call."""
        if rules is not None and (not isinstance(rules, Iterable) or isinstance(rules, str)):
            raise InputError(f"rules must be a sequence of Rule, not {rules!r}")
        if sizes is not None and not isinstance(sizes, Mapping):
            raise InputError(f"sizes must map the names of dimensions to integers, not {sizes!r}")
        given = TENSOR_RULES if rules is None else rules
        machine = DEFAULT_MACHINE if machine is None else machine
        seconds = checked_seconds("time_limit", time_limit)
        return cls(
            tuple(check.instance("each of rules", rule, Rule) for rule in given),
            {name: check.count(f"sizes[{name!r}]", size) for name, size in (sizes or {}).items()},
            check.instance("machine", machine, HardwareEnvelope),
            None if seconds is None else time.monotonic() + seconds,
            tuple(dtype for dtype in FLOAT_DTYPES if reassociate_half or dtype not in HALF_DTYPES),
        )

    def seconds_left(self, share: float = 1.0) -> float | None:
        """A share of the time that remains, or None without a limit."""
        if self.deadline is None:
            return None
        return max(0.0, self.deadline - time.monotonic()) * share
