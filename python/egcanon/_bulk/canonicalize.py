"""From an image and unions to the fixed point."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Literal

from numpy.typing import ArrayLike

from .. import _native
from .._backends.rounds import Round
from .._image.image import Image, require_image
from .._support.arguments import (
    BACKENDS,
    MODES,
    SCHEDULES,
    check_callback,
    check_choice,
    checked_count,
    native_count,
)
from .._support.types import Mode
from .backend import choose, open_session
from .literal_check import check_literals
from .resident import Resident
from .result import Result


def canonicalize(
    image: Image,
    unions: ArrayLike | None = None,
    *,
    backend: str = "auto",
    schedule: Literal["fastest", "synchronous"] = "fastest",
    max_rounds: int | None = None,
    readback: Mode = "full",
    threads: int | None = None,
    on_round: Callable[[Round], object] | None = None,
) -> Result:
    """Applies `unions`, which are k x 2 class ids, and computes the least congruence.

    The result is the same on every `backend` ("auto", "cpu" or "cuda"), `schedule` and number of
    `threads`. "synchronous" runs rounds that each see the classes as they stood at its start;
    "fastest" may take any route. `max_rounds` stops early, and implies "synchronous". `readback`
    is "none", "signatures" or "full". `on_round` is called with each `Round` as it ends.

    `on_round` also implies "synchronous". A run that is cut short, even at 0 rounds, is sound and
    can be canonicalized further. `threads` is the most to use, by default one for each core that
    the caller may use now. Ctrl-C stops a run within a fraction of a second.

    "auto" leaves an image of under 2**18 rows to the CPU. Starting CUDA takes seconds, so it leaves
    a larger one too, unless the process has run egcanon on a GPU, the image has 2**27 rows, or CuPy
    is imported and the larger images so far add up to that. Then it runs a known-answer check and
    times both backends, transfers included, on layered circuits of 2**10 and 2**20 rows, once for
    each device and set of options. The image goes to the one that should be quicker. It stays on
    the CPU while the GPU is busy or short of memory, and for good, with a warning, if the check
    fails.
    """
    # On a small image each call costs as much as the engine, so defaults skip their checks.
    if type(image) is not Image:
        require_image(image)
    if backend not in BACKENDS or schedule not in SCHEDULES or readback not in MODES:
        check_choice("backend", backend, BACKENDS)
        check_choice("schedule", schedule, SCHEDULES)
        check_choice("readback", readback, MODES)
    limit = None
    if max_rounds is not None or threads is not None:
        max_rounds = checked_count("max_rounds", max_rounds, 0)
        limit = native_count(max_rounds)
        threads = native_count(checked_count("threads", threads, 1))

    core, labels = image._core, image._labels
    synchronous = schedule == "synchronous" or limit is not None or on_round is not None
    choice = choose(backend, core, threads, readback, synchronous)
    if on_round is not None or choice != "cpu":
        check_callback(on_round)
        pairs, is_auto = image._checked_unions(unions), backend == "auto"
        session = open_session(choice, core, pairs, threads, fall_back=is_auto, resident=False)
        with Resident(session, image, pairs) as graph:
            return graph.run(max_rounds, readback, on_round=on_round)
    if labels is not None and unions is not None:
        unions = image._checked_unions(unions)
    outcome = _native.canonicalize(core, unions, synchronous, limit, readback, threads)
    result = Result(outcome, labels, readback, max_rounds)
    if labels is not None and labels.class_data is not None and result.total_merges:
        again = partial(_native.canonicalize, core, unions, synchronous, limit, "full", threads)
        check_literals(image._literals(), unions, outcome, again)
    return result
