"""The lossless format: an uncompressed NumPy archive. docs/formats.md lists its arrays."""

from __future__ import annotations

import json
import math
import os
import zipfile
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._labels.class_data import NO_ENTRY, ClassData, entry_json
from .._labels.labels import Labels, labels_without_marks
from .._labels.names import (
    Names,
    PackedNames,
    in_order,
    items,
    possible_spellings,
    spelling_flags,
    with_spellings,
)
from .._support.errors import InputError
from . import npz_names, source
from .npz_names import Arrays

VERSION = 2

_VERSION_KEY = "egcanon_version"
_SPELLINGS_KEY = "op_names_spelled"
_REQUIRED_COLUMNS = ("ops", "child_offsets", "children")
_COLUMNS = (*_REQUIRED_COLUMNS, "eclasses", "costs", "commutative", "roots")
_HEADER_READERS = {
    (1, 0): np.lib.format.read_array_header_1_0,
    (2, 0): np.lib.format.read_array_header_2_0,
}


def write(core: _native.Image, labels: Labels, file: IO[bytes]) -> None:
    # Version 2 adds only the spellings' flags. An image that needs none stays readable by older
    # releases.
    names = in_order(labels.op_names)
    flags = spelling_flags(names) if possible_spellings(names).any() else None
    version = np.array(1 if flags is None else 2, np.uint32)
    arrays: dict[str, Any] = {_VERSION_KEY: version, _SPELLINGS_KEY: flags}
    arrays |= {key: getattr(core, key) for key in _COLUMNS}
    arrays["subsumed"] = labels.subsumed
    for key in ("op_names", "class_names", "node_names"):
        arrays |= npz_names.pack(key, getattr(labels, key))
    if (data := labels.class_data) is not None:
        arrays |= npz_names.pack("class_data", data.entries)
        arrays["class_data_index"] = data.entry_of_class
        arrays["class_data_unused"] = npz_names.pack_json(json.loads(data.unused or "{}"))
    with zipfile.ZipFile(file, "w") as archive:
        for key, array in arrays.items():
            if array is not None:
                with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)


def read(file: IO[bytes]) -> tuple[dict[str, Any], Labels]:
    """The arguments for `Image`, which checks them, and the checked labels."""
    arrays = _arrays(file)
    for key in _REQUIRED_COLUMNS:
        if key not in arrays:
            raise InputError(f"the array {key!r} is missing")
    columns = {key: arrays.pop(key) for key in _COLUMNS if key in arrays}
    node_names = npz_names.unpack_strings(arrays, "node_names")
    subsumed = npz_names.take(arrays, "subsumed", np.bool_) if "subsumed" in arrays else None
    for key, column in (("node_names", node_names), ("subsumed", subsumed)):
        if column is not None and len(column) != columns["ops"].size:
            raise InputError(f"{key} has {len(column)} entries, but ops has {columns['ops'].size}")
    op_names = npz_names.unpack(arrays, "op_names")
    rest = npz_names.unpack(arrays, "class_names"), node_names, subsumed, _class_data(arrays)
    if op_names is not None and _SPELLINGS_KEY in arrays:
        labels = Labels(_with_spellings(op_names, arrays), *rest)
    else:
        labels = labels_without_marks(op_names, *rest)
    for key in arrays:
        raise InputError(f"unknown array {key!r} for version {VERSION}")
    _check_labels(labels)
    return columns, labels


def _with_spellings(names: Names, arrays: Arrays) -> Names:
    flags = npz_names.take(arrays, _SPELLINGS_KEY, np.bool_).view(np.uint8) != 0
    if len(flags) != len(names):
        raise InputError(f"{_SPELLINGS_KEY} has {len(flags)} entries, for {len(names)} names")
    if len(bad := np.flatnonzero(flags & ~possible_spellings(in_order(names)))):
        raise InputError(f"{_SPELLINGS_KEY}[{bad[0]}] marks a name that spells no other value")
    return with_spellings(names, flags)


def _arrays(file: IO[bytes]) -> Arrays:
    place = "the zip archive"
    try:
        size = file.seek(0, os.SEEK_END)
        with zipfile.ZipFile(file) as archive:
            members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
            source.check_expansion(sum(info.file_size for info in members.values()), size)
            if _VERSION_KEY not in members:
                raise InputError(f"this archive isn't an egcanon image: it has no {_VERSION_KEY}")
            _check_version(_array(archive, members.pop(_VERSION_KEY)))
            arrays = {}
            for key, info in members.items():
                place = f"the array {key!r}"
                arrays[key] = _array(archive, info)
            return arrays
    except (InputError, MemoryError):
        raise
    except Exception as error:  # zipfile and NumPy raise a dozen types for a damaged file.
        raise InputError(f"{place} is damaged or truncated ({error})") from None


def _array(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> NDArray[Any]:
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{info.filename!r} is compressed in a way that NumPy doesn't use")
    with archive.open(info) as member:
        shape, _, dtype = _HEADER_READERS[np.lib.format.read_magic(member)](member)
        if dtype.hasobject:
            raise InputError(f"{info.filename!r} needs pickle, which egcanon never loads")
        # NumPy would allocate whatever the header claims.
        if math.prod(shape) * max(dtype.itemsize, 1) != info.file_size - member.tell():
            raise InputError(f"the shape of {info.filename!r}, {shape}, doesn't match its size")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)


def _check_version(array: NDArray[Any]) -> None:
    if array.size != 1 or array.dtype.kind not in "iu" or array.item() < 1:
        raise InputError(f"{_VERSION_KEY} must be one positive integer")
    if array.item() > VERSION:
        raise InputError(
            f"the file has format version {array.item()}, but this egcanon reads only up to "
            f"version {VERSION}; upgrade egcanon"
        )


def _class_data(arrays: Arrays) -> ClassData | None:
    texts = npz_names.unpack_strings(arrays, "class_data")
    if texts is None:
        return None
    index = npz_names.take(arrays, "class_data_index", np.uint32)
    if len(bad := np.flatnonzero((index >= len(texts)) & (index != NO_ENTRY))):
        raise InputError(f"class_data_index[{bad[0]}] is {index[bad[0]]}, which is no entry")
    unused = npz_names.unpack_json(arrays, "class_data_unused")
    if not isinstance(unused, dict) or not all(map(_is_entry, unused.values())):
        raise InputError("class_data_unused isn't a JSON object of entries")
    try:
        entries = [json.loads(text) for text in texts]
        if all(map(_is_entry, entries)):
            unused_text = entry_json(unused).encode().decode() if unused else ""
            return ClassData(PackedNames._of(map(entry_json, entries)), index, unused_text)
    except (ValueError, RecursionError):
        pass
    raise InputError("class_data holds something other than JSON objects of strings")


def _is_entry(entry: object) -> bool:
    return isinstance(entry, dict) and all(
        isinstance(value, str) or (key, value) == ("type", None) for key, value in entry.items()
    )


def _check_labels(labels: Labels) -> None:
    if labels.node_names is not None:
        repeated = labels.node_names._strings.first_repeat()
        if repeated is not None:
            raise InputError(f"node_names holds {labels.node_names[repeated]!r} twice")
    if labels.class_data is not None and labels.class_data.unused:
        names = labels.class_names
        taken = names if isinstance(names, PackedNames) else {str(n) for _, n in items(names)}
        for name in json.loads(labels.class_data.unused):
            if name in taken:
                raise InputError(f"class_data_unused has an entry for {name!r}, which is a class")
