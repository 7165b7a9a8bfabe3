"""Checks the arguments of `EGraph.saturate`, and makes its report."""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Callable, Iterable
from typing import Any

from .._support.arguments import check_choice, checked_count, checked_seconds
from .._support.errors import InputError
from .._support.exact import exact_key
from .report import Iteration, RuleStats, Saturation, Stop

SCHEDULERS = ("backoff", "all")

Limits = tuple[int | None, int | None, float | None, bool, int | None]
_Shares = Callable[[], list[tuple[str, Any]]]


def checked_limits(
    max_iterations: Any, max_rows: Any, time_limit: Any, scheduler: Any, threads: Any
) -> Limits:
    check_choice("scheduler", scheduler, SCHEDULERS)
    return (
        _count("max_iterations", max_iterations, 0),
        _count("max_rows", max_rows, 0),
        checked_seconds("time_limit", time_limit),
        scheduler == "backoff",
        _count("threads", threads, 1),
    )


def _count(name: str, value: Any, least: int) -> int | None:
    count = checked_count(name, value, least)
    return None if count is None else min(count, sys.maxsize)


def checked_goal(until: Any) -> Any:
    if until is None or callable(until):
        return until
    pair = tuple(until) if isinstance(until, Iterable) else ()
    if len(pair) != 2:
        raise InputError(f"until is {until!r}, but must be a function or two class ids")
    return pair


def report(stop: Stop, iterations: list[Any], shares: _Shares, skipped: int) -> Saturation:
    rules: Any = functools.partial(_by_name, shares)  # The report calls it on first use.
    return Saturation(stop, tuple(map(Iteration._make, iterations)), rules, skipped)


def _by_name(shares: _Shares) -> dict[str, RuleStats]:
    """Rules that have one name are counted together."""
    by_name: dict[str, RuleStats] = {}
    for name, share in shares():
        if name in by_name:
            matches, *counts, missing = map(operator.add, by_name[name], share)
            share = matches, *counts, () if matches else _distinct(missing)
        by_name[name] = RuleStats._make(share)
    return by_name


def _distinct(items: Iterable[Any]) -> tuple[Any, ...]:
    return tuple({exact_key(item): item for item in items}.values())
