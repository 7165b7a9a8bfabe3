"""Launching kernels on the current stream."""

from __future__ import annotations

from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from ._device import import_cupy, translated
from ._layout import scan_levels


class Launcher(NamedTuple):
    kernels: dict[str, Any]
    threads_per_block: int
    max_blocks: int
    debug: bool

    def __call__(self, name: str, threads: int, *arguments: Any) -> None:
        """Enqueues a kernel with work for `threads`. A scalar needs its exact NumPy type."""
        block = self.threads_per_block
        blocks = min(max(1, -(-threads // block)), self.max_blocks)
        self.kernels[name]((blocks,), (block,), arguments)
        if self.debug:
            with translated(f"running the kernel {name}"):
                import_cupy().cuda.get_current_stream().synchronize()

    def prefix_sums(self, values: Any, count: int) -> None:
        """Scans the first `count` values in place. The levels of tile sums go after them."""
        if count == 0:
            return
        sizes = scan_levels(count)
        starts = accumulate(sizes[:-1], initial=0)
        levels = [values[start : start + size] for start, size in zip(starts, sizes, strict=True)]
        steps = list(pairwise(levels))
        for level, sums in steps[:-1]:
            self("sum_tiles", len(sums), level, np.uint64(len(level)), sums)
        for level, sums in reversed(steps):
            self("scan_tiles", len(sums), level, np.uint64(len(level)), sums)
