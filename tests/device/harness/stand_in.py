"""A strict stand-in for the part of CuPy that the driver uses. It runs the real kernels.

It is stricter than CuPy: whatever would be silent corruption or luck on a device is an assertion.
Work waits in its stream until something synchronizes it, fresh and freed memory is poisoned, a
graph keeps bare addresses, and every argument is checked against the kernel's declaration.
As in CuPy, what an array frees stays in a pool, where only the pool's own allocations can reach it.
"""

import collections
import math
import threading
import time
import weakref
from types import SimpleNamespace

import numpy as np

from .stand_in_arrays import POISON, Array, Memory, Pointer
from .stand_in_errors import CUDARuntimeError, OutOfMemoryError
from .stand_in_pinned import PinnedHeap

POINTEES = {
    pointee: set(map(np.dtype, dtypes.split()))
    for pointee, dtypes in {
        "u8": "u1",
        "u32": "u4",
        "u64": "u8 f8",
        "Control": "u4",
        "Findings": "u4",
        "void": "i1 i2 i4 i8 u1 u2 u4 u8",
    }.items()
}
SCALARS = {"u32": np.uint32, "u64": np.uint64, "i64": np.int64}


class Machine:
    """The state of the simulated devices, and what tests may observe or break."""

    def __init__(self, simulator):
        self.simulator = simulator
        self.capacity = self.total_memory = 1 << 32
        self.num_devices = 2
        self.driver_error = None
        self.compile_error = None
        self.before_launch = lambda kernel, arguments: None
        self.counts = collections.Counter()
        self.lock = threading.RLock()
        self.local = threading.local()
        self.pinned = PinnedHeap()
        self.in_flight = collections.Counter()  # Unfinished transfers, by pinned buffer.
        self.transfers = []  # Each one's direction, and how many were unfinished as it began.
        self.streams_by_handle = weakref.WeakValueDictionary()
        self._allocations = {}
        self._pooled = collections.Counter()  # The free bytes in each device's pool.
        self._live_serials = set()
        self._freed = collections.deque()
        self.null_stream = Stream(self, null=True)

    def modules(self):
        """What to put in `sys.modules`."""
        runtime = SimpleNamespace(
            getDeviceCount=self._device_count,
            getDevice=lambda: self.device,
            getDeviceProperties=lambda device: {
                "name": b"Stand-in",
                "major": 9,
                "minor": 0,
                "totalGlobalMem": self.total_memory,
            },
        )
        cuda = SimpleNamespace(
            runtime=runtime,
            Device=lambda device: Device(self, device),
            Stream=lambda *, non_blocking: Stream(self),
            Event=lambda *, disable_timing=False: Event(),
            get_elapsed_time=lambda start, end: 1000 * (end.time - start.time),
            get_current_stream=lambda: self.stream,
            Memory=lambda size: Memory(self, size),
            MemoryPointer=Pointer,
            PinnedMemory=self.pinned.allocate,
            PinnedMemoryPointer=lambda mem, offset: memoryview(mem)[offset:],
        )
        cupy = SimpleNamespace(
            __version__="0+stand.in",
            cuda=cuda,
            ndarray=Array,
            empty=self._empty,
            zeros=lambda shape, dtype: self._filled(np.zeros(shape, dtype)),
            asarray=self._asarray,
            from_dlpack=self._from_dlpack,
            RawModule=lambda *, code, options: Module(self, code),
            asnumpy=lambda array: array.to_numpy(),
            get_default_memory_pool=lambda: SimpleNamespace(free_all_blocks=self._free_pool),
            get_default_pinned_memory_pool=lambda: self.pinned,
        )
        return {"cupy": cupy, "cupyx": SimpleNamespace(empty_pinned=self.pinned.empty_pooled)}

    @property
    def devices(self):
        return vars(self.local).setdefault("devices", [0])

    @property
    def streams(self):
        """This thread's current stream on each device."""
        return vars(self.local).setdefault("streams", {})

    @property
    def device(self):
        return self.devices[-1]

    @property
    def stream(self):
        return self.streams.get(self.device, self.null_stream)

    @property
    def bytes_allocated(self):
        with self.lock:
            self._collect()
            return sum(size for size, _ in self._allocations.values())

    @property
    def bytes_pooled(self):
        with self.lock:
            self._collect()
            return self._pooled.total()

    @property
    def bytes_held(self):
        """The device memory that is in use, and all pinned memory."""
        return self.bytes_allocated + self.pinned.nbytes

    def allocate(self, size):
        """An address, and a serial number that tells it from a later allocation there."""
        assert self.stream.captured is None, "allocated during a capture"
        with self.lock:
            if self.bytes_allocated + self.bytes_pooled + size > self.capacity:
                raise CUDARuntimeError(2, "cudaErrorMemoryAllocation: out of memory")
            address = self.simulator.allocate(size)
            self.counts["allocations"] += 1
            serial = self.counts["allocations"]
            self._allocations[address] = (size, serial)
            self._live_serials.add(serial)
            return address, serial

    def free_later(self, address, pool):
        """The collector may call this in the middle of an exchange with the simulator."""
        self._freed.append((address, pool))

    def _collect(self):
        while self._freed:
            address, pool = self._freed.popleft()
            size, serial = self._allocations.pop(address)
            self._live_serials.remove(serial)
            self.simulator.free(address, size)
            if pool is not None:
                self._pooled[pool] += size

    def _free_pool(self):
        """Like CuPy's, it frees the blocks of the current device alone."""
        with self.lock:
            self._collect()
            del self._pooled[self.device]

    def _from_pool(self, size):
        with self.lock:
            self._collect()
            self._pooled[self.device] = max(0, self._pooled[self.device] - size)
            if self.bytes_allocated + self.bytes_pooled + size > self.capacity:
                self._free_pool()
            try:
                return Memory(self, size, self.stream)
            except CUDARuntimeError:
                raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes") from None

    def are_allocated(self, serials):
        with self.lock:
            self._collect()
            return self._live_serials.issuperset(serials)

    def _device_count(self):
        if self.driver_error:
            raise self.driver_error
        return self.num_devices

    def _empty(self, shape, dtype):
        """The pool's memory may still be written by earlier work on the current stream."""
        poison = np.full(math.prod(shape) * np.dtype(dtype).itemsize, POISON, np.uint8)
        return self._filled(poison.view(dtype).reshape(shape))

    def _asarray(self, values):
        assert isinstance(values, np.ndarray)
        self.counts["bytes_up"] += values.nbytes
        return self._filled(values)

    def _filled(self, values):
        memory, data = self._from_pool(max(1, values.nbytes)), values.tobytes()
        address = memory.ptr
        self.stream.enqueue(lambda: self.simulator.write(address, data))
        return Array(values.shape, values.dtype, Pointer(memory, 0))

    def _from_dlpack(self, array):
        kind, device = array.__dlpack_device__()
        assert kind == 2, "CuPy imports only CUDA arrays"
        with Device(self, device):
            return array.__dlpack__(stream=self.stream.handle, max_version=(1, 0), copy=None)


