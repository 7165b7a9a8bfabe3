"""Looks up representatives in a canonical image and its rewrites."""

from __future__ import annotations

import numpy as np

from .._support.errors import InputError
from .._support.types import Ids

_UNKNOWN = np.uint32(2**32 - 1)
# A table indexed by id is used while it is at most this many times the number of ids.
_TABLE_SLACK = 8


class Finder:
    """Every class id of a run's input, with its representative."""

    def __init__(self, eclasses: Ids, rewrites: Ids) -> None:
        old, new = rewrites[:, 0], rewrites[:, 1]
        bound = int(max(eclasses.max(initial=0), old.max(initial=0))) + 1
        self._sorted_ids: Ids | None = None
        # Either way the last entry catches the ids that are past every class.
        if bound <= _TABLE_SLACK * (len(eclasses) + len(old)):
            self._representatives = np.full(bound + 1, _UNKNOWN)
            self._representatives[eclasses] = eclasses
            self._representatives[old] = new
        else:
            self._sorted_ids = np.unique(np.concatenate([eclasses, old, [_UNKNOWN]]))
            self._representatives = self._sorted_ids.copy()
            self._representatives[np.searchsorted(self._sorted_ids, old)] = new

    def find(self, ids: Ids) -> Ids:
        if self._sorted_ids is None:
            found = self._representatives.take(ids, mode="clip")
        else:
            places = np.searchsorted(self._sorted_ids, ids)
            found = np.where(
                self._sorted_ids[places] == ids, self._representatives[places], _UNKNOWN
            )
        if len(found) and found.max() == _UNKNOWN:
            place = int(found.argmax())
            raise InputError(f"ids[{place}] names class {ids[place]}, which has no row")
        return found

    def find_known(self, class_id: int) -> int | None:
        """One id's representative where a single look-up gives it, and otherwise None."""
        if self._sorted_ids is None and 0 <= class_id < len(self._representatives):
            found: int = self._representatives.item(class_id)
            if found != 2**32 - 1:
                return found
        return None
