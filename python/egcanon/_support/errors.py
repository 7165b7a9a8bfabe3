"""The exceptions and warnings that egcanon raises on purpose."""

import sys
import warnings
from types import FrameType
from typing import Any


class Error(Exception):
    """The base of every exception that egcanon raises on purpose, but `TypeError` and `OSError`."""

    __module__ = "egcanon"


class InputError(Error, ValueError):
    """Bad input. The message names the place and the offending value."""

    __module__ = "egcanon"


class BackendError(Error):
    """A backend or an extra can't run here. The message says what to do."""

    __module__ = "egcanon"


class OutOfMemoryError(BackendError, MemoryError):
    """The memory that a job needs can't be had."""

    __module__ = "egcanon"


class ReadbackError(Error):
    """A result was asked for something that its readback mode left out."""

    __module__ = "egcanon"


class StateError(Error):
    """An object was used after it was closed, or while another call was using it."""

    __module__ = "egcanon"


class ContradictionError(Error):
    """Two different `constants` met in one class. `rule` names the rule that did it, if one did.

    A union or a rule is refused, and the classes stay apart. If congruence joined them, they stay
    joined. Either way the graph can still be read. From `saturate`, `report` is the run so far.
    In a graph made with `explain=True`, `explanation` leads from the one constant to the other.
    """

    __module__ = "egcanon"

    def __init__(
        self, message: str, constants: tuple[object, ...] = (), rule: str | None = None
    ) -> None:
        super().__init__(message)
        self.constants = constants
        self.rule = rule
        self.explanation: Any = None
        self.report: Any = None


class CollisionWarning(UserWarning):
    """A file holds equal rows in different classes, which canonicalizing will merge."""

    __module__ = "egcanon"


class LiteralWarning(UserWarning):
    """Congruence joined two different literals of one of egglog's primitive sorts.

    Containers count, and a union of your own brings no warning. Nor does a `:merge` function whose
    values are terms, since a file can't tell it from a constructor. The check needs the rewrites,
    so on such a file a smaller readback mode saves no time once something has merged.
    """

    __module__ = "egcanon"


def warn(message: str, category: type[Warning]) -> None:
    """Warns at the line that called into egcanon, however deep this call is."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("egcanon."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
