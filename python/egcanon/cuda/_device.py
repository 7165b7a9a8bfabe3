"""Finding CuPy and a device, compiling the kernels, and translating their errors."""

from __future__ import annotations

import contextlib
import re
import traceback
from collections.abc import Iterator
from typing import Any

from .. import _native
from .._support.errors import BackendError, Error, OutOfMemoryError

_INSTALL = 'in a clone of egcanon, run `pip install ".[cuda13]"` (".[cuda12]" for a CUDA 12 driver)'
_OTHERWISE = 'or pass backend="cpu"'
_CUDA_OUT_OF_MEMORY = 2
_CUDA_DEVICE_UNAVAILABLE = 46

compiled_on: set[int] = set()
"""The devices for which this process already has a context and the compiled kernels."""


class DeviceBusyError(BackendError):
    """Another process has the device to itself, for now."""


def import_cupy() -> Any:
    try:
        import cupy
    except Exception as error:  # A CuPy that doesn't match its libraries fails in many ways.
        missing = isinstance(error, ModuleNotFoundError) and error.name == "cupy"
        cause = "is not installed" if missing else f"fails to import ({error})"
        raise BackendError(
            f"the CUDA backend needs CuPy, which {cause}: {_INSTALL}, {_OTHERWISE}"
        ) from error
    return cupy


def current_device() -> int:
    """The id of the device that CuPy has selected in this thread."""
    runtime = import_cupy().cuda.runtime
    try:
        if runtime.getDeviceCount() > 0:
            return int(runtime.getDevice())
        cause = "the driver lists no device"
    except Exception as error:
        cause = str(error)
    raise BackendError(
        f"CuPy can't reach a CUDA device ({cause}): check that `nvidia-smi` shows one, with a "
        "driver as new as CuPy's CUDA version, that CUDA_VISIBLE_DEVICES doesn't hide it, and that "
        f"this process wasn't forked from one that had used CUDA, {_OTHERWISE}"
    )


def total_memory(device: int) -> int:
    return int(import_cupy().cuda.runtime.getDeviceProperties(device)["totalGlobalMem"])


def free_pools(device: int) -> None:
    """Returns to the driver what CuPy's pools keep for reuse, on `device` and pinned."""
    cupy = import_cupy()
    with translated("freeing CuPy's pools"), cupy.cuda.Device(device):
        cupy.get_default_memory_pool().free_all_blocks()
        cupy.get_default_pinned_memory_pool().free_all_blocks()


def describe(device: int) -> str:
    cupy = import_cupy()
    with translated("asking about the device"):
        facts = cupy.cuda.runtime.getDeviceProperties(device)
    return (
        f"device {device}, {facts['name'].decode(errors='replace')}, "
        f"sm_{facts['major']}{facts['minor']}, {facts['totalGlobalMem'] / 2**30:.1f} GiB, "
        f"CuPy {cupy.__version__}"
    )


def compile_kernels(device: int, debug: bool) -> dict[str, Any]:
    """Every kernel by name, already loaded so that no capture has to load one."""
    cupy = import_cupy()
    source = _native.kernel_source()
    names = re.findall(r"^KERNEL (\w+)", source, re.MULTILINE)
    try:
        with cupy.cuda.Device(device):
            module = cupy.RawModule(code=source, options=compiler_options(debug))
            kernels = {name: module.get_function(name) for name in names}
    except Exception as error:
        if _is_out_of_memory(error):
            raise
        # Listing the devices needs no context, so this is where a busy one first refuses.
        if getattr(error, "status", None) == _CUDA_DEVICE_UNAVAILABLE:
            raise DeviceBusyError(
                f"CUDA device {device} is busy ({error}): see in `nvidia-smi` whether its compute "
                f"mode keeps it for another process, choose another device, {_OTHERWISE}"
            ) from error
        raise BackendError(
            f"the CUDA kernels can't be compiled ({error}): CuPy needs the CUDA runtime's headers, "
            "and an NVRTC that knows this device and is no newer than its driver's major version; "
            f"{_INSTALL}, {_OTHERWISE}"
        ) from error
    compiled_on.add(device)
    return kernels


def compiler_options(debug: bool) -> tuple[str, ...]:
    return ("--std=c++17", "--generate-line-info") if debug else ("--std=c++17",)


@contextlib.contextmanager
def translated(doing: str) -> Iterator[None]:
    """Turns what CUDA raises into a `BackendError`. CuPy's own errors are `RuntimeError`s."""
    try:
        yield
    except Error:
        raise
    except (RuntimeError, MemoryError) as error:
        # The failed calls' arguments are device buffers, which a kept error must not keep.
        traceback.clear_frames(error.__traceback__)
        if _is_out_of_memory(error):
            raise OutOfMemoryError(
                f"too little memory for {doing} ({error}): free some, by closing resident graphs "
                f"or with another library's call, such as `torch.cuda.empty_cache()`, {_OTHERWISE}"
            ) from error
        raise BackendError(
            f"CUDA failed while {doing} ({error}): run `egcanon doctor` in a new process, "
            f"try `egcanon.cuda.configure(debug=True)` to name the kernel, {_OTHERWISE}"
        ) from error


def _is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or getattr(error, "status", None) == _CUDA_OUT_OF_MEMORY
