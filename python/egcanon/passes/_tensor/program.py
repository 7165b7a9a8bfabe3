"""A program in the tensor language, as an adapter hands it over."""

from collections.abc import Hashable, Sequence
from typing import Any

from .language import Tensor, Term, Value, steps_of
from .sizes import Dim, symbols_in


class Program:
    """Values, in the order in which they are computed."""

    def __init__(self) -> None:
        self.values: list[Value] = []
        self.symbols: dict[Hashable, int] = {}
        """The position of the first value whose shape has each symbol."""

    def input(self, handle: Any, shape: Sequence[Dim], dtype: str, **facts: Any) -> Value:
        """A value that comes from outside the language. `facts` are further fields of `Tensor`."""
        return self._append(Value(handle, Tensor(tuple(shape), dtype, **facts), len(self.values)))

    def define(self, handle: Any, term: Term, also_reads: Sequence[Value] = ()) -> Value:
        """A value that one of the program's nodes computes from earlier values."""
        steps = steps_of(term)
        terms = (term, *also_reads, *(x for step in steps for x in step.operands))
        reads = [x for x in terms if isinstance(x, Value)]
        return self._append(Value(handle, term.tensor, len(self.values), term, steps, reads))

    def _append(self, value: Value) -> Value:
        self.values.append(value)
        for name in symbols_in(value.tensor.shape):
            self.symbols.setdefault(name, value.position)
        return value
