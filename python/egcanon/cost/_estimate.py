"""The roofline bounds of a matmul plan, in exact arithmetic."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from fractions import Fraction

from . import _checks as check
from ._envelope import HardwareEnvelope
from ._plan import MatmulCostPlan, flops, retained_bytes, traffic_bytes
from ._tensor import TensorSpec, can_accumulate, dtype_name


class Bottleneck(str, enum.Enum):
    """Which lower bound is the larger. BALANCED means exactly equal."""

    COMPUTE = "COMPUTE"
    """The arithmetic takes longer."""
    TRAFFIC = "TRAFFIC"
    """The memory traffic takes longer."""
    BALANCED = "BALANCED"
    """An exact tie."""

    __str__ = str.__str__


@dataclass(frozen=True)
class MatmulEstimate:
    """What a plan must at least compute, move and keep. Ratios and times are fractions."""

    plan_id: str
    """The SHA-256 of the plan's content."""
    output_shape: tuple[int, ...]
    """`(*batch, m, n)`."""
    flops: int
    """2·executions·batch·m·k·n."""
    traffic_bytes: int
    """The bytes read and written, over all executions."""
    retained_activation_bytes: int
    """The extra retained tensors, and the output's copies."""
    arithmetic_intensity: Fraction
    """FLOPs for each byte."""
    compute_lower_bound_seconds: Fraction
    """`flops` at the peak rate."""
    traffic_lower_bound_seconds: Fraction
    """`traffic_bytes` at the sustained rate."""
    lower_bound_seconds: Fraction
    """The larger of the two."""
    bottleneck: Bottleneck
    """Which of the two that is."""


def estimate_matmul(plan: MatmulCostPlan) -> MatmulEstimate:
    """The lower bounds of `plan` on its envelope."""
    check.instance("plan", plan, MatmulCostPlan)
    work, moved = flops(plan), traffic_bytes(plan)
    compute = work / Fraction(plan.envelope.peak_flops_per_second)
    traffic = moved / Fraction(plan.envelope.sustained_bytes_per_second)
    larger = Bottleneck.COMPUTE if compute > traffic else Bottleneck.TRAFFIC
    return MatmulEstimate(
        plan_id=plan.plan_id,
        output_shape=plan.output.shape,
        flops=work,
        traffic_bytes=moved,
        retained_activation_bytes=retained_bytes(plan),
        arithmetic_intensity=Fraction(work, moved),
        compute_lower_bound_seconds=compute,
        traffic_lower_bound_seconds=traffic,
        lower_bound_seconds=max(compute, traffic),
        bottleneck=Bottleneck.BALANCED if compute == traffic else larger,
    )


def matmul(
    lhs: TensorSpec,
    rhs: TensorSpec,
    *,
    peak_flops_per_second: float,
    sustained_bytes_per_second: float,
    output_dtype: str | None = None,
) -> MatmulEstimate:
    """The bounds of one `lhs @ rhs` that reads each operand once, and writes and keeps its output.

    The rates are taken to hold for these dtypes.
    """
    operand = check.instance("lhs", lhs, TensorSpec).dtype
    output = operand if output_dtype is None else dtype_name("output_dtype", output_dtype)
    envelope = HardwareEnvelope(
        peak_flops_per_second=peak_flops_per_second,
        sustained_bytes_per_second=sustained_bytes_per_second,
        operand_dtype=operand,
        accumulation_dtype=output if can_accumulate(operand, output) else operand,
        source="the arguments of egcanon.cost.matmul",
        date="1970-01-01",  # Today's date would change the plan's id overnight.
        owner="the caller",
    )
    return estimate_matmul(MatmulCostPlan(lhs, rhs, envelope, output_dtype=output))
