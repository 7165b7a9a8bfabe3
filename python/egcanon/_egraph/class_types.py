"""Keeps a growing e-graph's unions from joining two types."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .._labels.class_data import ClassData
from .._support.types import Ids


class ClassTypes:
    """The starting image's types, followed through the unions since.

    A class has its representative's type. Where that has none, a typed member stands in for it.
    """

    def __init__(self, data: ClassData, class_text: Callable[[int], str]) -> None:
        self._data = data
        self._class_text = class_text
        self._stand_ins: Ids = np.empty(0, np.uint32)

    def check_unions(self, ids: Ids, classes: Ids, find: Callable[[Ids], Ids]) -> None:
        """Refuses unions that join two types. It must see every batch before that is applied.

        `ids` are the unions, flattened, and `classes` their representatives, which it overwrites.
        """
        if self._data.has_type(classes).all():
            self._data.check_unions(classes.reshape(-1, 2), self._class_text)
            return
        members = np.concatenate([self._stand_ins, ids[self._data.has_type(ids)]])
        led_by = find(members)
        needed = np.flatnonzero(~self._data.has_type(led_by))
        untyped, first = np.unique(led_by[needed], return_index=True)
        stand_ins = members[needed[first]]
        hidden = np.isin(classes, untyped)
        classes[hidden] = stand_ins[np.searchsorted(untyped, classes[hidden])]
        # Any typed class of this batch may be about to get an untyped representative.
        self._stand_ins = np.concatenate([stand_ins, classes[self._data.has_type(classes)]])
        self._data.check_unions(classes.reshape(-1, 2), self._class_text)
