"""Checks a caller's device arrays on the device, and raises the errors that `Image` would.

This runs on the caller's current stream, which DLPack orders after each producer's work. Every
check waits for its findings, so the caller's arrays are no longer in use when it returns.
"""

from __future__ import annotations

import bisect
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from .._support.errors import InputError
from .._support.types import Ids
from ._device import import_cupy
from ._launcher import Launcher
from ._layout import NARROW, scan_levels
from ._source import NO_IDS, Source, fewest_pairs

_NONE = 2**32 - 1
_MAX_ROWS = 2**30
_MAX_SLOTS = 2**31 - 1
# DLPack's codes for CUDA memory, and for managed memory.
_CUDA_KINDS = (2, 13)
# Class ids index device arrays, so they must be below this many times the rows, or the fixed bound.
_IDS_PER_ROW = 4
_IDS_ALWAYS_ALLOWED = 1 << 22


class Findings(NamedTuple):
    """The kernels' struct of this name, decoded."""

    first_bad: int | None
    largest: int
    total: int


def device_of(name: str, values: Any) -> int | None:
    """The CUDA device that holds `values`, or None if they are anything but a CUDA array."""
    if not hasattr(values, "__dlpack_device__") or isinstance(values, np.ndarray):
        return None
    try:
        kind, device = values.__dlpack_device__()
    except BufferError as error:  # Such as a JAX array that is spread over several devices.
        raise _unshared(name, error) from error
    except (TypeError, ValueError):  # Host arrays, such as Arrow's, that DLPack can't describe.
        return None
    return int(device) if kind in _CUDA_KINDS else None


def from_arrays(launch: Launcher, arrays: Mapping[str, Any], commutative: Iterable[int]) -> Source:
    """Checked copies of the columns and unions in `arrays`, on the current device."""
    check = _Checks(launch)
    ops, _ = check.ids("ops", arrays["ops"])
    offsets, _ = check.ids("child_offsets", arrays["child_offsets"])
    children, _ = check.ids("children", arrays["children"])
    rows = len(ops)
    if arrays["eclasses"] is None:
        eclasses, largest = check.row_numbers(rows), rows - 1
    else:
        eclasses, largest = check.ids("eclasses", arrays["eclasses"])
    operators = np.unique(_native.id_column("commutative", commutative))

    widest = check.offsets(offsets, rows, len(children))
    if len(eclasses) != rows:
        raise InputError(
            f"eclasses has {len(eclasses)} entries, but ops has {rows}: each row needs one"
        )
    bound = largest + 1 if rows else 0
    has_row, num_classes = check.classes(eclasses, bound)
    if (slot := check.first_dangling(children, has_row)) is not None:
        row = bisect.bisect_right(range(rows), slot, key=lambda row: _item(offsets, row)) - 1
        raise _dangling(f"children[{slot}], in row {row},", _item(children, slot))
    unions, _ = check.ids("unions", () if arrays["unions"] is None else arrays["unions"])
    if (place := check.first_dangling(unions, has_row)) is not None:
        raise _dangling(f"unions[{place // 2}]", _item(unions, place))

    wide: tuple[Any, Any, int] = NO_IDS, np.zeros(1, np.uint32), 0
    if widest > NARROW and len(operators):
        wide = check.wide_rows(ops, offsets, len(children), operators)
    columns = ops, offsets, children, eclasses, unions
    thin_below = max(widest, fewest_pairs(rows, len(children)))
    return Source(*columns, operators, num_classes, bound, thin_below, *wide)


