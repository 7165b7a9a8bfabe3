"""Runs HiGHS on a model, within a time limit and open to Ctrl-C.

This file is also the script of the child process, so it imports nothing of egcanon.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

import numpy as np
from numpy.typing import NDArray

# HiGHS can ignore a request to stop for half a minute, and on a large matrix its own clock for
# seconds. So it runs in a process that can be ended. Starting one takes longer than most small
# models do, so those first get a short try in this process.
_MAX_NONZEROS_IN_PROCESS = 60_000
_SECONDS_IN_PROCESS = 1.0
_GRACE_SECONDS = 0.3
_POLL_SECONDS = 0.1

Model = dict[str, Any]
# Which columns are 1 in the best solution, if there is one, and whether it is proved optimal.
Answer = tuple[NDArray[np.bool_] | None, bool]


class SolverError(Exception):
    """HiGHS failed, rather than running out of time."""


def solve(model: Model, seconds: float | None) -> Answer:
    """Solves `model`, the fields of a `Model`, for at most about `seconds`."""
    deadline = None if seconds is None else time.time() + seconds
    if not sys.executable or getattr(sys, "frozen", False):
        return _solve_here(model, deadline)
    ones = None
    if len(model["values"]) <= _MAX_NONZEROS_IN_PROCESS:
        if seconds is not None and seconds <= 2 * _SECONDS_IN_PROCESS:
            return _solve_here(model, deadline)
        ones, proved = _solve_here(model, time.time() + _SECONDS_IN_PROCESS)
        if proved:
            return ones, True
    # The same start again, so that the answer doesn't depend on how far the short try got.
    later, proved = _solve_in_child(model, deadline)
    return (ones if later is None else later), proved


def _solve_in_child(model: Model, deadline: float | None) -> Answer:
    try:
        child = subprocess.run(
            [sys.executable, __file__],
            input=pickle.dumps((model, deadline, os.getpid())),
            capture_output=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            timeout=None if deadline is None else deadline + _GRACE_SECONDS - time.time(),
        )
    except subprocess.TimeoutExpired:
        return None, False
    except OSError as error:
        raise SolverError(f"its process can't be started: {error}") from error
    # Where SIGCHLD is ignored, the status is 0 however the child ended.
    if child.returncode != 0 or not child.stdout:
        last_line = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise SolverError(f"its process ended with status {child.returncode} {last_line}".strip())
    answer: Answer = pickle.loads(child.stdout)
    return answer


def _solve_here(model: Model, deadline: float | None, parent: int | None = None) -> Answer:
    import highspy

    highs = _load(highspy, model)
    if deadline is not None:
        highs.setOptionValue("time_limit", max(deadline - time.time(), 0.0))
    # HiGHS fixes its thread count once for each calling thread, and the caller may use it too.
    if _on_new_thread(highs.run, parent) == highspy.HighsStatus.kError:
        raise SolverError(highs.modelStatusToString(highs.getModelStatus()))
    if highs.getInfo().primal_solution_status != highspy.kSolutionStatusFeasible:
        return None, False
    ones = np.asarray(highs.getSolution().col_value) > 0.5
    return ones, highs.getModelStatus() == highspy.HighsModelStatus.kOptimal


def _on_new_thread(job: Callable[[], Any], parent: int | None) -> Any:
    """The result of `job`. An executor would refuse it once the main thread has ended."""
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)

    thread = threading.Thread(target=run)
    try:
        thread.start()
    except RuntimeError:  # The process may have no more threads, or Python is shutting down.
        return job()
    try:
        while not wait([future], _POLL_SECONDS).done:
            if os.name == "posix" and parent not in (None, os.getppid()):
                os._exit(1)  # Nobody is left to read the answer.
    finally:
        thread.join()
    return future.result()


def _load(highspy: Any, model: Model) -> Any:
    highs = highspy.Highs()
    # By default HiGHS calls a solution optimal when it is within 0.01% of the bound.
    for option in (("output_flag", False), ("threads", 1), ("mip_rel_gap", 0.0)):
        highs.setOptionValue(*option)
    width = len(model["costs"])
    arrays = ("costs", "lower", "upper", "row_lower", "row_upper", "offsets", "columns", "values")
    highs.passModel(
        width,
        len(model["row_lower"]),
        len(model["values"]),
        int(highspy.MatrixFormat.kRowwise),
        int(highspy.ObjSense.kMinimize),
        0.0,
        *(model[name] for name in arrays),
        (np.arange(width) < model["num_integers"]).astype(np.int32),
    )
    start = highspy.HighsSolution()
    start.col_value = model["start"]
    highs.setSolution(start)
    return highs


if __name__ == "__main__":
    # HiGHS may print even when told not to, so the answer gets standard output to itself.
    with os.fdopen(os.dup(1), "wb") as pipe:
        os.dup2(2, 1)
        pickle.dump(_solve_here(*pickle.load(sys.stdin.buffer)), pipe)
