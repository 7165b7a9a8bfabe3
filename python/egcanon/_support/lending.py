"""Arrays for callers, kept apart from those that egcanon goes on using.

NumPy's `ufunc.at` and `torch.from_numpy` write through a read-only array. So a caller gets a copy,
and code inside egcanon reads the original, such as `image._core.ops` for `image.ops`.
"""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

_Item = TypeVar("_Item", bound=np.generic)

Copies = dict[str, NDArray[Any]]


def lend(copies: Copies, name: str, original: NDArray[_Item]) -> NDArray[_Item]:
    """A read-only view of a copy of `original`, which is made once and kept in `copies`."""
    if name not in copies:
        copy = original.copy()
        copy.flags.writeable = False
        copies[name] = copy
    return copies[name].view()
