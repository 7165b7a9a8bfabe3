"""Solves a reduced problem with HiGHS."""

from __future__ import annotations

import time

from .. import _native
from .._support.errors import BackendError
from .._support.types import Ids
from . import _highs, _model

# The share of the total cost that HiGHS can tell from nothing.
_RESOLUTION = 2.0**-38


def require_solver() -> None:
    try:
        import highspy  # noqa: F401
    except ImportError as error:
        raise BackendError(
            'method="exact" needs HiGHS: run `pip install highspy`, '
            'or `pip install ".[exact]"` in a clone of egcanon'
        ) from error


def seconds_until(deadline: float | None) -> float | None:
    return None if deadline is None else max(deadline - time.monotonic(), 0.0)


def solve(reduced: _native.Reduced, start: Ids, deadline: float | None) -> tuple[Ids, bool]:
    """The rows of the best solution found from `start`, and whether it is proved optimal."""
    problem = _model.Problem(*reduced.columns())
    if not problem.costs[start].any():
        return start, True
    if seconds_until(deadline) == 0:
        return start, False
    model = _model.build(problem, start)
    try:
        ones, proved = _highs.solve(model._asdict(), seconds_until(deadline))
    except _highs.SolverError as error:
        raise BackendError(f'HiGHS failed ({error}); method="search" does without it') from None
    if ones is None:
        return start, False
    rows = ones[: len(problem.costs)].nonzero()[0].astype(start.dtype)
    # A cost below the solver's tolerance could be left out for free without its noticing.
    costs = problem.costs
    proved = proved and bool(costs[costs > 0].min() >= _RESOLUTION * costs[start].sum())
    # On a very long cycle the solver's tolerances can add up to a whole level.
    return (rows, proved) if reduced.is_term(rows) else (start, False)
