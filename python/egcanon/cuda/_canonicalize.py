"""From device arrays to device arrays."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._backends.rounds import Rounds
from .._backends.session import ROUND_DTYPE
from .._support.arguments import checked_count
from .._support.errors import InputError
from ._cache import Cache, cache
from ._checks import device_of, from_arrays
from ._compaction import COLUMNS
from ._device import current_device, import_cupy, translated
from ._session import CudaSession
from ._settings import settings
from ._source import Source


@dataclass(frozen=True, eq=False, repr=False)
class DeviceResult:
    """What `cuda.canonicalize` returns. The arrays are CuPy's, of uint32, and the caller's own."""

    ops: Any
    """Each canonical row's operator id."""
    child_offsets: Any
    """Where each row's children start in `children`, and where the last row's end."""
    children: Any
    """The representative in each child slot."""
    eclasses: Any
    """Each canonical row's class id."""
    row_map: Any
    """For each input row, its row in the canonical columns."""
    rewrites: Any
    """k x 2: each class id that changed and its representative, sorted by the old id."""
    num_classes: int
    """The canonical classes."""
    converged: bool
    """Whether the fixed point was reached."""
    rounds: Rounds
    """What each round did. It is on the host."""
    handoff_round: int | None
    """The index of the first round that the GPU left to the CPU engine, if any."""

    @property
    def num_rows(self) -> int:
        """The canonical rows."""
        return len(self.ops)

    @property
    def total_pairs(self) -> int:
        """The rows that the rounds dropped."""
        return len(self.row_map) - len(self.ops)

    @property
    def total_merges(self) -> int:
        """The classes that the rounds merged. The given unions don't count."""
        return int(self.rounds.merges.sum(dtype=np.uint64))

    def __repr__(self) -> str:
        return (
            f"<egcanon.cuda.DeviceResult: {'converged' if self.converged else 'cut short'} after "
            f"{len(self.rounds):,} rounds, {self.num_rows:,} rows in {self.num_classes:,} classes>"
        )


def canonicalize(
    ops: Any,
    child_offsets: Any,
    children: Any,
    eclasses: Any = None,
    *,
    unions: Any = None,
    commutative: Iterable[int] = (),
    max_rounds: int | None = None,
) -> DeviceResult:
    """As `egcanon.canonicalize` of an `Image` of these columns, without leaving the device.

    The columns and the k x 2 `unions` are CuPy, PyTorch or JAX arrays of any integer type on one
    CUDA device, and are never changed. Any that is a list or a host array is uploaded.

    Class ids must be dense: below four times the rows, or below 2**22. Gaps are allowed. For other
    ids, or for costs and roots, use `Image`, which copies device arrays to the host. The checks and
    their errors are those of `Image`, and take 21 bytes a row from CuPy's pool while they run.

    The arrays are shared through DLPack, so the run waits for each library's current stream. Work
    on any other stream is yours to wait for. The result is complete on return, for any stream.
    PyTorch refuses to share under CuPy's per-thread default stream: call this from inside a
    `cupy.cuda.Stream`.
    """
    arrays = dict(zip(COLUMNS, (ops, child_offsets, children, eclasses), strict=True))
    limit = checked_count("max_rounds", max_rounds, 0)
    return run({**arrays, "unions": unions}, commutative, limit, cache)


def run(
    arrays: Mapping[str, Any], commutative: Iterable[int], limit: int | None, cache: Cache
) -> DeviceResult:
    device = _common_device(arrays)
    with translated("selecting the device"), import_cupy().cuda.Device(device):
        session = CudaSession(_checked(arrays, commutative, device, cache), None, cache=cache)
    with contextlib.closing(session):
        session.advance(limit)
        parts = session.device_arrays([*COLUMNS, "row_map", "rewrites"])
        outcome = session.read("none")
    rounds = outcome.rounds.reshape(-1).view(ROUND_DTYPE)
    rounds.flags.writeable = False
    rewrites = parts.pop("rewrites")
    return DeviceResult(
        **parts,
        rewrites=rewrites.reshape(len(rewrites) // 2, 2),
        num_classes=session.num_input_classes - len(rewrites) // 2,
        converged=outcome.converged,
        rounds=Rounds(rounds),
        handoff_round=outcome.handoff_round,
    )


def _common_device(arrays: Mapping[str, Any]) -> int:
    """The device that holds the arrays, or the current one if none does."""
    current = current_device()
    places = [(name, device_of(name, values)) for name, values in arrays.items()]
    on_devices = [(name, device) for name, device in places if device is not None]
    if not on_devices:
        return current
    first, device = on_devices[0]
    for name, other in on_devices:
        if other != device:
            raise InputError(
                f"{name} is on CUDA device {other}, but {first} is on {device}: move them to one"
            )
    return device


def _checked(
    arrays: Mapping[str, Any], commutative: Iterable[int], device: int, cache: Cache
) -> Source:
    # A second attempt would find an iterator used up.
    *columns, operators = (_kept(values) for values in (*arrays.values(), commutative))

    def check() -> Source:
        launch = cache._launcher(device, settings())
        with translated("checking the columns"):
            return from_arrays(launch, dict(zip(arrays, columns, strict=True)), operators)

    return cache._making_room(device, check)


def _kept(values: Any) -> Any:
    return list(values) if hasattr(values, "__next__") else values
