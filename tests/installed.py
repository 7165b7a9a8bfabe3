"""Run by install.sh, in a new environment that holds only egcanon and NumPy."""

import sys
from importlib import resources
from pathlib import Path

import egcanon
from egcanon import _native

assert Path(egcanon.__file__).is_relative_to(sys.prefix), egcanon.__file__
for name in ("py.typed", "_native.pyi"):
    assert resources.files("egcanon").joinpath(name).is_file(), f"{name} is missing"
assert "__global__" in _native.kernel_source(), "the kernels are missing"

image = egcanon.Image([0, 0], [0, 0, 0], [], roots=[0])
assert egcanon.canonicalize(image).find(1) == 0
try:
    egcanon.canonicalize(image, backend="cuda")
except egcanon.BackendError as error:
    assert "install" in str(error), error
else:
    raise AssertionError("the CUDA backend ran without CuPy")
print("The installed package is whole.")
