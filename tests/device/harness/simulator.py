"""Compiles the kernels for the host, and talks to the simulated device that runs them."""

import contextlib
import functools
import hashlib
import os
import platform
import re
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
FLAVOURS = {
    # Fortified `longjmp` refuses to change stacks.
    "fibers": ["-O1", "-U_FORTIFY_SOURCE", "-fcf-protection=none"],
    "address": ["-O1", "-g1", "-DUSE_OS_THREADS", "-fsanitize=address,undefined"],
    "thread": ["-O1", "-g1", "-DUSE_OS_THREADS", "-fsanitize=thread"],
}
# What each flavour needs of the machine, with none of our code in it.
PROBES = {
    "fibers": "#include <ucontext.h>\nint main() { ucontext_t here; return getcontext(&here); }",
    "address": "int main() {}",
    "thread": "int main() {}",
}
ALLOCATE, FREE, WRITE, READ, LAUNCH, SEED, STEPS, MINIMA = range(8)


class Parameter(NamedTuple):
    name: str
    type: str
    pointer: bool
    const: bool


def parameters(source):
    """Each kernel's parameters, as its source declares them."""
    return {
        kernel: [
            Parameter(name, type_, bool(star), bool(const))
            for const, type_, star, name in re.findall(r"(const )?(\w+)(\*?) (\w+)", declared)
        ]
        for kernel, declared in re.findall(r"^KERNEL (\w+)\(([^)]*)\)", source, re.MULTILINE)
    }


def program_name(source, flavour):
    """Depends on all that a build does, so that a program of this name can be used again."""
    harness = [(HERE / name).read_text() for name in ("shim.h", "simulator.cpp", "simulator.py")]
    inputs = repr([source, harness, _compiler(flavour), platform.platform()])
    return f"{flavour}-{hashlib.sha256(inputs.encode()).hexdigest()[:16]}"


def build(source, flavour, folder):
    calls = []
    for kernel, declared in parameters(source).items():
        casts = (f"({p.type}{'*' * p.pointer})a[{i}]" for i, p in enumerate(declared))
        calls.append(f"[](const u64* a) {{ {kernel}({', '.join(casts)}); }},")
    main = folder / "main.cpp"
    main.write_text(
        f'#include "shim.h"\n{source}\n'
        f"static void (*const KERNELS[])(const u64*) = {{{' '.join(calls)}}};\n"
        '#include "simulator.cpp"\n'
    )
    program = folder / flavour
    subprocess.run([*_compiler(flavour), f"-I{HERE}", main, "-o", program], check=True)
    return program


def obstacle(flavour, folder):
    """Why this machine can't build or start any program of that flavour, or None if it can."""
    main, program = folder / "probe.cpp", folder / "probe"
    main.write_text(PROBES[flavour])
    for command in ([*_compiler(flavour), main, "-o", program], [*_fixed_addresses(), program]):
        try:
            run = subprocess.run(command, capture_output=True, text=True, env=_environment())
        except OSError as error:
            return str(error)
        if run.returncode:
            return run.stderr.strip() or f"a probe exited with {run.returncode}"
    return None


def _compiler(flavour):
    options = ["-std=c++17", "-pthread", "-fno-sanitize-recover=all", *FLAVOURS[flavour]]
    if sys.platform == "darwin":
        options += ["-D_XOPEN_SOURCE=700", "-D_DARWIN_C_SOURCE"]  # For <ucontext.h>.
    return [*shlex.split(os.environ.get("CXX", "c++")), *options]


def _environment():
    return {**os.environ, "TSAN_OPTIONS": "halt_on_error=1", "ASAN_OPTIONS": "detect_leaks=0"}


class Crash(AssertionError):
    """The simulated device died. The message holds any sanitizer's report."""


class Simulator:
    def __init__(self, program, source):
        self.source = source
        self.parameters = parameters(source)
        self._indices = {kernel: index for index, kernel in enumerate(self.parameters)}
        self._resources = contextlib.ExitStack()
        self._log = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._process = subprocess.Popen(
            [*_fixed_addresses(), program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=_environment(),
        )

    def close(self):
        self._process.kill()
        self._process.wait()
        self._process.stdout.close()
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.close()
        self._resources.close()

    def allocate(self, nbytes):
        self._send(ALLOCATE, nbytes)
        return int.from_bytes(self._receive(8), "little")

    def free(self, address, nbytes):
        if self._process.poll() is None:
            with contextlib.suppress(Crash):
                self._send(FREE, address, nbytes)

    def write(self, address, data):
        self._send(WRITE, address, len(data), data=data)

    def read(self, address, nbytes):
        self._send(READ, address, nbytes)
        return self._receive(nbytes)

    def launch(self, kernel, blocks, threads, words):
        self._send(LAUNCH, self._indices[kernel], blocks, threads, len(words), *words)

    def seed(self, seed):
        self._send(SEED, seed)

    def steps(self):
        self._send(STEPS)
        return int.from_bytes(self._receive(8), "little")

    def minima(self):
        self._send(MINIMA)
        return int.from_bytes(self._receive(8), "little")

    def _send(self, *words, data=b""):
        try:
            self._process.stdin.write(struct.pack(f"<{len(words)}Q", *words) + data)
        except BrokenPipeError:
            raise self._crash() from None

    def _receive(self, nbytes):
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.flush()
        data = self._process.stdout.read(nbytes)
        if len(data) != nbytes:
            raise self._crash()
        return data

    def _crash(self):
        code = self._process.wait()
        self._log.seek(0)
        return Crash(f"the simulator exited with {code}:\n{self._log.read().decode()}")


@functools.cache
def _fixed_addresses():
    """Older sanitizers can't start under the address randomization of newer Linux kernels."""
    prefix = ["setarch", platform.machine(), "-R"]
    works = (
        shutil.which("setarch")
        and not subprocess.run([*prefix, "true"], capture_output=True).returncode
    )
    return prefix if works else []
