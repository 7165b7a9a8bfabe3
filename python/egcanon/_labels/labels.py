"""Everything about an image that the engine doesn't need: names, types and `subsumed`."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._support.errors import InputError
from .._support.exact import exact_key
from .._support.types import Ids
from .class_data import ClassData
from .names import Names, PackedNames, in_order, items, possible_spellings, text_of, with_spellings

__all__ = ["Labels", "Names", "has_class", "labels_without_marks"]


@dataclasses.dataclass(frozen=True, eq=False)
class Labels:
    op_names: Names | None = None
    class_names: Names | None = None
    node_names: PackedNames | None = None
    subsumed: NDArray[np.bool_] | None = None
    class_data: ClassData | None = None

    @classmethod
    def checked(
        cls, ops: Ids, eclasses: Ids, op_names: Names | None, class_names: Names | None
    ) -> Labels:
        """Labels from a caller's names, copied."""
        return cls(_copy("op_names", op_names, ops), _copy("class_names", class_names, eclasses))

    def __post_init__(self) -> None:
        for key in ("op_names", "class_names"):
            if isinstance(names := getattr(self, key), dict):
                object.__setattr__(self, key, MappingProxyType(names))
        if self.subsumed is not None:
            # A file's bools may be any byte. An array over `bytes` can never be made writable.
            flags = np.frombuffer((self.subsumed.view(np.uint8) != 0).tobytes(), np.bool_)
            object.__setattr__(self, "subsumed", flags if flags.any() else None)

    def op_text(self, op: int) -> str:
        return text_of(self.op_names, op)

    def class_text(self, eclass: int) -> str:
        return text_of(self.class_names, eclass)

    def class_type(self, eclass: int) -> str | None:
        return None if self.class_data is None else self.class_data.of(eclass).get("type")

    def class_id(self, name: Hashable, core: _native.Image) -> int:
        """The one class of `core` that has this name."""
        names = self.class_names
        if isinstance(names, PackedNames) and names._strings.first_repeat() is None:
            named = [names.index(name)] if name in names else []
        else:
            named = self._classes_named(name)
        classes = [eclass for eclass in named if has_class(core, eclass)]
        if len(classes) == 1:
            return classes[0]
        if classes:
            raise InputError(f"more than one class is named {name!r}: {classes[0]}, {classes[1]}")
        if named:
            raise InputError(f"class {name!r} has no row; if it was merged, use `Result.find`")
        raise InputError(f"no class is named {name!r}{self._hint(name, core)}")

    def _classes_named(self, name: Hashable) -> list[int]:
        try:
            return self._classes_by_name.get(name, [])
        except TypeError:  # This name or one of the classes' can't be hashed.
            return [eclass for eclass, other in items(self.class_names) if other == name]

    @cached_property
    def _classes_by_name(self) -> dict[Hashable, list[int]]:
        classes: dict[Hashable, list[int]] = {}
        for eclass, name in items(self.class_names):
            classes.setdefault(name, []).append(eclass)
        return classes

    def _hint(self, name: Hashable, core: _native.Image) -> str:
        if self.node_names is not None and name in self.node_names:
            eclass = int(core.eclasses[self.node_names.index(name)])
            return f"; {name!r} is a node, in class {self.class_text(eclass)!r}"
        if self.class_names is None or core.num_rows == 0:
            return "; this image's classes have no names"
        return f"; the first is named {self.class_text(int(core.eclasses[0]))!r}"

    def check_unions(self, unions: Ids) -> None:
        """Refuses unions that would join classes of different types."""
        if self.class_data is not None:
            self.class_data.check_unions(unions, self.class_text)

    def only(self, classes: Ids) -> Labels:
        """Without the names and data of other class ids, which new classes may come to have."""
        names, data = self.class_names, self.class_data
        if names is not None:
            kept = set(classes.tolist())
            names = {eclass: name for eclass, name in items(names) if eclass in kept}
        data = None if data is None else data.only(classes)
        return dataclasses.replace(self, class_names=names, class_data=data)

    def canonical(self, row_map: Ids, rewrites: Ids) -> Labels:
        """The labels of the canonical image. Ids are never renumbered, so their names stay."""
        labels = self
        if self.node_names:
            # Survivors keep their order, so each is where `row_map` reaches a new maximum.
            maxima = np.maximum.accumulate(row_map)
            survivors = np.flatnonzero(np.diff(maxima, prepend=np.uint32(2**32 - 1)))
            if len(survivors) < len(row_map):
                kept = self.node_names._strings.take(survivors.astype(np.uint32))
                labels = dataclasses.replace(labels, node_names=PackedNames(kept))
        if self.subsumed is not None:
            # As in egglog, a row is subsumed if any row that equals it is.
            subsumed = np.zeros(int(row_map.max()) + 1, np.bool_)
            subsumed[row_map[self.subsumed]] = True
            labels = dataclasses.replace(labels, subsumed=subsumed)
        if self.class_data is not None:
            labels = dataclasses.replace(labels, class_data=self.class_data.merged(rewrites))
        return labels

    def _parts(self) -> tuple[Any, ...]:
        names = (self.op_names, self.class_names, self.node_names)
        return (*(dict(n) if isinstance(n, Mapping) else n for n in names), self.class_data)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Labels):
            return NotImplemented
        flags = [None if each.subsumed is None else each.subsumed.data for each in (self, other)]
        ours, theirs = self._parts(), other._parts()
        return flags[0] == flags[1] and all(map(_same, ours, theirs))

    def __reduce__(self) -> tuple[Any, ...]:
        *names, class_data = self._parts()
        return Labels, (*names, self.subsumed, class_data)


def labels_without_marks(*parts: Any) -> Labels:
    """Labels that were stored before spellings were marked.

    Packed names or class data then meant that the operators' names were a file's texts.
    """
    labels = Labels(*parts)
    names = labels.op_names
    if names is None or not any(isinstance(part, PackedNames | ClassData) for part in parts):
        return labels
    return Labels(with_spellings(names, possible_spellings(in_order(names))), *parts[1:])


def _same(ours: Any, theirs: Any) -> bool:
    """As `==`, but a NaN among the names equals its copy."""
    if ours == theirs:
        return True
    if isinstance(ours, dict) and isinstance(theirs, dict) and ours.keys() == theirs.keys():
        ours, theirs = tuple(ours.values()), tuple(map(theirs.get, ours))
    if not (isinstance(ours, tuple) and isinstance(theirs, tuple) and len(ours) == len(theirs)):
        return False
    return all(a == b or exact_key(a) == exact_key(b) for a, b in zip(ours, theirs, strict=True))


def has_class(core: _native.Image, eclass: int) -> bool:
    try:
        core.dense_unions([(eclass, eclass)])
    except InputError:
        return False
    return True


def _copy(argument: str, names: Names | None, ids: Ids) -> Names | None:
    if names is None:
        return None
    if isinstance(names, str | bytes | set | frozenset):
        raise TypeError(f"{argument} must be a sequence or a mapping, not {type(names).__name__}")
    if isinstance(names, Mapping):
        keys = _native.id_column(f"{argument}.keys()", list(names)).tolist()
        return dict(zip(keys, names.values(), strict=True))
    if not isinstance(names, PackedNames):
        names = tuple(names.tolist() if isinstance(names, np.ndarray) else names)
    if len(ids) and ids.max() >= len(names):
        row = int(np.argmax(ids >= len(names)))
        raise InputError(f"{argument} has {len(names)} names, but row {row} needs id {ids[row]}")
    return names
