"""A known-answer check of the whole CUDA path, which "auto" and `egcanon doctor` rely on."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _native
from .._backends.cpu import CpuSession
from .._backends.session import Outcome, Session
from .._support.errors import BackendError, OutOfMemoryError
from . import _canonicalize
from ._cache import Cache
from ._compaction import COLUMNS
from ._device import import_cupy
from ._session import NO_UNIONS, CudaSession
from ._settings import override
from ._source import from_image

_ADVICE = 'use backend="cpu", and report this with the output of `egcanon doctor`'
# With a limit, the check ends even on a device that never reports the fixed point.
_MOST_ROUNDS = 100


def check() -> None:
    """Raises `BackendError` unless the current device runs, and gives the right answers."""
    try:
        _compare()
    except BackendError:
        raise
    except MemoryError as error:
        raise OutOfMemoryError(f"too little memory for the known-answer check ({error})") from error
    except Exception as error:  # Such as a CuPy whose interface has changed, or a corrupt readback.
        raise BackendError(
            f"the CUDA backend failed its known-answer check ({error!r}): {_ADVICE}"
        ) from error


def _compare() -> None:
    cache = Cache()  # Not the shared one, whose counts are the user's.
    cache.max_bytes = 0

    def on_device(image: _native.Image, *, resident: bool) -> Outcome:
        source = from_image(image, NO_UNIONS)
        return _finish(CudaSession(source, 1, resident=resident, validate=True, cache=cache))

    with override(handoff_after=None):
        small = on_device(_small_image(), resident=True)
        _expect("merges", small.rounds[:, 1], [1, 1, 1, 0])
        _expect("rewrites", small.rewrites, [[20, 10], [40, 30], [60, 50]])

        image = _contended_image()
        expected = _fields(_finish(CpuSession(image, NO_UNIONS, 1)))
        for name, actual in _fields(on_device(image, resident=False)).items():
            _expect(name, actual, expected[name])

        arrays = {name: import_cupy().asarray(getattr(image, name)) for name in COLUMNS}
        result = _canonicalize.run(
            {**arrays, "unions": None}, image.commutative, _MOST_ROUNDS, cache
        )
        for name in (*COLUMNS, "row_map", "rewrites"):
            _expect(f"{name} from device arrays", getattr(result, name).get(), expected[name])


def _small_image() -> _native.Image:
    """10:lit 20:lit 30:add(10,10) 40:add(10,20) 50:mul(30,30) 60:mul(30,40)."""
    ops, offsets = [0, 0, 1, 1, 2, 2], [0, 0, 0, 2, 4, 6, 8]
    children = [10, 10, 10, 20, 30, 30, 30, 40]
    return _native.Image(ops, offsets, children, [10, 20, 30, 40, 50, 60])


def _contended_image() -> _native.Image:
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
        session.advance(_MOST_ROUNDS)
        return session.read("full")
    finally:
        session.close()


def _fields(outcome: Outcome) -> dict[str, Any]:
    columns = (*COLUMNS, "costs", "roots")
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
