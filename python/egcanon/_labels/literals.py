"""The values of egglog's primitive sorts, and the warning when congruence joins two of them.

An egglog export shows a function's entry as a row in the class of its value. Where two keys become
equal, egglog runs the function's `:merge`, but congruence makes the two values equal.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from .. import _native
from .._support.errors import LiteralWarning, warn
from .._support.text import counted, printable
from .._support.types import Ids
from .labels import Labels

_RATIO = r"\(.*|Ratio \{.*|-?\d+(/\d+)?"
# How each sort spells its values. A row with another text is a function without arguments.
_SPELLINGS = {
    "i64": re.compile(r"-?\d+"),
    "BigInt": re.compile(r"-?\d+|\(.*"),
    "f64": re.compile(r"-?(\d[\d.e+-]*|inf)|NaN"),
    "bool": re.compile("true|false"),
    "String": re.compile('".*"', re.DOTALL),
    "BigRat": re.compile(_RATIO),
    "Rational": re.compile(_RATIO),
}
_CONTAINERS = ("vec-of", "vec-empty", "set-of", "set-empty", "multiset-of")
# Recent exports mark the values of every primitive sort, such as a map or a Python object.
_PRIMITIVE_NODE = re.compile(r"(split-\d+-)?primitive-")
_MAX_SHOWN = 100

Find = Callable[[Ids], Ids]


@dataclass(frozen=True, eq=False)
class Literals:
    """The rows of an image that are primitive values, and their classes."""

    core: _native.Image
    labels: Labels
    rows: Ids
    classes: Ids

    @staticmethod
    def of(core: _native.Image, labels: Labels) -> Literals | None:
        """None if there are fewer than two."""
        if labels.class_data is None:
            return None
        ops, first_rows, op_of_row = np.unique(core.ops, return_index=True, return_inverse=True)
        sorts = labels.class_data.type_names(core.eclasses[first_rows])
        is_value = [
            sort is not None and _is_value(labels, op, row, sort)
            for op, row, sort in zip(ops.tolist(), first_rows.tolist(), sorts, strict=True)
        ]
        rows = np.flatnonzero(np.array(is_value, np.bool_)[op_of_row]).astype(np.uint32)
        return Literals(core, labels, rows, core.eclasses[rows]) if len(rows) > 1 else None

    def check(self, before: Ids, find: Find) -> None:
        """Warns if values that were apart are now in one class.

        `before` has the representative of each of `classes` after the caller's own unions, and
        `find` gives representatives now.
        """
        after = find(self.classes)
        changed = np.flatnonzero(np.isin(after, after[after != before]))
        # For each class now, and each class that went into it, a row for each of its values.
        joined: dict[int, dict[int, dict[Hashable, int]]] = {}
        columns = (column[changed].tolist() for column in (after, before, self.rows))
        for now, earlier, row in zip(*columns, strict=True):
            values = joined.setdefault(now, {}).setdefault(earlier, {})
            values.setdefault(self._value(row, find), row)
        clashes = []
        for parts in joined.values():
            most = max(parts.values(), key=len)
            others = [row for part in parts.values() for v, row in part.items() if v not in most]
            if others:
                clashes.append((next(iter(most.values())), others[0]))
        if clashes:
            warn(self._message(*clashes[0], more=len(clashes) - 1), LiteralWarning)

    def _children(self, row: int) -> Ids:
        start, end = self.core.child_offsets[row : row + 2]
        return self.core.children[start:end]

    def _text(self, row: int) -> str:
        return self.labels.op_text(int(self.core.ops[row]))

    def _value(self, row: int, find: Find) -> Hashable:
        text, children = self._text(row), self._children(row)
        items = find(children).tolist() if len(children) else []
        if text in ("set-of", "multiset-of"):
            items = sorted(set(items) if text == "set-of" else items)
        return text, tuple(items)

    def _shown(self, row: int) -> str:
        children = [self.labels.class_text(c) for c in self._children(row)[:_MAX_SHOWN].tolist()]
        text = f"({self._text(row)} {' '.join(children)})" if children else self._text(row)
        return printable(text, _MAX_SHOWN)

    def _message(self, first: int, second: int, more: int) -> str:
        sort = printable(self.labels.class_type(int(self.core.eclasses[first])), _MAX_SHOWN)
        rest = f", and others in {counted(more, 'more class', 'more classes')}" if more else ""
        return (
            f"congruence joined the {sort} literals {self._shown(first)} and "
            f"{self._shown(second)}{rest}, so the result equates unequal things. An egglog export "
            "shows a function as a row in its value's class, without its :merge; make such "
            "unions in egglog instead."
        )


def _is_value(labels: Labels, op: int, row: int, sort: str) -> bool:
    text = labels.op_text(op)
    if text in _CONTAINERS or (sort in _SPELLINGS and _SPELLINGS[sort].fullmatch(text)):
        return True
    names = labels.node_names
    return names is not None and _PRIMITIVE_NODE.match(names[row]) is not None
