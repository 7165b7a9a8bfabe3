"""Records where buffers lie, so that one that moves can't go unnoticed.

A captured CUDA graph replays with the addresses that it was captured with. If a buffer is rebound
rather than refilled, the replay writes to memory that now belongs to something else.

```py
before = census.take({"weights": weights, "inputs": inputs})
refill()
census.assert_unchanged(before, census.take({"weights": weights, "inputs": inputs}))
```
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ._support.errors import Error, InputError

__all__ = ["CensusError", "Record", "assert_unchanged", "take", "torch_roles"]


class CensusError(Error):
    """A buffer moved, changed its layout or vanished. `roles` names every one that did."""

    def __init__(self, message: str, roles: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.roles = tuple(roles)


class Record(NamedTuple):
    """Where one buffer lies. Strides are in bytes, for every kind of buffer."""

    address: int
    """Of the first element."""
    shape: tuple[int, ...]
    """The length of each axis."""
    strides: tuple[int, ...]
    """The bytes between neighbours on each axis."""
    dtype: str
    """The element type's name."""


def take(roles: Mapping[str, Any] | Iterable[tuple[str, Any]]) -> dict[str, Record]:
    """Records each buffer of a mapping, or of (role, buffer) pairs.

    A buffer is a NumPy or CuPy array, a torch tensor, or anything with `__array_interface__` or
    `__cuda_array_interface__`. Empty buffers and None have no address, and are skipped. The census
    reads no contents, waits for no device and keeps no buffer alive.

    So it misses a harmless reallocation with the same address and layout. Roles must be distinct.
    """
    records = {}
    seen = set()
    for pair in roles.items() if isinstance(roles, Mapping) else roles:
        if not isinstance(pair, (tuple, list)) or len(pair) != 2:
            raise TypeError(f"expected (role, buffer) pairs, got a {type(pair).__name__}")
        role, buffer = pair
        if role in seen:
            raise InputError(f"the role {role!r} is named twice")
        seen.add(role)
        if buffer is not None:
            record = _record(role, buffer)
            if 0 not in record.shape:
                records[role] = record
    return records


def assert_unchanged(before: Mapping[str, Record], after: Mapping[str, Record]) -> None:
    """Raises `CensusError` naming every role of `before` that `after` has elsewhere, or lacks.

    A role that is new in `after` is no fault: nothing captured earlier can refer to it.

    It raises under `python -O` too.
    """
    for records in (before, after):
        if not all(isinstance(record, Record) for record in records.values()):
            raise TypeError("assert_unchanged compares two results of census.take, not buffers")
    changed = [role for role, record in before.items() if after.get(role) != record]
    if changed:
        lines = (f"\n  {role}: {_describe(before[role], after.get(role))}" for role in changed)
        raise CensusError(
            f"{len(changed)} of {len(before)} buffers changed; refill them in place, or capture "
            f"again:{''.join(lines)}",
            changed,
        )


def torch_roles(module: Any, optimizer: Any = None) -> dict[str, Any]:
    """Lists a torch module's parameters and buffers, and its optimizer's tensors, for `take`.

    Call it anew for each census: an old list still holds the tensors that have been replaced. Most
    optimizers create their state in their first step.

    The optimizer's tensor settings are among them. Gradients, inputs and outputs are not.
    """
    # Tied weights are listed under each name, so that untying one shows.
    parameters = list(module.named_parameters(remove_duplicate=False))
    buffers = module.named_buffers(remove_duplicate=False)
    roles = {f"parameter:{name}": tensor for name, tensor in parameters}
    roles.update((f"buffer:{name}", tensor) for name, tensor in buffers)
    if optimizer is not None:
        names = {id(tensor): name for name, tensor in reversed(parameters)}
        roles.update(_optimizer_roles(optimizer, names))
    return roles


def _optimizer_roles(optimizer: Any, names: dict[int, str]) -> Iterator[tuple[str, Any]]:
    for index, group in enumerate(optimizer.param_groups):
        # A capturable optimizer keeps settings such as its learning rate in tensors.
        settings = {key: value for key, value in group.items() if key != "params"}
        yield from _tensors(f"optimizer:group{index}", settings)
        for position, parameter in enumerate(group["params"]):
            name = names.get(id(parameter))
            if name is None:
                name = f"group{index}.params.{position}"
                yield f"optimizer:{name}", parameter
            yield from _tensors(f"optimizer:{name}", optimizer.state.get(parameter, {}))


def _tensors(role: str, value: Any) -> Iterator[tuple[str, Any]]:
    if _is_tensor(value):
        yield role, value
    elif isinstance(value, (Mapping, list, tuple)):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _tensors(f"{role}.{key}", item)


def _is_tensor(value: Any) -> bool:
    return hasattr(value, "data_ptr") and hasattr(value, "element_size")


def _record(role: str, buffer: Any) -> Record:
    # Tensors come first, as torch refuses the array interface to one that requires a gradient.
    if _is_tensor(buffer):
        return _tensor_record(role, buffer)
    interface = getattr(buffer, "__cuda_array_interface__", None)
    if interface is None:
        interface = getattr(buffer, "__array_interface__", None)
    # A NumPy scalar describes a fresh copy of itself each time that it is asked.
    if interface is None or isinstance(buffer, np.generic):
        raise TypeError(f"{role!r} is a {type(buffer).__name__}, not an array or a tensor")
    if not isinstance(interface.get("data"), tuple):
        raise InputError(f"the array interface of {role!r} gives no address")
    dtype = np.dtype(interface["typestr"])
    shape = tuple(interface["shape"])
    strides = interface.get("strides") or _contiguous_strides(shape, dtype.itemsize)
    return Record(interface["data"][0], shape, tuple(strides), str(dtype))


def _tensor_record(role: str, tensor: Any) -> Record:
    try:
        strides = tuple(stride * tensor.element_size() for stride in tensor.stride())
        dtype = str(tensor.dtype).removeprefix("torch.")
        record = Record(tensor.data_ptr(), tuple(tensor.shape), strides, dtype)
    except (RuntimeError, ValueError) as error:
        raise InputError(f"the tensor {role!r} has no single address: {error}") from error
    if record.address == 0 and 0 not in record.shape:
        raise InputError(f"the tensor {role!r} has no memory (its device is {tensor.device})")
    return record


def _contiguous_strides(shape: tuple[int, ...], itemsize: int) -> list[int]:
    strides = [itemsize] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return strides


def _describe(old: Record, new: Record | None) -> str:
    if new is None:
        return "vanished"
    changes = [
        f"changed {field} from {was} to {now}"
        for field, was, now in zip(Record._fields[1:], old[1:], new[1:], strict=True)
        if was != now
    ]
    if old.address != new.address:
        changes.insert(0, f"moved from {old.address:#x} to {new.address:#x}")
    return ", ".join(changes)
