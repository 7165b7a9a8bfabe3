"""An image that stays loaded on a backend."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from .. import census
from .._backends.rounds import Round
from .._backends.session import Session
from .._image.image import Image, require_image
from .._support.arguments import (
    BACKENDS,
    MODES,
    check_callback,
    check_choice,
    checked_count,
    native_count,
)
from .._support.errors import StateError
from .._support.exclusive import exclusive
from .._support.interrupts import uninterrupted
from .._support.types import Ids, Mode
from .backend import choose, open_session
from .literal_check import check_literals
from .result import Result


def resident(
    image: Image,
    unions: ArrayLike | None = None,
    backend: str = "auto",
    *,
    threads: int | None = None,
) -> Resident:
    """Loads `image` with `unions` applied, to be stepped and read. Use it in a `with` block."""
    require_image(image)
    check_choice("backend", backend, BACKENDS)
    threads = native_count(checked_count("threads", threads, 1))
    core, pairs = image._core, image._checked_unions(unions)
    choice = choose(backend, core, threads, "full", synchronous=True)
    session = open_session(choice, core, pairs, threads, fall_back=backend == "auto", resident=True)
    return Resident(session, image, pairs)


class Resident:
    """An image that stays in one backend's buffers while synchronous rounds advance it.

    `egcanon.resident` makes these. Use one from one thread at a time.

    Ctrl-C waits for the round, load or readback in hand, and leaves it usable. `run` and `read`
    copy the log of every round since the last reset, and `step` doesn't. It checks its own `census`
    on `reset`, and on a `load` that fits.
    """

    __module__ = "egcanon"

    def __init__(self, session: Session, image: Image, _unions: Ids | None = None) -> None:
        self._open_session: Session | None = session
        self._keep_labels(image, _unions)
        self._busy = threading.Lock()

    def _keep_labels(self, image: Image, unions: Ids | None) -> None:
        self._labels, self._literals = image._labels, image._literals()
        self._unions = None if self._literals is None else unions

    def _result(self, readback: Mode, max_rounds: int | None) -> Result:
        outcome = self._session.read(readback)
        result = Result(outcome, self._labels, readback, max_rounds)
        if self._literals is not None and result.total_merges:
            check_literals(
                self._literals, self._unions, outcome, lambda: self._session.read("full")
            )
        return result

    @property
    def _session(self) -> Session:
        if self._open_session is None:
            raise StateError("this resident graph is closed")
        return self._open_session

    @property
    def backend(self) -> str:
        """The backend that holds the image: "cpu" or "cuda"."""
        return self._session.backend

    @exclusive
    def step(self) -> Round:
        """Runs one round. Past the fixed point there is none to run or count: all is zero."""
        session = self._session
        if session.converged:
            return Round(0, 0, 0, 0.0)
        session.advance(1)
        return Round(*session.last_round())

    @exclusive
    def run(
        self,
        max_rounds: int | None = None,
        readback: Mode = "full",
        *,
        on_round: Callable[[Round], object] | None = None,
    ) -> Result:
        """Runs to the fixed point, or for `max_rounds` more rounds.

        The result has every round since the last reset. After Ctrl-C or an exception from
        `on_round`, the graph stands between two rounds and can go on.
        """
        max_rounds = checked_count("max_rounds", max_rounds, 0)
        check_choice("readback", readback, MODES)
        check_callback(on_round)
        session = self._session
        if on_round is None:
            session.advance(native_count(max_rounds))
        else:
            last = None if max_rounds is None else session.num_rounds + max_rounds
            while not session.converged and session.num_rounds != last:
                session.advance(1)
                on_round(Round(*session.last_round()))
        return self._result(readback, max_rounds)

    @exclusive
    def read(self, readback: Mode = "full") -> Result:
        """The current state as a result. It runs no round."""
        check_choice("readback", readback, MODES)
        return self._result(readback, None)

    @exclusive
    def reset(self) -> None:
        """Goes back to the start, with the unions applied, in the same buffers."""
        before = self._take_census()
        self._session.reset()
        census.assert_unchanged(before, self._take_census())

    @exclusive
    def load(self, image: Image, unions: ArrayLike | None = None) -> None:
        """Replaces the image, in the same buffers where it fits. Bad input changes nothing."""
        require_image(image)
        before = self._take_census()
        pairs = image._checked_unions(unions)
        image._literals()  # Found now, so that nothing can fail once the rows are replaced.
        with uninterrupted():  # Or the new rows could be left with the old names.
            fitted = self._session.load(image._core, pairs)
            self._keep_labels(image, pairs)
        if fitted:
            census.assert_unchanged(before, self._take_census())

    @exclusive
    def columns(self) -> dict[str, Any]:
        """The current canonical image's columns by name: CuPy arrays on "cuda", else NumPy's."""
        return self._session.columns()

    def _take_census(self) -> dict[str, census.Record]:
        return census.take(self._session.buffers())

    @exclusive
    def close(self) -> None:
        """Frees the buffers. Results that were read stay valid."""
        session, self._open_session = self._open_session, None
        if session is not None:
            session.close()

    def __enter__(self) -> Resident:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @exclusive
    def census(self) -> dict[str, census.Record]:
        """The address and shape of each working buffer, by role."""
        return self._take_census()
