"""Turns overlapping calls on one mutable object into an error."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, Protocol, TypeVar

from .errors import StateError


class _Guarded(Protocol):
    _busy: threading.Lock


_Self = TypeVar("_Self", bound=_Guarded)
_Arguments = ParamSpec("_Arguments")
_Returned = TypeVar("_Returned")


def exclusive(
    method: Callable[Concatenate[_Self, _Arguments], _Returned],
) -> Callable[Concatenate[_Self, _Arguments], _Returned]:
    """Refuses a call while another holds the object's `_busy` lock."""

    @wraps(method)
    def guarded(self: _Self, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Returned:
        # Ctrl-C can land right after `acquire` returns. `extend` records the answer first, in C.
        acquired: list[bool] = []
        try:
            acquired.extend(map(self._busy.acquire, (False,)))
            if not acquired[0]:
                raise StateError(
                    f"this {type(self).__name__} is in use by another call; "
                    "use it from one thread at a time"
                )
            return method(self, *args, **kwargs)
        finally:
            if acquired == [True]:
                self._busy.release()

    return guarded
