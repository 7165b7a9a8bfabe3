import contextlib
import functools
import itertools
import sys
import tempfile
from pathlib import Path

import pytest

from device.harness import simulator, stand_in, tools
from egcanon import BackendError, _native, cuda
from egcanon._bulk import backend
from egcanon.cuda import _auto, _device, _layout, _rounds


@pytest.fixture(scope="session")
def build(tmp_path_factory, pytestconfig):
    """Compiles a simulator, or finds it in pytest's cache."""
    cache = getattr(pytestconfig, "cache", None)
    kept = cache.mkdir("simulators") if cache else tmp_path_factory.mktemp("simulators")

    @functools.cache
    def obstacle(flavour):
        return simulator.obstacle(flavour, tmp_path_factory.mktemp("probe"))

    @functools.cache
    def build(flavour, source):
        program = kept / simulator.program_name(source, flavour)
        if not program.exists():
            if reason := obstacle(flavour):
                tools.unavailable(
                    f"this machine can't run the simulator's {flavour} build ({reason})"
                )
            # Another worker may be building the same one.
            with tempfile.TemporaryDirectory(dir=kept) as folder:
                simulator.build(source, flavour, Path(folder)).replace(program)
        return program

    return build


@pytest.fixture
def fresh_process(monkeypatch):
    """Forgets what the backend has cached and timed, before a test and after it."""

    def forget():
        cuda.cache.clear()
        cuda.cache._device_bounds.clear()
        _auto._is_trusted.cache_clear()
        _auto._costs.cache_clear()
        _device.compiled_on.clear()

    settings = cuda.settings()
    monkeypatch.setattr(backend, "_rows_seen", 0)
    forget()
    yield
    forget()
    cuda.cache.max_bytes, cuda.cache.enabled = None, True
    cuda.configure(**vars(settings))


@pytest.fixture
def simulate(build, monkeypatch, fresh_process):
    """Puts the stand-in where CuPy would be, over the kernels or over a mutant of them."""

    def simulate(flavour="fibers", mutant=None):
        source = _native.kernel_source()
        process = simulator.Simulator(build(flavour, mutant or source), source)
        stack.callback(process.close)
        machine = stand_in.Machine(process)
        for name, module in machine.modules().items():
            monkeypatch.setitem(sys.modules, name, module)
        salts = itertools.count(0, 0x9E3779B9)
        monkeypatch.setattr(_rounds, "_salt", lambda: next(salts) % 2**32)
        cuda.cache.clear()
        cuda.configure(threads_per_block=32, max_blocks=3, rounds_per_batch=3)
        return machine

    with contextlib.ExitStack() as stack:
        yield simulate


@pytest.fixture
def separate_buffers(monkeypatch):
    """Gives each buffer an allocation of its own, so that an address names one role."""
    monkeypatch.setattr(_layout, "_SHARED_IF_RESIDENT", ())
    monkeypatch.setattr(_layout, "_SHARED_IN_A_SINGLE_RUN", ())


@pytest.fixture
def machine(simulate):
    return simulate()


@pytest.fixture(params=["stand-in", pytest.param("gpu", marks=pytest.mark.gpu)])
def cupy(request, fresh_process):
    """The stand-in, and then real CuPy where there is a device."""
    if request.param == "stand-in":
        request.getfixturevalue("machine")
    else:
        try:
            _device.current_device()
        except BackendError as error:
            pytest.skip(str(error))
    return sys.modules["cupy"]