class _Checks:
    def __init__(self, launch: Launcher) -> None:
        self._cupy = import_cupy()
        self._launch = launch

    def ids(self, name: str, values: Any) -> tuple[Any, int]:
        """A flat uint32 copy of a column, or of the unions, and its largest value."""
        if device_of(name, values) is None:
            values = self._cupy.asarray(_host_ids(name, values))
        else:
            try:
                values = self._cupy.from_dlpack(values)
            # CuPy raises the last two for a type that it lacks, such as float8 or bfloat16.
            except (BufferError, TypeError, NotImplementedError) as error:
                raise _unshared(name, error) from error
        _check_shape(name, values)
        count, width = len(values), values.shape[1] if values.ndim == 2 else 1
        ids = self._cupy.empty((count * width,), np.uint32)
        if count == 0:
            return ids, 0
        if values.dtype.kind not in "iu":
            raise _refusal(name, values, 0)
        shape = np.uint32(count), np.uint32(width)
        strides = np.int64(values.strides[0]), np.int64(values.strides[-1])
        item = np.uint32(values.dtype.itemsize), np.uint32(values.dtype.kind == "i")
        found = self._run("narrow_ids", count, values, *shape, *strides, *item, ids)
        if found.first_bad is not None:
            raise _refusal(name, values, found.first_bad)
        return ids, found.largest

    def row_numbers(self, rows: int) -> Any:
        numbers = self._cupy.empty((rows,), np.uint32)
        self._launch("number_rows", rows, np.uint32(rows), numbers)
        return numbers

    def offsets(self, offsets: Any, rows: int, slots: int) -> int:
        """Returns the largest arity."""
        if len(offsets) != rows + 1:
            raise InputError(
                f"child_offsets has {len(offsets)} entries, but the {rows} rows of ops need "
                f"{rows + 1}"
            )
        if first := _item(offsets, 0):
            raise InputError(f"child_offsets[0] is {first}, but must be 0")
        found = self._run("check_offsets", rows, offsets, np.uint32(rows), np.uint32(slots))
        if (row := found.first_bad) is not None:
            start, end = _item(offsets, row), _item(offsets, row + 1)
            overrun = f"overruns the {slots} children"
            fault = overrun if end > slots else f"would end before its start, {start}"
            raise InputError(f"child_offsets[{row + 1}] is {end}: row {row} {fault}")
        if (last := _item(offsets, rows)) != slots:
            raise InputError(
                f"child_offsets[{rows}] is {last}, but must be the length of children, {slots}"
            )
        return found.largest

    def classes(self, eclasses: Any, bound: int) -> tuple[Any, int]:
        """A flag for each id below `bound` that has a row, and how many do."""
        rows = len(eclasses)
        limit = min(max(_IDS_PER_ROW * rows, _IDS_ALWAYS_ALLOWED), 2 * _MAX_ROWS)
        if bound > limit:
            raise InputError(
                f"eclasses names class {bound - 1}, but cuda.canonicalize needs dense ids, below "
                f"{limit} for {rows} rows: renumber the classes, or pass an egcanon.Image of these "
                "arrays to egcanon.canonicalize, which takes any ids"
            )
        has_row = self._cupy.zeros((bound,), np.uint8)
        self._launch("mark_classes", rows, eclasses, np.uint32(rows), has_row)
        return has_row, self._run("count_classes", bound, has_row, np.uint32(bound)).total

    def first_dangling(self, ids: Any, has_row: Any) -> int | None:
        count, bound = np.uint32(len(ids)), np.uint32(len(has_row))
        return self._run("find_dangling", len(ids), ids, count, has_row, bound).first_bad

    def wide_rows(self, ops: Any, offsets: Any, slots: int, operators: Ids) -> tuple[Any, Any, int]:
        """The wide commutative rows, the prefix sums of their arities, and the largest arity."""
        cupy, most = self._cupy, slots // (NARROW + 1)
        rows = cupy.empty((most,), np.uint32)
        sums = cupy.zeros((sum(scan_levels(most + 1)),), np.uint32)
        inputs = ops, offsets, np.uint32(len(ops))
        commutative = cupy.asarray(operators), np.uint32(len(operators))
        found = self._run("list_wide_rows", len(ops), *inputs, *commutative, rows, sums)
        self._launch.prefix_sums(sums, found.total + 1)
        cupy.cuda.get_current_stream().synchronize()  # Another stream will read them.
        return rows[: found.total], sums[: found.total + 1], found.largest

    def _run(self, kernel: str, threads: int, *arguments: Any) -> Findings:
        findings = self._cupy.asarray(np.array([_NONE, _NONE, 0], np.uint32))
        self._launch(kernel, threads, findings, *arguments)
        first_bad, inverted, total = findings.get().tolist()
        return Findings(None if first_bad == _NONE else first_bad, _NONE - inverted, total)


def _host_ids(name: str, values: Any) -> Ids:
    return _native.union_pairs(values) if name == "unions" else _native.id_column(name, values)


def _check_shape(name: str, values: Any) -> None:
    fits = values.shape[1:] == (2,) or values.shape == (0,)
    if not (fits if name == "unions" else values.ndim == 1):
        _host_ids(name, np.broadcast_to(np.uint32(0), values.shape))  # Raises the host's error.
    if name == "ops" and len(values) > _MAX_ROWS:
        raise InputError(f"ops has {len(values)} rows, but the limit is {_MAX_ROWS}")
    if len(values) > _MAX_SLOTS:
        entries = "child slots" if name == "children" else "entries"
        raise InputError(f"{name} has {len(values)} {entries}, but the limit is {_MAX_SLOTS}")


def _refusal(name: str, values: Any, index: int) -> InputError:
    """The host's own error for the value, or the pair, at `index`."""
    try:
        _host_ids(name, values[index : index + 1].get())
    except InputError as error:
        return InputError(str(error).replace(f"{name}[0]", f"{name}[{index}]", 1))
    return InputError(f"{name}[{index}] changed while it was being read")


def _dangling(place: str, eclass: int) -> InputError:
    return InputError(f"{place} names class {eclass}, which has no row")


def _unshared(name: str, error: Exception) -> InputError:
    return InputError(f"{name} can't be shared through DLPack: {error}")


def _item(ids: Any, index: int) -> int:
    return int(ids[index : index + 1].get()[0])
