"""Carries a subclass's own attributes into a copy or a pickle."""

from __future__ import annotations

from types import MemberDescriptorType
from typing import Any


def attributes(item: object, base: type) -> dict[str, Any]:
    """What `item` keeps in its `__dict__`, or in slots other than those of `base`."""
    slots = (
        name
        for kind in type(item).__mro__
        if kind is not base
        for name, member in vars(kind).items()
        if isinstance(member, MemberDescriptorType) and hasattr(item, name)
    )
    return {**getattr(item, "__dict__", {}), **{name: getattr(item, name) for name in slots}}


def set_attributes(item: object, values: dict[str, Any]) -> None:
    for name, value in values.items():
        object.__setattr__(item, name, value)
