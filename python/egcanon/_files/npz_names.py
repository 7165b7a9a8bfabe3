"""Names as arrays, without pickle.

Strings are stored as UTF-8 and the offsets at which they end. Other names are stored as JSON.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Hashable, Mapping
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._labels.names import Names, PackedNames
from .._support.errors import InputError

Arrays = dict[str, NDArray[Any]]


def take(arrays: Arrays, key: str, dtype: type[np.generic]) -> NDArray[Any]:
    """Removes a one-dimensional array of the given type from `arrays`."""
    if key not in arrays:
        raise InputError(f"the array {key!r} is missing")
    array = arrays.pop(key)
    if array.ndim != 1 or not np.can_cast(array.dtype, dtype, "equiv"):
        found = f"{array.dtype} of shape {array.shape}"
        raise InputError(f"{key} must be a vector of {np.dtype(dtype)}, but is {found}")
    return np.require(array, dtype, ["C", "A"])


def pack_json(value: object) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def unpack_json(arrays: Arrays, key: str) -> Any:
    data = take(arrays, key, np.uint8).tobytes()
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{key} isn't valid JSON: {error}") from None


def pack(key: str, names: Names | None) -> Arrays:
    if names is None:
        return {}
    if isinstance(names, Mapping):
        return {f"{key}_ids": np.array(list(names), np.uint32), **pack(key, list(names.values()))}
    if isinstance(names, PackedNames) or all(isinstance(name, str) for name in names):
        with contextlib.suppress(UnicodeEncodeError):  # JSON can hold a lone surrogate.
            text, ends = PackedNames._of(names)._strings.parts()
            return {f"{key}_text": text, f"{key}_ends": ends}
    try:
        return {f"{key}_json": pack_json([_encode(name, key) for name in names])}
    except RecursionError:
        raise InputError(f"{key} holds a tuple that nests too deep to store") from None


def _encode(name: object, key: str) -> object:
    if isinstance(name, np.bool_ | np.integer | np.float16 | np.float32):
        return name.item()
    if name is None or isinstance(name, str | int | float):
        return name
    if isinstance(name, tuple):
        return [_encode(part, key) for part in name]
    if isinstance(name, Fraction):
        return {"fraction": [name.numerator, name.denominator]}
    if isinstance(name, bytes):
        return {"bytes": name.hex()}
    raise InputError(
        f"{key} holds a {type(name).__name__}, but .npz stores only str, bytes, int, float, bool, "
        "None, Fraction and tuples of those; pickle the image, or write JSON, which keeps each "
        "name's text"
    )


def _decode(value: Any) -> Hashable:
    if isinstance(value, list):
        return tuple(map(_decode, value))
    if isinstance(value, dict) and "fraction" in value:
        numerator, denominator = value["fraction"]
        return Fraction(numerator, denominator)
    return bytes.fromhex(value["bytes"]) if isinstance(value, dict) else value


def unpack_strings(arrays: Arrays, key: str) -> PackedNames | None:
    if f"{key}_text" not in arrays:
        return None
    text, ends = take(arrays, f"{key}_text", np.uint8), take(arrays, f"{key}_ends", np.uint64)
    try:
        return PackedNames(_native.Strings.from_parts(text, ends))
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


def unpack(arrays: Arrays, key: str) -> Names | None:
    names = _unpack_values(arrays, key) if f"{key}_json" in arrays else unpack_strings(arrays, key)
    if names is None or f"{key}_ids" not in arrays:
        return names
    ids = take(arrays, f"{key}_ids", np.uint32).tolist()
    if not len(names) == len(ids) == len(set(ids)):
        raise InputError(f"{key}_ids must hold a different id for each of the {len(names)} names")
    return dict(zip(ids, names, strict=True))


def _unpack_values(arrays: Arrays, key: str) -> tuple[Hashable, ...]:
    values = unpack_json(arrays, f"{key}_json")
    with contextlib.suppress(KeyError, TypeError, ValueError, ZeroDivisionError, RecursionError):
        if isinstance(values, list):
            return tuple(map(_decode, values))
    raise InputError(f"{key}_json isn't a list of names")
