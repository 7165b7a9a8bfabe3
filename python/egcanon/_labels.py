"""The names that go with an image. The engine never sees them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np

from ._errors import InputError
from ._session import Ids

Names = Sequence[Any] | Mapping[int, Any]


@dataclass(frozen=True)
class Labels:
    """Names by operator id and by class id."""

    _op_names: Names | None
    _class_names: Names | None

    @classmethod
    def checked(
        cls, ops: Ids, eclasses: Ids, op_names: Names | None, class_names: Names | None
    ) -> Labels:
        return cls(_copy("op_names", op_names, ops), _copy("class_names", class_names, eclasses))

    @property
    def op_names(self) -> Names | None:
        return _read_only(self._op_names)

    @property
    def class_names(self) -> Names | None:
        return _read_only(self._class_names)

    def check_unions(self, unions: Ids) -> None:
        """Refuses unions that the labels show to be wrong. Names alone rule none out."""

    def canonical(self, row_map: Ids, rewrites: Ids) -> Labels:
        """The labels of the canonical image. Ids are never renumbered, so names carry over."""
        return self


def _copy(argument: str, names: Names | None, ids: Ids) -> Names | None:
    if names is None:
        return None
    if isinstance(names, (str, bytes)):
        raise TypeError(f"{argument} must be a sequence or a mapping, not {type(names).__name__}")
    if isinstance(names, Mapping):
        return dict(names)
    names = tuple(names.tolist() if isinstance(names, np.ndarray) else names)
    if len(ids) and ids.max() >= len(names):
        row = int(np.argmax(ids >= len(names)))
        raise InputError(f"{argument} has {len(names)} names, but row {row} needs id {ids[row]}")
    return names


def _read_only(names: Names | None) -> Names | None:
    return MappingProxyType(names) if isinstance(names, dict) else names
