"""`Program`. What needs NumPy is imported when it is used, so that the command starts quickly."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from .. import _native
from .._support.arguments import checked_count, checked_seconds, native_count
from .._support.errors import Error, InputError

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .. import Extraction, Image


class RunError(Error):
    """A failed `check`, a `panic`, an illegal merge, a primitive with no value, or a limit.

    Like an `InputError` from a `Program`, it has the `file`, `line` and `column` of the command,
    the `cause` alone, and the `output` of the commands before it.
    """

    __module__ = "egcanon.egglog"

    file: str | None
    line: int | None
    column: int | None
    cause: str
    output: str


class Program:
    """An egglog program's declarations, rules and e-graph.

    `functions` become primitives, typed by their annotations, and each is called once for each
    distinct argument. They go by their keys in a mapping, and by their own names in a list.

    `include`, `input` and `output` find their files in `directory`, which they can't leave.
    Without it they are refused. The results don't depend on `threads`, which is all by default.

    After an error or Ctrl-C, the earlier commands stand and the program can be used on.
    """

    __module__ = "egcanon.egglog"

    def __init__(
        self,
        *,
        functions: Mapping[str, Callable[..., Any]] | Iterable[Callable[..., Any]] | None = None,
        directory: str | os.PathLike[str] | None = None,
        threads: int | None = None,
    ) -> None:
        self._core = _native.EgglogProgram(native_count(checked_count("threads", threads, 1)))
        if directory is not None:
            if not os.path.isdir(path := os.fsdecode(directory)):
                raise InputError(f"directory is {path!r}, which is not a folder")
            self._core.set_files(os.path.abspath(path), is_confined=True)
        if functions is not None:
            from ._functions import primitives

            for primitive in primitives(functions):
                self._core.add_function(*primitive)

    def run(
        self, text: str, *, time_limit: float | None = None, max_rows: int | None = None
    ) -> str:
        """Runs more commands, and returns what egglog would print.

        A run that passes `time_limit` seconds or `max_rows` rows is a `RunError`. Each distinct
        number, string and container counts as a row too. The limit acts between batches of
        matches, so one iteration can pass it by about a million rows.
        """
        seconds = checked_seconds("time_limit", time_limit)
        rows = native_count(checked_count("max_rows", max_rows, 0))
        return self._core.run(text, time_limit=seconds, max_rows=rows)

    def evaluate(self, text: str) -> Any:
        """An expression's value: a number, bool or string, None for `()`, or else a `ClassId`.

        The terms in it are added if they are new.
        """
        return self._core.evaluate(text)

    def sizes(self) -> dict[str, int]:
        """Each table's number of rows, as `(print-size)` gives it."""
        return dict(self._core.sizes())

    def table(self, name: str) -> tuple[NDArray[Any], ...]:
        """A table's columns: its inputs, and then a function's output or a constructor's class.

        Those of i64, f64 and bool have that type. Terms and containers are class ids, and the rest
        are Python objects.
        """
        from ._arrays import as_array

        return tuple(as_array(*column) for column in self._core.table(name))

    def insert(self, name: str, *columns: Iterable[Any]) -> NDArray[Any] | None:
        """Adds rows in bulk, given a column for each input and for a function's output.

        For a constructor, returns each row's class. If a value doesn't fit its column's sort, no
        row is added.
        """
        from ._arrays import as_column

        return self._core.insert(name, [as_column(*each) for each in enumerate(columns)])

    def extract(
        self,
        *texts: str,
        method: Literal["tree", "greedy", "search", "exact"] = "greedy",
        time_limit: float | None = None,
    ) -> Extraction:
        """The cheapest terms for these expressions, as `egcanon.extract` finds them.

        The costs are those of `(extract ...)`: a constructor's `:cost`, 1 for a base value, and 0
        for a container. Subsumed and `:unextractable` rows are never chosen.
        """
        from ._arrays import extracted

        return extracted(self._core, texts, method, time_limit)

    def to_image(self, *texts: str) -> Image:
        """What `egcanon.read` makes of egglog's whole export, with these expressions as roots.

        A class is named `SORT-ID`, where the id is its `ClassId` in the program.
        """
        from ._arrays import as_image

        return as_image(self._core.export(texts))
