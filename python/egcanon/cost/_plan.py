"""A batched matmul, and how it is run."""

from __future__ import annotations

import dataclasses
import enum
import hashlib
import json
import math
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction

from .._support.errors import InputError
from . import _checks as check
from ._envelope import MAIN_MEMORY, MATMUL, HardwareEnvelope
from ._tensor import TensorSpec, accumulator_name, dtype_name


class Retention(str, enum.Enum):
    """How many copies of the output stay in memory: none, one, or one for each execution."""

    NOT_RETAINED = "NOT_RETAINED"
    """None."""
    SERIAL_REUSE = "SERIAL_REUSE"
    """One, which every execution reuses."""
    ALL_LIVE = "ALL_LIVE"
    """One for each execution."""

    __str__ = str.__str__


@dataclass(frozen=True)
class Traffic:
    """How often one execution `reads` and `writes` a whole tensor across the memory boundary."""

    reads: int = 0
    writes: int = 0

    def __post_init__(self) -> None:
        reads, writes = check.count("reads", self.reads), check.count("writes", self.writes)
        check.store(self, reads=reads, writes=writes)


_ONE_READ = Traffic(reads=1)
_ONE_WRITE = Traffic(writes=1)


@dataclass(frozen=True)
class MatmulCostPlan:
    """`executions` runs of `lhs @ rhs`, of shapes `(*batch, m, k)` and `(*batch, k, n)`.

    Left out, the output has the operands' dtype, and the accumulation dtype is the envelope's.
    `extra_retained` lists other activations that stay in memory, once each.

    The operands have one dtype and don't broadcast, and all tensors' names differ. A plan must
    match its envelope's `operation_class`, `operand_dtype`, `accumulation_dtype` and
    `memory_boundary`. It is refused if it moves no bytes, or if a count is a bool or passes 2**63 -
    1.
    """

    lhs: TensorSpec
    """The left operand."""
    rhs: TensorSpec
    """The right operand."""
    envelope: HardwareEnvelope
    """The machine's rates."""
    _: KW_ONLY
    output_name: str | None = None
    """By default "lhs@rhs", from the operands' names."""
    output_dtype: str | None = None
    """By default the operands'."""
    accumulation_dtype: str | None = None
    """The operands' dtype, or a strictly wider one."""
    memory_boundary: str = MAIN_MEMORY
    """What the traffic crosses."""
    executions: int = 1
    lhs_traffic: Traffic = _ONE_READ
    """By default one read."""
    rhs_traffic: Traffic = _ONE_READ
    """By default one read."""
    output_traffic: Traffic = _ONE_WRITE
    """By default one write."""
    retention: Retention = Retention.ALL_LIVE
    """How many copies of the output stay in memory."""
    extra_retained: tuple[TensorSpec, ...] = ()

    def __post_init__(self) -> None:
        for name in ("lhs_traffic", "rhs_traffic", "output_traffic"):
            check.instance(name, getattr(self, name), Traffic)
        check.instance("envelope", self.envelope, HardwareEnvelope)
        check.instance("lhs", self.lhs, TensorSpec)
        check.instance("rhs", self.rhs, TensorSpec)
        _check_operands(self.lhs, self.rhs)
        self._fill_in()
        self._check_names()
        self._check_envelope()
        check.count("the plan's FLOPs", flops(self))
        check.count("the plan's traffic in bytes", traffic_bytes(self), least=1)
        check.count("the plan's retained bytes", retained_bytes(self))

    @property
    def output(self) -> TensorSpec:
        """The product."""
        shape = (*self.lhs.shape[:-1], self.rhs.shape[-1])
        return TensorSpec(str(self.output_name), shape, str(self.output_dtype))

    @property
    def plan_id(self) -> str:
        """The SHA-256 of the plan's content, in hex. Equal plans have one id in every process."""
        content = dataclasses.asdict(self)
        for name in ("peak_flops_per_second", "sustained_bytes_per_second"):
            content["envelope"][name] = str(Fraction(content["envelope"][name]))
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()

    def _fill_in(self) -> None:
        def given(value: object, default: object) -> object:
            return default if value is None else value

        operand = self.lhs.dtype
        name = given(self.output_name, f"{self.lhs.name}@{self.rhs.name}")
        accumulator = self.accumulation_dtype
        if accumulator is None and self.envelope.operand_dtype == operand:
            accumulator = self.envelope.accumulation_dtype
        check.store(
            self,
            output_name=check.text("output_name", name),
            output_dtype=dtype_name("output_dtype", given(self.output_dtype, operand)),
            accumulation_dtype=accumulator_name(operand, accumulator),
            memory_boundary=check.text("memory_boundary", self.memory_boundary),
            executions=check.count("executions", self.executions, least=1),
            retention=_retention(self.retention),
            extra_retained=_tensors(self.extra_retained),
        )

    def _check_names(self) -> None:
        seen = set()
        for tensor in (self.lhs, self.rhs, self.output, *self.extra_retained):
            if tensor.name in seen:
                raise InputError(f"tensor names must be unique, but two are {tensor.name!r}")
            seen.add(tensor.name)

    def _check_envelope(self) -> None:
        needs = {
            "operation_class": MATMUL,
            "operand_dtype": self.lhs.dtype,
            "accumulation_dtype": self.accumulation_dtype,
            "memory_boundary": self.memory_boundary,
        }
        for name, needed in needs.items():
            if (stated := getattr(self.envelope, name)) != needed:
                raise InputError(f"the plan's {name} is {needed!r}, but its envelope's {stated!r}")


