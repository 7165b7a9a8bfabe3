"""The stand-in's device memory and arrays."""

import math
import weakref

import numpy as np
from numpy.lib.stride_tricks import as_strided

POISON = 0xA5


class Memory:
    """Freed at once or, if it has a `stream`, left to CuPy's pool after the work on that."""

    def __init__(self, machine, size, stream=None):
        assert size > 0
        self.machine, self.size, self.device = machine, size, machine.device
        self.ptr, self.serial = machine.allocate(size)
        weakref.finalize(self, _free, machine, self.ptr, self.device, stream)


def _free(machine, address, device, stream):
    if stream is None:
        machine.free_later(address, None)
    elif stream.done:
        machine.free_later(address, device)
    else:
        stream.enqueue(lambda: machine.free_later(address, device))


class Pointer:
    def __init__(self, mem, offset):
        self.mem, self.ptr, self.device_id = mem, mem.ptr + offset, mem.device

    def copy_from_device_async(self, src, size, stream):
        assert all(each.ptr + size <= each.mem.ptr + each.mem.size for each in (self, src))
        machine, target, source = self.mem.machine, self.ptr, src.ptr
        if size:
            serial = src.mem.serial

            def copy():
                assert machine.are_allocated([serial]), "a copy from a stale address"
                machine.simulator.write(target, machine.simulator.read(source, size))

            stream.enqueue(copy)


class Array:
    """Nothing converts it to a NumPy array behind the scenes.

    It has no `copy`, `fill` or arithmetic, for which CuPy compiles kernels of its own.
    """

    def __init__(self, shape, dtype, memptr, strides=None):
        self.shape, self.ndim = tuple(shape), len(shape)
        self.dtype, self.data = np.dtype(dtype), memptr
        self.nbytes = math.prod(shape) * self.dtype.itemsize
        packed = tuple(self.dtype.itemsize * math.prod(shape[i + 1 :]) for i in range(self.ndim))
        self.strides = strides or packed
        self._packed = self.strides == packed
        self._machine = memptr.mem.machine
        if self._packed:
            assert memptr.ptr + self.nbytes <= memptr.mem.ptr + memptr.mem.size

    def __len__(self):
        return self.shape[0]

    def __getitem__(self, part):
        assert max(part.start or 0, part.stop or 0) <= len(self), "the slice would be clipped"
        rows = range(len(self))[part]
        memory = self.data.mem
        offset = self.data.ptr - memory.ptr + max(rows.start, 0) * self.strides[0]
        strides = (self.strides[0] * rows.step, *self.strides[1:])
        return Array((len(rows), *self.shape[1:]), self.dtype, Pointer(memory, offset), strides)

    def __array__(self, dtype=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    @property
    def T(self):
        return Array(self.shape[::-1], self.dtype, self.data, self.strides[::-1])

    def reshape(self, *shape):
        assert self._packed and math.prod(shape) == math.prod(self.shape)
        return Array(shape, self.dtype, self.data)

    @property
    def __cuda_array_interface__(self):
        data = (self.data.ptr, False)
        return {"data": data, "shape": self.shape, "strides": None, "typestr": self.dtype.str}

    def __dlpack_device__(self):
        return 2, self.data.device_id

    def __dlpack__(self, *, stream, max_version, copy):
        """As in CuPy, the consumer waits for the current stream, whichever wrote the array."""
        consumer, current = self._machine.streams_by_handle[stream], self._machine.stream
        if consumer is not current:
            consumer.wait_event(current.record())
        return self

    def _check_staged_copy(self, host, stream):
        stream.refuse_in_capture("a copy to or from the host")
        assert isinstance(host, np.ndarray) and host.flags.c_contiguous and self._packed
        assert (host.shape, host.dtype) == (self.shape, self.dtype)
        assert self._machine.device == self.data.device_id
        assert self._machine.pinned.holds(host), "an asynchronous copy of pageable memory"

    def set(self, arr, stream):
        """Reads `arr` as late as a device might."""
        self._check_staged_copy(arr, stream)
        machine, address = self._machine, self.data.ptr
        machine.counts["bytes_up"] += self.nbytes
        machine.transfers.append(("up", machine.in_flight.total()))
        machine.in_flight[id(arr.base)] += 1

        def copy():
            machine.in_flight[id(arr.base)] -= 1
            machine.simulator.write(address, arr.tobytes())

        stream.enqueue(copy)

    def get(self, stream=None, out=None, blocking=True):
        """Overwrites `out` as early as a device might, and fills it as late."""
        machine = self._machine
        machine.counts["bytes_down"] += self.nbytes
        if out is None:
            return self.to_numpy()
        assert not blocking, "a staged copy that blocks overlaps nothing"
        self._check_staged_copy(out, stream)
        if not machine.in_flight[id(out.base)]:
            out.view(np.uint8)[:] = POISON
        machine.transfers.append(("down", machine.in_flight.total()))
        machine.in_flight[id(out.base)] += 1

        def copy():
            machine.in_flight[id(out.base)] -= 1
            np.copyto(out, self._read())

        stream.enqueue(copy)
        return out

    def to_numpy(self):
        self._machine.stream.synchronize()
        return self._read()

    def _read(self):
        with self._machine.lock:
            read, memory = self._machine.simulator.read, self.data.mem
            if self._packed:
                values = np.frombuffer(read(self.data.ptr, self.nbytes), self.dtype)
                return values.reshape(self.shape)
            whole = np.frombuffer(read(memory.ptr, memory.size), self.dtype)
        first = (self.data.ptr - memory.ptr) // self.dtype.itemsize
        return as_strided(whole[first:], self.shape, self.strides).copy()
