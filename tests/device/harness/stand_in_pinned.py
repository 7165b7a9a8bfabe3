"""The stand-in's pinned host memory, and CuPy's pool of it."""

import math
import weakref

import numpy as np

from .stand_in_arrays import POISON
from .stand_in_errors import CUDARuntimeError


class PinnedHeap:
    def __init__(self):
        self.capacity = 1 << 32
        self._blocks = weakref.WeakValueDictionary()  # By address.
        self._free_blocks = []

    @property
    def nbytes(self):
        """All that is pinned, whether it is in use or lies free in the pool."""
        return sum(block.nbytes for block in self._blocks.values())

    def allocate(self, size):
        if self.nbytes + size > self.capacity:
            raise CUDARuntimeError(2, "cudaErrorMemoryAllocation: out of memory")
        block = np.full(size, POISON, np.uint8)
        self._blocks[block.ctypes.data] = block
        return block

    def empty_pooled(self, shape, dtype):
        """`cupyx.empty_pinned`, whose memory stays pinned after the array has gone."""
        block = self.allocate(math.prod(shape) * np.dtype(dtype).itemsize)
        array = np.frombuffer(memoryview(block), dtype)
        weakref.finalize(array, self._free_blocks.append, block)
        return array.reshape(shape)

    def free_all_blocks(self):
        self._free_blocks.clear()

    def holds(self, array):
        start, end = array.ctypes.data, array.ctypes.data + array.nbytes
        return any(at <= start and end <= at + block.nbytes for at, block in self._blocks.items())