def _check_operands(lhs: TensorSpec, rhs: TensorSpec) -> None:
    product = f"{lhs.name} {lhs.shape} @ {rhs.name} {rhs.shape}"
    if min(len(lhs.shape), len(rhs.shape)) < 2:
        raise InputError(f"{product}: an operand's rank must be at least 2")
    if lhs.dtype != rhs.dtype:
        raise InputError(f"{product}: the dtypes differ, {lhs.dtype} and {rhs.dtype}")
    if lhs.shape[:-2] != rhs.shape[:-2]:
        raise InputError(f"{product}: the batch shapes differ, and broadcasting is refused")
    if lhs.shape[-1] != rhs.shape[-2]:
        raise InputError(f"{product}: the inner sizes differ, {lhs.shape[-1]} and {rhs.shape[-2]}")


def _retention(value: object) -> Retention:
    try:
        return Retention(value.upper() if isinstance(value, str) else value)
    except ValueError:
        names = ", ".join(Retention)
        raise InputError(f"retention must be one of {names}, not {value!r}") from None


def _tensors(values: object) -> tuple[TensorSpec, ...]:
    if not isinstance(values, Iterable):
        raise InputError(f"extra_retained must be a sequence of TensorSpec, not {values!r}")
    tensors = (check.instance("each of extra_retained", value, TensorSpec) for value in values)
    # Their order means nothing, so it must not reach equality or the plan's id.
    return tuple(sorted(tensors, key=lambda tensor: tensor.name))


def flops(plan: MatmulCostPlan) -> int:
    return 2 * plan.executions * math.prod(plan.lhs.shape) * plan.rhs.shape[-1]


def traffic_bytes(plan: MatmulCostPlan) -> int:
    tensors = (plan.lhs, plan.rhs, plan.output)
    moves = (plan.lhs_traffic, plan.rhs_traffic, plan.output_traffic)
    once = sum(t.nbytes * (m.reads + m.writes) for t, m in zip(tensors, moves, strict=True))
    return plan.executions * once


def retained_bytes(plan: MatmulCostPlan) -> int:
    copies = {
        Retention.NOT_RETAINED: 0,
        Retention.SERIAL_REUSE: 1,
        Retention.ALL_LIVE: plan.executions,
    }[plan.retention]
    return copies * plan.output.nbytes + sum(tensor.nbytes for tensor in plan.extra_retained)
