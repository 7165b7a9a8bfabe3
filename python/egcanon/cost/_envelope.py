"""What a machine can do at best, and where those figures came from."""

from __future__ import annotations

import datetime
from dataclasses import dataclass

from .._support.errors import InputError
from . import _checks as check
from ._tensor import accumulator_name, dtype_name

MATMUL = "matmul"
MAIN_MEMORY = "main memory"


@dataclass(frozen=True, kw_only=True)
class HardwareEnvelope:
    """Peak rates, the work that they hold for, and their provenance.

    `memory_boundary` names what the bytes cross, such as "HBM" or "L2". `date` is YYYY-MM-DD.
    """

    peak_flops_per_second: float
    """The rate of arithmetic."""
    sustained_bytes_per_second: float
    """The rate of memory traffic."""
    operand_dtype: str
    """The operands' type for which the rates hold."""
    accumulation_dtype: str | None = None
    """The type of the sums, by default the operands'."""
    operation_class: str = MATMUL
    """The kind of work for which the rates hold."""
    memory_boundary: str = MAIN_MEMORY
    source: str
    """Where the rates come from."""
    date: str
    owner: str
    """Who answers for them."""

    def __post_init__(self) -> None:
        for name in ("operation_class", "memory_boundary", "source", "owner"):
            check.text(name, getattr(self, name))
        for name in ("peak_flops_per_second", "sustained_bytes_per_second"):
            check.store(self, **{name: check.rate(name, getattr(self, name))})
        operand = dtype_name("operand_dtype", self.operand_dtype)
        check.store(
            self,
            operand_dtype=operand,
            accumulation_dtype=accumulator_name(operand, self.accumulation_dtype),
            date=_iso_date(self.date),
        )


def _iso_date(date: object) -> str:
    written = str(date)
    try:
        # The round trip refuses the other ISO forms, which only newer Pythons parse.
        if datetime.date.fromisoformat(written).isoformat() == written:
            return written
    except ValueError:
        pass
    raise InputError(f"date must be an ISO date, YYYY-MM-DD, not {date!r}")
