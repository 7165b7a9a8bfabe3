"""A known-answer check of the whole CUDA path, which "auto" and `egcanon doctor` rely on."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _native
from .._backends.cpu import CpuSession
from .._backends.session import Outcome, Session
from .._support.errors import BackendError
from ._cache import Cache
from ._session import NO_UNIONS, CudaSession
from ._settings import override

_ADVICE = 'use backend="cpu", and report this with the output of `egcanon doctor`'


def check() -> None:
    """Raises `BackendError` unless the current device runs, and gives the right answers."""
    try:
        _compare()
    except BackendError:
        raise
    except Exception as error:  # Such as a CuPy whose interface has changed, or a corrupt readback.
        raise BackendError(
            f"the CUDA backend failed its known-answer check ({error!r}): {_ADVICE}"
        ) from error


def _compare() -> None:
    cache = Cache()  # Not the shared one, whose counts are the user's.
    cache.enabled = False
    with override(handoff_after=None):
        small = _finish(CudaSession(_small_image(), NO_UNIONS, 1, cache))
        _expect("merges", small.rounds[:, 1], [1, 1, 1, 0])
        _expect("rewrites", small.rewrites, [[20, 10], [40, 30], [60, 50]])

        crowded = _crowded_image()
        ours = _fields(_finish(CudaSession(crowded, NO_UNIONS, 1, cache)))
        for name, expected in _fields(_finish(CpuSession(crowded, NO_UNIONS, 1))).items():
            _expect(name, ours[name], expected)


def _small_image() -> _native.Image:
    """10:lit 20:lit 30:add(10,10) 40:add(10,20) 50:mul(30,30) 60:mul(30,40)."""
    ops, offsets = [0, 0, 1, 1, 2, 2], [0, 0, 0, 2, 4, 6, 8]
    children = [10, 10, 10, 20, 30, 30, 30, 40]
    return _native.Image(ops, offsets, children, [10, 20, 30, 40, 50, 60])


def _crowded_image() -> _native.Image:
    """Enough equal rows for threads to race, and enough variety to reach every kernel."""
    random = np.random.default_rng(0)
    rows = 1000
    arities = random.choice([0, 1, 2, 40], rows, p=[0.3, 0.4, 0.28, 0.02])
    offsets = np.concatenate([[0], np.cumsum(arities)])
    children = random.integers(rows, size=offsets[-1])
    ops, costs = random.integers(2, size=rows), random.normal(size=rows)
    return _native.Image(ops, offsets, children, random.permutation(rows), [1], costs, [rows - 1])


def _finish(session: Session) -> Outcome:
    try:
        # With a limit, even a device that never reports the fixed point lets the check end.
        session.advance(100)
        return session.read("full")
    finally:
        session.close()


def _fields(outcome: Outcome) -> dict[str, Any]:
    columns = ("ops", "child_offsets", "children", "eclasses", "costs", "roots")
    return {
        "rounds": outcome.rounds[:, :2],
        **{name: getattr(outcome, name) for name in ("signatures", "rewrites", "row_map")},
        **{name: getattr(outcome.image, name) for name in columns},
    }


def _expect(name: str, actual: Any, expected: Any) -> None:
    if not np.array_equal(actual, expected):
        raise BackendError(
            f"the CUDA backend got the wrong {name} in its known-answer check: {_ADVICE}"
        )
