"""Labels, counts, times and tables as plain, visible text."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

_FIRST_LINES_SHOWN = 12
_LAST_LINES_SHOWN = 4


def printable(label: object, limit: int | None = None) -> str:
    """`label` with control characters spelled out, cut to about `limit` characters.

    A terminal would obey an escape sequence, and a bidirectional override would reorder the line.
    """
    text = str(label)
    if limit is not None and len(text) > limit:
        text = text[: limit - 1] + "…"
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def counted(count: int, singular: str, plural: str | None = None) -> str:
    """`1 row`, or `2,000 rows`."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]], *, left: int = 1) -> str:
    """Aligned columns, the first `left` of them flush left. Cells may hold users' labels."""
    lines = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if column < left else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(line, widths, strict=True))
        ).rstrip()
        for line in lines
    )


def abridged(total: int, line: Callable[[int], list[object]]) -> list[list[object]]:
    """A table's lines by index. If there are many, dots stand for those in the middle."""
    if total <= _FIRST_LINES_SHOWN + _LAST_LINES_SHOWN + 1:
        return [*map(line, range(total))]
    first, last = range(_FIRST_LINES_SHOWN), range(total - _LAST_LINES_SHOWN, total)
    return [*map(line, first), ["..."] * len(line(0)), *map(line, last)]


def _cell(value: object) -> str:
    return f"{value:,}" if type(value) is int else printable(value)


def duration(seconds: float) -> str:
    """A time in the unit that suits it."""
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} us"
