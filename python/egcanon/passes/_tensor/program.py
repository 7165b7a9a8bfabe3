"""A program in the tensor language, as an adapter hands it over."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from .language import Step, Tensor, Term, Value, steps_of
from .sizes import Dim, symbols_in


class Program:
    """Values, in the order in which they are computed."""

    def __init__(self) -> None:
        self.values: list[Value] = []
        self.symbols: dict[Hashable, int] = {}
        """The position of the first value whose shape has each symbol."""

    def input(self, handle: Any, shape: Sequence[Dim], dtype: str, constant: bool = False) -> Value:
        """A value that comes from outside the language."""
        return self._append(handle, Tensor(tuple(shape), dtype, constant), None)

    def define(self, handle: Any, term: Term) -> Value:
        """A value that one of the program's nodes computes from earlier values."""
        return self._append(handle, term.tensor, term)

    def _append(self, handle: Any, tensor: Tensor, definition: Term | None) -> Value:
        value = Value(handle, tensor, len(self.values), definition)
        self.values.append(value)
        for name in symbols_in(tensor.shape):
            self.symbols.setdefault(name, value.position)
        return value


def own_steps(value: Value) -> list[Step]:
    """The steps that a value's node takes."""
    return [] if value.definition is None else steps_of(value.definition)


def values_read(value: Value) -> list[Value]:
    """The values that a value's node reads."""
    terms = [value.definition, *(x for step in own_steps(value) for x in step.operands)]
    return [term for term in terms if isinstance(term, Value)]
