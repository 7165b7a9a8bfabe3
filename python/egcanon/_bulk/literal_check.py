"""Looks for joined literals in a run's outcome."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._backends.session import Outcome
from .._labels.literals import Find, Literals
from .finder import Finder


def check_literals(
    literals: Literals | None,
    unions: ArrayLike | None,
    outcome: Outcome,
    read_full: Callable[[], Outcome],
) -> None:
    """`read_full` gives the same state with its rewrites, in case `outcome` lacks them."""
    if literals is None:
        return
    find = _find(read_full() if outcome.image is None else outcome)
    if len(np.unique(find(literals.classes))) < len(np.unique(literals.classes)):
        unions_alone = _native.canonicalize(literals.core, unions, True, 0, "full", None)
        literals.check(_find(unions_alone)(literals.classes), find)


def _find(outcome: Outcome) -> Find:
    assert outcome.image is not None and outcome.rewrites is not None
    return Finder(outcome.image.eclasses, outcome.rewrites).find
