"""An explanation as a short chain of terms, for a terminal and for a notebook."""

from __future__ import annotations

import html
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from .._labels.names import has_name
from .._native import atom
from .._support.html import summary
from .._support.text import counted, printable
from .proof import COMMUTE, IMAGE, UNION, ClassLeaf, Givens, Hole, Proof, Rewrite, top_operators

_FIRST_STEPS_SHOWN = 16
_LAST_STEPS_SHOWN = 4
_REASONS_SHOWN = 12
_CHILDREN_SHOWN = 8
_WIDTH = 72
_MAX_LABEL = 40
_CUT = "…"


class Marked(NamedTuple):
    """A term's text, around the subterm that a step put there."""

    before: str
    subterm: str
    after: str


class Printer:
    """Spells terms, and cuts those that are too long at the greatest depth that fits."""

    def __init__(self, proof: Proof, givens: Givens) -> None:
        self.proof, self.givens = proof, givens
        self._operators = top_operators(proof, givens)

    def _label(self, term: int) -> str:
        op = self._operators[term]
        if isinstance(op, ClassLeaf):
            return printable(repr(op), _MAX_LABEL)
        # An image's own name for an operator keeps a file's spelling.
        names, op_id = self.givens.image.op_names, self.proof.ops.item(term)
        text = atom(names[op_id] if names is not None and has_name(names, op_id) else op)
        text = printable(text, _MAX_LABEL)
        # Brackets mark the rewritten subterm.
        return f'"{text}"' if text[0] != '"' and ("[" in text or "]" in text) else text

    def _words(self, terms: Sequence[int], depth: int) -> list[str]:
        words = [self._spelled(term, depth) for term in terms[:_CHILDREN_SHOWN]]
        return words + [_CUT] * (len(terms) > len(words))

    def _spelled(self, term: int, depth: int) -> str:
        children = self.proof.children_of(term)
        if not children:
            return self._label(term)
        words = self._words(children, depth - 1) if depth > 0 else [_CUT]
        return f"({' '.join([self._label(term), *words])})"

    def _within(self, context: Sequence[Hole], term: int, radius: int) -> Marked:
        """The term, and as much around it as lies within `radius` levels."""
        before = after = ""
        shown = context[max(0, len(context) - radius - 1) :]
        for distance, (new, position, old) in enumerate(reversed(shown), 1):
            left = self._words(self.proof.children_of(new)[:position][::-1], radius - distance)
            right = self._words(self.proof.children_of(old)[position + 1 :], radius - distance)
            before = f"({' '.join([self._label(new), *left[::-1], before])}"
            after = f"{' '.join([after, *right])})"
        if len(shown) < len(context):
            before, after = f"{_CUT} {before}", f"{after} {_CUT}"
        return Marked(before, self._spelled(term, radius + 1), after)

    def marked(self, context: Sequence[Hole], term: int, width: int = _WIDTH) -> Marked:
        # The radius, and so the recursion, stays below the width.
        best = self._within(context, term, 0)
        for radius in range(1, width):
            wider = self._within(context, term, radius)
            # Until the radius passes the top, a sibling's subterms may still be to come.
            if sum(map(len, wider)) > width or (wider == best and radius > len(context)):
                break
            best = wider
        return best

    def term(self, term: int, width: int = _WIDTH) -> str:
        return self.marked((), term, width).subterm

    def reason(self, lemma: int) -> str:
        """A step's reason, with the classes that it names."""
        kind, source = self.proof.kinds.item(lemma), self.proof.sources.item(lemma)
        reason = printable(self.givens.reason(kind, source), _WIDTH)
        if kind == IMAGE:
            return f"{reason} (class {self.class_name(source)})"
        if kind == UNION and self.givens.unions is not None:
            a, b = map(self.class_name, self.givens.unions[source].tolist())
            return f"{reason} ({a} = {b})"
        return reason

    def class_name(self, eclass: int) -> str:
        return printable(self.givens.labels.class_text(eclass), _MAX_LABEL)

    def claim(self) -> str:
        if self.givens.classes is None:
            return " = ".join(self.term(side, _WIDTH // 2) for side in self.proof.sides)
        return " = ".join(f"class {self.class_name(eclass)}" for eclass in self.givens.classes)

    def lines(self) -> Iterator[tuple[Marked | None, str]]:
        """Each term with how it came about. None stands for the steps that are left out."""
        proof = self.proof
        yield Marked(self.term(proof.sides[0]), "", ""), ""
        if proof.num_steps <= _FIRST_STEPS_SHOWN + _LAST_STEPS_SHOWN + 1:
            yield from map(self._line, proof.rewrites())
            return
        yield from map(self._line, itertools.islice(proof.rewrites(), _FIRST_STEPS_SHOWN))
        yield None, f"{steps(proof.num_steps - _FIRST_STEPS_SHOWN - _LAST_STEPS_SHOWN)} left out"
        last = itertools.islice(proof.rewrites(from_the_end=True), _LAST_STEPS_SHOWN)
        yield from reversed(list(map(self._line, last)))

    def _line(self, step: Rewrite) -> tuple[Marked, str]:
        marked = self.marked(step.context, step.new)
        note = self.reason(step.lemma) + ("" if step.forward else ", reversed")
        if _CUT in marked.before + marked.after:  # The line above may not show what was there.
            note += f", from {self.term(step.old, _WIDTH // 2)}"
        return marked, note


def steps(count: float) -> str:
    if count <= 2**53:
        return counted(int(count), "step")
    return f"about {count:.1e} steps" if math.isfinite(count) else "over 1e+308 steps"


def listed(reasons: Sequence[object]) -> str:
    names = [printable(reason, _MAX_LABEL) for reason in reasons[:_REASONS_SHOWN]]
    rest = len(reasons) - len(names)
    return ", ".join(names) + (f" and {rest:,} more" if rest else "")


def grounds(proof: Proof, givens: Givens, reasons: Sequence[object]) -> str:
    """The steps' `reasons`, and then the others that `where` premises rest on."""
    if not givens.rule_names:
        return listed(reasons)
    is_step = proof.kinds >= COMMUTE
    pairs = set(zip(proof.kinds[is_step].tolist(), proof.sources[is_step].tolist(), strict=True))
    others = sorted({givens.reason(*pair) for pair in pairs}.difference(reasons))
    return listed(reasons) + (f", with premises by {listed(others)}" if others else "")


def _facts(printer: Printer, reasons: Sequence[object]) -> list[str]:
    by = f" by {grounds(printer.proof, printer.givens, reasons)}" if reasons else ""
    return [printer.claim(), f"in {steps(printer.proof.num_steps)}{by}"]


def _chain(
    printer: Printer, escape: Callable[[str], str], mark: str
) -> Iterator[tuple[str, str, str]]:
    for number, (marked, note) in enumerate(printer.lines()):
        if marked is None:
            yield " ", _CUT, escape(note)
        else:
            before, subterm, after = map(escape, marked)
            text = before + (subterm and mark.format(subterm)) + after
            yield "=" if number else " ", text, escape(note)


def as_text(printer: Printer, reasons: Sequence[object]) -> str:
    lines = list(_chain(printer, str, "[{}]"))
    width = min(max(len(text) for _, text, _ in lines), _WIDTH + 2)
    chain = (f"{sign} {text:<{width}}   {note}".rstrip() for sign, text, note in lines)
    return "\n".join([", ".join(_facts(printer, reasons)), *chain])


def as_html(printer: Printer, reasons: Sequence[object]) -> str:
    cell = '<td style="text-align: left">'
    rows = "".join(
        f"<tr>{cell}{sign}</td>{cell}<code>{text}</code></td>{cell}{note}</td></tr>"
        for sign, text, note in _chain(printer, html.escape, "<mark>{}</mark>")
    )
    return summary("Explanation", _facts(printer, reasons), f"<table><tbody>{rows}</tbody></table>")
