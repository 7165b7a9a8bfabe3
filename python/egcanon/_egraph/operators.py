"""What tells a graph's operators apart."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from .._support.exact import exact_key
from .._support.ids import OperatorId


def operator_key(op: Any) -> Hashable:
    """The key of an operator that is no plain string or number. An `OperatorId`'s is its id."""
    if type(op) is OperatorId:
        return op.id
    hash(op)
    return exact_key(op)
