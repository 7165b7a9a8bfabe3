"""Between an image's labels and the tables that the JSON reader and writer use."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._labels.class_data import NO_ENTRY, ClassData
from .._labels.labels import Labels
from .._labels.names import (
    Names,
    PackedNames,
    PackedSpellings,
    has_name,
    name_of,
    spelling_flags,
    text_of,
)
from .._support.types import Ids


class _Writable(Protocol):
    def write(self, data: bytes, /) -> object: ...


class _Tables(NamedTuple):
    """Labels as `_native.write_json` takes them: every id indexes its table."""

    op_names: _native.Strings
    is_spelling: NDArray[np.bool_]
    class_names: _native.Strings
    node_names: _native.Strings | None
    subsumed: NDArray[np.bool_]
    entries: _native.Strings
    entry_of_class: Ids
    unused_class_data: str


def labels(file: _native.JsonFile) -> Labels:
    has_data = file.unused_class_data or (file.entry_of_class != NO_ENTRY).any()
    data = ClassData(PackedNames(file.entries), file.entry_of_class, file.unused_class_data)
    return Labels(
        PackedSpellings(file.op_names, file.is_spelling),
        PackedNames(file.class_names),
        PackedNames(file.node_names),
        file.subsumed,
        data if has_data else None,
    )


def write(core: _native.Image, labels: Labels | None, file: _Writable) -> None:
    labels = labels or Labels()
    data = labels.class_data or ClassData(PackedNames._of([]), np.empty(0, np.uint32))
    entry_of_class = data.entry_of_class
    if isinstance(labels.op_names, PackedNames) and isinstance(labels.class_names, PackedNames):
        op_names, class_names = labels.op_names._strings, labels.class_names._strings
        is_spelling = spelling_flags(labels.op_names)
    else:
        core, ops, classes = _renumbered(core)
        names = [name_of(labels.op_names, op) for op in ops.tolist()]
        op_names = _packed(map(str, names))
        is_other = np.array([not isinstance(name, str) for name in names], np.bool_)
        is_spelling = is_other | spelling_flags(names)
        class_names = _class_names(labels.class_names, classes.tolist(), data.unused)
        entry_of_class = data.indices(classes)
    tables = _Tables(
        op_names,
        is_spelling,
        class_names,
        None if labels.node_names is None else labels.node_names._strings,
        np.empty(0, np.bool_) if labels.subsumed is None else labels.subsumed,
        data.entries._strings,
        entry_of_class,
        data.unused,
    )
    _native.write_json(core, tables, file.write)


def _renumbered(core: _native.Image) -> tuple[_native.Image, Ids, Ids]:
    """The image with its operators and classes counted from 0, and their old ids."""
    ops, new_ops = np.unique(core.ops, return_inverse=True)
    dense = core.dense_eclasses
    has_row = np.zeros(core.dense_bound, np.bool_)
    has_row[dense] = True
    ranks = np.cumsum(has_row, dtype=np.uint32) - has_row
    classes = np.empty(core.num_classes, np.uint32)
    classes[ranks[dense]] = core.eclasses
    renumbered = _native.Image(
        new_ops,
        core.child_offsets,
        ranks[core.dense_children],
        ranks[dense],
        np.flatnonzero(np.isin(ops, core.commutative)),
        core.costs,
        np.searchsorted(classes, core.roots),
    )
    return renumbered, ops, classes


def _class_names(names: Names | None, classes: list[int], unused_data: str) -> _native.Strings:
    """A class with no name goes by its id, marked if a class or an unused entry has that name."""
    if names is None and not unused_data:
        return _native.Strings(map(str, classes))
    texts = [text_of(names, eclass) for eclass in classes]
    unnamed = [at for at, eclass in enumerate(classes) if not has_name(names, eclass)]
    if unnamed:
        taken = {text for text, c in zip(texts, classes, strict=True) if has_name(names, c)}
        taken.update(json.loads(unused_data or "{}"))
        for at in unnamed:
            while texts[at] in taken:
                texts[at] += "'"
    return _packed(texts)


def _packed(texts: Iterable[str]) -> _native.Strings:
    """Lone surrogates, which UTF-8 can't hold, are spelled out."""
    return _native.Strings(
        text if text.isascii() else text.encode(errors="backslashreplace").decode()
        for text in texts
    )