class Device:
    def __init__(self, machine, device):
        self._machine, self._device = machine, device

    def __enter__(self):
        self._machine.devices.append(self._device)

    def __exit__(self, *_):
        self._machine.devices.pop()


class Event:
    """Waiting for it runs its stream that far, and no further."""

    def __init__(self):
        self._stream = self._marker = self.time = None

    def record(self, stream):
        def marker():
            self.time = time.perf_counter()

        assert stream.captured is None, "an event was recorded during a capture"
        self._stream, self._marker = stream, marker
        stream.enqueue(marker)

    def synchronize(self):
        if self._stream is not None:
            self._stream.run_through(self._marker)


class Stream:
    def __init__(self, machine, null=False):
        self._machine, self._null, self.device = machine, null, machine.device
        self.handle = 1 if null else id(self)  # As DLPack numbers streams.
        machine.streams_by_handle[self.handle] = self
        self._queue = collections.deque()
        self.invalidated = False
        self.captured = None

    def use(self):
        """There is no `with`, because CuPy's doesn't go back to a stream that was chosen here."""
        machine = self._machine
        assert self._null or self.device == machine.device, "the stream belongs to another device"
        assert machine.stream.captured is None, "a capture was left open"
        machine.streams[machine.device] = self

    def enqueue(self, work):
        if self.captured is not None and self.invalidated:
            raise CUDARuntimeError(901, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED")
        (self._queue if self.captured is None else self.captured).append(work)

    def refuse_in_capture(self, what):
        if self.captured is not None:
            self.invalidated = True
            raise CUDARuntimeError(900, f"cudaErrorStreamCaptureUnsupported: {what}")

    @property
    def done(self):
        return not self._queue

    def synchronize(self):
        self.refuse_in_capture("synchronize")
        self._run_while(lambda: self._queue)

    def run_through(self, work):
        self._run_while(lambda: work in self._queue)

    def _run_while(self, unfinished):
        with self._machine.lock:
            try:
                while unfinished():
                    self._queue.popleft()()
            except BaseException:
                self._queue.clear()
                raise

    def record(self):
        event = Event()
        event.record(self)
        return event

    def wait_event(self, event):
        self.enqueue(event.synchronize)

    def begin_capture(self):
        if self._null or self.captured is not None:
            raise CUDARuntimeError(900, "this stream can't be captured")
        self.captured, self.invalidated = [], False

    def end_capture(self):
        if self.captured is None:
            raise CUDARuntimeError(401, "cudaErrorIllegalState: nothing is being captured")
        nodes, self.captured = self.captured, None
        if self.invalidated:
            raise CUDARuntimeError(901, "cudaErrorStreamCaptureInvalidated")
        self._machine.counts["captures"] += 1
        return Graph(self._machine, nodes)


class Graph:
    def __init__(self, machine, nodes):
        self._machine, self.nodes = machine, nodes

    def launch(self, stream):
        stream.refuse_in_capture("graph launch")
        self._machine.counts["replays"] += 1
        for node in self.nodes:
            stream.enqueue(node)


class Module:
    def __init__(self, machine, code):
        if machine.compile_error:
            raise machine.compile_error
        assert code == machine.simulator.source
        machine.counts["compilations"] += 1
        self._machine, self._device = machine, machine.device

    def get_function(self, name):
        assert self._machine.stream.captured is None, "a kernel was loaded during a capture"
        declared = self._machine.simulator.parameters[name]
        return lambda grid, block, args: self._launch(name, declared, grid, block, args)

    def _launch(self, name, declared, grid, block, arguments):
        machine = self._machine
        (blocks,), (threads,) = grid, block
        assert type(blocks) is type(threads) is int and blocks >= 1 and 1 <= threads <= 1024
        assert machine.device == self._device, f"{name} was loaded on another device"
        if declared[0].type == "Control":
            assert machine.stream is not machine.null_stream, f"{name} is on the null stream"
        assert isinstance(arguments, tuple) and len(arguments) == len(declared), name
        machine.before_launch(name, arguments)
        words = [self._word(name, *pair) for pair in zip(declared, arguments, strict=True)]
        serials = [each.data.mem.serial for each in arguments if isinstance(each, Array)]
        machine.stream.enqueue(Launch(machine, name, (blocks, threads), words, serials))

    def _word(self, kernel, parameter, argument):
        where = kernel, parameter.name
        if not parameter.pointer:
            assert type(argument) is SCALARS[parameter.type], f"{where} has the wrong width"
            return int(argument) % 2**64
        assert isinstance(argument, Array), f"{where} is not on the device"
        assert argument.dtype in POINTEES[parameter.type], f"{where} has the wrong dtype"
        assert argument.data.device_id == self._device, f"{where} is on another device"
        return argument.data.ptr


class Launch:
    """A kernel with its arguments fixed. Like a graph's node, it keeps no buffer alive."""

    def __init__(self, machine, kernel, shape, words, serials):
        self._machine, self._shape, self._serials = machine, shape, serials
        self.kernel, self.words = kernel, words

    @property
    def addresses(self):
        declared = self._machine.simulator.parameters[self.kernel]
        return [word for word, p in zip(self.words, declared, strict=True) if p.pointer]

    def __call__(self):
        machine = self._machine
        assert machine.are_allocated(self._serials), f"{self.kernel} ran on a stale address"
        machine.counts[self.kernel] += 1
        machine.simulator.launch(self.kernel, *self._shape, self.words)
