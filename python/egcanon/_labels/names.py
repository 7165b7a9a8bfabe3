"""Names by id: a sequence, a mapping, or many strings packed in one buffer."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from .. import _native

Names = Sequence[Any] | Mapping[int, Any]

_BATCH = 4096
_SHOWN = 6


class Spelling(str):
    """A file's text for an operator that is something else: a number, or the string in its quotes.

    Wherever an operator is expected, it means that value. Any other name is its own value.
    """

    __slots__ = ()


def marked(name: Any) -> Any:
    """A name that came from a file, as a `Spelling` if it is one."""
    is_spelling = isinstance(name, str) and _native.spelled_value(name) is not None
    return Spelling(name) if is_spelling else name


def value_of(name: Any) -> Any:
    """The operator that a name stands for."""
    return _native.spelled_value(name) if type(name) is Spelling else name


def whole_term(term: Any) -> Any:
    """A string that is a whole term is read as text, so one such as "1" needs a tuple."""
    is_misread = type(term) in (str, Spelling) and _native.atom(str(term)) != term
    return (term,) if is_misread else term


def has_name(names: Names | None, id_: int) -> bool:
    if names is None:
        return False
    return id_ in names if isinstance(names, Mapping) else id_ < len(names)


def name_of(names: Names | None, id_: int) -> Any:
    """An id's name. With no name, it is the id."""
    return names[id_] if names is not None and has_name(names, id_) else id_


def text_of(names: Names | None, id_: int) -> str:
    name = name_of(names, id_)
    return _native.atom(name) if type(name) is int else str(name)  # `str` refuses a very long int.


def items(names: Names | None) -> Iterable[tuple[int, Any]]:
    return names.items() if isinstance(names, Mapping) else enumerate(names or ())


class PackedNames(Sequence[str]):
    """An immutable sequence of strings, each of which becomes a Python object only on demand."""

    __slots__ = ("_strings",)

    def __init__(self, strings: _native.Strings) -> None:
        self._strings = strings

    @staticmethod
    def _of(names: Iterable[str]) -> PackedNames:
        return names if isinstance(names, PackedNames) else PackedNames(_native.Strings(names))

    def __len__(self) -> int:
        return len(self._strings)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        if isinstance(index, slice):
            return [*map(self._get, range(len(self))[index])]
        at = operator.index(index)
        if not -len(self) <= at < len(self):
            raise IndexError(f"there is no name {at} among {len(self)}")
        return self._get(at % len(self))

    def _get(self, at: int) -> str:
        return self._strings.get(at)

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self), _BATCH):
            yield from self._strings.slice(start, start + _BATCH)

    def _find(self, name: object) -> int | None:
        try:
            return self._strings.find(name) if isinstance(name, str) else None
        except UnicodeEncodeError:
            return None

    def __contains__(self, name: object) -> bool:
        return self._find(name) is not None

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        """Where `value` first stands. The first search builds a hash table for the rest."""
        first, wanted = self._find(value), range(len(self))[start:stop]
        if first is None:
            raise ValueError(f"{value!r} is not among the names")
        return first if first in wanted else super().index(value, wanted.start, wanted.stop)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, PackedNames):
            return self._strings == other._strings
        if not isinstance(other, list | tuple):
            return NotImplemented
        return len(self) == len(other) and all(map(operator.eq, self, other))

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return restore_names, self._strings.parts()

    def __repr__(self) -> str:
        more = [f"... {len(self) - _SHOWN:,} more"] * (len(self) > _SHOWN)
        return f"[{', '.join([*map(repr, self[:_SHOWN]), *more])}]"


class PackedSpellings(PackedNames):
    """Operators' names, of which the flagged ones are `Spelling`s."""

    __slots__ = ("_is_spelling",)

    def __init__(self, strings: _native.Strings, is_spelling: NDArray[np.bool_]) -> None:
        super().__init__(strings)
        self._is_spelling = is_spelling

    def _get(self, at: int) -> str:
        return Spelling(self._strings.get(at)) if self._is_spelling[at] else self._strings.get(at)

    def __iter__(self) -> Iterator[str]:
        pairs = zip(super().__iter__(), self._is_spelling.data, strict=True)
        return (Spelling(text) if is_spelling else text for text, is_spelling in pairs)

    def __reduce__(self) -> tuple[Any, ...]:
        return restore_names, (*self._strings.parts(), self._is_spelling)


def restore_names(text: Any, ends: Any, is_spelling: Any = None) -> PackedNames:
    strings = _native.Strings.from_parts(text, ends)
    return PackedNames(strings) if is_spelling is None else PackedSpellings(strings, is_spelling)


def in_order(names: Names | None) -> Sequence[Any]:
    """The names without their ids."""
    return [*names.values()] if isinstance(names, Mapping) else names or ()


def spelling_flags(names: Sequence[Any]) -> NDArray[np.bool_]:
    """Whether each name is a `Spelling`."""
    if isinstance(names, PackedSpellings):
        return names._is_spelling
    if isinstance(names, PackedNames):
        return np.zeros(len(names), np.bool_)
    return np.array([type(name) is Spelling for name in names], np.bool_)


def possible_spellings(names: Sequence[Any]) -> NDArray[np.bool_]:
    """Whether each name is a text that, in a file, would be a `Spelling`."""
    if isinstance(names, PackedNames):
        return names._strings.spellings()
    return spelling_flags([*map(marked, names)])


def with_spellings(names: Names, flags: NDArray[np.bool_]) -> Names:
    """These names, of which the flagged ones, counted `in_order`, become `Spelling`s."""
    if isinstance(names, PackedNames):
        return PackedSpellings(names._strings, flags)
    pairs = zip(in_order(names), flags.tolist(), strict=True)
    new = tuple(Spelling(name) if flag else name for name, flag in pairs)
    return dict(zip(names, new, strict=True)) if isinstance(names, Mapping) else new
