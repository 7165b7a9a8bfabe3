"""Prints an extraction as S-expressions, in space linear in its DAG."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from .._native import parse
from .._support.errors import InputError

# A shared leaf reads better repeated than named, as long as repeating it stays cheap.
_LONGEST_REPEATED_LEAF = 32
_BARE = re.compile(r'[^\s()"$][^\s()]*|"[^"\\]*"')


class Node(NamedTuple):
    label: str
    children: Sequence[int]


def format_terms(nodes: dict[int, Node], roots: Sequence[int]) -> str:
    """A line `$k = term` for each shared class, then a line for each root.

    `nodes` maps each class to its chosen row, children first.
    """
    uses = Counter(child for node in nodes.values() for child in node.children)
    uses.update(roots)
    names: dict[int, str] = {}
    lines = []
    for eclass, node in nodes.items():
        if uses[eclass] > 1 and (node.children or len(node.label) > _LONGEST_REPEATED_LEAF):
            name = f"${len(names) + 1}"
            lines.append(f"{name} = {_format_term(eclass, nodes, names)}")
            names[eclass] = name
    lines.extend(_format_term(root, nodes, names) for root in roots)
    return "\n".join(lines)


def atom(label: str) -> str:
    """`label` as one token, quoted where it could be taken for syntax or hide a character."""
    if not label.isprintable():
        return json.dumps(label)
    return label if _BARE.fullmatch(label) else json.dumps(label, ensure_ascii=False)


def exact_atom(op: object, label: str) -> str:
    """As `atom`, but a string is also quoted where it would be read as a number or a variable."""
    text = atom(label)
    is_misread = _is_other_text(op) and text == op
    return json.dumps(label, ensure_ascii=False) if is_misread else text


def whole_term(term: Any) -> Any:
    """A term as it must be written where a string is text."""
    return (term,) if _is_other_text(term) else term


def _is_other_text(term: Any) -> bool:
    """Whether this is a string such as "1" or "a b", which as text means something else."""
    try:
        return isinstance(term, str) and parse(term) != term
    except (InputError, UnicodeEncodeError):
        return True


def _format_term(eclass: int, nodes: dict[int, Node], names: dict[int, str]) -> str:
    parts = []
    pending: list[int | None] = [eclass]
    while pending:
        item = pending.pop()
        if item is None:
            parts.append(")")
        elif item in names:
            parts.append(f" {names[item]}")
        elif (node := nodes[item]).children:
            parts.append(f" ({node.label}")
            pending.append(None)
            pending.extend(reversed(node.children))
        else:
            parts.append(f" {node.label}")
    return "".join(parts)[1:]
