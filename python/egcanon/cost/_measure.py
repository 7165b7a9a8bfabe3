"""Measures the envelope of the machine that this runs on."""

from __future__ import annotations

import datetime
import platform
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._support.errors import OutOfMemoryError
from . import _checks as check
from ._envelope import HardwareEnvelope

_TRIALS = 3
_BYTES_A_TRIAL = 1 << 27
_LEAST_BYTES_A_THREAD = 1 << 18
_MATRIX_SIDE = 1024

Block = NDArray[np.uint32]


def measure_envelope(
    *, working_set_bytes: int = 1 << 28, threads: int | None = None
) -> HardwareEnvelope:
    """The best rates that this machine's CPU shows now. Measuring takes about a second.

    Bandwidth is the fastest of streaming reads, writes and copies over `working_set_bytes`, on
    `threads` threads (by default one a core). A small working set stays in cache, so measure at
    the size of the job to be bounded. FLOP/s is that of NumPy's float32 matmul, on the threads
    that its BLAS chooses.
    """
    size = check.count("working_set_bytes", working_set_bytes, least=1)
    cores = _native.usable_cores()
    wanted = cores if threads is None else check.count("threads", threads, least=1)
    used = max(1, min(wanted, cores, size // _LEAST_BYTES_A_THREAD))
    # Below this size the calls into NumPy would be timed, and not the memory.
    size = max(size, _LEAST_BYTES_A_THREAD)
    return HardwareEnvelope(
        peak_flops_per_second=_flops_per_second(),
        sustained_bytes_per_second=_bytes_per_second(size, used),
        operand_dtype="float32",
        source=f"measured on {platform.machine()}: {size} bytes, {used} of {cores} cores",
        date=datetime.date.today().isoformat(),
        owner="egcanon.cost.measure_envelope",
    )


def _best_seconds(job: Callable[[], object]) -> float:
    def timed() -> float:
        start = time.perf_counter()
        job()
        return time.perf_counter() - start

    return min(timed() for _ in range(_TRIALS))


def _flops_per_second() -> float:
    matrix = np.ones((_MATRIX_SIDE, _MATRIX_SIDE), np.float32)
    product = np.ones_like(matrix)
    return 2 * _MATRIX_SIDE**3 / _best_seconds(lambda: np.matmul(matrix, matrix, out=product))


def _bytes_per_second(size: int, threads: int) -> float:
    try:
        # Ones, not zeros: untouched pages would all be one page in cache.
        blocks = [np.ones((2, size // threads // 8), np.uint32) for _ in range(threads)]
    except MemoryError:
        raise OutOfMemoryError(f"can't allocate a working set of {size} bytes") from None
    passes = max(1, _BYTES_A_TRIAL // size)

    def seconds(touch: Callable[[Block], Any]) -> float:
        def stream(block: Block) -> None:
            for _ in range(passes):
                touch(block)

        return min(_seconds_in_parallel(stream, blocks) for _ in range(_TRIALS))

    best = min(
        seconds(lambda block: block.max()),
        seconds(lambda block: block.view(np.uint8).fill(1)),
        seconds(lambda block: np.copyto(block[0], block[1])),
    )
    return passes * sum(block.nbytes for block in blocks) / best


def _seconds_in_parallel(job: Callable[[Block], None], blocks: list[Block]) -> float:
    """Gives each block a plain thread: an executor refuses work once the main thread has ended."""
    all_started = threading.Event()

    def run(block: Block) -> None:
        all_started.wait()
        job(block)

    others = [threading.Thread(target=run, args=(block,)) for block in blocks[1:]]
    try:
        for thread in others:
            thread.start()
        start = time.perf_counter()
    finally:
        all_started.set()
    job(blocks[0])
    for thread in others:
        thread.join()
    return time.perf_counter() - start
