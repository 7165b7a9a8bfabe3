"""Writing an image in the format that a path's suffix asks for."""

from __future__ import annotations

import gzip
import os

from .. import _native
from .._labels.labels import Labels
from .._support.errors import InputError, OutOfMemoryError
from .._support.types import Ids
from . import atomic, dot_format, json_format, npz_format

SUFFIXES = (".json", ".json.gz", ".npz", ".dot")

_GZIP_LEVEL = 4  # Higher levels take several times as long, to save a few percent.


def check_suffix(path: str) -> str:
    """The suffix of `path`, in lower case."""
    for suffix in SUFFIXES:
        if path.lower().endswith(suffix):
            return suffix
    raise InputError(f"{path}: the name must end in {', '.join(SUFFIXES[:-1])} or {SUFFIXES[-1]}")


def write(
    core: _native.Image,
    labels: Labels | None,
    path: str | os.PathLike[str],
    rewrites: Ids | None = None,
) -> None:
    """Writes atomically. `rewrites` are the merges that a drawing marks."""
    path, labels = os.fsdecode(path), labels or Labels()
    suffix = check_suffix(path)
    try:
        with atomic.replacing(path) as file:
            if suffix == ".npz":
                npz_format.write(core, labels, file)
            elif suffix == ".dot":
                file.writelines(map(str.encode, dot_format.lines(core, labels, rewrites)))
            elif suffix == ".json":
                json_format.write(core, labels, file)
            else:
                # With no name or time in the header, equal images give equal bytes.
                with gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0) as packed:
                    json_format.write(core, labels, packed)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except MemoryError:
        raise OutOfMemoryError(f"{path}: not enough memory to write the file") from None
