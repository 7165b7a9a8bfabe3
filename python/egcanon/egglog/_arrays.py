"""Between a program and what is made of NumPy arrays: columns, images and extractions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import Extraction, Image, _native
from .._extract._methods import check_method, check_roots, solve
from .._files import json_format
from .._support.errors import InputError
from .._support.ids import ClassArray
from ._functions import plain


def as_array(sort: str, items: NDArray[Any] | list[Any]) -> NDArray[Any]:
    if isinstance(items, np.ndarray):
        return items
    values = [None] * len(items) if sort == "Unit" else items
    return np.array(values, bool if sort == "bool" else object)


def as_column(place: int, items: Iterable[Any]) -> NDArray[Any] | list[Any]:
    """An array of int64, float64 or class ids where that loses nothing, and otherwise a list."""
    if isinstance(items, str | bytes | Set | Mapping) or not isinstance(items, Iterable):
        kind = type(items).__name__
        raise TypeError(f"column {place} must be a sequence or an array, not {kind}")
    if isinstance(items, range) and max(abs(items.start), abs(items.stop), abs(items.step)) < 2**62:
        return items.start + items.step * np.arange(len(items), dtype=np.int64)
    if np.ma.is_masked(items):
        raise InputError(f"column {place} has masked values")
    if not hasattr(items, "__array__"):
        values = list(items)
        is_plain = set(map(type, values)) <= {int, float, str, bool, _native.ClassId}
        return values if is_plain else [*map(plain, values)]
    array = np.asanyarray(items)
    if array.ndim != 1:
        raise InputError(f"column {place} has the shape {array.shape}, but must have one dimension")
    if isinstance(array, ClassArray) and array.dtype == np.uint32:
        return array
    for kinds, wide in (("iu", np.int64), ("f", np.float64)):
        if array.dtype.kind in kinds and np.can_cast(array.dtype, wide):
            return np.require(array, wide, ["ALIGNED", "ENSUREARRAY"])
    if array.dtype.kind in "mM":  # `tolist` would make bare numbers of some.
        raise InputError(f"column {place} holds {array.dtype}, for which egglog has no sort")
    return as_column(place, array.tolist())


def as_image(export: _native.JsonFile) -> Image:
    return Image._wrap(export.image, json_format.labels(export))


def extracted(
    core: _native.EgglogProgram, texts: Sequence[str], method: Any, time_limit: float | None
) -> Extraction:
    seconds = check_method(method, time_limit)
    roots, extractor = core.extractor(texts)
    check_roots(extractor, dict(zip(roots.tolist(), texts, strict=True)))
    return solve(extractor, roots, method, seconds)
