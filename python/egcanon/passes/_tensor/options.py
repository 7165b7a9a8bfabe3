"""The arguments that both adapters' `optimize` take, checked."""

import time
from collections.abc import Hashable, Iterable, Mapping

from ..._native import Rule
from ..._support.arguments import checked_seconds
from ..._support.errors import InputError
from ...cost import HardwareEnvelope
from ...cost import _checks as check
from .prices import DEFAULT_MACHINE
from .rules import FAST_MATH_RULES, TENSOR_RULES


class Options:
    """The time limit counts from when this is made."""

    def __init__(
        self,
        rules: Iterable[Rule] | None,
        sizes: Mapping[str, int] | None,
        machine: HardwareEnvelope | None,
        time_limit: float | None,
        reassociate_half: bool,
        fast_math: bool,
    ) -> None:
        if rules is not None and (not isinstance(rules, Iterable) or isinstance(rules, str)):
            raise InputError(f"rules must be a sequence of Rule, not {rules!r}")
        if sizes is not None and not isinstance(sizes, Mapping):
            raise InputError(f"sizes must map the names of dimensions to integers, not {sizes!r}")
        given = TENSOR_RULES if rules is None else rules
        machine = DEFAULT_MACHINE if machine is None else machine
        seconds = checked_seconds("time_limit", time_limit)
        self.rules = tuple(check.instance("each of rules", rule, Rule) for rule in given)
        self.rules += FAST_MATH_RULES if fast_math else ()
        self.sizes: dict[Hashable, int] = {
            name: check.count(f"sizes[{name!r}]", size) for name, size in (sizes or {}).items()
        }
        self.machine = check.instance("machine", machine, HardwareEnvelope)
        halves = ("float16", "bfloat16") if reassociate_half else ()
        self.reassociated_dtypes = ("float32", "float64", *halves)
        self._deadline = None if seconds is None else time.monotonic() + seconds

    def seconds_left(self, share: float = 1.0) -> float | None:
        """A share of the time that remains, or None without a limit."""
        if self._deadline is None:
            return None
        return max(0.0, self._deadline - time.monotonic()) * share
