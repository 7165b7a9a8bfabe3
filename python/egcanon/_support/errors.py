"""The exceptions and warnings that egcanon raises on purpose."""


class Error(Exception):
    """The base of every exception that egcanon raises on purpose."""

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


class CollisionWarning(UserWarning):
    """A file holds equal rows in different classes, which canonicalizing will merge."""

    __module__ = "egcanon"
