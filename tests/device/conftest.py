import contextlib
import functools
import itertools
import sys

import pytest

from device.harness import simulator, stand_in, tools
from egcanon import BackendError, _native, cuda
from egcanon.cuda import _auto, _device, _rounds


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    @functools.cache
    def obstacle(flavour):
        return simulator.obstacle(flavour, tmp_path_factory.mktemp("probe"))

    @functools.cache
    def build(flavour, source):
        if reason := obstacle(flavour):
            tools.unavailable(f"this machine can't run the simulator's {flavour} build ({reason})")
        return simulator.build(source, flavour, tmp_path_factory.mktemp(flavour))

    return build


@pytest.fixture
def fresh_process():
    """Forgets what the backend has cached and learnt, before a test and after it."""

    def forget():
        cuda.cache.clear()
        _auto._verdicts.clear()
        _device.compiled_on.clear()

    limit, settings = cuda.cache.max_bytes, cuda.settings()
    forget()
    yield
    forget()
    cuda.cache.max_bytes, cuda.cache.enabled = limit, True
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
