"""What `--explain` reports."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._explain.explanation import Explanation


def summary(why: Explanation, rules: Iterable[Any] = ()) -> dict[str, Any]:
    """Checks the explanation, and gives it as `--json` prints it."""
    return {
        "text": f"{why}\n{why.check(rules)}",
        "num_steps": why.num_steps,
        "reasons": sorted(why.reasons),
        "unions": why.unions,
    }
