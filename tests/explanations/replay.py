"""Checks `steps()` term by term, apart from both the engine and `Explanation.check`."""

import dataclasses
from itertools import islice, pairwise

import egcanon

MAX_STEPS = 60


def split(term):
    return (term[0], term[1:]) if isinstance(term, tuple) else (term, ())


def rewritten_places(old, new):
    """The pairs of subterms such that replacing the first by the second makes `new` of `old`."""
    while True:
        yield old, new
        (op, ours), (other, theirs) = split(old), split(new)
        differing = [(a, b) for a, b in zip(ours, theirs, strict=False) if a is not b and a != b]
        if op != other or len(ours) != len(theirs) or len(differing) != 1:
            return
        old, new = differing[0]


def is_reordering(old, new, commutative):
    (op, ours), (other, theirs) = split(old), split(new)
    same_children = len(ours) == len(theirs) and all(ours.count(c) == theirs.count(c) for c in ours)
    return op == other and op in commutative and same_children


def replay(why, allows):
    """`allows(reason, left, right)` says whether one step may rewrite `left` to `right`."""
    steps = list(islice(why.steps(), MAX_STEPS + 1))
    assert steps[0].reason is None
    for (old, _, _), (new, reason, forward) in pairwise(steps):
        places = rewritten_places(old, new) if forward else rewritten_places(new, old)
        assert any(allows(reason, *place) for place in places), (old, new, reason)
    if why.num_steps <= MAX_STEPS:
        assert len(steps) == why.num_steps + 1
        assert {step.reason for step in steps[1:]} == why.reasons
    return steps


def mutants(why):
    """The explanation with one number of its proof changed, in every way that stays in range."""
    proof = why._proof
    terms = range(len(proof.ops))
    choices = {
        "lefts": terms,
        "rights": terms,
        "children": terms,
        "ops": set(why._givens.operators),
        "parts": range(2 * len(proof.kinds)),
    }
    for name, values in choices.items():
        for place, old in enumerate(getattr(proof, name).tolist()):
            for value in set(values) - {old}:
                yield planted(why, name, place, value)


def planted(why, name, place, value):
    column = getattr(why._proof, name).copy()
    column[place] = value
    return egcanon.Explanation(dataclasses.replace(why._proof, **{name: column}), why._givens)
