"""Escaped summaries and tables for notebooks."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence

from .text import printable

LINES_SHOWN = 10
_MAX_LABEL = 60
_MAX_TEXT = 5000


def summary(kind: str, facts: Sequence[str], tables: str) -> str:
    # The classes keep MathJax from reading a label between dollar signs as a formula.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><b>egcanon.{kind}</b>: {html.escape(', '.join(facts))}</p>{tables}</div>"
    )


def preformatted(text: str) -> str:
    """Printable text with its line breaks, cut short if it is long."""
    more = f"<p>and {len(text) - _MAX_TEXT:,} more characters</p>" * (len(text) > _MAX_TEXT)
    return f'<pre style="white-space: pre-wrap">{html.escape(text[:_MAX_TEXT])}</pre>{more}'


def table(header: Sequence[str], lines: Iterable[Sequence[object]], total: int) -> str:
    if total == 0:
        return ""
    shown = [_line("td", cells) for cells in lines]
    body = "".join(shown)
    if total > len(shown):
        body += f'<tr><td colspan="{len(header)}">and {total - len(shown):,} more</td></tr>'
    return f"<table><thead>{_line('th', header)}</thead><tbody>{body}</tbody></table>"


def _line(tag: str, cells: Sequence[object]) -> str:
    texts = (html.escape(printable(cell, _MAX_LABEL)) for cell in cells)
    return "<tr>" + "".join(f"<{tag}>{text}</{tag}>" for text in texts) + "</tr>"
