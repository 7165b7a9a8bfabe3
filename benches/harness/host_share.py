"""What a call on the CUDA backend costs the host, measured without a GPU."""

from __future__ import annotations

from functools import partial

import numpy as np

import egcanon
from egcanon.bench import Workload, _timing, family

from .context import Context
from .findings import Findings, Mismatch, Row, Skip, Target
from .replay_device import ReplayDevice

# The host's work doesn't depend on the order of rows, so the shuffled families would add nothing.
_FAMILIES = ("twin", "sparse", "hot", "chain")


def host_share(context: Context) -> Findings:
    """The host's share of a GPU call"""
    if not (names := [name for name in context.families if name in _FAMILIES]):
        raise Skip(f"it takes the families {', '.join(_FAMILIES)}")
    rows = [measure(context, family(name, 10 * context.rows, seed=context.seed)) for name in names]
    return Findings(
        f'{10 * context.rows:,} rows, `backend="cuda"` with a full readback, from an `Image` to '
        "the `Result`. A substitute for the device plays back the CPU's answer. Kernels, transfers "
        "and the CPU engine's part of a handoff are off the clock, and the copies to and from "
        "pinned memory are on it.",
        rows,
        [
            Target(f"Host's share of a GPU call: {row['Family']}", row["ns a row"], "≤", 5, " ns")
            for row in rows
            if row["Handoff"] == "no"
        ],
    )


def measure(context: Context, work: Workload) -> Row:
    image = work.to_image()
    device = ReplayDevice(image, work.unions)
    call = partial(egcanon.canonicalize, image, work.unions, backend="cuda")

    def sample() -> list[float]:
        device.seconds = 0.0
        return [_timing.seconds(call) - device.seconds]

    with device.installed():
        result, copied = call(), device.bytes_copied
        _check(work.name, result, device.expected)
        handoff = result.handoff_round is not None
        del result
        (share,) = _timing.repeat(sample, **context.runs())
    return {
        "Family": work.name,
        "Handoff": "yes" if handoff else "no",
        "Bytes copied a row": copied / work.num_rows,
        "Host": share,
        "ns a row": 1e9 * share.median / work.num_rows,
    }


def _check(name: str, ours: egcanon.Result, theirs: egcanon.Result) -> None:
    parts = ("signatures", "row_map", "rewrites")
    same = all(np.array_equal(getattr(ours, part), getattr(theirs, part)) for part in parts)
    if not same or ours.image != theirs.image:
        raise Mismatch(f"{name}: the driver changed the result on its way to the host")
