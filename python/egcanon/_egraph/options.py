"""Checks what a graph is made with."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, NamedTuple, Protocol

from .._support.errors import InputError

Function = Callable[..., Any]
Folds = Mapping[Any, Function | str] | Iterable[str]

# Several operators that are all punctuation, with commas or spaces between them, such as "+,*".
_LIST_IN_ONE_STRING = re.compile(r"[^\w\s,]+([\s,]+[^\w\s,]+)+")


class Analysis(Protocol):
    def make(self, op: Any, children_data: tuple[Any, ...], /) -> Any: ...
    def merge(self, x: Any, y: Any, /) -> Any: ...


class Options(NamedTuple):
    """What a graph's copies and pickles keep, beside its rows."""

    fold: list[tuple[Any, Function | str]] | None
    functions: dict[str, Function]
    analysis: Analysis | None
    prune: bool


def checked(
    fold: Folds | None,
    functions: Mapping[str, Function] | None,
    analysis: Analysis | None,
    prune: bool,
) -> Options:
    for method in () if analysis is None else ("make", "merge"):
        if not callable(getattr(analysis, method, None)):
            raise TypeError(f"an analysis needs a method `{method}`, which {analysis!r} lacks")
    folds = None if fold is None else _checked_folds(fold)
    named = {} if functions is None else _checked_functions(functions)
    return Options(folds, named, analysis, bool(prune))


def checked_commutative(commutative: Iterable[Hashable]) -> list[Hashable]:
    if isinstance(commutative, (str, bytes)):
        raise TypeError("commutative must be a list of operators, not one string")
    listed = list(commutative)
    for op in listed:
        if isinstance(op, str) and _LIST_IN_ONE_STRING.fullmatch(op):
            raise InputError(
                f"commutative lists the one operator {op!r}: write {re.split('[ ,]+', op)}, "
                "or start from an `Image` in which an operator of that name is commutative"
            )
    return listed


def _checked_folds(fold: Folds) -> list[tuple[Any, Function | str]]:
    if isinstance(fold, Mapping):
        for op, how in fold.items():
            if not (callable(how) or isinstance(how, str)):
                kind = type(how).__name__
                raise TypeError(f"fold[{op!r}] must be callable or an operator's name, not {kind}")
        return list(fold.items())
    is_list = isinstance(fold, Iterable) and not isinstance(fold, (str, bytes))
    names = list(fold) if is_list else []
    if not (is_list and all(isinstance(name, str) for name in names)):
        raise TypeError(
            'fold must map operators to functions, or be a list of names such as ["+", "*"], '
            f"but is {fold!r}"
        )
    return [(name, name) for name in names]


def _checked_functions(functions: Mapping[str, Function]) -> dict[str, Function]:
    if not isinstance(functions, Mapping):
        kind = type(functions).__name__
        raise TypeError(f"functions must map names to functions, not be a {kind}")
    for name, function in functions.items():
        if not isinstance(name, str):
            raise TypeError(f"functions has the key {name!r}, but a name must be a string")
        if not callable(function):
            raise TypeError(f"functions[{name!r}] must be callable, not {type(function).__name__}")
    return dict(functions)
