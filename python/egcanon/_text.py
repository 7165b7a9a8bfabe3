"""Users' labels as plain, visible text."""

from __future__ import annotations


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
