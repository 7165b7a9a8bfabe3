"""The kernels compile for real devices, and the driver's view of them is the compiler's."""

import re

import pytest

import egcanon
from device.harness import parity, simulator, tools
from egcanon import _native, cuda
from egcanon.cuda import _device, _layout

WIDTHS = {"u32": "32", "u64": "64", "i64": "64"}


def load_nvrtc():
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()  # The library itself is loaded on first use.
    except (ImportError, RuntimeError) as error:
        tools.unavailable(f"NVRTC, which exists for Linux and Windows, can't be loaded ({error})")
    return nvrtc


def compile_for(architecture, source, debug=False):
    """The PTX, and the log of assembling it."""
    nvrtc = load_nvrtc()

    def call(function, *arguments):
        status, *results = function(*arguments)
        assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, function.__name__
        return results[0] if results else None

    def text(size, get):
        buffer = bytearray(call(size, program))
        call(get, program, buffer)
        return buffer.rstrip(b"\0").decode()

    # CuPy adds the first two.
    options = [
        *_device.compiler_options(debug),
        "-ftz=true",
        "--device-as-default-execution-space",
        f"-arch={architecture}",
        "--ptxas-options=-v",
    ]
    program = call(nvrtc.nvrtcCreateProgram, source.encode(), b"kernels.cu", 0, [], [])
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
        log = text(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
        assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log
        assert call(nvrtc.nvrtcGetCUBINSize, program) > 0
        return text(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX), log
    finally:
        nvrtc.nvrtcDestroyProgram(program)


@pytest.mark.parametrize(
    ("architecture", "debug"),
    [("sm_75", False), ("sm_90", False), ("sm_100", False), ("sm_90", True)],
)
def test_every_kernel_compiles_with_no_spills_and_the_declared_parameters(architecture, debug):
    source = _native.kernel_source()
    declared = simulator.parameters(source)
    facts = [f"sizeof(Control) == {_layout.CONTROL.itemsize}", "sizeof(Findings) == 12"]
    facts += [f"{name} == {getattr(_layout, name)}" for name in ("MAX_BATCH", "NARROW", "TILE")]
    source += "".join(f"static_assert({fact});\n" for fact in facts)
    ptx, log = compile_for(architecture, source, debug)
    assert "warning" not in log

    frames = re.findall(
        r"(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill", log
    )
    assert frames == [("0", "0", "0")] * len(declared)
    # A block of 1024 threads can launch only with at most 64 registers each.
    assert max(map(int, re.findall(r"Used (\d+) registers", log))) <= 64

    compiled = {
        kernel: re.findall(r"\.param \.[ub](\d+)", parameters)
        for kernel, parameters in re.findall(r"\.entry (\w+)\(([^)]*)\)", ptx)
    }
    assert compiled == {
        kernel: ["64" if p.pointer else WIDTHS[p.type] for p in parameters]
        for kernel, parameters in declared.items()
    }


def test_the_driver_mirrors_the_control_words():
    source = _native.kernel_source()
    struct = re.search(r"struct Control \{(.*?)\};", source, re.DOTALL)[1]
    words = {"u32": 1, "Round": 4}
    declared = [
        (name, 4 * words[type_] * (_layout.MAX_BATCH if array else 1))
        for type_, name, array in re.findall(r"(\w+) (\w+)(\[MAX_BATCH\])?;", struct)
    ]
    assert declared == [(name, _layout.CONTROL[name].itemsize) for name in _layout.CONTROL.names]


def test_every_kernel_is_launched_with_the_buffers_that_its_parameters_name(
    machine, separate_buffers
):
    """The stand-in checks each launch's count and types. This catches two buffers swapped."""
    launches = []
    machine.before_launch = lambda *launch: launches.append(launch)
    image, unions = parity.wide_rows(100, commutative=True)
    columns = {name: getattr(image, name) for name in parity.COLUMNS}
    image = egcanon.Image(**{**columns, "costs": range(image.num_rows)}, commutative=[0])
    with egcanon.resident(image, unions, backend="cuda") as graph:
        graph.run()
        roles = {record.address: role for role, record in graph.census().items()}

    declared = machine.simulator.parameters
    # The checks of device arrays use no named buffer. The errors that they find test their order.
    checks = set()
    machine.before_launch = lambda kernel, _: checks.add(kernel)
    cuda.canonicalize(image.ops, image.child_offsets, image.children, commutative=[0])
    assert {kernel for kernel, _ in launches} | checks == set(declared)
    for kernel, arguments in launches:
        for parameter, argument in zip(declared[kernel], arguments, strict=True):
            if parameter.pointer:
                expected = "positions" if kernel.endswith("_tiles") else parameter.name
                assert roles[argument.data.mem.ptr] == expected, kernel
