"""A file's `class_data`, and the types that it gives to classes."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._support.errors import InputError
from .._support.types import Ids
from .names import PackedNames

Entry = dict[str, str | None]

NO_ENTRY = 2**32 - 1


def entry_json(value: Entry | dict[str, Entry]) -> str:
    """The JSON text under which an entry is stored."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True)


def type_mismatch(who: str, *classes: tuple[str, str | None]) -> str:
    """The message that refuses a union of two classes, each given by its name and type."""
    a, b = (f"class {name!r} of type {kind!r}" for name, kind in classes)
    return f"{who} would join {a} to {b}, but their types differ"


class ClassData:
    """The distinct entries as JSON text, and each class's index among them.

    `unused` is a JSON object of the entries that name no class, kept to be written back.
    """

    def __init__(self, entries: PackedNames, entry_of_class: Ids, unused: str = "") -> None:
        self.entries = entries
        self.entry_of_class = entry_of_class
        self.unused = unused

    def __reduce__(self) -> tuple[type[ClassData], tuple[PackedNames, Ids, str]]:
        return ClassData, (self.entries, self.entry_of_class, self.unused)

    def indices(self, classes: Ids) -> Ids:
        """Each class's index in `entries`, or `NO_ENTRY`."""
        indices = np.full(classes.shape, NO_ENTRY, np.uint32)
        known = classes < len(self.entry_of_class)
        indices[known] = self.entry_of_class[classes[known]]
        return indices

    def of(self, eclass: int) -> Entry:
        index = self.entry_of_class[eclass] if eclass < len(self.entry_of_class) else NO_ENTRY
        entry: Entry = {} if index == NO_ENTRY else json.loads(self.entries[int(index)])
        return entry

    @cached_property
    def _type_names(self) -> list[str | None]:
        """Each entry's type. One more None at the end stands for no entry."""
        return [*(json.loads(entry).get("type") for entry in self.entries), None]

    @cached_property
    def _type_of_entry(self) -> NDArray[np.int64]:
        """A number for each of `_type_names`, or -1 for None."""
        numbers: dict[str | None, int] = {None: -1}
        return np.array([numbers.setdefault(n, len(numbers)) for n in self._type_names], np.int64)

    def type_names(self, classes: Ids) -> list[str | None]:
        entries = np.minimum(self.indices(classes), len(self.entries))
        return [self._type_names[entry] for entry in entries.tolist()]

    def types(self, classes: Ids) -> NDArray[np.int64]:
        """A number for each class's type, or -1."""
        return self._type_of_entry[np.minimum(self.indices(classes), len(self.entries))]

    def only(self, classes: Ids) -> ClassData:
        """The data of these classes, and of no other id."""
        classes = classes[classes < len(self.entry_of_class)]
        entry_of_class = np.full_like(self.entry_of_class, NO_ENTRY)
        entry_of_class[classes] = self.entry_of_class[classes]
        return ClassData(self.entries, entry_of_class, self.unused)

    def check_unions(self, unions: Ids, class_text: Callable[[int], str]) -> None:
        """Refuses unions that join two types, directly or by way of classes that have none."""
        types = self.types(unions)
        if (types[:, 0] == types[:, 1]).all():
            return
        typed = np.stack([unions[types >= 0], types[types >= 0]], axis=1).astype(np.uint32)
        if (found := _native.first_type_mismatch(unions.ravel(), typed.ravel())) is not None:
            number, classes = found
            a, b = ((class_text(eclass), self.of(eclass)["type"]) for eclass in classes)
            raise InputError(type_mismatch(f"unions[{number}]", a, b))

    def merged(self, rewrites: Ids) -> ClassData:
        """Each representative's entry, with the keys that it lacks taken from those it absorbed."""
        indices = self.indices(rewrites)
        differing = rewrites[(indices[:, 0] != indices[:, 1]) & (indices[:, 0] != NO_ENTRY)]
        if len(differing) == 0:
            return self
        combined: dict[int, Entry] = {}
        for old, representative in differing.tolist():
            entry = combined.setdefault(representative, self.of(representative))
            entry.update({k: v for k, v in self.of(old).items() if entry.get(k) is None})
        numbers = {text: number for number, text in enumerate(self.entries)}
        entry_of_class = self.entry_of_class.copy()
        for eclass, entry in combined.items():
            entry_of_class[eclass] = numbers.setdefault(entry_json(entry), len(numbers))
        return ClassData(PackedNames._of(numbers), entry_of_class, self.unused)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ClassData):
            return NotImplemented
        numbers: dict[str, int] = {}

        def renumbered(data: ClassData) -> NDArray[np.int64]:
            texts = (entry_json(json.loads(entry)) for entry in data.entries)
            table = np.array([*(numbers.setdefault(text, len(numbers)) for text in texts), -1])
            return table[np.minimum(data.entry_of_class, len(data.entries))]

        same_unused = json.loads(self.unused or "{}") == json.loads(other.unused or "{}")
        return same_unused and np.array_equal(renumbered(self), renumbered(other))
