"""An explanation as a Graphviz drawing of the classes in which it does something."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from .._files import dot_format
from .._files.dot_format import quoted
from .printing import Printer
from .proof import CHAIN, CONGRUENCE, RULE, Proof

_WIDTH = 32
_STEP = 'color="#111827", penwidth=1.4, fontsize=10'
_CONGRUENCE = 'color="#111827", style=dashed, dir=none'
_NEEDS = 'color="#9ca3af"'


def lines(printer: Printer) -> Iterator[str]:
    """A cluster for each class, a box for each term, and an edge for each step and congruence."""
    proof = printer.proof
    class_of = _classes(proof)
    terms_of = defaultdict(list)
    for term, eclass in class_of.items():
        terms_of[eclass].append(term)
    names = defaultdict(list)
    for term, eclass, _ in proof.members.reshape(-1, 3).tolist():
        names[class_of.get(term)].append(eclass)
    yield dot_format.HEADER
    yield "  graph [ranksep=0.3];\n"
    for number, (eclass, terms) in enumerate(terms_of.items()):
        merged = [printer.class_name(member) for member in sorted(set(names[eclass]))]
        colors = dot_format.MERGE_COLORS[number % len(dot_format.MERGE_COLORS)]
        title = dot_format.merged_title(merged[0], merged[1:]) if merged else []
        yield from dot_format.cluster_start(eclass, title, colors, proof.sides[0] in terms)
        for term in terms:
            style = ", penwidth=2.5" if term in proof.sides else ""
            yield f"    t{term} [label={quoted(printer.term(term, _WIDTH))}{style}];\n"
        yield "  }\n"
    yield from dict.fromkeys(_edges(printer, class_of))
    yield "}\n"


def _classes(proof: Proof) -> dict[int, int]:
    """For each side of a lemma, one term that stands for all those proved equal to it."""
    neighbors = defaultdict(list)
    for left, right in zip(proof.lefts[::-1].tolist(), proof.rights[::-1].tolist(), strict=True):
        neighbors[left].append(right)
        neighbors[right].append(left)
    class_of: dict[int, int] = {}
    for first in neighbors:
        pending = [first]
        while pending:
            if (term := pending.pop()) not in class_of:
                class_of[term] = first
                pending += neighbors[term]
    return class_of


def _edges(printer: Printer, class_of: dict[int, int]) -> Iterator[str]:
    proof = printer.proof
    for lemma, kind in enumerate(proof.kinds.tolist()):
        if kind == CHAIN:
            continue
        left, right = proof.lefts.item(lemma), proof.rights.item(lemma)
        if kind == CONGRUENCE:
            yield f"  t{min(left, right)} -> t{max(left, right)} [{_CONGRUENCE}];\n"
        else:
            yield f"  t{left} -> t{right} [label={quoted(f' {printer.reason(lemma)}')}, {_STEP}];\n"
        for part in proof.parts_of(lemma):
            inner = proof.lefts.item(part >> 1)
            # Graphviz can't end an arrow on the cluster that it starts in.
            if class_of[inner] != class_of[left]:
                label = ', label=" where"' if kind == RULE else ""
                head = f"lhead=cluster_{class_of[inner]}, minlen=2"
                yield f"  t{left} -> t{inner} [{head}, {_NEEDS}{label}];\n"
