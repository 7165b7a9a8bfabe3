"""Reads a rules file: rules, terms and settings, one item a line."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

from .._image.image import Image
from .._native import Rule, parse, scan_term
from .._support.errors import InputError
from .._support.text import printable
from .exact_folding import FOLDS
from .graph import EGraph

_SPACES = re.compile(r"\s*")
_KEYWORD = re.compile(r"[^\s(]*")
_WORD = re.compile(r"\S*")
# A name may hold colons, as in `math::add`, if a space or a pattern follows the one that ends it.
_NAME = re.compile(r"([^(?:].*?):(?=[\s(?]|$)|([^(?:][^:]*):")
_ARROW = re.compile(r"<?=>")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_LONGEST_QUOTE = 40


class RuleText(NamedTuple):
    name: str
    lhs: str
    rhs: str


@dataclass
class RulesFile:
    """A file's items. Terms stay text, whose atoms may name a loaded graph's operators."""

    rules: list[Rule] = field(default_factory=list)
    texts: list[RuleText] = field(default_factory=list)
    """The rules as they were written, each one way."""
    terms: list[str] = field(default_factory=list)
    max_iterations: int = 30
    commutative: list[Hashable] = field(default_factory=list)
    fold: list[str] = field(default_factory=list)

    def load(
        self, start: Image | None = None, *, explain: bool = False
    ) -> tuple[EGraph, list[int]]:
        """A graph that holds `start` and the terms, and the classes of its roots and of those."""
        fold = {op: FOLDS[op] for op in self.fold} or None
        settings: dict[str, Any] = {
            "commutative": self.commutative,
            "fold": fold,
            "explain": explain,
        }
        graph = EGraph(**settings) if start is None else EGraph.from_image(start, **settings)
        roots = [] if start is None else start.roots.tolist()
        return graph, roots + [graph.add_term(term) for term in self.terms]


def read_rules(path: str | os.PathLike[str]) -> RulesFile:
    """Reads the UTF-8 file at `path`, or standard input for `"-"`."""
    name = "standard input" if path == "-" else os.fsdecode(path)
    if path == "-" and sys.stdin is None:
        raise InputError(f"{name}: it is closed")
    source = sys.stdin.fileno() if path == "-" else path
    reader = _Reader(name)
    # Bytes that aren't UTF-8 are kept, to be refused with their line and column.
    with open(source, encoding="utf-8-sig", errors="surrogateescape", closefd=path != "-") as file:
        for line in file:
            reader.read(line.rstrip())
    return reader.found


class _Term(NamedTuple):
    text: str
    start: int
    variables: dict[str, int]
    """Where each first stands."""


class _Reader:
    """Reads a line at a time. Between steps, `_at` is past any spaces."""

    def __init__(self, file_name: str) -> None:
        self.found = RulesFile()
        self._file_name = file_name
        self._rule_lines: dict[str, int] = {}
        self._has_iterations = False
        self._number, self._line, self._at = 0, "", 0
        self._items = {
            "rule": self._rule,
            "term": self._ground_term,
            "iterations": self._iterations,
            "commutative": self._commutative,
            "fold": self._fold,
        }

    def read(self, line: str) -> None:
        self._number, self._line = self._number + 1, line
        self._move_to(0)
        if self._is_at_end():
            return
        if bad := _NOT_TEXT.search(line):
            self._fail(bad.start(), "this isn't UTF-8 text; save the file as UTF-8")
        start = self._at
        item = self._items.get(self._take(_KEYWORD))
        if item is None:
            self._expected("rule, term, iterations, commutative, fold or # comment", start)
        item()
        if not self._is_at_end():
            self._expected("the end of the line", self._at)

    def _rule(self) -> None:
        start = self._at
        name = self._take(_NAME)[:-1].rstrip()
        if not name:
            self._expected("a name and a colon, as in `rule NAME: LHS => RHS`", start)
        lhs = self._term()
        arrow = self._take(_ARROW) or self._expected("`=>` or `<=>`", self._at)
        rhs = self._term()
        self._add_rule(name, start, lhs, rhs, "left side")
        if arrow == "<=>":
            self._add_rule(f"{name}-rev", start, rhs, lhs, "right side, as `<=>` needs")

    def _add_rule(self, name: str, start: int, lhs: _Term, rhs: _Term, side: str) -> None:
        if name in self._rule_lines:
            self._fail(start, f"line {self._rule_lines[name]} already has a rule {_quoted(name)}")
        for variable, at in rhs.variables.items():
            if variable not in lhs.variables:
                self._fail(at, f"{_quoted(variable)} isn't on the {side}")
        try:
            self.found.rules.append(Rule(lhs.text, rhs.text, name=name))
        except InputError as error:
            self._fail(lhs.start, str(error))
        self.found.texts.append(RuleText(name, lhs.text, rhs.text))
        self._rule_lines[name] = self._number

    def _ground_term(self) -> None:
        term = self._term()
        for variable, at in term.variables.items():
            self._fail(at, f"{_quoted(variable)} is a variable, which only a rule may hold")
        self.found.terms.append(term.text)

    def _iterations(self) -> None:
        start, count = self._at, self._take(_WORD)
        if not (count.isdecimal() and len(count) < 19):
            self._expected("a whole number of up to 18 digits", start)
        if self._has_iterations and int(count) != self.found.max_iterations:
            self._fail(start, f"an earlier line says `iterations {self.found.max_iterations}`")
        self._has_iterations, self.found.max_iterations = True, int(count)

    def _commutative(self) -> None:
        self.found.commutative += [op for op, _ in self._operators()]

    def _fold(self) -> None:
        for op, start in self._operators():
            if not isinstance(op, str) or op not in FOLDS:
                self._expected("one of + - * /", start)
            self.found.fold.append(op)

    def _operators(self) -> list[tuple[Hashable, int]]:
        """One or more, each with its place."""
        operators: list[tuple[Hashable, int]] = []
        while not (operators and self._is_at_end()):
            if self._is_at_end() or self._line[self._at] == "(":
                self._expected("an operator", self._at)
            term = self._term()
            # `commutative +, *` would quietly name the operator `+,`.
            if term.variables or (term.text.endswith(",") and term.text != ","):
                self._expected("operators with only spaces between them", term.start)
            operators.append((parse(term.text), term.start))
        return operators

    def _term(self) -> _Term:
        start = self._at
        try:
            length, places = scan_term(self._line[start:])
        except ValueError as error:
            index, cause = error.args
            self._fail(start + index, cause + " on its line" * cause.endswith("never closed"))
        self._move_to(start + length)
        variables: dict[str, int] = {}
        for index, name in places:
            variables.setdefault(name, start + index)
        return _Term(self._line[start : start + length], start, variables)

    def _take(self, pattern: re.Pattern[str]) -> str:
        """Moves past what `pattern` matches here, and gives that, or else nothing."""
        match = pattern.match(self._line, self._at)
        if match is None:
            return ""
        self._move_to(match.end())
        return match[0]

    def _move_to(self, at: int) -> None:
        spaces = _SPACES.match(self._line, at)
        self._at = spaces.end() if spaces else at

    def _is_at_end(self) -> bool:
        return self._line[self._at : self._at + 1] in ("", "#")

    def _expected(self, what: str, at: int) -> NoReturn:
        words = self._line[at:].split(maxsplit=1)
        self._fail(at, f"expected {what}" + (f", not {_quoted(words[0])}" if words else ""))

    def _fail(self, at: int, cause: str) -> NoReturn:
        place = f"{self._file_name}: line {self._number}, column {at + 1}"
        raise InputError(f"{place}: {cause}") from None


def _quoted(text: str) -> str:
    return f"`{printable(text, _LONGEST_QUOTE)}`"
