"""`egcanon.read`."""

from __future__ import annotations

import contextlib
import dataclasses
import io
import os
import sys
import warnings
from collections.abc import Mapping
from typing import IO, Any, Literal

import numpy as np

from .. import _native
from .._files import json_format, npz_format, source
from .._labels.labels import Labels
from .._labels.names import items
from .._support.arguments import check_choice
from .._support.errors import CollisionWarning, InputError, OutOfMemoryError
from .._support.text import counted
from .image import Image, core_columns

_POLICIES = ("warn", "merge", "separate")
_MAX_NAME = 100


def read(
    path: str | os.PathLike[str] | IO[bytes] | IO[str],
    *,
    collisions: Literal["warn", "merge", "separate"] = "warn",
) -> Image:
    """Reads egraph-serialize JSON, plain or gzipped, or an `.npz` that `Image.write` made.

    `path` may also be an open file, or `"-"` for standard input. The contents decide the format.
    Reading merges nothing.

    Equal rows in different classes may be unequal things whose labels an exporter lost.
    `collisions="warn"` issues one `CollisionWarning` and leaves them to merge, `"merge"` does so
    silently, and `"separate"` gives each an operator of its own.

    An `.npz` brings no such warning. It is read without pickle and checked like any input, and a
    newer version is refused. JSON is read in chunks, so memory follows the e-graph and not its
    text:

    - Each node is a row, in order. Classes are numbered as they first appear as an `eclass`.
    - An operator is its text with its class's `type`. Each `[...]` node, a gap in a truncated
      export, is an operator of its own.
    - A string child names a node, and an integer child a class. Class ids `7` and `"7"` are one.
    - `children` and `cost` (1) are optional. A cost of `null` or `Infinity` is infinite, and `NaN`
      is an error.
    - A root that names no class is dropped, with a warning.
    - In `class_data`, a value that is no string becomes its JSON text, and an entry that is no
      object becomes `{"data": ...}`. Other unknown keys are dropped.
    - Text may be UTF-8, UTF-16 or UTF-32, with or without a byte-order mark.

    Anything else is an `InputError` with a line and column. So is nesting past 1,000 levels, more
    than 32 GiB of piped or decompressed data, or, past 512 MiB, more than 200 times the compressed
    size. A plain file's size has no limit.
    """
    check_choice("collisions", collisions, _POLICIES)
    name = _name(path)
    try:
        with _opened(path) as stream:
            is_file = stream is not path and path != "-" and stream.seekable()
            head, chunks = source.peek(source.chunks_of(stream, is_finite=is_file))
            if head.startswith(source.ZIP_MAGIC):
                image = _from_npz(stream if is_file else io.BytesIO(b"".join(chunks)))
                return _separated(image) if collisions == "separate" else image
            file = _native.read_json(source.as_utf8(source.decompressed(chunks)), collisions)
        image = Image._wrap(file.image, json_format.labels(file))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except MemoryError:
        raise OutOfMemoryError(f"{name}: not enough memory to read the file") from None
    if len(file.dropped_roots):
        warnings.warn(f"{name}: {_about_roots(file.dropped_roots)}", stacklevel=2)
    if collisions == "warn" and file.collisions is not None:
        message = f"{name}: {_about_collisions(image, *file.collisions)}"
        warnings.warn(message, CollisionWarning, stacklevel=2)
    return image


def _name(path: object) -> str:
    if isinstance(path, str | bytes | os.PathLike):
        return "standard input" if path == "-" else os.fsdecode(path)
    if not hasattr(path, "read"):
        raise TypeError(f"path must be a path or an open file, not {type(path).__name__}")
    name = getattr(path, "name", None)
    return name if isinstance(name, str) else "<stream>"


def _opened(path: Any) -> contextlib.AbstractContextManager[IO[Any]]:
    if path == "-":
        if sys.stdin is None:
            raise InputError("it is closed")
        return contextlib.nullcontext(getattr(sys.stdin, "buffer", sys.stdin))
    if isinstance(path, str | bytes | os.PathLike):
        return open(path, "rb")
    return contextlib.nullcontext(path)


def _from_npz(file: IO[bytes]) -> Image:
    columns, labels = npz_format.read(file)
    core = _native.Image(**columns)
    Labels.checked(core.ops, core.eclasses, labels.op_names, labels.class_names)
    return Image._wrap(core, None if labels == Labels() else labels)


def _separated(image: Image) -> Image:
    """The image with an unused operator id for each colliding row. No other id changes."""
    colliding = _native.colliding_rows(image._core)
    if colliding is None:
        return image
    labels = image._labels or Labels()
    names, old = dict(items(labels.op_names)), image._core.ops[colliding]
    used = np.unique(
        np.concatenate([image._core.ops, image._core.commutative, np.array([*names], np.uint32)])
    )
    new = np.setdiff1d(np.arange(len(used) + len(old), dtype=np.uint32), used)[: len(old)]
    ops = image._core.ops.copy()
    ops[colliding] = new
    commutative = np.concatenate(
        [image._core.commutative, new[np.isin(old, image._core.commutative)]]
    )
    if labels.op_names is not None:
        names |= {
            n: names[o] for o, n in zip(old.tolist(), new.tolist(), strict=True) if o in names
        }
        is_list = not isinstance(labels.op_names, Mapping) and max(names) < len(names)
        labels = dataclasses.replace(labels, op_names=(*names.values(),) if is_list else names)
    _, offsets, children, eclasses, _, costs, roots = core_columns(image._core)
    core = _native.Image(ops, offsets, children, eclasses, commutative, costs, roots)
    return Image._wrap(core, image._labels and labels)


def _quoted(name: str) -> str:
    return repr(name[:_MAX_NAME]) + "..." * (len(name) > _MAX_NAME)


def _about_roots(dropped: _native.Strings) -> str:
    shown = ", ".join(map(_quoted, dropped.slice(0, 3))) + ", ..." * (len(dropped) > 3)
    roots = counted(len(dropped), "root that names", "roots that name")
    return f"dropped {roots} no class: {shown}"


def _about_collisions(image: Image, count: int, first: int, second: int) -> str:
    labels, names = image._labels, image.node_names
    assert labels is not None and names is not None
    eclasses = image._core.eclasses
    a, b = (
        f"{_quoted(names[row])} in class {_quoted(labels.class_text(int(eclasses[row])))}"
        for row in (first, second)
    )
    op = _quoted(labels.op_text(int(image._core.ops[first])))
    return (
        f"{counted(count, 'row collides', 'rows collide')} with an equal row of another class, "
        f"and will merge. For example, nodes {a} and {b} are both {op} with the same children. "
        'If the exporter lost what told them apart, set collisions to "separate"; '
        'if not, set it to "merge".'
    )
